"""Temporal smoothing of frame statistics.

A global change, such as sensor drift or dusk, is measured as the median change of a thumbnail and
applied immediately. A local change, such as a hot engine that enters the frame, is followed by a
slew-rate-limited exponential moving average.
"""

from dataclasses import astuple, dataclass, field, replace

import numpy as np

from daaf.core.arrays import compute_median
from daaf.fusion.frame_statistics import ThermalStatistics, VisibleStatistics
from daaf.fusion.thermal_background import ThermalBackground
from daaf.radiometry.normalization import FULL_8_BIT_SPAN, Span
from daaf.restoration.destriping import Stripes
from daaf.stream.scene_cuts import SceneCutConfig, SceneCutDetector, create_thumbnail


@dataclass(frozen=True)
class SmoothingConfig:
    """Rates are per frame, and gray levels are on 0..255."""

    visible_cut: SceneCutConfig = field(default_factory=lambda: SceneCutConfig(min_change=0.15))
    """Visible changes are differences of log luma."""
    thermal_cut: SceneCutConfig = field(default_factory=lambda: SceneCutConfig(min_change=0.08))
    """Thermal changes are fractions of the normalization span."""

    smoothing_factor: float = 0.05
    """Fraction of the difference from the measured value that is removed."""
    max_slew_rate: float = 0.0004
    """Largest step in a static scene, as a fraction of the span or the mean luma."""
    static_change_rate: float = 0.01
    """Change rate that noise alone does not exceed."""
    motion_slew_gain: float = 0.1
    """Extra slew rate per unit of change rate above `static_change_rate`, as in a pan."""
    luma_offset: float = 8.0
    """Gray levels added to luma before a ratio is taken, to suppress noise near black."""

    # Beyond these four limits a smoothed value is stale, and its slew rate is not limited.
    max_luma_ratio: float = 2.5
    """Between the measured and the smoothed mean luma, in either direction."""
    max_clipped_fraction: float = 0.4
    """Of the thermal thumbnail, outside the smoothed span."""
    min_span_ratio: float = 0.5
    """Width of the measured span over that of the smoothed span."""
    max_background_error: float = 25.0
    """Gray levels between the measured and the smoothed thermal background."""

    noise_interval: int = 6
    """Frames between noise measurements. Camera gain changes slowly."""
    noise_smoothing_factor: float = 0.25
    """Weight of the latest noise measurement."""
    min_low_noise_count: int = 10
    """Consecutive low noise measurements before the visible denoiser is skipped."""

    stripe_history_weight: float = 0.8
    """Weight of the previous stripe estimate while the stripes are constant."""
    stripe_jitter: float = 0.6
    """RMS change of the stripe estimate, in gray levels, at which that weight is halved."""


class _Smoother:
    """A cut detector, and a slew rate limit that relaxes with the motion that it measures."""

    def __init__(self, config: SmoothingConfig, cut_config: SceneCutConfig) -> None:
        self._config = config
        self._cut_detector = SceneCutDetector(cut_config)

    def _compute_step(
        self, error: np.ndarray | float, scale: float, is_stale: bool = False
    ) -> np.ndarray:
        """Return this frame's correction for `error`, the measured minus the smoothed value.

        Unless the smoothed value `is_stale`, the step is limited to the slew rate times `scale`.
        """
        config = self._config
        motion = max(self._cut_detector.change_rate - config.static_change_rate, 0)
        slew_rate = config.max_slew_rate + config.motion_slew_gain * motion
        max_step = np.inf if is_stale else slew_rate * scale
        return np.clip(config.smoothing_factor * error, -max_step, max_step)

    def _smooth_noise(self, previous: np.ndarray, measured: np.ndarray) -> np.ndarray:
        return previous + self._config.noise_smoothing_factor * (measured - previous)


class VisibleSmoother(_Smoother):
    """Smooths the visible image's brightness and noise estimates."""

    def __init__(self, config: SmoothingConfig) -> None:
        super().__init__(config, config.visible_cut)
        self._mean_luma: float | None = None
        self._log_thumbnail: np.ndarray | None = None

    def detect_cut(self, rgb: np.ndarray) -> bool:
        """Apply the next frame's global exposure change, and return whether it is a cut."""
        offset, previous = self._config.luma_offset, self._log_thumbnail
        self._log_thumbnail = np.log(create_thumbnail(rgb) + offset)
        if previous is None or self._mean_luma is None:
            return False
        log_ratio = self._log_thumbnail - previous
        exposure_gain = float(np.exp(compute_median(log_ratio)))
        self._mean_luma = max((self._mean_luma + offset) * exposure_gain - offset, 0)
        return self._cut_detector.detect_cut(log_ratio)

    def smooth_statistics(
        self, previous: VisibleStatistics | None, measured: VisibleStatistics
    ) -> VisibleStatistics:
        """Return `measured` smoothed toward `previous`, which is None at the start of a shot."""
        if previous is None or self._mean_luma is None:
            self._mean_luma = measured.mean_luma
            return measured
        offset, max_ratio = self._config.luma_offset, self._config.max_luma_ratio
        luma_ratio = (measured.mean_luma + offset) / (self._mean_luma + offset)
        is_stale = not 1 / max_ratio < luma_ratio < max_ratio
        luma_error = measured.mean_luma - self._mean_luma
        self._mean_luma += float(self._compute_step(luma_error, self._mean_luma + offset, is_stale))

        # The highlight follows the smoothed mean immediately, and its own measurement slowly.
        highlight = (
            previous.highlight_luma * (self._mean_luma + offset) / (previous.mean_luma + offset)
        )
        highlight += float(self._compute_step(measured.highlight_luma - highlight, 255))
        noise = self._smooth_noise(previous.noise, measured.noise)
        return replace(measured, mean_luma=self._mean_luma, highlight_luma=highlight, noise=noise)


