"""Outlines on the visible grid, around contours from the sensor's grid."""

import math

import cv2
import numpy as np

from daaf.align import Rig
from daaf.core.geometry import Window
from daaf.core.tiling import crop_window, make_relative, partition_window
from daaf.thermography.highlight.detection import Contour, fill_contours

# A pixel is outside (0), on the line (1) or inside (2). The maximum over all contours merges them.
_LINE = 1


def map_contour(contour: Contour, rig: Rig | None) -> Contour:
    """Map `contour` to the visible grid, without the staircase of enlarged sensor pixels."""
    if rig is None:
        return contour
    smoothed = (np.roll(contour, 1, axis=0) + 2 * contour + np.roll(contour, -1, axis=0)) / 4
    return rig.map_to_visible(smoothed).round().astype(np.int32)


def draw_outlines(
    image: np.ndarray,
    window: Window,
    contours: list[Contour],
    *,
    gap: float,
    line_width: float,
    color: tuple[int, int, int],
    valid: np.ndarray | None = None,
) -> None:
    """Draw a line around the union of `contours`, in place.

    Each contour is rasterized in its own bounding box, so the result does not depend on `window`.

    Args:
        image: (H, W, 3) uint8 RGB.
        window: The part of the visible grid that `image` shows.
        contours: On the visible grid.
        gap: The distance from a contour to its line, in pixels.
        line_width: In pixels.
        color: RGB.
        valid: (H, W) bool. Nothing is drawn where it is False.
    """
    margin = math.ceil(gap + line_width)
    zones, drawn_windows = np.zeros(image.shape[:2], np.uint8), []
    for contour in contours:
        x, y, width, height = cv2.boundingRect(contour)
        box = x - margin, y - margin, width + 2 * margin, height + 2 * margin
        intersection, _ = partition_window(box, window)
        if intersection is None:
            continue
        distance = cv2.distanceTransform(1 - fill_contours([contour], box), cv2.DIST_L2, 5)
        distance = crop_window(distance, make_relative(intersection, box))
        zone = (distance <= gap + line_width).view(np.uint8) + (distance <= gap)
        drawn_windows.append(make_relative(intersection, window))
        merged_zones = crop_window(zones, drawn_windows[-1])
        np.maximum(merged_zones, zone, out=merged_zones)
    for drawn_window in drawn_windows:
        is_line = crop_window(zones, drawn_window) == _LINE
        if valid is not None:
            is_line &= crop_window(valid, drawn_window)
        crop_window(image, drawn_window)[np.nonzero(is_line)] = color
