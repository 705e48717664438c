"""Metrics based on structural similarity (SSIM). All images are (H, W) uint8.

Windows are 11x11 and lie entirely inside the image, so a smaller image gives NaN.
"""

import math

import cv2
import numpy as np

from daaf.evaluation.metrics.gradients import Gradients, compute_magnitude, iter_gradient_strips
from daaf.evaluation.metrics.windows import (
    STRIP_HEIGHT,
    GaussianWindow,
    LocalMoments,
    divide_or_nan,
    iter_strips,
    zero_below_epsilon,
)

# The published constants of SSIM and MEF-SSIM.
WINDOW = GaussianWindow(11, 1.5)
C1, C2 = 2.55**2, 7.65**2
MEF_SCALE_WEIGHTS = np.array([0.0448, 0.2856, 0.3001]) / 0.6305
MEF_MAX_EXPONENT = 10
MEF_MIN_SIDE = 44  # One window at the coarsest scale.
MACHINE_EPSILON = 2.0**-52


def compute_ssim_sum(
    infrared: np.ndarray, visible: np.ndarray, fused: np.ndarray, strip_height: int = STRIP_HEIGHT
) -> float:
    """Compute the mean SSIM to the infrared image plus that to the visible image: at most 2."""
    total, window_count = 0.0, 0
    images = infrared, visible, fused
    for strips in iter_strips(*images, strip_height=strip_height, window_size=WINDOW.size):
        *sources, fused_moments = map(WINDOW.compute_moments, strips)
        total += sum(_compute_ssim_map(source, fused_moments).sum() for source in sources)
        window_count += fused_moments.mean.size
    return divide_or_nan(total, window_count)


def compute_qw(
    infrared: np.ndarray, visible: np.ndarray, fused: np.ndarray, strip_height: int = STRIP_HEIGHT
) -> float:
    """Compute Qw, Piella and Heijmans' weighted fusion quality index, on Prewitt edge maps.

    In each window, the SSIM values to the two sources are averaged with the sources' variances
    (saliencies) as weights. Windows are then weighted by the larger saliency.

    Returns:
        A value between -1 and 1.
    """
    gradients = [_compute_prewitt(image) for image in (infrared, visible, fused)]
    weighted_quality = total_weight = 0.0
    for strips in iter_gradient_strips(gradients, strip_height, WINDOW.size):
        infrared_moments, visible_moments, fused_moments = (
            WINDOW.compute_moments(compute_magnitude(dx, dy)) for dx, dy in strips
        )
        infrared_saliency = zero_below_epsilon(infrared_moments.variance)
        visible_saliency = zero_below_epsilon(visible_moments.variance)
        is_flat = infrared_saliency + visible_saliency == 0
        infrared_saliency[is_flat] = visible_saliency[is_flat] = 0.5
        weight = np.maximum(infrared_saliency, visible_saliency)
        quality = _compute_ssim_map(infrared_moments, fused_moments) * infrared_saliency
        quality += _compute_ssim_map(visible_moments, fused_moments) * visible_saliency
        quality *= weight
        quality /= infrared_saliency + visible_saliency
        weighted_quality += quality.sum()
        total_weight += weight.sum()
    return divide_or_nan(weighted_quality, total_weight)


def compute_mef_ssim(
    infrared: np.ndarray, visible: np.ndarray, fused: np.ndarray, strip_height: int = STRIP_HEIGHT
) -> float:
    """Compute MEF-SSIM (Ma, Zeng and Wang) on three scales. Fusion papers call it MS-SSIM.

    Returns:
        The weighted geometric mean of the scales' scores: 0 to 1, or NaN if a side is shorter than
        `MEF_MIN_SIDE` or a scale's score is negative.
    """
    if min(fused.shape) < MEF_MIN_SIDE:
        return math.nan
    images = [image.astype(np.float64) for image in (infrared, visible, fused)]
    product = 1.0
    for scale_weight in MEF_SCALE_WEIGHTS:
        all_strips = iter_strips(*images, strip_height=strip_height, window_size=WINDOW.size)
        total = sum(_compute_mef_ssim_map(*strips).sum() for strips in all_strips)
        if total < 0:
            return math.nan
        window_count = math.prod(side - WINDOW.size + 1 for side in images[0].shape)
        product *= (total / window_count) ** scale_weight
        images = [_average_2x2_blocks(image) for image in images]
    return float(product)


