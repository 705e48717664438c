"""Element-wise operations and order statistics that are faster than their NumPy equivalents."""

import cv2
import numpy as np

_MAX_EXACT_FLOAT32 = 2**24  # OpenCV returns a histogram's counts as float32.


def to_uint8(image: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Round and clip to uint8 in one pass."""
    return cv2.addWeighted(image, 1, image, 0, 0, out, cv2.CV_8U).reshape(image.shape)


def add_weighted(
    first_weight: float,
    first: np.ndarray,
    second_weight: float,
    second: np.ndarray,
    offset: float = 0,
) -> np.ndarray:
    """Return `first_weight * first + second_weight * second + offset`, in one pass."""
    return cv2.addWeighted(first, first_weight, second, second_weight, offset)


def add_product(total: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Compute `total += first * second` in place, in one pass, and return `total`."""
    return cv2.accumulateProduct(first, second, total)


def multiply_scaled(scale: float, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return `scale * first * second`, in one pass."""
    return cv2.multiply(first, second, scale=scale)


def compute_tanh(doubled: np.ndarray) -> np.ndarray:
    """Return `np.tanh(doubled / 2)` of a float32 plane, in place and in half the time."""
    cv2.exp(doubled, doubled)
    doubled += 1
    np.divide(-2, doubled, out=doubled)
    doubled += 1
    return doubled


def keep_positive(plane: np.ndarray) -> np.ndarray:
    """Return `np.maximum(plane, 0)`."""
    return cv2.threshold(plane, 0, 0, cv2.THRESH_TOZERO)[1]


def limit_above(plane: np.ndarray, maximum: float) -> np.ndarray:
    """Return `np.minimum(plane, maximum)`."""
    return cv2.threshold(plane, maximum, 0, cv2.THRESH_TRUNC)[1]


def compute_quantiles(values: np.ndarray, *fractions: float) -> list[float]:
    """Equivalent to `np.quantile`, whose overhead exceeds the time to sort a small array."""
    sorted_values = np.sort(values, axis=None)
    quantiles = []
    for fraction in fractions:
        index, weight = divmod(fraction * (len(sorted_values) - 1), 1)
        neighbors = sorted_values[int(index) :][:2].tolist()
        quantiles.append(neighbors[0] + weight * (neighbors[-1] - neighbors[0]))
    return quantiles


def compute_median(values: np.ndarray) -> float:
    """Equivalent to `np.median`, whose first call imports all of `np.ma`."""
    lower_rank = (values.size - 1) // 2
    partitioned = np.partition(values, lower_rank, None)
    return float(partitioned[lower_rank] + partitioned[values.size // 2 :].min()) / 2


def sort_values(values: np.ndarray) -> np.ndarray:
    """Return all `values` in ascending order. Bytes are counted, which is several times as fast."""
    if values.dtype != np.uint8 or not 0 < values.size <= _MAX_EXACT_FLOAT32:
        return np.sort(values, axis=None)
    counts = cv2.calcHist([values], [0], None, [256], [0, 256])
    return np.arange(256, dtype=np.uint8).repeat(counts.ravel().astype(np.intp))


def linear_step(values: np.ndarray, start: float, end: float) -> np.ndarray:
    """Map `start` to 0 and `end` to 1, linearly, and clip to 0..1. `end` may be below `start`."""
    fraction = values - start
    fraction *= 1 / (end - start)
    return fraction.clip(0, 1, out=fraction)


def smooth_step(values: np.ndarray, start: float, end: float) -> np.ndarray:
    """`linear_step` with cubic Hermite interpolation, so that its slope is 0 at both ends."""
    fraction = linear_step(values, start, end)
    return fraction * fraction * (3 - 2 * fraction)
