"""Bad-pixel correction that keeps real point targets.

The point spread function of the sharpest lens still gives a real target's neighbors over a tenth
of its contrast. So a pixel is bad only if its neighbors have less, after allowing for noise and
texture.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from daaf.core.arrays import to_uint8

RADIUS = 2  # Of the 5x5 neighborhood. The offsets below list its pixels in row-major order.
ROW_OFFSETS, COLUMN_OFFSETS = np.indices((5, 5)).reshape(2, -1) - RADIUS
IS_ADJACENT = np.abs(ROW_OFFSETS) + np.abs(COLUMN_OFFSETS) == 1
IS_BACKGROUND = np.abs(ROW_OFFSETS) + np.abs(COLUMN_OFFSETS) > 1


@dataclass(frozen=True)
class BadPixelConfig:
    """Thresholds of `correct_bad_pixels`.

    Attributes:
        min_contrast: Intensity levels by which a candidate exceeds the local gradient.
        min_psf_ratio: The fraction of a real target's contrast that its neighbors have at least.
    """

    min_contrast: int = 20
    min_psf_ratio: float = 0.1


DEFAULT_CONFIG = BadPixelConfig()


def correct_bad_pixels(plane: np.ndarray, config: BadPixelConfig = DEFAULT_CONFIG) -> np.ndarray:
    """Replace isolated bright or dark pixels with the median of their four neighbors, in place.

    Args:
        plane: (H, W) float32 on 0..255. Borders are reflected.
        config: The thresholds.
    """
    if min(plane.shape) <= 2 * RADIUS:
        return plane
    intensity = to_uint8(plane)
    median = cv2.medianBlur(intensity, 3)
    deviation = cv2.absdiff(intensity, median)
    if deviation.max() <= config.min_contrast:
        return plane
    # A cheap prefilter. Texture has the most outliers, and none can be proved bad there.
    local_gradient = cv2.morphologyEx(median, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    outlier_score = cv2.subtract(deviation, local_gradient, deviation)
    candidate_indices = np.flatnonzero(outlier_score > config.min_contrast)
    if not len(candidate_indices):
        return plane
    rows, columns = np.divmod(candidate_indices, plane.shape[1])
    padded = cv2.copyMakeBorder(plane, RADIUS, RADIUS, RADIUS, RADIUS, cv2.BORDER_REFLECT_101)
    centers = (rows + RADIUS) * padded.shape[1] + columns + RADIUS
    offsets = ROW_OFFSETS * padded.shape[1] + COLUMN_OFFSETS
    adjacent, outer = (
        np.sort(padded.take(centers[:, None] + offsets[ring]))
        for ring in (IS_ADJACENT, IS_BACKGROUND)
    )
    # Medians and quantiles, because bad pixels also occur in pairs.
    neighbor_median = (adjacent[:, 1] + adjacent[:, 2]) / 2
    background = (outer[:, 9] + outer[:, 10]) / 2
    background_spread = (outer[:, -3] - outer[:, 2]) / 2
    contrast = plane.flat[candidate_indices] - background
    neighbor_contrast = (neighbor_median - background) * np.sign(contrast)
    is_bad = neighbor_contrast + background_spread < config.min_psf_ratio * np.abs(contrast)
    plane.flat[candidate_indices[is_bad]] = neighbor_median[is_bad]
    return plane


def fill_stuck_pixels(plane: np.ndarray, stuck_mask: np.ndarray) -> np.ndarray:
    """Replace the pixels of `stuck_mask` with the mean of the others in 5x5, in place."""
    valid = (~stuck_mask).astype(np.float32)
    total, weight = (cv2.blur(x, (5, 5))[stuck_mask] for x in (plane * valid, valid))
    plane[stuck_mask] = total / np.maximum(weight, 1e-3)
    return plane