def _compute_ssim_map(x: LocalMoments, y: LocalMoments) -> np.ndarray:
    """Return SSIM per window. Operations are in place, since allocation dominates the time."""
    # Both factors of the numerator are halved; the final multiplication by 4 restores them.
    numerator = x.mean * y.mean
    numerator += C1 / 2
    covariance_term = WINDOW.compute_covariance(x, y)
    covariance_term += C2 / 2
    numerator *= covariance_term

    denominator = x.mean * x.mean
    denominator += y.mean * y.mean
    denominator += C1
    variance_term = x.variance + y.variance
    variance_term += C2
    denominator *= variance_term

    numerator /= denominator
    numerator *= 4
    return numerator


def _compute_prewitt(image: np.ndarray) -> Gradients:
    """Return the Prewitt derivatives (dx, dy) as int16, with zero-padded borders."""
    difference, box = np.array([-1, 0, 1], np.float32), np.ones(3, np.float32)
    dx = cv2.sepFilter2D(image, cv2.CV_16S, difference, box, borderType=cv2.BORDER_CONSTANT)
    dy = cv2.sepFilter2D(image, cv2.CV_16S, box, difference, borderType=cv2.BORDER_CONSTANT)
    return dx, dy


def _compute_mef_ssim_map(
    infrared: np.ndarray, visible: np.ndarray, fused: np.ndarray
) -> np.ndarray:
    """Compare each patch of `fused` with the desired patch, by SSIM without its luminance term.

    The desired patch is a weighted sum of the source patches, so its moments follow from theirs.
    """
    weight_a, weight_b = _compute_desired_patch_weights(infrared, visible)
    a, b, f = map(WINDOW.compute_moments, (infrared, visible, fused))
    covariance = weight_a * WINDOW.compute_covariance(a, f)
    covariance += weight_b * WINDOW.compute_covariance(b, f)
    variance = weight_a**2 * a.variance + weight_b**2 * b.variance
    variance += 2 * weight_a * weight_b * WINDOW.compute_covariance(a, b)
    return (2 * covariance + C2) / (variance + f.variance + C2)


def _compute_desired_patch_weights(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, per patch, the weights of the mean-removed sources in MEF-SSIM's desired patch."""
    dot_aa, dot_bb = _compute_patch_dot_product(a, a), _compute_patch_dot_product(b, b)
    dot_ab = _compute_patch_dot_product(a, b)
    norm_a, norm_b = np.sqrt(dot_aa), np.sqrt(dot_bb)

    # The more the sources agree in structure, the more the stronger one is favored.
    norm_of_sum = np.sqrt(np.maximum(dot_aa + dot_bb + 2 * dot_ab, 0))
    consistency = (norm_of_sum + MACHINE_EPSILON) / (norm_a + norm_b + MACHINE_EPSILON)
    exponent = np.tan(np.pi / 2 * np.minimum(consistency, 1 - MACHINE_EPSILON))
    exponent = np.minimum(exponent, MEF_MAX_EXPONENT)
    contrast_a, contrast_b = norm_a + 0.001, norm_b + 0.001
    weight_a, weight_b = (
        ((contrast / WINDOW.size) ** exponent + MACHINE_EPSILON) / contrast * (norm > 0)
        for contrast, norm in ((contrast_a, norm_a), (contrast_b, norm_b))
    )

    # Rescale the sum to the stronger source's contrast.
    squared_norm = weight_a**2 * dot_aa + weight_b**2 * dot_bb + 2 * weight_a * weight_b * dot_ab
    norm = np.sqrt(np.maximum(squared_norm, 0))
    scale = np.divide(np.maximum(contrast_a, contrast_b), norm, np.zeros_like(norm), where=norm > 0)
    return weight_a * scale, weight_b * scale


def _compute_patch_dot_product(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the dot product of mean-removed patches. It is exactly 0 for a constant patch."""
    area = WINDOW.size**2
    return (area * _sum_patches(x * y) - _sum_patches(x) * _sum_patches(y)) / area


def _sum_patches(image: np.ndarray) -> np.ndarray:
    radius = WINDOW.size // 2
    sums = cv2.boxFilter(image, -1, (WINDOW.size, WINDOW.size), normalize=False)
    return sums[radius:-radius, radius:-radius]


def _average_2x2_blocks(image: np.ndarray) -> np.ndarray:
    """Downsample by 2, replicating the last row or column of an odd side."""
    padded = np.pad(image, [(0, side % 2) for side in image.shape], mode="edge")
    return (padded[::2, ::2] + padded[::2, 1::2] + padded[1::2, ::2] + padded[1::2, 1::2]) / 4
