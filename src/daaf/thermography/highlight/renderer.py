"""The natural style with outlines. Targets are detected on the sensor's grid, for any model."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import numpy as np

from daaf.align.warping import compute_footprint
from daaf.core.arrays import compute_quantiles, to_uint8
from daaf.core.geometry import Window
from daaf.core.tiling import compute_tiled, crop_window, expand_window, make_relative
from daaf.fusion.registered_pair import sample_pixels
from daaf.fusion.renderer import Renderer
from daaf.radiometry.normalization import RANGE_SAMPLE_COUNT
from daaf.restoration import bad_pixels
from daaf.thermography.highlight.config import HighlightConfig
from daaf.thermography.highlight.detection import Contour, RegionDetector, SceneStatistics
from daaf.thermography.highlight.outlines import draw_outlines, map_contour
from daaf.thermography.highlight.targets import Target, measure_targets

_CACHED_TILE_COUNT = 256  # Several rows of a mosaic's tiles. Only their contours are kept.


@dataclass(frozen=True, kw_only=True)
class HighlightRenderer(Renderer):
    """Renders the highlight style.

    The sensor's grid is searched in fixed tiles, so all windows see the same targets.

    Attributes:
        highlight_config: The thresholds and the appearance.
        recent_mask: (H, W) bool on the sensor's grid: a stream's recent targets.
    """

    highlight_config: HighlightConfig = field(default_factory=HighlightConfig)
    recent_mask: np.ndarray | None = field(default=None, compare=False)

    def render_window(self, window: Window | None = None) -> np.ndarray:
        """Return (H, W, 3) uint8 RGB for a window of the visible grid; by default, for `extent`."""
        return self.add_outlines(self.render_natural(window), window)

    def render_natural(self, window: Window | None = None) -> np.ndarray:
        """Like `render_window`, without the outlines."""
        return super().render_window(window)

    def add_outlines(self, image: np.ndarray, window: Window | None = None) -> np.ndarray:
        """Draw on `image`, which shows `window` or else `extent`, in place. Return `image`."""
        if self.pair.thermal is None:
            return image
        window, config, rig = window or self.extent, self.highlight_config, self.pair.rig
        size = self.pair.visible.size
        line_width = np.clip(config.line_width_fraction * max(size), *config.line_width_limits)
        # Contours pass through the centers of sensor pixels, which a rig enlarges.
        gap = config.gap + (max(rig.scale - 1, 0) / 2 if rig else 0)
        context = expand_window(window, int(gap + line_width) + 1, size, alignment=1)
        contours = self.detect_contours(compute_footprint(rig, context) if rig else context)
        draw_outlines(
            image,
            window,
            [map_contour(contour, rig) for contour in contours],
            gap=gap,
            line_width=round(line_width),
            color=config.color,
            valid=self.pair.visible.read(window)[1],
        )
        return image

    def find_targets(self) -> list[Target]:
        """Return the targets in the output, from the warmest down."""
        return measure_targets(self.detect_contours(), self.pair, self.settings)

    def detect_contours(self, window: Window | None = None) -> list[Contour]:
        """Return at least the contours that touch a window of the sensor's grid; by default all."""
        if self.pair.thermal is None:
            return []
        config, size = self.highlight_config, self.pair.thermal.size
        margin, step = config.max_size + config.max_cell_size, config.tile_size
        x, y, width, height = expand_window(window or (0, 0, *size), margin, size, step)
        origins = product(range(x, x + width, step), range(y, y + height, step))
        return [contour for origin in origins for contour in self._get_tile_contours(*origin)]

    @cached_property
    def _tile_cache(self) -> dict[tuple[int, int], list[Contour]]:
        """An `lru_cache` of a bound method would be a reference cycle that keeps frames alive."""
        return {}

    def _get_tile_contours(self, x: int, y: int) -> list[Contour]:
        cache = self._tile_cache
        if (x, y) not in cache:
            if len(cache) >= _CACHED_TILE_COUNT:
                del cache[next(iter(cache))]
            cache[x, y] = self._detect_in_tile(x, y)
        return cache[x, y]

    def _detect_in_tile(self, x: int, y: int) -> list[Contour]:
        config = self.highlight_config
        tile = x, y, config.tile_size, config.tile_size
        context = expand_window(tile, config.halo_size, self._scene.size, config.max_cell_size)
        plane = compute_tiled(self._read_corrected, context, config.tile_size)
        recent_mask = None if self.recent_mask is None else crop_window(self.recent_mask, context)
        detector = RegionDetector(plane, self._scene, config, recent_mask)
        contours = detector.detect_contours(make_relative(tile, context))
        origin = np.array(context[:2], np.int32)
        return [origin + contour for contour in contours]

    @cached_property
    def _scene(self) -> SceneStatistics:
        normalized, config = self.thermal_source.normalized, self.highlight_config
        sample, valid = normalized.normalize_pixels(
            *sample_pixels(normalized.raster, RANGE_SAMPLE_COUNT)
        )
        median, reference, low, high = compute_quantiles(
            (sample if valid is None else sample[valid]).astype(np.float32),
            0.5,
            config.reference_quantile,
            *config.spread_quantiles,
        )
        return SceneStatistics(normalized.raster.size, median, reference, high - low)

    def _read_corrected(self, window: Window) -> np.ndarray:
        """Return uint8 intensities without stripes and bad pixels. No-data becomes the median."""
        source = self.thermal_source
        context = expand_window(window, bad_pixels.RADIUS, self._scene.size)
        tile = source.read(context)
        plane = crop_window(tile.planes["infrared"], make_relative(context, context))
        if self.settings.mend and not self.model.needs_sensor_correction:
            plane = bad_pixels.correct_bad_pixels(plane.copy())
        if tile.valid is not None:
            plane = np.where(tile.valid, plane, np.float32(self._scene.median))
        return to_uint8(crop_window(plane, make_relative(window, context)))
