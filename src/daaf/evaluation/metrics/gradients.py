"""Gradient-based metrics: AG, EI, SF, Qabf and Nabf. All images are (H, W) uint8."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from daaf.evaluation.metrics.windows import STRIP_HEIGHT, divide_or_nan, iter_strips

type Gradients = tuple[np.ndarray, np.ndarray]

HALF_PI = np.pi / 2
SOBEL_BITS = 10  # A 3x3 Sobel response of a uint8 image is at most 1020 in magnitude.


class EdgeMap(NamedTuple):
    """Gradient magnitude, and orientation in radians between -π/2 and π/2."""

    strength: np.ndarray
    orientation: np.ndarray


class Sigmoid(NamedTuple):
    """The curve gain / (1 + exp(-steepness * (x - midpoint))) of an edge preservation score."""

    gain: float
    steepness: float
    midpoint: float

    def compute_denominator(self, x: np.ndarray) -> np.ndarray:
        """Evaluate the denominator in place, overwriting `x`."""
        x -= self.midpoint
        x *= -self.steepness
        np.exp(x, out=x)
        x += 1
        return x


# The published constants of each metric.
QABF_STRENGTH = Sigmoid(0.9994, 15, 0.5)
QABF_ORIENTATION = Sigmoid(0.9879, 22, 0.8)
NABF_STRENGTH = Sigmoid(0.9999, 19, 0.5)
NABF_ORIENTATION = Sigmoid(0.9995, 22, 0.5)
NABF_MIN_STRENGTH = 2  # Gray levels per pixel. Weaker edges get NABF_MIN_WEIGHT.
NABF_MIN_WEIGHT = 0.001


def compute_sobel(image: np.ndarray, border_type: int, kernel_size: int = 3) -> Gradients:
    """Return the unnormalized Sobel derivatives (dx, dy) as int16, with y pointing down."""
    dx = cv2.Sobel(image, cv2.CV_16S, 1, 0, ksize=kernel_size, borderType=border_type)
    dy = cv2.Sobel(image, cv2.CV_16S, 0, 1, ksize=kernel_size, borderType=border_type)
    return dx, dy


def compute_magnitude(dx: np.ndarray, dy: np.ndarray, dtype: type = np.float64) -> np.ndarray:
    """Return hypot(dx, dy). The squares are exact in float32, so equal gradients compare equal."""
    squared = np.square(dx, dtype=np.float32)
    squared += np.square(dy, dtype=np.float32)
    return np.sqrt(squared, dtype=dtype)


def iter_gradient_strips(
    gradients: Sequence[Gradients], strip_height: int, window_size: int = 1
) -> Iterator[list[Gradients]]:
    """Apply `iter_strips` to the (dx, dy) pairs of several images."""
    components = [component for pair in gradients for component in pair]
    for strips in iter_strips(*components, strip_height=strip_height, window_size=window_size):
        yield list(zip(strips[::2], strips[1::2], strict=True))


def compute_average_gradient(fused: np.ndarray, strip_height: int = STRIP_HEIGHT) -> float:
    """Compute AG: the sum of √((dx² + dy²) / 2), divided by (H - 1)(W - 1).

    Differences are central, and one-sided at the borders.
    """
    # These differences span two pixels, so they are twice the derivative. At the borders they
    # span one pixel, and are doubled to match.
    dx, dy = compute_sobel(fused, cv2.BORDER_REPLICATE, kernel_size=1)
    dx[:, [0, -1]] *= 2
    dy[[0, -1]] *= 2
    total = _sum_magnitudes(dx, dy, strip_height) / (2 * 2**0.5)
    height, width = fused.shape
    return divide_or_nan(total, (height - 1) * (width - 1))


def compute_edge_intensity(fused: np.ndarray, strip_height: int = STRIP_HEIGHT) -> float:
    """Compute EI: the mean Sobel magnitude, with replicated borders."""
    dx, dy = compute_sobel(fused, cv2.BORDER_REPLICATE)
    return _sum_magnitudes(dx, dy, strip_height) / fused.size


def compute_spatial_frequency(fused: np.ndarray) -> float:
    """Compute SF: the root of the mean squared horizontal plus vertical neighbor difference."""
    neighbors = (fused[:, 1:], fused[:, :-1]), (fused[1:], fused[:-1])
    mean_squares = (divide_or_nan(cv2.norm(a, b, cv2.NORM_L2SQR), a.size) for a, b in neighbors)
    return sum(mean_squares) ** 0.5


def compute_qabf(
    infrared: np.ndarray, visible: np.ndarray, fused: np.ndarray, strip_height: int = STRIP_HEIGHT
) -> float:
    """Compute Qabf, the edge preservation index of Xydeas and Petrović. Borders are zero-padded.

    Returns:
        The preservation of each source's Sobel strength and orientation, averaged with the source
        strength as weight: 0 to 1, or NaN if neither source has an edge.
    """
    gradients = [compute_sobel(image, cv2.BORDER_CONSTANT) for image in (infrared, visible, fused)]
    preserved_weight = total_weight = 0.0
    for strips in iter_gradient_strips(gradients, strip_height):
        *sources, fused_edges = (_compute_qabf_edges(dx, dy) for dx, dy in strips)
        for source in sources:
            # Where the strengths are equal, the reference code uses the strength, not a ratio of 1.
            tied_strength = (source.strength == fused_edges.strength) * fused_edges.strength
            ratio = np.maximum(_compute_strength_ratio(source, fused_edges), tied_strength)
            np.minimum(ratio, 3, out=ratio)  # The sigmoid is saturated; this avoids underflow.
            agreement = 1 - np.abs(source.orientation - fused_edges.orientation) / HALF_PI
            denominator = QABF_STRENGTH.compute_denominator(ratio)
            denominator *= QABF_ORIENTATION.compute_denominator(agreement)
            preserved_weight += (source.strength / denominator).sum(dtype=np.float64)
            total_weight += source.strength.sum(dtype=np.float64)
    gain = QABF_STRENGTH.gain * QABF_ORIENTATION.gain
    return divide_or_nan(gain * preserved_weight, total_weight)


def compute_nabf(
    infrared: np.ndarray, visible: np.ndarray, fused: np.ndarray, strip_height: int = STRIP_HEIGHT
) -> float:
    """Compute Nabf, Kumar's measure of fusion artifacts. Borders are reflected.

    Returns:
        The edge preservation lost where the fused gradient is stronger than both sources', as a
        fraction of the total edge weight: 0 to 1.
    """
    images = infrared, visible, fused
    gradients = [compute_sobel(image, cv2.BORDER_REFLECT_101) for image in images]
    gain = NABF_STRENGTH.gain * NABF_ORIENTATION.gain
    lost_weight = total_weight = 0.0
    for strips in iter_gradient_strips(gradients, strip_height):
        *sources, fused_edges = (_compute_nabf_edges(dx, dy) for dx, dy in strips)
        is_artifact = fused_edges.strength > np.maximum(sources[0].strength, sources[1].strength)
        for source in sources:
            ratio = _compute_strength_ratio(source, fused_edges)
            agreement = np.abs(np.abs(source.orientation - fused_edges.orientation) / HALF_PI - 1)
            denominator = NABF_STRENGTH.compute_denominator(ratio)
            denominator *= NABF_ORIENTATION.compute_denominator(agreement)
            preservation = np.sqrt(gain / denominator)
            strength = source.strength / 8  # The Sobel kernel has a gain of 8.
            is_edge = strength >= NABF_MIN_STRENGTH
            weight = np.where(is_edge, strength * np.sqrt(strength), NABF_MIN_WEIGHT)
            lost_weight += ((1 - preservation) * weight * is_artifact).sum()
            total_weight += weight.sum()
    return divide_or_nan(lost_weight, total_weight)


def _sum_magnitudes(dx: np.ndarray, dy: np.ndarray, strip_height: int) -> float:
    strips = iter_strips(dx, dy, strip_height=strip_height)
    return float(sum(compute_magnitude(dx_strip, dy_strip).sum() for dx_strip, dy_strip in strips))


def _compute_strength_ratio(source: EdgeMap, fused: EdgeMap) -> np.ndarray:
    """Return the weaker strength divided by the stronger, or 0 where both are 0."""
    stronger = np.maximum(source.strength, fused.strength)
    np.maximum(stronger, 1, out=stronger)  # Integer gradients have a magnitude of 0 or at least 1.
    return np.minimum(source.strength, fused.strength) / stronger


@cache
def _build_arctan_table() -> np.ndarray:
    """Return atan(|dy| / |dx|) indexed by [|dx|, |dy|]. A lookup is faster than `np.arctan`."""
    steps = np.arange(1 << SOBEL_BITS, dtype=np.float32)
    return np.vstack([np.full_like(steps, HALF_PI), np.arctan(steps / steps[1:, None])])


def _compute_qabf_edges(dx: np.ndarray, dy: np.ndarray) -> EdgeMap:
    """The orientation is atan(-dy / dx), and +π/2 wherever dx is 0, as in the reference code."""
    table_index = np.abs(dx).astype(np.int32) << SOBEL_BITS | np.abs(dy)
    is_positive = np.multiply(dx, dy, dtype=np.float32) <= 0
    sign = is_positive.view(np.int8) * 2 - 1
    orientation = _build_arctan_table().take(table_index) * sign
    return EdgeMap(compute_magnitude(dx, dy, np.float32), orientation)


def _compute_nabf_edges(dx: np.ndarray, dy: np.ndarray) -> EdgeMap:
    """The orientation is atan(dx / dy): +π/2 where only dy is 0, and 0 where both are."""
    with np.errstate(divide="ignore", invalid="ignore"):
        slope = np.where(dy == 0, np.abs(dx), dx) / dy.astype(np.float64)
    return EdgeMap(compute_magnitude(dx, dy), np.nan_to_num(np.arctan(slope)))
