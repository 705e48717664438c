"""Normalization of a thermal image from its sensor's units to 0..255.

`estimate_span` chooses the values to show as black and white, and `scale_range` applies them.
There are two rules for the span:

- An 8-bit image has been through its camera's gain control. It keeps 0..255, and is stretched only
  if it uses few of those levels.
- Any other image is raw data. It is scaled linearly between two percentiles, and its tails are
  compressed logarithmically.

Only the values decide between them, never the data type. The two spans are interpolated by how
closely the values resemble 8-bit data, so a small change of the input cannot switch the rule.
"""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from functools import lru_cache
from typing import Protocol

import cv2
import numpy as np

from daaf.core.arrays import sort_values
from daaf.core.sampling import subsample_pixels
from daaf.errors import InputError, Parameter
from daaf.radiometry.flat_scenes import compute_min_span_width
from daaf.radiometry.span_config import DEFAULT_SPAN_CONFIG, SpanConfig

RANGE_SAMPLE_COUNT = 40_000

_PADDING_VALUES = 0, 65535  # The border of a warped image, and saturated counts.
_TAIL_SOFTNESS = 0.15  # The scale of the logarithm in the tails, as a fraction of `high - low`.
_INPAINT_KERNEL_SIZE = (7, 7)


@dataclass(frozen=True)
class Span:
    """A mapping of input values to 0..255, with `minimum` as black and `maximum` as white.

    It is linear between `low` and `high`, and logarithmic outside them, so that a few very hot
    pixels stay distinguishable without flattening the rest of the image.
    """

    minimum: float
    low: float
    high: float
    maximum: float

    @classmethod
    def from_limits(cls, low: float, high: float) -> Span:
        """Return the linear span from `low` to `high`, or raise `InputError` if it is empty."""
        if not (np.isfinite([low, high]).all() and low < high):
            raise InputError(
                t"{Parameter('range')} needs LOW below HIGH, both finite; got {low:g} and {high:g}",
                code="invalid_range",
            )
        return cls(low, low, high, high)


FULL_8_BIT_SPAN = Span.from_limits(0, 255)


class MaskedPlane(Protocol):
    """An (H, W) `plane` with an optional (H, W) bool `valid` mask, such as `daaf.io.Thermal`."""

    @property
    def plane(self) -> np.ndarray: ...

    @property
    def valid(self) -> np.ndarray | None: ...


def scale_range(
    thermal: MaskedPlane, span: Span | Iterable[float] | None = None, black_hot: bool = False
) -> np.ndarray:
    """Normalize a thermal image to 0..255, with hot as white.

    Args:
        thermal: The image. Its nodata pixels are filled from their neighbors.
        span: A `Span`, or linear (low, high) limits. The default is `find_range(thermal)`.
        black_hot: Whether low input values are hot.

    Returns:
        (H, W) float32, or uint8 for a uint8 plane that needs no scaling or filling.
    """
    if not isinstance(span, Span):
        span = find_range(thermal) if span is None else Span.from_limits(*map(float, span))
    plane = thermal.plane
    if plane.dtype == np.uint8 and span == FULL_8_BIT_SPAN and thermal.valid is None:
        return 255 - plane if black_hot else plane
    if plane.dtype == np.uint8 and plane.size > 256:
        scaled = cv2.LUT(plane, _build_lookup_table(span, black_hot))
    else:
        scaled = _apply_span(plane, span, black_hot)
    return scaled if thermal.valid is None else _inpaint_nodata(scaled, thermal.valid)


def normalize_unless_uint8(thermal: MaskedPlane) -> np.ndarray:
    """Like `scale_range`, but never stretch a uint8 plane, as copying and scoring require."""
    return scale_range(thermal, FULL_8_BIT_SPAN if thermal.plane.dtype == np.uint8 else None)


def find_range(thermal: MaskedPlane) -> Span:
    """Estimate the values of `thermal` to show as black and white."""
    plane, valid = thermal.plane, thermal.valid
    sample = subsample_pixels(plane, RANGE_SAMPLE_COUNT)
    valid_sample = None if valid is None else subsample_pixels(valid, RANGE_SAMPLE_COUNT)
    if valid_sample is not None and not valid_sample.any():
        sample, valid_sample = plane[valid][None], None  # All data lies between the sampled lines.
    return estimate_span(sample, valid_sample, [(plane, valid)])


