"""The color scale of a thermogram: a piecewise linear map from values to palette positions.

The scale is linear, except that a long tail, such as a cold sky, is compressed so that the subject
keeps most of the palette. Its knots are always ticks, so it is linear between any two ticks.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from daaf.core.arrays import to_uint8

_STEP_MANTISSAS = 1, 2, 5, 10


@dataclass(frozen=True)
class ColorScaleConfig:
    """Thresholds for the automatic color scale. The subject is the range that is not compressed.

    Attributes:
        tail_fraction: Fraction of the pixels at each end that is always excluded from the subject.
        fence_distance: So are values this many interquartile ranges beyond a quartile (Tukey's
            fences), such as a hot corner.
        min_tail_width: Fraction of the palette for a compressed tail of few pixels, or for a sky.
        tail_width_gain: A tail gets this much more of the palette per fraction of the pixels,
        hot_width_per_doubling: and a hot one this much more each time that its range doubles from
            the subject's, so that a fire stands out from warm ground,
        max_tail_width: up to this fraction.
        min_compression: A tail is compressed only if a linear scale gives it this many times its
            width.
        min_subject_fraction: Fraction of the pixels that a subject under a sky has at least.
        max_subject_spread: Under a sky, the subject extends this many interquartile ranges below
            its median.
        min_sky_elevation: A cold region is overhead if its mean row is above the warm region's by
            this fraction of the image height.
        tick_count: Approximate number of ticks on the whole scale.
        limit_rounding_divisor: The limits are rounded to about the tick step divided by this.
        max_overrun: A previous frame's scale is replaced once the data exceeds it by this fraction
            of its range,
        min_palette_usage: or uses less than this fraction of the palette,
        max_median_shift: or the median is this fraction of the palette from its optimal position.
    """

    tail_fraction: float = 0.01
    fence_distance: float = 3.0
    min_tail_width: float = 0.15
    tail_width_gain: float = 2.5
    hot_width_per_doubling: float = 0.03
    max_tail_width: float = 0.6
    min_compression: float = 1.5
    min_subject_fraction: float = 0.1
    max_subject_spread: float = 2.0
    min_sky_elevation: float = 0.25
    tick_count: int = 8
    limit_rounding_divisor: int = 10
    max_overrun: float = 0.15
    min_palette_usage: float = 0.4
    max_median_shift: float = 0.35


DEFAULT_CONFIG = ColorScaleConfig()


class SkyThresholds(NamedTuple):
    """A cold region is sky if its median is below `certain`, or below `overhead` and at the top."""

    certain: float
    overhead: float


@dataclass(frozen=True)
class ColorScale:
    """A piecewise linear map through the knots (`values[i]`, `positions[i]`).

    Attributes:
        values: Increasing values in the display unit.
        positions: Their palette positions, from 0 to 1.
    """

    values: tuple[float, ...]
    positions: tuple[float, ...] = (0.0, 1.0)

    def to_position(self, values: np.ndarray | float) -> np.ndarray:
        """Map values to palette positions, clamped to 0..1."""
        return np.asarray(np.interp(values, self.values, self.positions))

    def compute_ticks(self, config: ColorScaleConfig = DEFAULT_CONFIG) -> list[float]:
        """List tick values by priority: the knots first, then round values between them."""
        ticks = list(self.values)
        for (low, high), width in zip(pairwise(self.values), np.diff(self.positions), strict=True):
            step = _round_up_step((high - low) / (width * config.tick_count))
            multiples = range(math.floor(low / step) + 1, math.ceil(high / step))
            ticks += [multiple * step for multiple in multiples]
        return ticks

    def is_reusable(
        self, optimal: ColorScale, median: float, config: ColorScaleConfig = DEFAULT_CONFIG
    ) -> bool:
        """Test whether this scale still suits a frame with that `optimal` scale and `median`."""
        (low, *_, high), (data_min, *_, data_max) = self.values, optimal.values
        overrun = max(low - data_min, data_max - high) / (high - low)
        palette_usage = self.to_position(data_max) - self.to_position(data_min)
        median_shift = abs(self.to_position(median) - optimal.to_position(median))
        return bool(
            overrun < config.max_overrun
            and palette_usage > config.min_palette_usage
            and median_shift < config.max_median_shift
        )


def estimate_color_scale(
    sample: np.ndarray,
    limits: tuple[float, float],
    min_range: float,
    sky_thresholds: SkyThresholds,
    config: ColorScaleConfig = DEFAULT_CONFIG,
) -> ColorScale:
    """Choose a scale that covers `limits` and gives most of the palette to the subject.

    Args:
        sample: HxW regular subsample of the thermal image, with NaN for nodata.
        limits: The minimum and maximum of the whole image.
        min_range: The subject is widened to this range, so that noise does not fill the palette.
        sky_thresholds: In the unit of `sample`, like `limits` and `min_range`.
        config: Thresholds.

    Returns:
        A scale with two to four knots, all at round values.
    """
    minimum, maximum = limits
    sample = sample.clip(minimum, maximum)
    low, high, has_sky = _estimate_subject_range(sample, sky_thresholds, config)
    padding = max(min_range - (high - low), 0) / 2
    low, high = low - padding, high + padding
    minimum, maximum, subject_range = min(minimum, low), max(maximum, high), high - low

    # Each tail's width is relative to the subject's. A short tail is merged into the subject.
    values = sample[np.isfinite(sample)]
    cold_fraction, hot_fraction = 0.0 if has_sky else np.mean(values < low), np.mean(values > high)
    max_cold_width = _compute_tail_width(float(cold_fraction), 0, config)
    doubling_count = math.log2(max((maximum - high) / subject_range, 1))
    max_hot_width = _compute_tail_width(float(hot_fraction), doubling_count, config)
    if low - minimum <= config.min_compression * max_cold_width * subject_range:
        low = minimum
    if maximum - high <= config.min_compression * max_hot_width * subject_range:
        high = maximum

    # Knots are labeled on the colorbar, so they are rounded outward.
    tick_step = (high - low) / config.tick_count
    limit_step = min(_round_up_step(tick_step / config.limit_rounding_divisor), 1)
    knot_step = _round_up_step(tick_step / 2)
    first, last = _floor_to_step(minimum, limit_step), _ceil_to_step(maximum, limit_step)
    low = first if low == minimum else max(_floor_to_step(low, knot_step), first)
    high = last if high == maximum else min(_ceil_to_step(high, knot_step), last)

    subject_range = high - low
    cold_width = min(low - first, max_cold_width * subject_range)
    hot_width = min(last - high, max_hot_width * subject_range)
    widths = 0, cold_width, subject_range, hot_width
    # The dict drops the duplicate knot of a tail that has no width.
    knots = dict(zip((first, low, high, last), np.cumsum(widths) / sum(widths), strict=True))
    return ColorScale(tuple(knots), tuple(map(float, knots.values())))


def _compute_tail_width(
    pixel_fraction: float, doubling_count: float, config: ColorScaleConfig
) -> float:
    """Return the palette width of a compressed tail, relative to the subject's."""
    width = config.min_tail_width + config.tail_width_gain * pixel_fraction
    width = min(width + config.hot_width_per_doubling * doubling_count, config.max_tail_width)
    return width / (1 - width)


