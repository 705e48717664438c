"""Resample an infrared image onto the visible image's pixel grid."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import cv2
import numpy as np

from daaf.align.config import DEFAULT_CONFIG
from daaf.align.geometry import get_corners, project_points
from daaf.align.rig import Rig
from daaf.core.arrays import smooth_step
from daaf.core.geometry import Window, get_image_size
from daaf.errors import AlignmentError

_CONFIG = DEFAULT_CONFIG.warp
FEATHER_FRACTION = _CONFIG.feather_fraction
_BLOCK_SIZE = 1024  # Bounds the coordinate maps' memory, and is below cv2.remap's size limit.
_INTERPOLATION_MARGIN = 4  # Infrared pixels: the bicubic kernel's support, plus rounding.
_SCANLINE_COUNT = 256


def warp(
    rig: Rig, plane: np.ndarray, window: Window | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Warp an infrared image to the visible grid.

    Interpolation is bicubic, so floats can overshoot at edges. The border is replicated.

    Args:
        rig: The geometry.
        plane: An image of `rig.infrared_size`.
        window: The (x, y, width, height) of the visible grid to compute, by default all of it.
            The values equal those of the whole grid.

    Returns:
        The warped image in the dtype of `plane`, and its coverage: a blending weight that falls
        from 1 to 0 toward the infrared image's border.
    """
    rig.check_sizes(get_image_size(plane), rig.visible_size)
    window = window or (0, 0, *rig.visible_size)
    coverage = compute_border_fade(rig, FEATHER_FRACTION * min(rig.infrared_size))
    return warp_window(rig, plane, window), warp_window(rig, coverage, window, smooth=True)


def warp_window(
    rig: Rig,
    source: np.ndarray,
    window: Window,
    origin: tuple[int, int] = (0, 0),
    smooth: bool = False,
) -> np.ndarray:
    """Compute one window of the visible grid from a crop of the infrared image.

    Args:
        rig: The geometry.
        source: An HxW or HxWxC crop that contains `compute_footprint(rig, window)`.
        window: The (x, y, width, height) in visible pixels.
        origin: The (x, y) of the crop in the infrared image.
        smooth: Whether `source` is smooth enough for bilinear instead of bicubic interpolation.
    """
    interpolation = cv2.INTER_LINEAR if smooth else cv2.INTER_CUBIC
    left, top, width, height = window
    warped = np.empty((height, width, *source.shape[2:]), source.dtype)
    for y, x in product(range(0, height, _BLOCK_SIZE), range(0, width, _BLOCK_SIZE)):
        output = warped[y : y + _BLOCK_SIZE, x : x + _BLOCK_SIZE]
        block = _build_remap_block(rig, (left + x, top + y, *get_image_size(output)))
        block.resample_source(source, origin, interpolation, output)
    return warped


def compute_footprint(rig: Rig, window: Window) -> Window:
    """Return the window of infrared pixels that `warp_window` reads for a visible `window`."""
    left, top, width, height = window
    columns, rows = left + np.array([0, width]), top + np.array([0, height])
    corners = np.array(_compute_source_maps(rig, columns, rows)).reshape(2, 4)
    corners = corners.clip(0, np.subtract(rig.infrared_size, 1)[:, None])
    max_shift = np.abs(rig.displacement.shifts).max() if rig.displacement else 0
    blur_radius = math.ceil(3 * compute_antialias_sigma(rig))
    margin = blur_radius + math.ceil(max_shift) + _INTERPOLATION_MARGIN
    x, y = np.maximum(corners.min(1).astype(int) - margin, 0).tolist()
    right, bottom = np.minimum(corners.max(1).astype(int) + margin + 1, rig.infrared_size).tolist()
    return x, y, right - x, bottom - y


def compute_border_fade(
    rig: Rig, feather_width: float, cell_size: int = 1, padding: float = 0
) -> np.ndarray:
    """Compute a weight on the infrared grid that hides the seam at the infrared image's border.

    Only borders beyond which the visible image continues are faded.

    Args:
        rig: The geometry.
        feather_width: The width of the smooth step from 0 to 1, in infrared pixels.
        cell_size: The infrared pixels per output pixel, along each axis.
        padding: The width of the zero band outside the step, in infrared pixels.
    """
    axis_weights = []
    for length, (fades_start, fades_end) in zip(
        rig.infrared_size, _find_interior_borders(rig), strict=True
    ):
        cell_starts = np.arange(0, length, cell_size, dtype=np.float32)
        start_distances = cell_starts + (0 if fades_start else np.inf)
        end_distances = length - cell_size - cell_starts + (0 if fades_end else np.inf)
        distances = np.minimum(start_distances, end_distances)
        axis_weights.append(smooth_step(distances, padding, padding + feather_width))
    return np.outer(axis_weights[1], axis_weights[0])