def estimate_span(
    sample: np.ndarray,
    valid: np.ndarray | None,
    strips: Iterable[tuple[np.ndarray, np.ndarray | None]],
    config: SpanConfig = DEFAULT_SPAN_CONFIG,
) -> Span:
    """Estimate the span of a thermal image that need not fit in memory.

    Args:
        sample: An (H, W) regular subsample of the image, which gives percentiles and noise.
        valid: The mask of `sample`, or None if every pixel is valid.
        strips: (plane, valid) pairs that cover the full image, which give its extremes, since a
            small hot spot can lie between the sampled lines. They are iterated at most once.
        config: Thresholds.

    Raises:
        InputError: `sample` is empty.
    """
    if not sample.size:
        raise InputError(
            t"the infrared image holds only NaN or no-data pixels", code="no_valid_pixels"
        )
    is_uint8, is_float = sample.dtype == np.uint8, sample.dtype.kind == "f"
    if valid is not None or not is_uint8:
        sample = _fill_nodata(sample, valid)
    smoothed = cv2.medianBlur(sample, 3)  # Removes bad pixels and bad columns.
    sorted_values = sort_values(smoothed if valid is None else smoothed[valid])

    # Zero is black in an 8-bit image, but padding in raw data.
    statistics = raw_statistics = _Statistics(sorted_values, config)
    if is_uint8 and statistics.high - statistics.low >= config.narrow_extents[1]:
        return FULL_8_BIT_SPAN  # The result below, without reading the strips.
    if not is_uint8 and (unpadded := _remove_padding(sorted_values, config)) is not None:
        raw_statistics = _Statistics(unpadded, config, excludes_padding=True)
    for strip, strip_valid in strips:
        for accumulator in {statistics, raw_statistics}:
            accumulator.update_extremes(strip, strip_valid)
    if is_uint8 and statistics.maximum - statistics.minimum >= config.narrow_extents[1]:
        return FULL_8_BIT_SPAN

    sample, smoothed = (plane.astype(np.float32, copy=False) for plane in (sample, smoothed))
    integer_weight = 1.0
    if is_float:
        valid_values = sample if valid is None else sample[valid]
        integer_weight = _compute_integer_weight(valid_values, raw_statistics, config)
    weight_8_bit = integer_weight * _compute_in_range_weight(statistics, config)
    min_noise = integer_weight * config.quantization_sigma

    span = np.zeros(4)
    for weight, rule_statistics, compute_span in (
        (weight_8_bit, statistics, _compute_8_bit_span),
        (1 - weight_8_bit, raw_statistics, _compute_raw_span),
    ):
        if weight > 0:
            clipped = smoothed.clip(rule_statistics.low, rule_statistics.high)
            min_width = compute_min_span_width(sample, clipped, min_noise, config)
            span += weight * np.array(astuple(compute_span(rule_statistics, min_width, config)))
    return Span(*span.tolist())


