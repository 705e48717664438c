"""Exhaustive template matching over scale, rotation and shift, by FFT on small edge fields."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, product

import cv2
import numpy as np

from daaf.align.config import CoarseSearchConfig, SearchRange
from daaf.align.edge_field import compute_spectra, correlate_spectra
from daaf.align.edge_pyramid import EdgePyramid, sample_fields
from daaf.align.geometry import (
    build_similarity,
    build_stretch,
    build_translation,
    get_center,
    project_points,
)
from daaf.core.geometry import Size
from daaf.core.parallel import map_parallel

_DFT_LENGTH_MULTIPLE = 32  # Few distinct lengths, so that adjacent scales share template spectra.


def search_similarity_grid(
    templates: Sequence[EdgePyramid],
    targets: Sequence[EdgePyramid],
    search_range: SearchRange,
    config: CoarseSearchConfig,
) -> np.ndarray:
    """Find candidate positions of the template images inside the target images.

    The template is rendered once per rotation and stretch, and the target once per scale. One
    normalized cross-correlation per combination then scores every shift.

    Args:
        templates: The images with the narrower field of view, one per pair.
        targets: The other image of each pair.
        search_range: The scales, rotations and stretches to try.
        config: Step sizes and peak extraction.

    Returns:
        Nx3x3 transforms from template to target pixels, by descending correlation.
    """
    grid_side = search_range.grid_side
    template_size, grid_to_template = templates[0].build_grid(grid_side)
    template_center = get_center(template_size)
    template_to_grids = [
        build_similarity(template_size, template_center, 1, degrees)
        @ build_stretch(template_size, stretch)
        @ np.linalg.inv(grid_to_template)
        for degrees, stretch in product(search_range.rotation_degrees, search_range.stretches)
    ]
    template_fields = [
        sample_fields(templates, np.linalg.inv(template_to_grid), template_size)
        for template_to_grid in template_to_grids
    ]

    @lru_cache(maxsize=2)
    def compute_template_spectra(dft_shape: tuple[int, int]) -> list[list[np.ndarray]]:
        return [compute_spectra(field, dft_shape) for field in template_fields]

    def search_scale(fov_ratio: float) -> list[tuple[float, np.ndarray]]:
        """Return the (score, transform) of the peaks at one scale."""
        target_size, grid_to_target = targets[0].build_grid(grid_side / fov_ratio)
        target_field = sample_fields(targets, grid_to_target, target_size)
        shifts_x, dft_width = _plan_axis(template_size[0], target_size[0], config)
        shifts_y, dft_height = _plan_axis(template_size[1], target_size[1], config)
        dft_shape = dft_height, dft_width
        target_spectra = compute_spectra(target_field, dft_shape, (-shifts_x[0], -shifts_y[0]))

        weights = _compute_normalization(target_field, template_size, shifts_x, shifts_y, config)
        if search_range.center is not None:
            center = project_points(np.linalg.inv(grid_to_target), np.array([search_range.center]))
            expected_x, expected_y = center[0] - template_center
            distances = np.hypot(shifts_x - expected_x, shifts_y[:, None] - expected_y)
            weights *= distances < config.center_radius * grid_side

        peaks = []
        all_spectra = compute_template_spectra(dft_shape)
        for template_to_grid, spectra in zip(template_to_grids, all_spectra, strict=True):
            correlation = correlate_spectra(target_spectra, spectra, len(shifts_y))
            scores = correlation[:, : len(shifts_x)] * weights
            for score, column, row in _extract_peaks(scores, config):
                shift = build_translation(shifts_x[column], shifts_y[row])
                peaks.append((score, grid_to_target @ shift @ template_to_grid))
        return peaks

    min_ratio, max_ratio = search_range.fov_ratios
    step_count = math.ceil(math.log(max_ratio / min_ratio) * grid_side / config.scale_step)
    peaks_by_scale = map_parallel(search_scale, np.geomspace(min_ratio, max_ratio, step_count + 1))
    ranked_peaks = sorted(chain.from_iterable(peaks_by_scale), key=lambda peak: -peak[0])
    return np.array([matrix for score, matrix in ranked_peaks if score > 0]).reshape(-1, 3, 3)


def _plan_axis(
    template_length: int, target_length: int, config: CoarseSearchConfig
) -> tuple[np.ndarray, int]:
    """Return the shifts to try along one axis, and a DFT length at which none wraps around."""
    overhang = int(config.max_overhang * template_length)
    slack = target_length - template_length
    shifts = np.arange(min(slack, 0) - overhang, max(slack, 0) + overhang + 1)
    min_length = max(template_length, target_length) + overhang + 1
    rounded_length = _DFT_LENGTH_MULTIPLE * math.ceil(min_length / _DFT_LENGTH_MULTIPLE)
    return shifts, cv2.getOptimalDFTSize(rounded_length)


def _compute_normalization(
    target_field: np.ndarray,
    template_size: Size,
    shifts_x: np.ndarray,
    shifts_y: np.ndarray,
    config: CoarseSearchConfig,
) -> np.ndarray:
    """Return 1 / sqrt(target energy under the template) for each shift, from an integral image."""
    width, height = template_size
    energy = np.einsum("cyx,cyx->yx", target_field, target_field)
    sums = cv2.integral(energy, sdepth=cv2.CV_32F)
    for axis, length, starts in ((1, width, shifts_x), (0, height, shifts_y)):
        sums = sums.take(starts + length, axis, mode="clip") - sums.take(starts, axis, mode="clip")
    energy_floor = config.energy_floor * energy.mean() * width * height
    return 1 / np.sqrt(np.maximum(sums, 0) + energy_floor + 1e-6)


def _extract_peaks(
    scores: np.ndarray, config: CoarseSearchConfig
) -> Iterator[tuple[float, int, int]]:
    """Yield (score, column, row) by greedy non-maximum suppression. Modifies `scores`."""
    radius = config.suppression_radius
    for _ in range(config.peak_count):
        _, score, _, (x, y) = cv2.minMaxLoc(scores)
        scores[max(y - radius, 0) : y + radius + 1, max(x - radius, 0) : x + radius + 1] = 0
        yield score, x, y
