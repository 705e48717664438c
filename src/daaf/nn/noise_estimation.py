"""Mirrors `daaf.restoration.noise_estimation`. Results are (N, features, 1, 1).

The sampled blocks lie side by side as one image, and each item selects its own by a 0/1 mask.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from daaf.nn.color import split_ycrcb
from daaf.nn.filters import downsample_2x, reduce_max, reduce_mean
from daaf.nn.sizes import Side, create_indices, has_min_size, pad_to_min_size, select_lines
from daaf.restoration.noise_estimation import (
    BLOCK_SIZE,
    JPEG_BLOCK_SIZE,
    MAX_BLOCKS_PER_SIDE,
    SCALE_COUNT,
    UNCLIPPED_RANGE,
)


def estimate_thermal_noise(infrared: Tensor) -> Tensor:
    blocks = _sample_blocks(infrared)
    powers = _compute_haar_powers(blocks)
    flat = _select_flat_blocks(powers, 1, _select_unclipped(F.avg_pool2d(blocks, BLOCK_SIZE)))
    return _average_masked(powers, flat).sqrt() * has_min_size(infrared, BLOCK_SIZE)


def estimate_visible_noise(rgb: Tensor, mean_luma: Tensor) -> Tensor:
    luma, cr, cb = split_ycrcb(_sample_blocks(rgb))
    block_means, powers = F.avg_pool2d(luma, BLOCK_SIZE), _compute_haar_powers(luma)
    unclipped = _select_unclipped(block_means)
    flat = _select_flat_blocks(powers, (block_means + 1).square(), unclipped)
    chroma_powers = (_compute_haar_powers(cr) + _compute_haar_powers(cb)) / 2
    deviations = _average_masked(torch.cat([powers, chroma_powers], 1), flat).sqrt()
    vertical = _measure_blockiness(luma, unclipped)
    horizontal = _measure_blockiness(luma.transpose(2, 3), unclipped.transpose(2, 3))
    has_blocks = has_min_size(rgb, BLOCK_SIZE)
    flat_luma = mean_luma + has_blocks * (_average_masked(block_means, flat) - mean_luma)
    blockiness = has_blocks * (vertical + horizontal) / 2
    return torch.cat([has_blocks * deviations, blockiness, flat_luma, mean_luma], 1)


def _sample_blocks(image: Tensor) -> Tensor:
    image, lines = pad_to_min_size(image, BLOCK_SIZE), []
    for side in image.shape[2:]:
        count = torch.sym_min(side // BLOCK_SIZE, MAX_BLOCKS_PER_SIDE)
        block_indices = (create_indices(count, image) * (side // BLOCK_SIZE - 1)).float()
        interval_count: Side = torch.sym_max(count - 1, 1)
        starts = BLOCK_SIZE * (block_indices / interval_count).round().long()
        lines.append((starts[:, None] + create_indices(BLOCK_SIZE, image)).flatten())
    return select_lines(image, *lines)


def _average_masked(values: Tensor, mask: Tensor) -> Tensor:
    return reduce_mean(values * mask) / reduce_mean(mask)


def _select_unclipped(block_means: Tensor) -> Tensor:
    low, high = UNCLIPPED_RANGE
    mask = ((block_means > low) & (block_means < high)).to(block_means.dtype)
    return mask + (1 - reduce_max(mask))


def _compute_haar_powers(blocks: Tensor) -> Tensor:
    """Return each block's mean squared diagonal coefficient, with a channel for each scale."""
    powers = []
    for scale in range(SCALE_COUNT):
        dy = blocks[:, :, ::2] - blocks[:, :, 1::2]
        diagonal = (dy[..., ::2] - dy[..., 1::2]) / 2
        powers.append(F.avg_pool2d(diagonal.square(), BLOCK_SIZE // 2 >> scale))
        blocks = 2 * downsample_2x(blocks)
    return torch.cat(powers, 1)


def _select_flat_blocks(powers: Tensor, normalizer: Tensor | int, mask: Tensor) -> Tensor:
    """Rank the blocks of `mask` by pairwise comparison, which breaks ties like a stable sort."""
    weights = powers.new_tensor([4.0**-scale for scale in range(SCALE_COUNT)])[:, None, None]
    energy = ((powers * weights).sum(1, keepdim=True) / normalizer).flatten(2)
    index, own_energy = create_indices(energy.shape[2], energy), energy.transpose(1, 2)
    is_flatter = (energy < own_energy) | ((energy == own_energy) & (index < index[:, None]))
    rank = (is_flatter.to(energy.dtype) * mask.flatten(2)).sum(2).reshape(mask.shape)
    return mask * (4 * rank <= mask.sum((2, 3), keepdim=True)).to(mask.dtype)


def _measure_blockiness(luma: Tensor, mask: Tensor) -> Tensor:
    """Measure the steps between rows only."""
    steps = [
        luma[:, :, row + 1 :: BLOCK_SIZE] - luma[:, :, row::BLOCK_SIZE]
        for row in range(JPEG_BLOCK_SIZE)
    ]
    log_steps = F.avg_pool2d((torch.cat(steps, 1).abs() + 1).log(), (1, BLOCK_SIZE))
    phases = _average_masked(log_steps, mask).sort(1).values
    return phases[:, -1:] - phases[:, JPEG_BLOCK_SIZE // 2, None]