class _Statistics:
    """The order statistics of a sample, and the extremes of the image that it came from."""

    def __init__(
        self, sorted_values: np.ndarray, config: SpanConfig, excludes_padding: bool = False
    ) -> None:
        tail_count = int(len(sorted_values) * config.tail_fraction)
        self.minimum = self.low = float(sorted_values[tail_count])
        self.median = float(sorted_values[len(sorted_values) // 2])
        self.maximum = self.high = float(sorted_values[-1 - tail_count])
        self._excludes_padding = excludes_padding

    def update_extremes(self, plane: np.ndarray, valid: np.ndarray | None) -> None:
        """Extend the extremes by values that fill a 2x2 square, which bad pixels do not."""
        if min(plane.shape) < 2:
            return
        if valid is not None or plane.dtype != np.uint8:
            plane = _fill_nodata(plane, valid, self.median)
        if self._excludes_padding:
            is_padding = (plane == _PADDING_VALUES[0]) | (plane == _PADDING_VALUES[1])
            plane = np.where(is_padding, np.float32(self.median), plane)
        kernel = np.ones((2, 2), np.uint8)
        self.minimum = min(self.minimum, float(cv2.dilate(plane, kernel)[1:, 1:].min()))
        self.maximum = max(self.maximum, float(cv2.erode(plane, kernel)[1:, 1:].max()))


def _remove_padding(sorted_values: np.ndarray, config: SpanConfig) -> np.ndarray | None:
    """Return the values without padding, or None if there is none or no image would remain."""
    black, saturated = np.array(_PADDING_VALUES, np.float32)
    start, stop = 0, len(sorted_values)
    if sorted_values[0] == black:
        start = int(np.searchsorted(sorted_values, black, "right"))
    if sorted_values[-1] == saturated:
        stop = int(np.searchsorted(sorted_values, saturated))
    unpadded = sorted_values[start:stop]
    has_enough = config.min_unpadded_fraction < len(unpadded) / len(sorted_values) < 1
    return unpadded if has_enough and unpadded[0] < unpadded[-1] else None


def _compute_integer_weight(
    values: np.ndarray, statistics: _Statistics, config: SpanConfig
) -> float:
    """Return 1 if `values` are integers, falling continuously to 0 as they become fractional."""
    # A pixel is fully fractional if rounding it would change the stretched image by one level.
    level_step = np.clip((statistics.high - statistics.low) / 255, 1e-12, 1)
    fractional_count = np.minimum(np.abs(values - values.round()) / level_step, 1).sum()
    # Zeros may be padding, which says nothing about the quantization of the data.
    pixel_count = max(int(np.count_nonzero(values)), config.min_unpadded_fraction * values.size)
    return float(np.interp(fractional_count / pixel_count, config.fractional_limits, [1, 0]))


def _compute_in_range_weight(statistics: _Statistics, config: SpanConfig) -> float:
    """Return 1 if the extremes round into 0..255, falling continuously to 0 beyond that."""
    overshoot = max(-statistics.minimum, statistics.maximum - 255) - 0.5
    extent = max(statistics.maximum - statistics.minimum, 1e-12)
    return float(np.interp(overshoot / extent, [0, config.max_overshoot], [1, 0]))


def _compute_8_bit_span(statistics: _Statistics, min_width: float, config: SpanConfig) -> Span:
    """Stretch a narrow image linearly, changing its median as little as possible."""
    extent = statistics.maximum - statistics.minimum
    if extent == 0:
        return FULL_8_BIT_SPAN
    stretched_extent = float(np.interp(extent, config.narrow_extents, config.stretched_extents))
    width = max(255 * extent / stretched_extent, min_width, 1e-3)
    width = min(width, max(255, extent))
    median_preserving_low = statistics.median * (1 - width / 255)
    low = float(np.clip(median_preserving_low, statistics.maximum - width, statistics.minimum))
    return Span.from_limits(low, low + width)


def _compute_raw_span(statistics: _Statistics, min_width: float, config: SpanConfig) -> Span:
    """Span the percentiles, widened symmetrically to `min_width`, with tails to the extremes."""
    low, high = statistics.low, statistics.high
    # The relative bound keeps the span resolvable in float32.
    shortfall = max(min_width, 1e-4 * abs(statistics.median), 1e-12) - (high - low)
    if shortfall > 0:
        low, high = low - shortfall / 2, high + shortfall / 2
    return Span(min(statistics.minimum, low), low, high, max(statistics.maximum, high))


@lru_cache(maxsize=2)  # A frame is read several times.
def _build_lookup_table(span: Span, black_hot: bool) -> np.ndarray:
    return _apply_span(np.arange(256, dtype=np.uint8), span, black_hot)


def _apply_span(values: np.ndarray, span: Span, black_hot: bool) -> np.ndarray:
    black, white = _compress_tails(np.array([span.minimum, span.maximum]), span)
    if black_hot:
        black, white = white, black
    with np.errstate(over="ignore", invalid="ignore"):  # The caller replaces nodata values.
        scaled = _compress_tails(values, span)
        scaled -= black
        scaled *= 255 / (white - black)
    return scaled.clip(0, 255, out=scaled)


def _compress_tails(values: np.ndarray, span: Span) -> np.ndarray:
    """Map `span.low` to 0 and `span.high` to 1 in float32, logarithmically outside them."""
    normalized = np.subtract(values, span.low, dtype=np.float32, order="C")
    normalized /= span.high - span.low
    if span.minimum < span.low or span.maximum > span.high:
        tail_indices = np.flatnonzero((normalized < 0) | (normalized > 1))
        boundary = normalized.flat[tail_indices].clip(0, 1)
        excess = normalized.flat[tail_indices] - boundary
        compressed = _TAIL_SOFTNESS * np.log1p(abs(excess) / _TAIL_SOFTNESS)
        normalized.flat[tail_indices] = boundary + np.copysign(compressed, excess)
    return normalized


def _fill_nodata(
    plane: np.ndarray, valid: np.ndarray | None, fill_value: float | None = None
) -> np.ndarray:
    """Return contiguous float32 with nodata set to `fill_value`, by default the median."""
    if valid is not None:
        replacement = np.median(plane[valid]) if fill_value is None else fill_value
        plane = np.where(valid, plane, replacement)
    return np.ascontiguousarray(plane, np.float32)


def _inpaint_nodata(scaled: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Fill nodata in place by normalized convolution; mid-gray where no neighbor is valid."""
    is_nodata = ~valid
    scaled[is_nodata] = 0
    weighted_sum = cv2.blur(scaled, _INPAINT_KERNEL_SIZE)[is_nodata]
    weight = cv2.blur(valid.astype(np.float32), _INPAINT_KERNEL_SIZE)[is_nodata]
    gray_weight = 0.001
    scaled[is_nodata] = np.clip((weighted_sum + 128 * gray_weight) / (weight + gray_weight), 0, 255)
    return scaled
