"""Estimate a rig's displacement field by Gaussian process regression on block matches.

Each cell of the visible image has a correlation surface over small shifts of the infrared image.
Most surfaces are flat or constrain one direction only (the aperture problem), and some peak at a
wrong shift. The fit therefore alternates two steps, as in expectation-maximization:

1. Each surface is reduced to a Gaussian, within a window around the shift that the field predicts.
2. The field is fitted to those Gaussians. Its prior is smooth, and is zero where there is no data.

The window narrows in each iteration, which excludes peaks that disagree with their neighbors.
"""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from daaf.align.candidates import CandidateMatcher
from daaf.align.cell_correlation import CellGrid, list_subpixel_shifts
from daaf.align.config import DisplacementConfig, DisplacementPass
from daaf.align.displacement_field import (
    CONTROL_POINT_COUNT,
    MAX_RADIAL_DISTORTION,
    DisplacementField,
    build_control_points,
    compute_radial_basis,
)
from daaf.align.edge_field import estimate_null_correlation
from daaf.align.edge_pyramid import sample_fields
from daaf.align.geometry import fit_affine, project_points
from daaf.align.rig import Rig
from daaf.core.geometry import Size


class DisplacementFit(NamedTuple):
    """A rig, and the z-score of the edge correlation under it."""

    rig: Rig
    z_score: float


def fit_displacement_field(matcher: CandidateMatcher, rig: Rig) -> DisplacementFit:
    """Fit a displacement field, coarse to fine, with the rig's own field as the prior mean.

    Returns:
        The rig with the fitted field, or `rig` itself if the field does not raise the z-score
        significantly. The matrix is unchanged.
    """
    config, size = matcher.config.displacement, rig.infrared_size
    basis = _build_prior_basis(size, config)
    field = prior_mean = rig.displacement_or_zero
    for fit_pass in config.passes:
        grid = _FittingGrid(matcher, rig, fit_pass)
        coefficients = grid.fit_coefficients(basis, prior_mean, field)
        coefficients *= _compute_curvature_scale(basis @ coefficients, size, config.max_sagitta)
        distortion = prior_mean.radial_distortion + config.distortion_sigma * coefficients[0]
        distortion = np.clip(distortion, -MAX_RADIAL_DISTORTION, MAX_RADIAL_DISTORTION)
        shifts = prior_mean.shifts + basis @ coefficients
        field = DisplacementField.from_shifts(shifts, size, round(float(distortion), 5))

    prior_z_score, fitted_z_score = grid.compute_z_score(prior_mean), grid.compute_z_score(field)
    if fitted_z_score**2 < config.min_gain_ratio * prior_z_score**2 + config.min_gain_offset:
        return DisplacementFit(rig, prior_z_score)
    return DisplacementFit(replace(rig, displacement=field), fitted_z_score)


def absorb_affine_component(rig: Rig) -> Rig:
    """Move the affine part of the scene's displacement into the matrix, and drop the rest of it."""
    field = rig.displacement
    if field is None:
        return rig
    control_points = build_control_points(field.extent).reshape(-1, 2)
    scene_shifts = field.shifts - rig.lens * compute_radial_basis(field.extent)
    correction = fit_affine(control_points + scene_shifts.reshape(-1, 2), control_points)
    return replace(rig, infrared_to_visible=rig.infrared_to_visible @ correction).for_any_scene()


def compute_rig_z_score(matcher: CandidateMatcher, rig: Rig) -> float:
    """Return the z-score of the edge correlation under `rig` and its field, without refinement."""
    grid = _FittingGrid(matcher, rig, matcher.config.displacement.passes[0])
    return grid.compute_z_score(rig.displacement_or_zero)


