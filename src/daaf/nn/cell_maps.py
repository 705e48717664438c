"""Mirrors `daaf.fusion.cell_maps`, for a registered pair."""

import math

from torch import Tensor

from daaf.align.config import WarpConfig
from daaf.nn.color import to_gray
from daaf.nn.filters import filter_gaussian, quantize_levels, upsample_2x
from daaf.nn.sizes import Side, build_cell_matrix, create_indices, pad_to_multiple

# Cells of two pixels are finer than the quarter-size grid, so the warp blurs them first.
_ANTIALIAS_SIGMA = WarpConfig.antialias_sigma * math.sqrt(3)


def sample_luma(rgb: Tensor, sample_size: Side) -> Tensor:
    rows, columns = (build_cell_matrix(side, sample_size, rgb) for side in rgb.shape[2:])
    return pad_to_multiple(rows @ quantize_levels(to_gray(rgb.detach())) @ columns.T, 2)


def upsample_cells(cells: Tensor, sample_size: Side, padded: Tensor) -> Tensor:
    """Interpolate a map of cells to half the size of the full-size plane `padded`."""
    blurred = filter_gaussian(cells, 7, _ANTIALIAS_SIGMA, repeat_edge=False)
    cells = blurred.where(create_indices(1, cells) + sample_size == 1, cells)
    rows, columns = (
        _build_interpolation_matrix(cells.shape[axis], 2 * sample_size, padded.shape[axis], cells)
        for axis in (2, 3)
    )
    return upsample_2x(rows @ cells @ columns.T)


def _build_interpolation_matrix(count: Side, cell_size: Side, side: Side, like: Tensor) -> Tensor:
    """Return the matrix that interpolates `count` cells at every fourth of `side` pixels."""
    positions = (4 * create_indices(side // 4, like) + 2).to(like.dtype) / cell_size - 0.5
    indices = create_indices(count, like).to(like.dtype)
    return (1 - (positions.relu().minimum(indices[-1])[:, None] - indices).abs()).relu()
