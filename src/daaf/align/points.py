"""Fit a rig to manually selected point correspondences."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import ArrayLike

from daaf.align.config import DEFAULT_CONFIG, PointFitConfig
from daaf.align.geometry import build_complex_similarity, fit_affine, project_points
from daaf.align.rig import Rig
from daaf.core.geometry import Size
from daaf.errors import AlignmentError, InputError


def rig_from_points(
    points: ArrayLike,
    infrared_size: Size,
    visible_size: Size,
    *,
    config: PointFitConfig = DEFAULT_CONFIG.point_fit,
) -> Rig:
    """Return the simplest of a similarity, an affine map and a homography that fits all points.

    Args:
        points: Nx4 rows of infrared x, infrared y, visible x and visible y, in pixels.
        infrared_size: The infrared image's width and height.
        visible_size: The visible image's width and height.
        config: Point counts and tolerances.

    Raises:
        AlignmentError: The points are too close together, or no model fits them.
        InputError: `points` has the wrong shape, or a point is outside its image.
    """
    rows = np.asarray(points, np.float64)
    _validate_points(rows, infrared_size, visible_size, config)
    infrared, visible = rows[:, :2], rows[:, 2:]
    scale = np.sqrt(visible.var(axis=0).sum() / infrared.var(axis=0).sum())
    side = np.sqrt(infrared_size[0] * infrared_size[1])
    infrared_tolerance = max(config.tolerance_infrared_pixels, config.tolerance * side)
    tolerance = max(config.tolerance_visible_pixels, scale * infrared_tolerance)
    for matrix in _fit_models(infrared, visible, side, config):
        if _compute_residuals(matrix, infrared, visible).max() <= tolerance:
            return Rig(matrix, infrared_size, visible_size)

    residuals = _compute_residuals(_fit_similarity(infrared, visible), infrared, visible)
    point_number, residual = int(residuals.argmax()) + 1, float(residuals.max())
    raise AlignmentError(
        t"the points are inconsistent: point {point_number} is off by {residual:.0f} visible "
        t"pixels; select it again, or add points if the image is stretched or tilted",
        code="points_inconsistent",
    )


def _validate_points(
    rows: np.ndarray, infrared_size: Size, visible_size: Size, config: PointFitConfig
) -> None:
    max_count, shape = config.max_point_count, rows.shape
    if rows.ndim != 2 or rows.shape[1] != 4 or not 2 <= len(rows) <= max_count:
        raise InputError(
            t"expected 2 to {max_count} points, each as infrared x and y, then visible x and y; "
            t"got rows and columns {shape}",
            code="points_invalid_shape",
        )
    spreads = []
    for modality, points, size in (
        ("infrared", rows[:, :2], infrared_size),
        ("visible", rows[:, 2:], visible_size),
    ):
        is_inside = ((points >= -0.5) & (points <= size)).all(axis=1)
        if not is_inside.all():
            point_number = int(is_inside.argmin()) + 1
            raise InputError(
                t"point {point_number} is outside the {size:size} {modality} image; "
                t"the order is infrared x and y, then visible x and y",
                code="point_outside_image",
            )
        spreads.append(np.sqrt(points.var(axis=0).sum() / (size[0] * size[1])))
    if max(spreads) < config.min_spread or min(spreads) == 0:
        raise AlignmentError(
            t"the points are too close together; select them near the image's corners",
            code="points_too_close",
        )


def _fit_models(
    infrared: np.ndarray, visible: np.ndarray, side: float, config: PointFitConfig
) -> Iterator[np.ndarray]:
    """Yield the least-squares fits that the points determine, by increasing degrees of freedom."""
    yield _fit_similarity(infrared, visible)
    minor_axis_variance = np.linalg.eigvalsh(np.cov(infrared.T))[0]
    if minor_axis_variance < (config.min_spread * side) ** 2:
        return  # Collinear points do not constrain the scale across their line.
    if len(infrared) >= config.min_affine_points:
        yield fit_affine(infrared, visible)
    if len(infrared) >= config.min_homography_points:
        homography, _ = cv2.findHomography(infrared, visible)
        if homography is not None:
            yield homography


def _fit_similarity(infrared: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """Fit a similarity transform as a linear regression on complex coordinates."""
    gain, offset = np.polyfit(infrared @ (1, 1j), visible @ (1, 1j), 1)
    return build_complex_similarity(gain, offset)


def _compute_residuals(matrix: np.ndarray, infrared: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """Return each point's reprojection error in visible pixels."""
    return np.linalg.norm(project_points(matrix, infrared) - visible, axis=1)