class _FittingGrid:
    """Both edge fields on one grid over the infrared image.

    The visible field is resampled once, through the rig's matrix. The infrared field is resampled
    for each displacement field that is evaluated.
    """

    def __init__(self, matcher: CandidateMatcher, rig: Rig, fit_pass: DisplacementPass) -> None:
        self._config, self._window_sigmas = matcher.config.displacement, fit_pass.window_sigmas
        grid_side = matcher.limit_grid_side(rig.infrared_to_visible, fit_pass.grid_side)
        grid_size, self._grid_to_infrared = matcher.infrared[0].build_grid(grid_side)
        self._pixel_size = float(self._grid_to_infrared[0, 0])  # In infrared pixels.
        cell_size = round(grid_side / self._config.cells_per_side)
        self._cells = CellGrid(grid_size, cell_size, fit_pass.search_radius)
        self._infrared = np.concatenate([image.get_field(grid_side) for image in matcher.infrared])
        grid_to_visible = rig.infrared_to_visible @ self._grid_to_infrared
        visible = sample_fields(matcher.visible, grid_to_visible, grid_size)
        self._visible = self._cells.pad_template(visible)

    def fit_coefficients(
        self, basis: np.ndarray, prior_mean: DisplacementField, current: DisplacementField
    ) -> np.ndarray:
        """Return the maximum a posteriori coefficients of `basis`, relative to `prior_mean`.

        The cells are matched around `current`, the result of the previous pass. All shifts here
        are in grid pixels.
        """
        candidate_shifts, log_odds = self._compute_shift_log_odds(current)
        cell_indices = self._find_nearest_control_points(prior_mean)
        cell_basis = basis[cell_indices] / self._pixel_size  # (cell, axis, coefficient)
        current_shifts = (current.shifts - prior_mean.shifts)[cell_indices] / self._pixel_size

        predicted_shifts = np.zeros_like(current_shifts)  # Relative to `current`.
        for window_sigma in self._window_sigmas:
            measured_shifts, precisions = _estimate_cell_shifts(
                log_odds, candidate_shifts, predicted_shifts, window_sigma, self._config
            )
            coefficients = _solve_ridge(cell_basis, current_shifts + measured_shifts, precisions)
            predicted_shifts = cell_basis @ coefficients - current_shifts
        return coefficients

    def compute_z_score(self, field: DisplacementField) -> float:
        """Return the z-score of the whole image's correlation under `field`; at least 0."""
        infrared = self._cells.crop_target(self._warp_infrared(field))
        null = estimate_null_correlation(self._visible, infrared, main_lobe_radius=0)
        return max(float(np.vdot(self._visible, infrared)), 0) / null.sigma

    def _compute_shift_log_odds(self, field: DisplacementField) -> tuple[np.ndarray, np.ndarray]:
        """Return the Kx2 shifts that are tried on top of `field`, and the NxK cells' log-odds."""
        subpixel_steps = self._config.subpixel_steps
        surfaces = self._cells.compute_surfaces(
            self._visible, self._warp_infrared(field), subpixel_steps
        )
        surfaces = surfaces.reshape(len(surfaces), -1)
        log_odds = self._config.log_odds_scale * surfaces / (surfaces.std() + 1e-6)
        axis_shifts = list_subpixel_shifts(self._cells.search_radius, subpixel_steps)
        return np.stack(np.meshgrid(axis_shifts, axis_shifts), axis=-1).reshape(-1, 2), log_odds

    def _find_nearest_control_points(
        self, field: DisplacementField
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the row and column indices of the control point nearest to each cell."""
        last_index = CONTROL_POINT_COUNT - 1
        centers = project_points(self._grid_to_infrared, self._cells.compute_centers())
        indices = np.rint((centers + 0.5) / field.extent * last_index).astype(int)
        columns, rows = indices.clip(0, last_index).T
        return rows, columns

    def _warp_infrared(self, field: DisplacementField) -> np.ndarray:
        """Resample the infrared edge field through `field`, over the cells' whole search area."""
        y, x = np.indices(self._cells.target_size[::-1], np.float32) - self._cells.search_radius
        origin_x, origin_y = self._grid_to_infrared[:2, 2].tolist()
        pixel_size = self._pixel_size
        shifts = field.sample_shifts(x * pixel_size + origin_x, y * pixel_size + origin_y)
        shifts /= pixel_size
        x, y = x + shifts[..., 0], y + shifts[..., 1]
        return np.stack([cv2.remap(channel, x, y, cv2.INTER_CUBIC) for channel in self._infrared])


def _estimate_cell_shifts(
    log_odds: np.ndarray,
    candidate_shifts: np.ndarray,
    predicted_shifts: np.ndarray,
    window_sigma: float,
    config: DisplacementConfig,
) -> tuple[np.ndarray, np.ndarray]:
    """Reduce each cell's windowed shift distribution to a Gaussian, by moment matching.

    Args:
        log_odds: NxK, for each cell and candidate shift.
        candidate_shifts: Kx2, in grid pixels.
        predicted_shifts: Nx2 centers of the Gaussian windows.
        window_sigma: The windows' standard deviation, in grid pixels.
        config: Provides the variance floor.

    Returns:
        The Nx2 mean shifts and their Nx2x2 precision matrices. The window's own precision is
        subtracted, which leaves 0 for a blank cell, and 0 along a straight edge.
    """
    # -|candidate - predicted|^2 / 2, without the term that is constant for a cell.
    log_window = predicted_shifts @ candidate_shifts.T - (candidate_shifts**2).sum(axis=1) / 2
    log_posterior = log_odds + log_window / window_sigma**2
    posterior = np.exp(log_posterior - log_posterior.max(axis=1, keepdims=True))
    posterior /= posterior.sum(axis=1, keepdims=True)

    means = posterior @ candidate_shifts
    outer_products = (candidate_shifts[:, :, None] * candidate_shifts[:, None, :]).reshape(-1, 4)
    second_moments = (posterior @ outer_products).reshape(-1, 2, 2)
    variances, axes = np.linalg.eigh(second_moments - means[:, :, None] * means[:, None])

    window_precision = 1 / (window_sigma**2 + config.min_shift_variance)
    axis_precisions = (1 / (variances + config.min_shift_variance) - window_precision).clip(0)
    return means, (axes * axis_precisions[:, None]) @ axes.swapaxes(1, 2)


def _solve_ridge(cell_basis: np.ndarray, shifts: np.ndarray, precisions: np.ndarray) -> np.ndarray:
    """Fit M coefficients by weighted least squares, with a standard normal prior.

    Args:
        cell_basis: Nx2xM, the shift of each cell per unit of each coefficient.
        shifts: Nx2 measurements.
        precisions: Nx2x2 inverse covariances of the measurements.
    """
    coefficient_count = cell_basis.shape[2]
    design_matrix = cell_basis.reshape(-1, coefficient_count)
    weighted_design = (precisions @ cell_basis).reshape(design_matrix.shape)
    normal_matrix = design_matrix.T @ weighted_design + np.eye(coefficient_count)
    return np.linalg.solve(normal_matrix, weighted_design.T @ shifts.ravel())


def _build_prior_basis(size: Size, config: DisplacementConfig) -> np.ndarray:
    """Return basis fields such that standard normal coefficients sample the prior.

    The first is radial distortion. The others are the truncated Karhunen-Loeve expansion of a
    separable squared exponential kernel, for dx and for dy.

    Returns:
        Shifts in infrared pixels, indexed by (control row, control column, axis, coefficient).
    """
    side, mode_count = np.sqrt(size[0] * size[1]), config.modes_per_axis
    axis_modes = []
    for length in size:
        positions = np.linspace(0, length / side, CONTROL_POINT_COUNT)
        kernel = np.exp(-((positions[:, None] - positions) ** 2) / (2 * config.length_scale**2))
        eigenvalues, eigenvectors = np.linalg.eigh(kernel)
        mode_sigmas = np.sqrt(eigenvalues[-mode_count:].clip(0))
        axis_modes.append(eigenvectors[:, -mode_count:] * mode_sigmas)
    parallax = config.parallax_sigma * side * np.einsum("xi,yj,ab->yxaijb", *axis_modes, np.eye(2))
    parallax = parallax.reshape(CONTROL_POINT_COUNT, CONTROL_POINT_COUNT, 2, -1)
    distortion = config.distortion_sigma * compute_radial_basis(size)[..., None]
    return np.concatenate([distortion, parallax], axis=-1)


def _compute_curvature_scale(shifts: np.ndarray, size: Size, max_sagitta: float) -> float:
    """Return the factor, at most 1, that limits how much `shifts` curves straight edges.

    The sagitta is the distance of an edge's midpoint from its chord. It is measured for every
    horizontal and vertical chord across a quarter of the image, relative to the chord's length.
    """
    half_chord = (CONTROL_POINT_COUNT - 1) // 8  # In control points.
    width, height = size
    horizontal_edges, vertical_edges = shifts[..., 1].T, shifts[..., 0]
    largest_sagitta = 0.0
    for normal_shifts, length in ((horizontal_edges, width), (vertical_edges, height)):
        chord_midpoints = (normal_shifts[: -2 * half_chord] + normal_shifts[2 * half_chord :]) / 2
        sagittas = chord_midpoints - normal_shifts[half_chord:-half_chord]
        largest_sagitta = max(largest_sagitta, np.abs(sagittas).max() / (length / 4))
    return max_sagitta / max(largest_sagitta, max_sagitta)
