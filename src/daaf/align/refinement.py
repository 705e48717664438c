"""Refine one transform by block matching, and measure how well the images support it.

1. The template's edge field is divided into cells, and the target's is resampled under it.
2. Each cell gets a correlation surface over small shifts.
3. A small update of the transform moves each cell by almost a pure shift, so its score is the sum
   of one sample per surface. A coarse-to-fine grid search scores thousands of updates that way.
4. The best score becomes a z-score, relative to the correlation at wrong shifts.

Points are complex numbers x + iy, so that one multiplication both scales and rotates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from daaf.align.cell_correlation import CellGrid
from daaf.align.config import RefinementConfig
from daaf.align.edge_field import estimate_null_correlation
from daaf.align.edge_pyramid import EdgePyramid, sample_fields
from daaf.align.geometry import build_complex_similarity, build_translation
from daaf.core.arrays import compute_median

_EPSILON = 1e-6


@dataclass(frozen=True)
class Match:
    """A transform and the evidence for it.

    Attributes:
        matrix: The 3x3 affine transform.
        z_score: The correlation, in standard deviations of the correlation at wrong shifts.
        sidelobe_ratio: The highest correlation at a distant shift, relative to this one.
        step_size: An upper bound on how far the last update moved a corner, in grid pixels.
        corner_uncertainty: The bootstrap standard deviation of the corners, in image sides.
            It is 0 without a bootstrap.
    """

    matrix: np.ndarray
    z_score: float
    sidelobe_ratio: float
    step_size: float
    corner_uncertainty: float


class _Update(NamedTuple):
    """Moves the point at `position` by `shift + gain * position + stretch * conj(position)`.

    Positions are 0 at the template's center and have magnitude 1 at its corners, so each
    parameter is the number of grid pixels by which it moves a corner.
    """

    shift: complex = 0
    gain: complex = 0  # The real part scales, and the imaginary part rotates.
    stretch: float = 0  # Increases the width and decreases the height.

    def to_matrix(self, center: complex) -> np.ndarray:
        """Return the update as a 3x3 matrix on a grid whose center is `center`."""
        corner_radius = abs(center)
        about_center = build_complex_similarity(1 + self.gain / corner_radius, self.shift)
        about_center += np.diag([1, -1, 0]) * self.stretch / corner_radius
        x, y = center.real, center.imag
        return build_translation(x, y) @ about_center @ build_translation(-x, -y)


@dataclass(frozen=True)
class _CorrelationSurfaces:
    """The cells' correlation surfaces, as a lookup table for the score of any small update."""

    values: np.ndarray  # Indexed by (cell, y shift, x shift).
    positions: np.ndarray  # Each cell's complex position, as in `_Update`.
    subpixel_steps: int

    def score_updates(self, shifts: np.ndarray, gains: np.ndarray, stretch: float) -> np.ndarray:
        """Return each cell's correlation under each update, indexed by (cell, shift, gain)."""
        cell_count, width = self.values.shape[:2]
        positions = self.positions[:, None]
        local_shifts = gains * positions + stretch * positions.conj()  # (cell, gain)

        def compute_indices(shift: np.ndarray, local_shift: np.ndarray) -> np.ndarray:
            """Index one axis. The terms are rounded before broadcasting, which is faster."""
            offsets = np.rint(shift * self.subpixel_steps).astype(np.int32)
            origins = np.rint(local_shift * self.subpixel_steps + width // 2).astype(np.int32)
            return (offsets[None, :, None] + origins[:, None, :]).clip(0, width - 1)

        columns = compute_indices(shifts.real, local_shifts.real)
        rows = compute_indices(shifts.imag, local_shifts.imag)
        cells = np.arange(cell_count, dtype=np.int32)[:, None, None]
        return self.values.take((cells * width + rows) * width + columns)


def refine_transform(
    templates: Sequence[EdgePyramid],
    targets: Sequence[EdgePyramid],
    matrix: np.ndarray,
    grid_side: int,
    config: RefinementConfig,
    *,
    bootstrap: bool = False,
    allow_stretch: bool = False,
) -> Match:
    """Find the best transform within `config.search_radius` grid pixels of `matrix`.

    Args:
        templates: The images with the narrower field of view, one per pair.
        targets: The other image of each pair.
        matrix: The initial 3x3 affine transform from template to target pixels.
        grid_side: The square root of the working grid's area.
        config: Cell size, search radius and step sizes.
        bootstrap: Return the bootstrap mean instead of the highest peak, with its uncertainty.
        allow_stretch: Also change the aspect ratio.
    """
    radius = config.search_radius
    grid_size, grid_to_template = templates[0].build_grid(grid_side)
    grid_to_target = matrix @ grid_to_template
    cells = CellGrid(grid_size, round(grid_side / config.cells_per_side), radius)
    template_fields = [pyramid.get_field(grid_side) for pyramid in templates]
    template = cells.pad_template(np.concatenate(template_fields))
    padded_to_target = grid_to_target @ build_translation(-radius, -radius)
    target = sample_fields(targets, padded_to_target, cells.target_size)

    center = complex(grid_size[0] - 1, grid_size[1] - 1) / 2
    surfaces = _CorrelationSurfaces(
        values=cells.compute_surfaces(template, target, config.subpixel_steps),
        positions=(cells.compute_centers() @ (1, 1j) - center) / abs(center),
        subpixel_steps=config.subpixel_steps,
    )
    update, score = _find_best_update(surfaces, allow_stretch, config)
    corner_sigma = 0.0
    if bootstrap:
        update, corner_sigma = _bootstrap_update(surfaces, update, config)

    main_lobe_radius = max(grid_side // config.main_lobe_divisor, radius)
    null = estimate_null_correlation(template, cells.crop_target(target), main_lobe_radius)
    return Match(
        matrix=grid_to_target @ update.to_matrix(center) @ np.linalg.inv(grid_to_template),
        z_score=score / null.sigma,
        sidelobe_ratio=null.max_sidelobe / score,
        step_size=float(np.abs(update).sum()),
        corner_uncertainty=corner_sigma / grid_side,
    )


def _find_best_update(
    surfaces: _CorrelationSurfaces, allow_stretch: bool, config: RefinementConfig
) -> tuple[_Update, float]:
    """Return the update with the highest total correlation, and that total, by grid search."""
    lattice = _build_lattice(config.lattice_radius)
    stretch_steps = np.array([0, -1, 1] if allow_stretch else [0])
    best = _Update()
    for stride in config.lattice_strides:
        shifts = best.shift + stride * lattice
        gains = best.gain + stride * lattice
        stretches = best.stretch + stride * stretch_steps
        totals = np.array(
            [surfaces.score_updates(shifts, gains, stretch).sum(axis=0) for stretch in stretches]
        )
        stretch_index, shift_index, gain_index = np.unravel_index(totals.argmax(), totals.shape)
        best = _Update(shifts[shift_index], gains[gain_index], stretches[stretch_index])
    return best, max(float(totals.max()), _EPSILON)


def _bootstrap_update(
    surfaces: _CorrelationSurfaces, initial: _Update, config: RefinementConfig
) -> tuple[_Update, float]:
    """Average the best update over random cell weights (the Bayesian bootstrap; Rubin, 1981).

    Near and far objects disagree by their parallax. The highest peak follows one of them and can
    be far off elsewhere in the image, whereas the bootstrap mean is a compromise.

    Returns:
        The mean update, and the standard deviation of the corners in grid pixels.
    """
    cell_count = len(surfaces.positions)
    offsets = config.bootstrap_stride * _build_lattice(config.bootstrap_radius)
    shifts, gains = initial.shift + offsets, initial.gain + offsets
    scores = surfaces.score_updates(shifts, gains, initial.stretch).reshape(cell_count, -1)
    scores *= np.abs(surfaces.positions[:, None]) ** 2  # Outer cells constrain the corners most.
    # Dividing by its peak keeps a cell with strong edges from dominating the others.
    peaks = scores.max(axis=1).clip(0)
    normalizers = peaks + compute_median(peaks) + _EPSILON

    rng = np.random.default_rng(0)
    weights = rng.standard_exponential((config.bootstrap_sample_count, cell_count), np.float32)
    best_indices = ((weights / normalizers) @ scores).argmax(axis=1)
    shift_indices, gain_indices = np.divmod(best_indices, len(gains))
    sampled_shifts, sampled_gains = shifts[shift_indices], gains[gain_indices]
    corner_sigma = float(np.sqrt(sampled_shifts.var() + sampled_gains.var()))
    return _Update(sampled_shifts.mean(), sampled_gains.mean(), initial.stretch), corner_sigma


@cache
def _build_lattice(radius: int) -> np.ndarray:
    """Return the complex integers in a square, by ascending magnitude so that ties favor 0."""
    steps = np.arange(-radius, radius + 1)
    points = (steps + 1j * steps[:, None]).ravel()
    return points[np.argsort(np.abs(points), kind="stable")]
