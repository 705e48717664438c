"""Image quality in the field, which the standard fusion metrics do not capture.

Each `measure_*` function takes a method, a pair and a random generator, and returns one value per
trial, or an empty list if the pair does not qualify. Intensities are gray levels, 0 to 255.
"""

import math
from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np
from numpy.random import Generator

from benchmarks.tables.methods import Method
from benchmarks.tables.pairs import Pair
from daaf.align import Rig, warp
from daaf.core.arrays import to_uint8
from daaf.radiometry.channels import to_gray
from daaf.synthetic.degradations import generate_correlated_noise


@dataclass(frozen=True)
class FieldMetricConfig:
    """The parameters that define the field metrics."""

    max_width: int = 640
    """Registered pairs are downscaled to this many pixels, where the scale affects a metric."""
    saturation_range: tuple[float, float] = (0.5, 2)
    """Factors of saturation change that do not count as a color shift."""
    color_quantile: float = 0.99
    min_daylight_mean: float = 95
    """The mean intensity from which a visible image counts as daylight."""
    silhouette_sigmas: tuple[float, float] = (1.5, 10)
    """Of the band-pass filter that gives an object's contrast, in pixels."""
    min_dark_contrast: float = 35
    """How much darker than its background a silhouette is in the visible image."""
    min_warm_contrast: float = 8
    """How much brighter than its background a silhouette is in the infrared image."""
    blank_intensities: tuple[float, ...] = (40, 128, 220)
    border_inset_range: tuple[float, float] = (0.04, 0.08)
    """Distance from the thermal image's left or right border, as a fraction of its width."""
    target_spacing: int = 96
    """Thermal pixels between targets: enough that they do not affect each other."""
    patch_radius: int = 14
    """In thermal pixels."""
    patch_contrast: float = 35
    point_contrasts: tuple[float, ...] = (30, 100)
    block_size: int = 32
    """Side in pixels of the blocks in which noise is measured."""
    min_block_mean: float = 8
    """Darker blocks have no usable signal."""
    flat_block_fraction: float = 0.3


CONFIG = FieldMetricConfig()


def measure_color_shift(method: Method, pair: Pair, rng: Generator) -> list[float]:
    """Return a high quantile of the CrCb distance between the results with and without thermal.

    The distance is to the nearest color of the same hue within `saturation_range`. A grayscale
    result has no color to shift, and gives no value.
    """
    pair = pair.limit_width(CONFIG.max_width)
    chroma = _extract_chroma(method.fuse(pair))
    reference = _extract_chroma(method.fuse(pair, thermal=0))
    if not (chroma.any() or reference.any()):
        return []
    projection = np.vecdot(chroma, reference) / np.maximum(np.vecdot(reference, reference), 1e-3)
    nearest = reference * projection.clip(*CONFIG.saturation_range)[..., None]
    return [float(np.quantile(np.linalg.norm(chroma - nearest, axis=2), CONFIG.color_quantile))]


def measure_silhouette_loss(method: Method, pair: Pair, rng: Generator) -> list[tuple[int, int]]:
    """Count the pixels of dark, warm objects in daylight that thermal input halves the contrast of.

    Returns:
        One trial: that count, and the total pixel count of such objects.
    """
    if pair.visible.mean() <= CONFIG.min_daylight_mean:
        return []
    pair = pair.limit_width(CONFIG.max_width)
    sigmas = CONFIG.silhouette_sigmas
    contrast = _apply_band_pass(to_gray(method.fuse(pair)), *sigmas)
    reference = _apply_band_pass(to_gray(method.fuse(pair, thermal=0)), *sigmas)
    is_dark = reference < -CONFIG.min_dark_contrast
    is_warm = _apply_band_pass(pair.infrared, *sigmas) > CONFIG.min_warm_contrast
    is_silhouette = is_dark & is_warm
    is_lost = is_silhouette & (2 * np.abs(contrast) < np.abs(reference))
    return [(int(is_lost.sum()), int(is_silhouette.sum()))] if is_silhouette.any() else []


