"""Indexing that depends on a plane's size, written so that an exported graph fits any size.

During export a side is symbolic. `if`, `min`, `max` and `int` would fix its value.
"""

import math
from typing import Any

import torch
from torch import Tensor

from daaf.core.tiling import NETWORK_STRIDE

type Side = Any  # An int, or a torch.SymInt.


def create_indices(stop: Side, like: Tensor) -> Tensor:
    return torch.arange(stop, device=like.device)


def has_min_size(plane: Tensor, min_side: int) -> Tensor:
    """Return 1 if both sides are at least `min_side`, or else 0."""
    return (create_indices(1, plane) + torch.sym_min(*plane.shape[2:]) >= min_side).to(plane.dtype)


def select_lines(plane: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    return plane.index_select(2, rows).index_select(3, columns)


def subsample_pixels(plane: Tensor, count: int) -> Tensor:
    """Return a regular grid of at most about `count` pixels."""
    height, width = plane.shape[2:]
    step = math.ceil((height * width / count) ** 0.5)  # The exporter cannot translate sym_sqrt.
    rows, columns = (
        step * create_indices((side + step - 1) // step, plane) for side in (height, width)
    )
    return select_lines(plane, rows, columns)


def extend_by_reflection(
    plane: Tensor, height: Side, width: Side, padding: int = 0, repeat_edge: bool = True
) -> Tensor:
    """Extend the bottom and right to a size, and then pad all sides. Either may exceed the plane.

    `repeat_edge` selects OpenCV's BORDER_REFLECT, rather than BORDER_REFLECT_101.
    """
    lines = []
    for side, new_side in zip(plane.shape[2:], (height, width), strict=True):
        period: Side = 2 * side if repeat_edge else torch.sym_max(2 * side - 2, 1)
        index = (create_indices(new_side + 2 * padding, plane) - padding) % period
        lines.append(torch.where(index < side, index, period - int(repeat_edge) - index))
    return select_lines(plane, *lines)


def pad_by_reflection(plane: Tensor, padding: int, repeat_edge: bool = True) -> Tensor:
    return extend_by_reflection(plane, plane.shape[2], plane.shape[3], padding, repeat_edge)


def pad_to_min_size(plane: Tensor, min_side: int) -> Tensor:
    height, width = (torch.sym_max(side, min_side) for side in plane.shape[2:])
    return extend_by_reflection(plane, height, width)


def pad_to_multiple(plane: Tensor, multiple: int = NETWORK_STRIDE) -> Tensor:
    height, width = ((side + multiple - 1) // multiple * multiple for side in plane.shape[2:])
    return extend_by_reflection(plane, height, width)


def build_averaging_matrix(starts: Tensor, stops: Tensor, length: Side, like: Tensor) -> Tensor:
    """Return the (intervals, length) matrix that averages each interval of lines."""
    index = create_indices(length, like)
    is_inside = ((index >= starts[:, None]) & (index < stops[:, None])).to(like.dtype)
    return is_inside / is_inside.sum(1, keepdim=True)


def build_cell_matrix(length: Side, cell_size: Side, like: Tensor) -> Tensor:
    """Return the matrix that averages cells of `cell_size` lines. The last may be partial."""
    starts = cell_size * create_indices((length + cell_size - 1) // cell_size, like)
    return build_averaging_matrix(starts, starts + cell_size, length, like)