@lru_cache(maxsize=16)
def overlap(rig: Rig) -> Window:
    """Return the largest axis-aligned (x, y, width, height) of visible pixels with infrared data.

    The overlap polygon is convex, so a rectangle's top and bottom rows alone bound its width.
    All pairs of a set of scanlines are compared.

    Raises:
        AlignmentError: The overlap contains no whole pixel.
    """
    x, y = rig.compute_overlap_polygon().T
    scanlines = np.concatenate([np.linspace(y.min(), y.max(), _SCANLINE_COUNT), y])
    rows = np.unique(np.concatenate([np.floor(scanlines), np.ceil(scanlines)]))
    rows = rows[(rows >= y.min()) & (rows <= y.max())]

    with np.errstate(divide="ignore", invalid="ignore"):  # Horizontal edges intersect no row.
        edge_fractions = (rows[:, None] - y) / (np.roll(y, 1) - y)  # (row, polygon edge)
        intersections = x + edge_fractions * (np.roll(x, 1) - x)
        is_intersected = (edge_fractions >= 0) & (edge_fractions <= 1)
    first_columns = np.ceil(np.where(is_intersected, intersections, np.inf).min(axis=1))
    last_columns = np.floor(np.where(is_intersected, intersections, -np.inf).max(axis=1))

    lefts = np.maximum.outer(first_columns, first_columns)  # (top row, bottom row)
    widths = (np.minimum.outer(last_columns, last_columns) - lefts + 1).clip(0)
    areas = widths * (rows - rows[:, None] + 1)
    if not (areas > 0).any():
        raise AlignmentError(t"the two images share no whole pixel", code="rig_no_overlap")
    top, bottom = np.unravel_index(areas.argmax(), areas.shape)
    height = rows[bottom] - rows[top] + 1
    return int(lefts[top, bottom]), int(rows[top]), int(widths[top, bottom]), int(height)


@dataclass(frozen=True)
class _RemapBlock:
    """The coordinate maps of one block of the visible grid, relative to its infrared footprint."""

    footprint: Window
    antialias_sigma: float
    map_x: np.ndarray
    map_y: np.ndarray

    def resample_source(
        self, source: np.ndarray, origin: tuple[int, int], interpolation: int, output: np.ndarray
    ) -> None:
        left, top, width, height = self.footprint
        x, y = left - origin[0], top - origin[1]
        crop = source[y : y + height, x : x + width]
        if sigma := self.antialias_sigma:
            crop = cv2.GaussianBlur(crop, (2 * math.ceil(3 * sigma) + 1,) * 2, sigma)
        cv2.remap(crop, self.map_x, self.map_y, interpolation, output, cv2.BORDER_REPLICATE)


def compute_antialias_sigma(rig: Rig) -> float:
    """Return the Gaussian prefilter's sigma in infrared pixels; 0 unless the warp downsamples."""
    if rig.scale >= _CONFIG.max_antialiased_scale:
        return 0
    return _CONFIG.antialias_sigma * math.sqrt(rig.scale**-2 - 1)


@lru_cache(maxsize=32)  # Every frame of a video needs the same few blocks.
def _build_remap_block(rig: Rig, window: Window) -> _RemapBlock:
    left, top, width, height = window
    maps = _compute_source_maps(rig, left + np.arange(width), top + np.arange(height))
    if rig.displacement:
        shifts = rig.displacement.sample_shifts(*maps)
        maps = [maps[0] + shifts[..., 0], maps[1] + shifts[..., 1]]
    footprint = compute_footprint(rig, window)
    for coordinates, length, start in zip(maps, rig.infrared_size, footprint[:2], strict=True):
        coordinates.clip(0, length - 1, out=coordinates)
        coordinates -= start
    return _RemapBlock(footprint, compute_antialias_sigma(rig), *maps)


def _compute_source_maps(rig: Rig, columns: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """Return the float32 infrared x and y of a grid of visible pixels, by the matrix alone.

    Unlike those of `cv2.warpAffine`, the rounding errors do not depend on the window.
    """
    inverse = np.linalg.inv(rig.infrared_to_visible)

    def apply_row(matrix_row: np.ndarray) -> np.ndarray:
        column_terms = (matrix_row[0] * columns + matrix_row[2]).astype(np.float32)
        return column_terms + (matrix_row[1] * rows).astype(np.float32)[:, None]

    maps = [apply_row(inverse[0]), apply_row(inverse[1])]
    if inverse[2, :2].any():
        # Points beyond the horizon are mapped far outside the infrared image.
        homogeneous_w = np.maximum(apply_row(inverse[2]), 1e-6)
        maps = [coordinates / homogeneous_w for coordinates in maps]
    return maps


def _find_interior_borders(rig: Rig) -> np.ndarray:
    """Return where the visible image extends past the infrared: [[left, right], [top, bottom]]."""
    inverse, visible_corners = np.linalg.inv(rig.infrared_to_visible), get_corners(rig.visible_size)
    is_beyond_horizon = visible_corners @ inverse[2, :2] + inverse[2, 2] <= 0
    if is_beyond_horizon.any():
        return np.ones((2, 2), bool)
    projected = project_points(inverse, visible_corners)
    top_left, _, bottom_right, _ = rig.compute_valid_corners()
    extends_before = projected.min(axis=0) < top_left - 1
    extends_after = projected.max(axis=0) > bottom_right + 1
    return np.stack([extends_before, extends_after]).T