def measure_blank_shift(method: Method, pair: Pair, rng: Generator) -> list[float]:
    """Return the mean change caused by each uniform thermal image, which has only faint noise."""
    pair = pair.limit_width(960)
    shifts = []
    for intensity in CONFIG.blank_intensities:
        blank = to_uint8(rng.normal(intensity, 1, pair.visible.shape[:2]))
        shift = _compute_thermal_shift(method, replace(pair, infrared=blank), rig=None, sigma=4)
        shifts.append(float(shift.mean()))
    return shifts


def measure_border_shift(method: Method, pair: Pair, rng: Generator) -> list[float]:
    """Return the median change just inside the thermal image's sides, where a seam would show."""
    rows, columns = _compute_thermal_coordinates(pair)
    height, width = pair.infrared.shape
    inset = 0.5 - np.abs((columns + 0.5) / width - 0.5)
    min_inset, max_inset = CONFIG.border_inset_range
    is_near_side = (min_inset < inset) & (inset < max_inset)
    is_clear_of_corners = np.abs(rows / height - 0.5) < 0.4
    shift = _compute_thermal_shift(method, pair, pair.rig, sigma=8)
    return [float(np.median(shift[is_near_side & is_clear_of_corners]))]


def measure_warm_patch(method: Method, pair: Pair, rng: Generator) -> list[float]:
    return _measure_target_response(method, pair, rng, _create_disk(), CONFIG.patch_contrast)


def measure_cold_patch(method: Method, pair: Pair, rng: Generator) -> list[float]:
    return _measure_target_response(method, pair, rng, _create_disk(), -CONFIG.patch_contrast)


def measure_point_target(method: Method, pair: Pair, rng: Generator) -> list[float]:
    kernel = cv2.getGaussianKernel(7, 0.6, cv2.CV_32F)  # The point spread function of a lens.
    target = kernel @ kernel.T / kernel.max() ** 2
    pair = pair.limit_width(CONFIG.max_width)
    return _measure_target_response(method, pair, rng, target, *CONFIG.point_contrasts)


def measure_noise_ratio(method: Method, pair: Pair, rng: Generator) -> list[float]:
    """Return the result's relative noise over the visible image's, on flat blocks at night."""
    if not pair.name.endswith("N"):  # MSRS marks night frames with this suffix.
        return []
    images = pair.infrared, pair.visible.mean(axis=2)
    structure = _average_blocks(sum(np.abs(_apply_band_pass(image, 3, 8)) for image in images))
    is_lit = _average_blocks(pair.visible) > CONFIG.min_block_mean
    is_flat = is_lit & (structure <= np.quantile(structure[is_lit], CONFIG.flat_block_fraction))
    fused_noise = _compute_relative_noise(method.fuse(pair))
    visible_noise = _compute_relative_noise(pair.visible)
    return [float(np.median(fused_noise[is_flat] / visible_noise[is_flat]))]


def measure_denoising_psnr(method: Method, pair: Pair, rng: Generator) -> list[float]:
    """Return the PSNR between the results from a darkened visible image with and without noise."""
    pair = pair.limit_width(CONFIG.max_width)
    dark = pair.visible / np.float32(2)
    read_variance, shot_variance = 9, dark / 2
    noise = np.sqrt(read_variance + shot_variance) * generate_correlated_noise(rng, dark.shape, 0.6)
    clean_result = method.fuse(replace(pair, visible=to_uint8(dark)))
    noisy_result = method.fuse(replace(pair, visible=to_uint8(dark + noise)))
    return [cv2.PSNR(clean_result, noisy_result)]


