"""Render an edge overlay for checking a rig visually."""

import cv2
import numpy as np

from daaf.align.config import DEFAULT_CONFIG
from daaf.align.preprocessing import (
    estimate_noise_sigma,
    limit_image_size,
    remove_stripes,
    resize_antialiased,
    scale_size,
)
from daaf.align.rig import Rig
from daaf.align.warping import warp
from daaf.core.geometry import get_image_size

EDGE_COLOR = (255, 64, 32)
OUTLINE_COLOR = (0, 220, 255)
_CONFIG = DEFAULT_CONFIG.overlay


def overlay(rig: Rig | None, infrared: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """Draw the infrared image's edges in red, and its outline in blue, on the gray visible image.

    Args:
        rig: The rig to check, or None for a registered pair.
        infrared: HxW on 0..255.
        visible: HxWx3 uint8 RGB.

    Returns:
        A uint8 RGB image of the visible image's size.
    """
    rig = rig or Rig.identity(get_image_size(visible))
    rig.check_sizes(get_image_size(infrared), get_image_size(visible))
    infrared = limit_image_size(infrared, _CONFIG.max_drawing_length)
    infrared = remove_stripes(infrared, DEFAULT_CONFIG.preprocessing)
    infrared = cv2.GaussianBlur(infrared, (0, 0), 0.8 + estimate_noise_sigma(infrared) / 8)

    drawing_scale = min(_CONFIG.max_drawing_length / max(rig.visible_size), 1)
    drawing_rig = rig.resized(get_image_size(infrared), scale_size(rig.visible_size, drawing_scale))
    warped, coverage = warp(drawing_rig, infrared)
    warped = cv2.GaussianBlur(warped, (0, 0), max(drawing_rig.scale / 2, 0.5))
    edge_mask = _detect_edges(warped, coverage > _CONFIG.min_coverage)
    corners = drawing_rig.project_corners().round().astype(int)
    outline_mask = cv2.polylines(np.zeros_like(edge_mask), [corners], True, 255)

    image = cv2.cvtColor(_brighten_gray(visible), cv2.COLOR_GRAY2RGB)
    for mask, color in ((outline_mask, OUTLINE_COLOR), (edge_mask, EDGE_COLOR)):
        image[resize_antialiased(mask, rig.visible_size) > _CONFIG.line_threshold] = color
    return image


def _brighten_gray(visible: np.ndarray) -> np.ndarray:
    """Convert to grayscale, with a gamma that raises a dark image's mean."""
    gray = cv2.cvtColor(visible, cv2.COLOR_RGB2GRAY)
    gamma = np.log(_CONFIG.target_mean) / np.log((gray.mean() + 1) / 257)
    gamma = np.clip(gamma, _CONFIG.min_gamma, 1)
    return cv2.LUT(gray, (255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8))


def _detect_edges(image: np.ndarray, valid_mask: np.ndarray) -> np.ndarray:
    """Run Canny's detector inside `valid_mask`, with thresholds from a gradient quantile."""
    dx, dy = (cv2.Sobel(image, cv2.CV_32F, *order) * valid_mask for order in ((1, 0), (0, 1)))
    magnitudes = np.hypot(dx, dy)[valid_mask]
    strong_gradient = np.quantile(magnitudes, _CONFIG.edge_quantile) if magnitudes.size else 0
    # Canny takes int16 gradients, so scale them to its fixed thresholds.
    low_threshold, high_threshold = _CONFIG.canny_thresholds
    gain = high_threshold / max(strong_gradient, _CONFIG.min_edge_gradient)
    dx, dy = ((gain * gradient).clip(-20000, 20000).astype(np.int16) for gradient in (dx, dy))
    return cv2.Canny(dx, dy, low_threshold, high_threshold, L2gradient=True)
