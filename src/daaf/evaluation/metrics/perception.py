"""Metrics based on a contrast sensitivity function (CSF). All images are (H, W) uint8.

Each image is first stretched to 0..255. The CSF is applied by DFT, so borders wrap around.
"""

import math

import cv2
import numpy as np

from daaf.evaluation.metrics.gradients import compute_magnitude, compute_sobel
from daaf.evaluation.metrics.windows import divide_or_nan

QCB_KERNEL_RADIUS = 15
QCV_BLOCK_SIZE = 16


def compute_qcb(infrared: np.ndarray, visible: np.ndarray, fused: np.ndarray) -> float:
    """Compute Qcb, Chen and Blum's measure of preserved local contrast.

    Returns:
        The mean ratio of masked contrast between the fused image and each source, weighted by the
        source's squared contrast: 0 to 1, or NaN if an image is constant.
    """
    images = _stretch_images(infrared, visible, fused)
    if images is None:
        return math.nan
    # The published CSF: a difference of Gaussians.
    frequency = _compute_radial_frequency(*fused.shape) / 15
    csf = np.exp(-((frequency / 15.3870) ** 2)) - 0.7622 * np.exp(-((frequency / 1.3456) ** 2))
    with np.errstate(divide="ignore", invalid="ignore"):
        *sources, fused_contrast = (_compute_masked_contrast(_apply_csf(x, csf)) for x in images)
        weighted_ratio = total_weight = np.zeros(fused.shape)
        for contrast in sources:
            ratio = np.minimum(contrast, fused_contrast) / np.maximum(contrast, fused_contrast)
            saliency = np.square(contrast)
            weighted_ratio = weighted_ratio + saliency * ratio
            total_weight = total_weight + saliency
        return float(np.mean(weighted_ratio / total_weight))


def compute_qcv(infrared: np.ndarray, visible: np.ndarray, fused: np.ndarray) -> float:
    """Compute Qcv, Chen and Varshney's measure of perceived error.

    Returns:
        The mean squared CSF-filtered difference to each source per block, weighted by the source's
        Sobel magnitude to the fifth power: 0 or more, or NaN if an image is constant and not black.
    """
    images = _stretch_images(infrared, visible, fused)
    if images is None:
        return math.nan
    *sources, stretched_fused = images
    # The published CSF: Mannos and Sakrison's, with the constants of the reference code.
    frequency = 0.144 * _compute_radial_frequency(*fused.shape) / 4
    csf = 2.6 * (0.0192 + frequency) * np.exp(-(frequency**1.1))
    weighted_error = total_weight = 0.0
    for source in sources:
        strength = compute_magnitude(*compute_sobel(source, cv2.BORDER_CONSTANT))
        saliency = _sum_blocks(np.square(strength * strength) * strength)
        difference = _apply_csf(source.astype(np.float64) - stretched_fused, csf)
        weighted_error += (saliency * _sum_blocks(np.square(difference))).sum() / QCV_BLOCK_SIZE**2
        total_weight += saliency.sum()
    return divide_or_nan(weighted_error, total_weight)


def _stretch_images(*images: np.ndarray) -> list[np.ndarray] | None:
    """Min-max normalize each image to 0..255. Return None if one is constant and not black."""
    stretched = []
    for image in images:
        minimum, maximum = int(image.min()), int(image.max())
        if minimum == maximum != 0:
            return None
        table = np.floor((np.arange(256) - minimum) / max(maximum - minimum, 1) * 255 + 0.5)
        stretched.append(cv2.LUT(image, table.clip(0, 255).astype(np.uint8)))
    return stretched


def _compute_radial_frequency(height: int, width: int) -> np.ndarray:
    """Return the radial frequency of each `rfft2` coefficient, in cycles per image."""
    return np.hypot(np.fft.fftfreq(height, 1 / height)[:, None], np.arange(width // 2 + 1))


def _apply_csf(image: np.ndarray, csf: np.ndarray) -> np.ndarray:
    return np.fft.irfft2(np.fft.rfft2(image) * csf, image.shape)


def _blur_zero_padded(image: np.ndarray, sigma: float) -> np.ndarray:
    offsets = np.arange(-QCB_KERNEL_RADIUS, QCB_KERNEL_RADIUS + 1)
    kernel = np.exp(-0.5 * (offsets / sigma) ** 2) / (math.tau**0.5 * sigma)
    return cv2.sepFilter2D(image, -1, kernel, kernel, borderType=cv2.BORDER_CONSTANT)


def _compute_masked_contrast(image: np.ndarray) -> np.ndarray:
    """Return c³ / (c² + 0.0001), where c is the band-limited local contrast."""
    contrast = np.abs(_blur_zero_padded(image, sigma=2) / _blur_zero_padded(image, sigma=4) - 1)
    squared = np.square(contrast)
    return squared * contrast / (squared + 0.0001)


def _sum_blocks(image: np.ndarray) -> np.ndarray:
    """Sum each block of `QCV_BLOCK_SIZE` pixels a side. The last row and column may be partial."""
    for axis, length in enumerate(image.shape):
        image = np.add.reduceat(image, np.arange(0, length, QCV_BLOCK_SIZE), axis=axis)
    return image
