"""Downscaling, noise estimation, destriping and letterbox removal before edge extraction."""

import cv2
import numpy as np

from daaf.align.config import PreprocessingConfig
from daaf.core.arrays import compute_median
from daaf.core.geometry import Size, get_image_size

_NORMAL_MEDIAN_DEVIATION = 0.6745  # The median of |x| for a standard normal x.
_NOISE_KERNEL_NORM = 6  # The L2 norm of the outer product of (1, -2, 1) with itself.


def resize_antialiased(image: np.ndarray, size: Size) -> np.ndarray:
    """Resize by area averaging, or bicubically when enlarging."""
    # Repeated halving is much faster than one area step with a fractional factor.
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        half_size = (image.shape[1] // 2, image.shape[0] // 2)
        image = cv2.resize(image, half_size, interpolation=cv2.INTER_LINEAR)
    interpolation = cv2.INTER_AREA if size[0] < image.shape[1] else cv2.INTER_CUBIC
    return cv2.resize(image, size, interpolation=interpolation)


def scale_size(size: Size, factor: float) -> Size:
    """Multiply a size by `factor`, rounding to at least one pixel."""
    return max(round(size[0] * factor), 1), max(round(size[1] * factor), 1)


def limit_image_size(image: np.ndarray, max_length: int) -> np.ndarray:
    """Downscale `image` if its longer edge exceeds `max_length` pixels."""
    factor = max_length / max(get_image_size(image))
    return (
        resize_antialiased(image, scale_size(get_image_size(image), factor))
        if factor < 1
        else image
    )


def estimate_noise_sigma(image: np.ndarray) -> float:
    """Estimate the standard deviation of an HxW image's pixel noise.

    This is Immerkaer's method (1996) with a median in place of the mean. Its kernel does not
    respond to stripes or to axis-aligned edges.
    """
    kernel = np.array([1, -2, 1], np.float32)
    residual = cv2.sepFilter2D(image, cv2.CV_32F, kernel, kernel)[::2, ::2]
    return compute_median(np.abs(residual)) / (_NORMAL_MEDIAN_DEVIATION * _NOISE_KERNEL_NORM)


def remove_stripes(infrared: np.ndarray, config: PreprocessingConfig) -> np.ndarray:
    """Return a float32 copy of an HxW image on 0..255, without its row and column offsets."""
    without_row_stripes = _remove_column_stripes(infrared.astype(np.float32).T, config).T
    return _remove_column_stripes(without_row_stripes, config)


def _has_column_stripes(image: np.ndarray, config: PreprocessingConfig) -> bool:
    """Test whether the top and bottom halves share a high-frequency column profile.

    Stripes do; noise and most scenes do not.
    """
    if min(image.shape) < config.min_destriping_length:
        return False
    top, bottom = (np.diff(half.mean(axis=0), 2) for half in np.array_split(image, 2))
    noise_margin = config.stripe_noise_weight * compute_median((top - bottom) ** 2)
    return compute_median(top * bottom) >= config.min_stripe_covariance + noise_margin


def _remove_column_stripes(image: np.ndarray, config: PreprocessingConfig) -> np.ndarray:
    if not _has_column_stripes(image, config):
        return image
    column_means = image.mean(axis=0)
    destriped = np.ascontiguousarray(image - column_means)
    # The means contain the stripes exactly, but also part of the scene. Subtracting that part
    # leaves false edges along whole columns, which the median horizontal gradient isolates.
    # Horizontal smoothing stabilizes the median but leaves ghosts, so it follows the noise.
    sigma_x = np.clip(estimate_noise_sigma(destriped) / 12, 0.1, 0.7)
    smoothed = cv2.GaussianBlur(destriped, (5, 19), sigma_x, sigmaY=3)
    false_edges = np.median(np.diff(smoothed[::3], axis=1), axis=0)
    destriped[:, 1:] -= np.cumsum(false_edges)
    return destriped + column_means.mean()


def find_content_slices(image: np.ndarray, config: PreprocessingConfig) -> tuple[slice, slice]:
    """Return the rows and columns inside any letterbox bars, which would match other bars."""
    slices = []
    for axis, length in zip((1, 0), image.shape, strict=True):
        content_lines = np.flatnonzero(np.ptp(image, axis=axis) > config.max_letterbox_contrast)
        start, stop = 0, length
        if len(content_lines) > config.min_content_fraction * length:
            start, stop = int(content_lines[0]), int(content_lines[-1]) + 1
        margin = length // config.letterbox_margin_divisor
        slices.append(slice(start + margin * (start > 0), stop - margin * (stop < length)))
    return slices[0], slices[1]