def _estimate_subject_range(
    sample: np.ndarray, sky_thresholds: SkyThresholds, config: ColorScaleConfig
) -> tuple[float, float, bool]:
    """Return (low, high, has_sky)."""
    valid = np.isfinite(sample)
    values, rows = sample[valid], np.nonzero(valid)[0]
    sky_count = _count_sky_pixels(values, rows / len(sample), sky_thresholds, config)
    values = np.sort(values)[sky_count:]
    low, lower_quartile, median, upper_quartile, high = _get_quantiles(
        values, config.tail_fraction, 0.25, 0.5, 0.75, 1 - config.tail_fraction
    )
    spread = upper_quartile - lower_quartile
    low = max(low, lower_quartile - config.fence_distance * spread)
    high = min(high, upper_quartile + config.fence_distance * spread)
    if sky_count:
        low = max(low, median - config.max_subject_spread * spread)
    # Like a box plot's whiskers, the range ends at the last values inside the fences.
    low, high = values[(values >= low) & (values <= high)][[0, -1]].tolist()
    return low, high, sky_count > 0


def _count_sky_pixels(
    values: np.ndarray, rows: np.ndarray, sky_thresholds: SkyThresholds, config: ColorScaleConfig
) -> int:
    """Count the cold class of Otsu's method, if it is a sky. `rows` are on 0..1, from the top."""
    low, high = np.quantile(values, [config.tail_fraction, 1 - config.tail_fraction]).tolist()
    if low == high:
        return 0
    intensities = to_uint8((values[None] - low) * (255 / (high - low)))
    is_warm = cv2.threshold(intensities, 0, 1, cv2.THRESH_OTSU)[1][0].astype(bool)
    if is_warm.mean() < config.min_subject_fraction or is_warm.all():
        return 0
    is_overhead = rows[~is_warm].mean() < rows[is_warm].mean() - config.min_sky_elevation
    max_median = sky_thresholds.overhead if is_overhead else sky_thresholds.certain
    return int(np.count_nonzero(~is_warm)) if np.median(values[~is_warm]) < max_median else 0


def _get_quantiles(sorted_values: np.ndarray, *fractions: float) -> list[float]:
    last_index = len(sorted_values) - 1
    return [float(sorted_values[int(fraction * last_index)]) for fraction in fractions]


def _round_up_step(min_step: float) -> float:
    """Return the smallest of 1, 2 or 5 times a power of ten that is at least `min_step`."""
    power = 10.0 ** math.floor(math.log10(min_step))
    steps = (mantissa * power for mantissa in _STEP_MANTISSAS)
    return next(step for step in steps if step >= min_step * (1 - 1e-9))


def _floor_to_step(value: float, step: float) -> float:
    return math.floor(value / step) * step


def _ceil_to_step(value: float, step: float) -> float:
    return math.ceil(value / step) * step
