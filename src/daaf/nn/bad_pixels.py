"""Mirrors `daaf.restoration.bad_pixels`."""

import torch
from torch import Tensor

from daaf.nn.filters import filter_maximum, filter_median, filter_minimum
from daaf.nn.sizes import has_min_size, pad_by_reflection
from daaf.restoration.bad_pixels import (
    COLUMN_OFFSETS,
    IS_ADJACENT,
    IS_BACKGROUND,
    RADIUS,
    ROW_OFFSETS,
)
from daaf.restoration.bad_pixels import DEFAULT_CONFIG as CONFIG

# A fixed number of the strongest outliers is examined, so that no shape depends on the data.
_MIN_CANDIDATE_COUNT, _PIXELS_PER_CANDIDATE = 4096, 16
_RING_OFFSETS = [
    list(zip(ROW_OFFSETS[ring].tolist(), COLUMN_OFFSETS[ring].tolist(), strict=True))
    for ring in (IS_ADJACENT, IS_BACKGROUND)
]


def correct_bad_pixels(plane: Tensor) -> Tensor:
    height, width = plane.shape[2:]
    intensity = plane.detach().round().clamp(0.0, 255.0)
    median = filter_median(intensity)
    local_gradient = filter_maximum(median, 3) - filter_minimum(median, 3)
    pixel_count = height * width
    count = torch.sym_min(pixel_count, _MIN_CANDIDATE_COUNT + pixel_count // _PIXELS_PER_CANDIDATE)
    outlier_score, indices = ((intensity - median).abs() - local_gradient).flatten(1).topk(count)

    padded = pad_by_reflection(plane, RADIUS, repeat_edge=False).flatten(1)
    stride = width + 2 * RADIUS
    centers = (indices // width + RADIUS) * stride + indices % width + RADIUS
    adjacent, outer = (
        torch.stack([padded.gather(1, centers + y * stride + x) for y, x in ring], 2).sort(2).values
        for ring in _RING_OFFSETS
    )
    neighbor_median, background = adjacent[..., 1:3].mean(2), outer[..., 9:11].mean(2)
    background_spread = (outer[..., -3] - outer[..., 2]) / 2
    values = plane.flatten(1).gather(1, indices)
    contrast = values - background
    neighbor_contrast = (neighbor_median - background) * contrast.sign()
    is_bad = neighbor_contrast + background_spread < CONFIG.min_psf_ratio * contrast.abs()
    is_bad = is_bad & (outlier_score * has_min_size(plane, 2 * RADIUS + 1) > CONFIG.min_contrast)
    corrected = plane.flatten(1).scatter(1, indices, torch.where(is_bad, neighbor_median, values))
    return corrected.reshape(plane.shape)
