"""Everything that depends on the whole frame. All later steps are local, and can run by window."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from daaf.core.arrays import sort_values
from daaf.core.cell_means import CellAccumulator, compute_integral_image
from daaf.core.geometry import Window
from daaf.core.parallel import memoize_thread_safe, run_pair
from daaf.fusion import execution_plan
from daaf.fusion.execution_plan import ExecutionConfig
from daaf.fusion.registered_pair import (
    MaskedPixels,
    Raster,
    RegisteredPair,
    read_whole,
    sample_pixels,
)
from daaf.fusion.temperature import get_locked_range
from daaf.fusion.thermal_background import (
    ThermalBackground,
    choose_sample_size,
    estimate_background,
    sample_background,
)
from daaf.fusion.tone_mapping import compute_night_weight
from daaf.io import Span, Thermal, scale_range
from daaf.models.manifest import THERMAL_NOISE_FEATURE_COUNT, VISIBLE_NOISE_FEATURE_COUNT
from daaf.models.model import Model
from daaf.radiometry.channels import to_gray
from daaf.radiometry.normalization import RANGE_SAMPLE_COUNT, estimate_span
from daaf.restoration.destriping import BAND_COUNT, Stripes, compute_band_means
from daaf.restoration.noise_estimation import (
    estimate_thermal_noise,
    estimate_visible_noise,
    select_block_lines,
    split_blocks,
)
from daaf.settings import Settings

LUMA_SAMPLE_COUNT = 20_000


@dataclass(frozen=True, eq=False)
class NormalizedRaster:
    """A thermal image on 0..255, white-hot, with its no-data pixels filled."""

    raster: Raster
    span: Span
    black_hot: bool

    def read(self, window: Window) -> MaskedPixels:
        return self.normalize_pixels(*self.raster.read(window))

    def normalize_pixels(self, plane: np.ndarray, valid: np.ndarray | None) -> MaskedPixels:
        return scale_range(Thermal(plane, valid), self.span, self.black_hot), valid


@dataclass(frozen=True, eq=False)
class ThermalStatistics:
    """Whole-frame measurements of the thermal image.

    Attributes:
        span: Maps sensor values to 0..255. The fields below are on that scale.
        stripes: The fixed-pattern noise.
        noise: From `estimate_thermal_noise`.
        background: What thermal contrast is measured against.
        stuck_mask: (H, W) bool. Only a stream can detect stuck pixels.
        skip_denoising: See `execution_plan.should_skip_thermal_denoiser`.
    """

    span: Span
    stripes: Stripes
    noise: np.ndarray
    background: ThermalBackground
    stuck_mask: np.ndarray | None = None
    skip_denoising: bool = False


@dataclass(frozen=True, eq=False)
class VisibleStatistics:
    """Whole-frame measurements of the visible image.

    Attributes:
        mean_luma: On 0..255.
        highlight_luma: The 90th percentile of luma.
        noise: From `estimate_visible_noise`.
        skip_denoising: See `execution_plan.should_skip_visible_denoiser`.
    """

    mean_luma: float
    highlight_luma: float
    noise: np.ndarray
    skip_denoising: bool = False

    @property
    def night_weight(self) -> float:
        """0 by day, and 1 from dusk on."""
        return compute_night_weight(self.mean_luma, self.highlight_luma)


class FrameStatistics:
    """Both images' statistics, each computed on first use.

    So one image's network can run while the other image is analyzed.
    """

    def __init__(
        self,
        compute_thermal: Callable[[], ThermalStatistics | None],
        compute_visible: Callable[[], VisibleStatistics],
    ) -> None:
        self._get_thermal = memoize_thread_safe(compute_thermal)
        self._get_visible = memoize_thread_safe(compute_visible)

    @property
    def thermal(self) -> ThermalStatistics | None:
        return self._get_thermal()

    @property
    def visible(self) -> VisibleStatistics:
        return self._get_visible()

    def compute_all(self, threads: int) -> None:
        run_pair(self._get_thermal, self._get_visible, threads)


def analyze_frame(
    model: Model,
    settings: Settings,
    pair: RegisteredPair,
    config: ExecutionConfig = execution_plan.DEFAULT_CONFIG,
) -> FrameStatistics:
    """Return the lazily computed statistics of a still pair."""
    is_minimal = execution_plan.should_skip_analysis(model, settings, config)

    def compute_thermal() -> ThermalStatistics | None:
        if (raster := pair.thermal) is None:
            return None
        normalized = NormalizedRaster(raster, choose_span(settings, raster), settings.black_hot)
        return analyze_thermal(model, normalized, config=config, is_minimal=is_minimal)

    return FrameStatistics(
        compute_thermal,
        lambda: analyze_visible(model, pair.visible, config=config, is_minimal=is_minimal),
    )


def choose_span(settings: Settings, thermal: Raster) -> Span:
    """Return the mapping of sensor values to 0..255: from `settings.range`, or from the data."""
    if not settings.is_thermogram and (limits := get_locked_range(settings, thermal)):
        return Span.from_limits(*limits)
    strips = map(thermal.read, thermal.iter_strips())
    span = estimate_span(*sample_pixels(thermal, RANGE_SAMPLE_COUNT), strips)
    if not settings.is_thermogram:
        return span
    # A thermogram maps intensities back to sensor values, so none may be clipped.
    plane, valid = read_whole(thermal)
    values = plane if valid is None else plane[valid]
    minimum, maximum = float(values.min()), float(values.max())
    return Span(min(span.minimum, minimum), span.low, span.high, max(span.maximum, maximum))


def analyze_thermal(
    model: Model,
    normalized: NormalizedRaster,
    previous: ThermalStatistics | None = None,
    config: ExecutionConfig = execution_plan.DEFAULT_CONFIG,
    *,
    is_minimal: bool = False,
) -> ThermalStatistics:
    """Measure stripes, background and noise in one pass.

    The noise of `previous` is reused. With `is_minimal` the noise is not measured but 0, and the
    background is that of `sample_background`.
    """
    width, height = size = normalized.raster.size
    column_means, strip_row_means = np.zeros((BAND_COUNT, width), np.float32), []
    samples = CellAccumulator(size, choose_sample_size(size))
    for window in normalized.raster.iter_strips():
        strip, valid = normalized.read(window)
        integral = compute_integral_image(strip)
        columns, rows = compute_band_means(integral, window[1], height)
        column_means += columns
        strip_row_means.append(rows)
        samples.add_strip(strip, valid, window[1], integral)
    row_means = np.hstack(strip_row_means)
    stripes = Stripes(*model.estimate_stripes(column_means, row_means))
    if is_minimal:
        noise = np.zeros(THERMAL_NOISE_FEATURE_COUNT, np.float32)
        return ThermalStatistics(
            normalized.span, stripes, noise, sample_background(samples, stripes)
        )
    background = estimate_background(samples, stripes, column_means, row_means)
    if previous:
        noise, skip = previous.noise, previous.skip_denoising
    else:
        blocks, valid = normalized.normalize_pixels(*_read_blocks(normalized.raster))
        noise = estimate_thermal_noise(_keep_valid_blocks(blocks, valid))
        skip = valid is None and execution_plan.should_skip_thermal_denoiser(
            model, size, blocks, stripes, noise, config
        )
    return ThermalStatistics(normalized.span, stripes, noise, background, skip_denoising=skip)


def analyze_visible(
    model: Model,
    visible: Raster,
    previous: VisibleStatistics | None = None,
    config: ExecutionConfig = execution_plan.DEFAULT_CONFIG,
    *,
    is_minimal: bool = False,
) -> VisibleStatistics:
    """Measure brightness and noise on samples; the other arguments are `analyze_thermal`'s."""
    rgb, valid = sample_pixels(visible, LUMA_SAMPLE_COUNT)
    luma = sort_values(to_gray(rgb) if valid is None else to_gray(rgb)[valid])
    mean_luma, highlight_luma = cv2.mean(luma)[0], float(luma[len(luma) * 9 // 10])
    if is_minimal:
        noise = np.zeros(VISIBLE_NOISE_FEATURE_COUNT, np.float32)
        return VisibleStatistics(mean_luma, highlight_luma, noise)
    if previous:
        return replace(previous, mean_luma=mean_luma, highlight_luma=highlight_luma)
    blocks, valid = _read_blocks(visible)
    noise = estimate_visible_noise(_keep_valid_blocks(blocks, valid), mean_luma)
    skip = valid is None and execution_plan.should_skip_visible_denoiser(
        model, visible.size, blocks, mean_luma, noise, config
    )
    return VisibleStatistics(mean_luma, highlight_luma, noise, skip)


def _read_blocks(raster: Raster) -> MaskedPixels:
    """Return the noise estimator's sample of blocks, side by side as one image."""
    columns, rows = map(select_block_lines, raster.size)
    if not (len(rows) and len(columns)):
        return np.zeros((0, 0)), None
    return raster.read_lines(rows, columns)


def _keep_valid_blocks(pixels: np.ndarray, valid: np.ndarray | None) -> np.ndarray:
    blocks = split_blocks(pixels)
    return blocks if valid is None else blocks[split_blocks(valid).all((1, 2))]
