"""Sensor readings warped onto the visible grid, without denoising and without losing a peak."""

import cv2
import numpy as np

from daaf.align.geometry import get_corners
from daaf.align.rig import Rig
from daaf.align.warping import compute_footprint, warp_window
from daaf.core.geometry import Window
from daaf.core.tiling import crop_window, expand_window, make_relative
from daaf.fusion.registered_pair import RegisteredPair
from daaf.thermography.sensor_image import SensorImage

_HALO_SIZE = 4  # Thermal pixels around a window that dead pixel detection and interpolation read.
_OUTLINE_POINTS_PER_SIDE = 64
_SUBPIXEL_BITS = 4


def warp_sensor_values(pair: RegisteredPair, window: Window, mend: bool) -> np.ndarray:
    """Resample the thermal raster onto a window of the visible grid, by `warp_keeping_peaks`.

    Args:
        pair: A pair that has a thermal raster.
        window: (x, y, width, height) in visible pixels.
        mend: Whether to replace each dead pixel with the mean of its neighbors.

    Returns:
        HxW float32 in the thermal raster's unit. NaN marks nodata, and pixels outside the thermal
        field of view.
    """
    image, source_window = read_footprint(pair, window, mend)
    values = image.values
    if mend and image.dead_mask is not None:
        valid = np.isfinite(values)
        total, weight = (
            cv2.blur(plane, (5, 5))[image.dead_mask]
            for plane in (np.where(valid, values, 0), valid.astype(np.float32))
        )
        values[image.dead_mask] = total / np.where(weight > 0, weight, np.nan)
    return warp_keeping_peaks(pair.rig, values, source_window, window)


def read_footprint(pair: RegisteredPair, window: Window, mend: bool) -> tuple[SensorImage, Window]:
    """Return the readings that a `window` of the visible grid depends on, and their own window."""
    assert pair.thermal
    footprint = compute_footprint(pair.rig, window) if pair.rig else window
    source_window = expand_window(footprint, _HALO_SIZE, pair.thermal.size)
    return SensorImage.from_raster(pair.thermal, mend, source_window), source_window


def warp_keeping_peaks(
    rig: Rig | None, source: np.ndarray, source_window: Window, window: Window
) -> np.ndarray:
    """Warp bilinearly, then write each ridge and valley pixel to the nearest visible pixel.

    Interpolation alone lowers a peak that falls between the visible pixels. No output value lies
    outside the range of `source`.

    Args:
        rig: None if both grids are the same.
        source: HxW float32, the pixels in `source_window` of the sensor's grid.
        source_window: From `read_footprint`.
        window: (x, y, width, height) in visible pixels.

    Returns:
        HxW float32, with NaN outside the thermal field of view.
    """
    if rig is None:
        return crop_window(source, make_relative(window, source_window))
    warped = warp_window(rig, source, window, source_window[:2], smooth=True)
    warped[~_compute_field_of_view_mask(rig, window)] = np.nan
    for sign, combine in ((-1, np.fmin), (1, np.fmax)):  # A peak takes precedence over a valley.
        rows, columns = np.nonzero(_detect_ridges(sign * source))
        points = rig.map_to_visible(np.column_stack([columns, rows]) + source_window[:2])
        points = np.floor(points + 0.5).astype(np.intp) - window[:2]
        is_inside = ((points >= 0) & (points < window[2:])).all(axis=1)
        x, y = points[is_inside].T
        combine.at(warped, (y, x), source[rows, columns][is_inside])
    return warped


def _compute_outline(rig: Rig) -> np.ndarray:
    """Return the border of the thermal image as an Nx2 polygon in visible pixels."""
    corners = get_corners(rig.infrared_size)
    sides = np.linspace(corners, np.roll(corners, -1, axis=0), _OUTLINE_POINTS_PER_SIDE, axis=1)
    return rig.map_to_visible(sides.reshape(-1, 2))


def _detect_ridges(plane: np.ndarray) -> np.ndarray:
    """Mask the pixels that are a maximum, and not flat, along their row or their column."""
    padded = np.pad(np.where(np.isnan(plane), -np.inf, plane), 1, constant_values=-np.inf)
    neighbor_pairs = (padded[1:-1, :-2], padded[1:-1, 2:]), (padded[:-2, 1:-1], padded[2:, 1:-1])
    is_row_ridge, is_column_ridge = (
        (plane >= np.maximum(*neighbors)) & (plane > np.minimum(*neighbors))
        for neighbors in neighbor_pairs
    )
    return is_row_ridge | is_column_ridge


def _compute_field_of_view_mask(rig: Rig, window: Window) -> np.ndarray:
    """Mask the pixels of `window` whose centers are inside the thermal image's outline."""
    x, y, width, height = window
    if rig.displacement:
        polygon = ((_compute_outline(rig) - (x, y)) * 2**_SUBPIXEL_BITS).round().astype(np.int32)
        canvas = np.zeros((height, width), np.uint8)
        return cv2.fillPoly(canvas, [polygon], [1], shift=_SUBPIXEL_BITS).view(bool)
    # Unlike a rasterized polygon, four half-planes give a mosaic the same mask in every window.
    columns, rows = np.arange(x, x + width), np.arange(y, y + height)[:, None]
    mask, corners = np.ones((height, width), bool), rig.project_corners()
    for start, end in zip(corners, np.roll(corners, 1, axis=0), strict=True):
        normal = (end - start)[::-1] * (1, -1)
        inward_x, inward_y = normal * np.sign(normal @ (rig.center - start))
        mask &= inward_x * (columns - start[0]) >= -inward_y * (rows - start[1])
    return mask