class ThermalSmoother(_Smoother):
    """Smooths the thermal normalization span, and the stripe, noise and background estimates."""

    def __init__(self, config: SmoothingConfig) -> None:
        super().__init__(config, config.thermal_cut)
        self._span: np.ndarray | None = None  # The four fields of a `Span`, in sensor units.
        self._thumbnail = np.empty(0)
        self._drift = 0.0  # Median change since the previous frame, in sensor units.

    def detect_cut(self, plane: np.ndarray, valid: np.ndarray | None) -> bool:
        """Measure the next frame's sensor drift, and return whether it is a cut.

        Args:
            plane: HxW values in sensor units.
            valid: HxW bool mask, or None if all pixels are valid.
        """
        previous = self._thumbnail
        self._thumbnail = create_thumbnail(
            plane if valid is None else np.where(valid, plane, np.nan)
        )
        difference = self._thumbnail - previous if previous.size else previous
        difference = difference[np.isfinite(difference)]
        self._drift = compute_median(difference) if difference.size else 0.0
        if self._span is None or not difference.size:
            return False
        # A uniform offset is a sensor recalibration, not a cut; `smooth_span` compensates for it.
        _, low, high, _ = self._span
        return self._cut_detector.detect_cut((difference - self._drift) / (high - low))

    def smooth_span(self, measured: Span, restart: bool) -> Span:
        """Return the span to normalize this frame with: `measured` itself if `restart` is set."""
        target = np.array(astuple(measured), float)
        if restart or self._span is None:
            self._span = target
            return measured
        if measured != FULL_8_BIT_SPAN:  # The camera has already normalized an 8-bit frame.
            self._span += self._drift
        elif np.array_equal(target, self._span):
            return measured
        minimum, low, high, maximum = self._span
        clipped_fraction = np.mean((self._thumbnail < minimum) | (self._thumbnail > maximum))
        is_stale = bool(
            clipped_fraction >= self._config.max_clipped_fraction
            or measured.high - measured.low <= self._config.min_span_ratio * (high - low)
        )
        self._span += self._compute_step(target - self._span, high - low, is_stale)
        return Span(*np.sort(self._span).tolist())

    def smooth_statistics(
        self, previous: ThermalStatistics | None, measured: ThermalStatistics
    ) -> ThermalStatistics:
        """Return `measured` smoothed toward `previous`, which is None at the start of a shot."""
        if previous is None:
            return measured
        stripes = Stripes(
            smooth_stripes(previous.stripes.columns, measured.stripes.columns, self._config),
            smooth_stripes(previous.stripes.rows, measured.stripes.rows, self._config),
        )
        return replace(
            measured,
            stripes=stripes,
            noise=self._smooth_noise(previous.noise, measured.noise),
            background=self._smooth_background(previous.background, measured.background),
        )

    def _smooth_background(
        self, previous: ThermalBackground, measured: ThermalBackground
    ) -> ThermalBackground:
        """Smooth the scalar levels. The spatial maps must move with the image, so they are not."""
        global_shift = compute_median(measured.lower_bound - previous.lower_bound)
        predicted = np.array([previous.low_level, previous.reference_level]) + global_shift
        error = np.array([measured.low_level, measured.reference_level]) - predicted
        is_stale = bool(np.abs(error).max() >= self._config.max_background_error)
        low_level, reference_level = (predicted + self._compute_step(error, 255, is_stale)).tolist()
        return replace(measured, low_level=low_level, reference_level=reference_level)


def smooth_stripes(
    previous: np.ndarray, measured: np.ndarray, config: SmoothingConfig
) -> np.ndarray:
    """Average two stripe estimates, unless the stripes really change, as temporal row noise does.

    Args:
        previous: 2xN offsets (gray levels) and gains of N columns or rows, smoothed so far.
        measured: The same for the current frame.
        config: Provides `stripe_history_weight` and `stripe_jitter`.
    """
    offset_change, gain_change = difference = previous - measured
    rms_change_at_mid_gray = float(np.sqrt(np.mean((offset_change + 128 * gain_change) ** 2)))
    relative_change = rms_change_at_mid_gray / config.stripe_jitter
    return measured + config.stripe_history_weight / (1 + relative_change**4) * difference