def _measure_target_response(
    method: Method, pair: Pair, rng: Generator, target: np.ndarray, *contrasts: float
) -> list[float]:
    """Add copies of `target`, whose peak is 1, to the infrared image at each of `contrasts`.

    Returns:
        For each copy that is not clipped, the output change at its center over its contrast.
    """
    radius = len(target) // 2
    centers = _sample_target_centers(pair.infrared.shape, radius, rng)
    targets = cv2.filter2D(centers, -1, target, borderType=cv2.BORDER_CONSTANT)
    rows, columns = map(np.rint, _compute_thermal_coordinates(pair))
    reference = method.fuse(pair, pair.rig).astype(np.float32)
    responses = []
    for contrast in contrasts:
        infrared = pair.infrared + contrast * targets
        is_clipped = (infrared < -0.5) | (infrared > 255.5)
        change = method.fuse(replace(pair, infrared=to_uint8(infrared)), pair.rig) - reference
        for y, x in np.argwhere(centers):
            center_change = change[(rows == y) & (columns == x)]
            extent = np.s_[max(y - radius, 0) : y + radius + 1, max(x - radius, 0) : x + radius + 1]
            if center_change.size and not is_clipped[extent].any():
                responses.append(float(_compute_channel_rms(center_change).max()) / abs(contrast))
    return responses


def _sample_target_centers(shape: tuple[int, ...], radius: int, rng: Generator) -> np.ndarray:
    """Return an image that is 1 on a jittered grid in its central two thirds, and 0 elsewhere."""
    centers = np.zeros(shape, np.float32)
    axes = (range(n // 6 + radius, n * 5 // 6 - radius, CONFIG.target_spacing) for n in shape)
    for position in product(*axes):
        centers[tuple(position + rng.integers(-8, 9, 2))] = 1
    return centers


def _create_disk() -> np.ndarray:
    """Return a disk of radius `patch_radius` and value 1, with a blurred edge."""
    extent = CONFIG.patch_radius + 6
    y, x = np.ogrid[-extent : extent + 1, -extent : extent + 1]
    return _blur_image(np.hypot(y, x) <= CONFIG.patch_radius, sigma=2)


def _compute_thermal_shift(method: Method, pair: Pair, rig: Rig | None, sigma: float) -> np.ndarray:
    """Return the change that thermal input causes per pixel, after a blur of `sigma` pixels."""
    difference = method.fuse(pair, rig).astype(np.float32) - method.fuse(pair, rig, thermal=0)
    return _compute_channel_rms(_blur_image(difference, sigma))


def _compute_thermal_coordinates(pair: Pair) -> list[np.ndarray]:
    """Return the thermal row and column that correspond to each visible pixel."""
    coordinates = np.indices(pair.infrared.shape, np.float32)
    return [warp(pair.rig, axis)[0] if pair.rig else axis for axis in coordinates]


def _compute_relative_noise(rgb: np.ndarray) -> np.ndarray:
    """Return each block's high-pass RMS divided by its mean intensity."""
    high_pass = rgb - _blur_image(rgb, sigma=3)
    return np.sqrt(_average_blocks(np.square(high_pass))) / (_average_blocks(rgb) + 1)


def _extract_chroma(rgb: np.ndarray) -> np.ndarray:
    """Return (H, W, 2) Cr and Cb centered on 0, blurred so that pixel noise does not count."""
    chroma = cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb)[..., 1:].astype(np.float32) - 128
    return _blur_image(chroma, sigma=1.5)


def _average_blocks(image: np.ndarray) -> np.ndarray:
    """Return the mean over each complete block and over the channels."""
    size = CONFIG.block_size
    row_count, column_count = (side // size for side in image.shape[:2])
    cropped = image[: row_count * size, : column_count * size]
    return cropped.reshape(row_count, size, column_count, -1).mean(axis=(1, 3))


def _compute_channel_rms(difference: np.ndarray) -> np.ndarray:
    return np.linalg.norm(difference, axis=-1) / math.sqrt(3)


def _apply_band_pass(image: np.ndarray, fine_sigma: float, coarse_sigma: float) -> np.ndarray:
    return _blur_image(image, fine_sigma) - _blur_image(image, coarse_sigma)


def _blur_image(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma)
