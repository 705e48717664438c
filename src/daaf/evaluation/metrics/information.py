"""Information-theoretic and statistical metrics. All images are (H, W) uint8."""

import math

import cv2
import numpy as np

from daaf.evaluation.metrics.windows import (
    EPSILON,
    STRIP_HEIGHT,
    GaussianWindow,
    LocalMoments,
    divide_or_nan,
    iter_strips,
    zero_below_epsilon,
)

# The published constants of VIF.
VIF_WINDOWS = tuple(GaussianWindow(size, size / 5) for size in (17, 9, 5, 3))  # One per scale.
VIF_NOISE_VARIANCE = 2.0  # Of the additive noise in its model of the human visual system.
VIF_MIN_SIDE = 41  # The smallest side that leaves a complete window at the coarsest scale.


def compute_vif(
    infrared: np.ndarray, visible: np.ndarray, fused: np.ndarray, strip_height: int = STRIP_HEIGHT
) -> float:
    """Compute Sheikh and Bovik's visual information fidelity in the pixel domain, on four scales.

    Returns:
        The sum of the two sources' VIF, which is 2 if all three images are equal. NaN if a source
        is constant or a side is shorter than `VIF_MIN_SIDE`.
    """
    if min(fused.shape) < VIF_MIN_SIDE:
        return math.nan
    images = [infrared, visible, fused]
    preserved_information, source_information = [0.0, 0.0], [0.0, 0.0]
    for scale, window in enumerate(VIF_WINDOWS):
        if scale > 0:
            images = [_blur_and_decimate(image, window, strip_height) for image in images]
        for strips in iter_strips(*images, strip_height=strip_height, window_size=window.size):
            *source_strips, fused_strip = strips
            fused_moments = window.compute_moments(fused_strip)
            for index, source_strip in enumerate(source_strips):
                source_moments = window.compute_moments(source_strip)
                preserved, available = _compute_information(window, source_moments, fused_moments)
                preserved_information[index] += preserved
                source_information[index] += available
    return sum(map(divide_or_nan, preserved_information, source_information, strict=True))


def compute_entropy(image: np.ndarray) -> float:
    """Compute EN: the Shannon entropy in bits of the histogram of an unsigned integer image."""
    counts = np.bincount(image.ravel())
    probabilities = counts[counts > 0] / image.size
    return float(probabilities @ np.log2(1 / probabilities))


def compute_mutual_information(
    infrared: np.ndarray, visible: np.ndarray, fused: np.ndarray
) -> float:
    """Compute MI: H(fused) + H(source) - H(fused, source) in bits, summed over both sources."""
    # Two 8-bit values packed into 16 bits index the joint histogram.
    high_byte = fused.astype(np.uint16) << 8
    return 2 * compute_entropy(fused) + sum(
        compute_entropy(source) - compute_entropy(high_byte | source)
        for source in (infrared, visible)
    )


def compute_standard_deviation(fused: np.ndarray) -> float:
    """Compute SD: the population standard deviation."""
    return float(fused.std())


def compute_mean_correlation(infrared: np.ndarray, visible: np.ndarray, fused: np.ndarray) -> float:
    """Compute CC: the mean Pearson correlation with the sources. NaN if an image is constant."""
    return (_compute_pearson(infrared, fused) + _compute_pearson(visible, fused)) / 2


def compute_scd(infrared: np.ndarray, visible: np.ndarray, fused: np.ndarray) -> float:
    """Compute SCD, the sum of the correlations of differences (Aslantas and Bendes): -2 to 2."""
    signed = fused.astype(np.int16)
    infrared_correlation = _compute_pearson(signed - visible, infrared)
    visible_correlation = _compute_pearson(signed - infrared, visible)
    return infrared_correlation + visible_correlation


def compute_psnr(infrared: np.ndarray, visible: np.ndarray, fused: np.ndarray) -> float:
    """Compute PSNR in dB from the mean squared error to both sources. Infinite if that is 0."""
    squared_error = sum(cv2.norm(source, fused, cv2.NORM_L2SQR) for source in (infrared, visible))
    mean_squared_error = squared_error / (2 * fused.size)
    return 10 * math.log10(255**2 / mean_squared_error) if mean_squared_error else math.inf


def _compute_information(
    window: GaussianWindow, source: LocalMoments, fused: LocalMoments
) -> tuple[float, float]:
    """Return the information about `source` in `fused`, and that in `source` itself.

    VIF models each window as fused = gain * source + distortion.
    """
    source_variance = zero_below_epsilon(source.variance)
    covariance = zero_below_epsilon(window.compute_covariance(source, fused))
    gain = covariance / (source_variance + EPSILON)
    noise_variance = zero_below_epsilon(fused.variance - gain * covariance)
    noise_variance += VIF_NOISE_VARIANCE
    fused_snr = np.square(gain, out=gain)
    fused_snr *= source_variance
    fused_snr /= noise_variance
    return _sum_log1p(fused_snr), _sum_log1p(source_variance / VIF_NOISE_VARIANCE)


def _sum_log1p(values: np.ndarray) -> float:
    """Return the sum of log(1 + values) over a strip, overwriting `values`.

    It takes one logarithm per column, of the column's product. Each factor is below 8200, so a
    strip of up to 78 rows cannot overflow float64.
    """
    values += 1
    return float(np.log(values.prod(axis=0)).sum())


def _blur_and_decimate(image: np.ndarray, window: GaussianWindow, strip_height: int) -> np.ndarray:
    strips = iter_strips(image, strip_height=strip_height, window_size=window.size)
    blurred_strips = (window.compute_mean(strip.astype(np.float64)) for (strip,) in strips)
    return np.vstack([strip[::2, ::2] for strip in blurred_strips])


def _compute_pearson(x: np.ndarray, y: np.ndarray) -> float:
    variance_product = _compute_scaled_covariance(x, x) * _compute_scaled_covariance(y, y)
    return divide_or_nan(_compute_scaled_covariance(x, y), math.sqrt(variance_product))


def _compute_scaled_covariance(x: np.ndarray, y: np.ndarray) -> int:
    """Return size² times the covariance. Integer sums make it exactly 0 for a constant image."""
    products = np.multiply(x, y, dtype=np.int32)
    sum_xy, sum_x, sum_y = (int(values.sum(dtype=np.int64)) for values in (products, x, y))
    return x.size * sum_xy - sum_x * sum_y
