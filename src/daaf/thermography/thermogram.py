"""The thermogram: a false-color thermal image with visible edges, markers and a colorbar.

Colors come from the denoised thermal image. The color scale, the markers and the isotherms come
from the sensor's readings only.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import cv2
import numpy as np

from daaf.align import RegistrationMethod
from daaf.core.geometry import Window
from daaf.core.sampling import subsample_pixels
from daaf.core.tiling import crop_window
from daaf.core.units import UNIT_SYMBOLS, from_celsius
from daaf.fusion.registered_pair import read_whole
from daaf.fusion.renderer import Renderer
from daaf.fusion.temperature import TemperatureRaster, get_locked_range
from daaf.fusion.tone_mapping import compute_tone_gain
from daaf.radiometry.channels import to_gray
from daaf.radiometry.palettes import get_palette
from daaf.thermography.color_scale import ColorScale, SkyThresholds, estimate_color_scale
from daaf.thermography.edge_overlay import EdgeOverlayConfig, compute_edge_weight, overlay_edges
from daaf.thermography.false_color import FalseColorConfig, compute_palette_indices
from daaf.thermography.isotherm import list_isotherms
from daaf.thermography.measurement import RAW_UNIT, Measurement, measure_image
from daaf.thermography.sensor_image import SensorImage
from daaf.thermography.sensor_view import SensorView
from daaf.thermography.thermal_only import get_registration_method

if TYPE_CHECKING:
    from daaf.thermography.colorbar import Colorbar


@dataclass(frozen=True)
class ThermogramConfig:
    """Parameters of the thermogram.

    Attributes:
        sample_count: Pixels from which the color scale is estimated.
        min_range_celsius: The narrowest automatic scale, in degrees Celsius.
        min_raw_range_fraction: The same for counts, as a fraction of the normalization range.
        sky_celsius: Temperatures below which a cold region is sky, in degrees Celsius.
        nodata_brightness: Gain of the visible luma, which is shown where thermal data is missing.
        visible_border_width: Output pixels around missing visible data in which no edge is drawn.
        false_color: Parameters of the colors.
        edge_overlay: Parameters of the visible edges.
    """

    sample_count: int = 10_000
    min_range_celsius: float = 2.0
    min_raw_range_fraction: float = 0.1
    sky_celsius: SkyThresholds = SkyThresholds(certain=-10.0, overhead=15.0)  # noqa: RUF009
    nodata_brightness: float = 0.5
    visible_border_width: int = 12
    false_color: FalseColorConfig = field(default_factory=FalseColorConfig)
    edge_overlay: EdgeOverlayConfig = field(default_factory=EdgeOverlayConfig)


@dataclass(frozen=True, kw_only=True)
class ThermogramRenderer(Renderer):
    """Renders the whole sensor image. Its windows are on the grid of `view`, not the visible one.

    Attributes:
        previous_scale: The previous frame's color scale, which is kept while it suits the data.
        thermogram_config: Parameters.
    """

    previous_scale: ColorScale | None = None
    thermogram_config: ThermogramConfig = field(default_factory=ThermogramConfig)

    @cached_property
    def view(self) -> SensorView:
        return SensorView.from_pair(self.pair)

    @property
    def extent(self) -> Window:
        return 0, 0, *self.view.size

    @cached_property
    def sensor_image(self) -> SensorImage:
        assert self.pair.thermal
        return SensorImage.from_raster(self.pair.thermal, self.settings.mend)

    @cached_property
    def measurements(self) -> list[Measurement]:
        """The whole frame, then each region. Without `marks`, the saved regions are omitted."""
        saved_regions = self.pair.regions if self.settings.marks else ()
        return measure_image(self.sensor_image, saved_regions, self.settings)

    def render_window(self, window: Window | None = None) -> np.ndarray:
        """Render HxWx3 uint8 RGB without markers and colorbar; by default, the whole output."""
        image = self._render_dim_visible() if self.pair.thermal is None else self._render_colors()
        return crop_window(image, window) if window else image

    def render_annotated(self) -> np.ndarray:
        """Render the whole output with its markers. The colorbar is appended at the right."""
        # Imported late, so that the other styles do not load Pillow.
        from daaf.thermography.colorbar import render_colorbar
        from daaf.thermography.markers import build_markers, draw_markers
        from daaf.thermography.typography import compute_font_size

        image, settings = self.render_window(), self.settings
        font_size = compute_font_size(image)
        if self.pair.thermal:
            has_extrema = settings.marks and self.sensor_image.is_measured
            markers = build_markers(self.measurements, self.view, has_extrema, settings.black_hot)
            draw_markers(image, markers, font_size)
        if not settings.scale:
            return image
        colorbar = self._build_colorbar() if self.pair.thermal else None
        return cv2.hconcat([image, render_colorbar(colorbar, len(image), font_size)])

    @cached_property
    def scale(self) -> ColorScale | None:
        """The color scale, in the display unit. Without a thermal frame, it is the previous one."""
        if self.pair.thermal is None or self.statistics.thermal is None:
            return self.previous_scale
        config = self.thermogram_config
        if locked_range := get_locked_range(self.settings, self.pair.thermal):
            limits = np.sort(self.to_scale_values(np.array(locked_range)))
            if self._has_temperatures and np.ptp(limits) > config.min_range_celsius:
                limits = limits.round(2)  # A unit conversion leaves long decimals in the labels.
            return ColorScale(tuple(limits.tolist()))

        values, frame = self.sensor_image.values, self.measurements[0]
        sample = subsample_pixels(values, config.sample_count)
        sample = self.to_scale_values(sample if np.isfinite(sample).any() else values)
        assert frame.min is not None and frame.max is not None
        extremes = np.clip([frame.min, frame.max], *frame.limits) * self._polarity
        minimum, maximum = sorted(extremes.round(2 if frame.is_saturated else 12).tolist())
        if self._has_temperatures:
            min_range = float(np.ptp(self.to_scale_values(np.array([0, config.min_range_celsius]))))
            sky = SkyThresholds(*self.to_scale_values(np.array(config.sky_celsius)).tolist())
        else:
            span = self.statistics.thermal.span
            min_range = config.min_raw_range_fraction * (span.high - span.low)
            sky = SkyThresholds(certain=-np.inf, overhead=np.inf)
        optimal = estimate_color_scale(sample, (minimum, maximum), min_range, sky)
        previous = self.previous_scale
        if previous and previous.is_reusable(optimal, float(np.nanmedian(sample))):
            return previous
        return optimal

    def to_scale_values(self, values: np.ndarray) -> np.ndarray:
        """Convert sensor readings to values of the color scale, which increase with temperature."""
        if self._has_temperatures:
            return from_celsius(values, self.settings.display_unit)
        return values * float(self._polarity)

    @property
    def _has_temperatures(self) -> bool:
        return isinstance(self.pair.thermal, TemperatureRaster)

    @property
    def _polarity(self) -> int:
        return -1 if self.settings.black_hot else 1

    @property
    def _has_visible(self) -> bool:
        """False for a black placeholder, and for an image that could not be registered."""
        is_registered = get_registration_method(self.pair) is not RegistrationMethod.FAILED
        return is_registered and self.statistics.visible.mean_luma > 0

    def _build_colorbar(self) -> Colorbar:
        from daaf.thermography.colorbar import Colorbar

        assert self.scale
        settings, frame = self.settings, self.measurements[0]
        return Colorbar(
            self.scale,
            settings.palette,
            UNIT_SYMBOLS.get(frame.unit, RAW_UNIT),
            self._polarity,
            limits=frame.limits,
            isotherms=tuple(
                (isotherm, from_celsius(isotherm.celsius, settings.display_unit))
                for isotherm in list_isotherms(settings)
            ),
        )

    def _render_colors(self) -> np.ndarray:
        settings, view, config = self.settings, self.view, self.thermogram_config
        indices = compute_palette_indices(self, config.false_color)
        interpolation = cv2.INTER_AREA if len(indices) > view.size[1] else cv2.INTER_CUBIC
        colormap = get_palette(settings.palette)[:, None]
        image = cv2.applyColorMap(view.enlarge_plane(indices, interpolation), colormap)
        if self._has_visible and settings.edges:
            image = self._overlay_visible_edges(image, indices)
        for isotherm in list_isotherms(settings):
            mask = isotherm.compute_mask(self.sensor_image.values)
            image = isotherm.tint_image(image, view.enlarge_mask(mask))
        assert self.pair.thermal
        if (valid := read_whole(self.pair.thermal)[1]) is not None:
            is_nodata = view.enlarge_mask(~valid)
            image[is_nodata] = self._render_dim_visible()[is_nodata]
        return image

    def _overlay_visible_edges(self, image: np.ndarray, indices: np.ndarray) -> np.ndarray:
        view, config, statistics = self.view, self.thermogram_config, self.statistics.visible
        rgb, valid = read_whole(self.pair.visible)
        indices = cv2.resize(indices, view.sensor_size, interpolation=cv2.INTER_AREA)
        weight = compute_edge_weight(indices, self.settings.edges, config.edge_overlay)
        weight = view.enlarge_plane(weight, cv2.INTER_LINEAR)
        if (visible_mask := view.compute_visible_mask(valid, self.pair.visible.size)) is not None:
            kernel = np.ones((2 * config.visible_border_width + 1,) * 2, np.uint8)
            weight *= cv2.erode(visible_mask.view(np.uint8), kernel)
        return overlay_edges(
            image,
            view.warp_visible(to_gray(rgb), cv2.BORDER_REPLICATE),
            weight,
            noise_sigma=float(statistics.noise[0]),
            detail_gain=compute_tone_gain(statistics.mean_luma, self.settings.brighten),
            config=config.edge_overlay,
        )

    def _render_dim_visible(self) -> np.ndarray:
        gain = self.thermogram_config.nodata_brightness if self._has_visible else 0
        luma = self.view.warp_visible(to_gray(read_whole(self.pair.visible)[0]))
        return cv2.cvtColor(cv2.convertScaleAbs(luma, alpha=gain), cv2.COLOR_GRAY2RGB)
