"""Mirrors `daaf.core.color`."""

from collections.abc import Sequence

import torch
from torch import Tensor

from daaf.core.color import YCRCB_TO_RGB


def to_gray(rgb: Tensor) -> Tensor:
    return _sum_weighted(rgb.split(1, 1), (0.299, 0.587, 0.114))


def split_ycrcb(rgb: Tensor) -> list[Tensor]:
    luma = to_gray(rgb)
    return [luma, 0.713 * (rgb[:, :1] - luma), 0.564 * (rgb[:, 2:] - luma)]


def merge_ycrcb(*planes: Tensor) -> Tensor:
    """Convert Y, Cr and Cb to (N, 3, H, W) RGB."""
    return torch.cat([_sum_weighted(planes, weights) for weights in YCRCB_TO_RGB.tolist()], 1)


def _sum_weighted(planes: Sequence[Tensor], weights: Sequence[float]) -> Tensor:
    return weights[0] * planes[0] + weights[1] * planes[1] + weights[2] * planes[2]
