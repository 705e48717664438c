"""Mirrors `daaf.radiometry.normalization`, for 8-bit images."""

import torch
from torch import Tensor
from torch.nn import functional as F

from daaf.nn.filters import (
    filter_box,
    filter_median,
    interpolate_linear,
    quantize_levels,
    reduce_max,
    reduce_mean,
    reduce_min,
    select_rank,
    sort_pixels,
)
from daaf.nn.sizes import has_min_size, pad_to_min_size, subsample_pixels
from daaf.radiometry.flat_scenes import GAUSSIAN_ABS_Q75
from daaf.radiometry.normalization import RANGE_SAMPLE_COUNT
from daaf.radiometry.span_config import DEFAULT_SPAN_CONFIG as CONFIG


def stretch_contrast(infrared: Tensor) -> Tensor:
    """Stretch an image that spans few levels; leave any other unchanged."""
    black_level, width = _estimate_span(quantize_levels(infrared.detach()))
    return ((infrared - black_level) * (255 / width)).clamp(0.0, 255.0)


def _estimate_span(plane: Tensor) -> tuple[Tensor, Tensor]:
    """Return the intensity that maps to black, and its distance to the one that maps to white."""
    sample = subsample_pixels(plane, RANGE_SAMPLE_COUNT)
    smooth = filter_median(sample)
    values = sort_pixels(smooth)
    count = values.shape[3]
    tail = count // round(1 / CONFIG.tail_fraction)
    low, median, high = (select_rank(values, rank) for rank in (tail, count // 2, count - 1 - tail))
    min_width = _compute_min_width(sample, smooth.maximum(low).minimum(high))
    minimum = (255 - _find_robust_maximum(255 - plane)).minimum(low)
    maximum = _find_robust_maximum(plane).maximum(high)
    extent = maximum - minimum
    stretched_extent = interpolate_linear(extent, CONFIG.narrow_extents, CONFIG.stretched_extents)
    width = (255 * extent / stretched_extent).maximum(min_width)
    black_level = (median * (1 - width / 255)).maximum(maximum - width).minimum(minimum)
    is_narrow = (high - low < CONFIG.narrow_extents[1]) & (width < 255) & (extent > 0)
    return torch.where(is_narrow, black_level, 0.0), torch.where(is_narrow, width, 255.0)


def _find_robust_maximum(plane: Tensor) -> Tensor:
    """Return the highest intensity that fills a 2x2 square."""
    return reduce_max(-F.max_pool2d(-F.pad(plane, (0, 1, 0, 1)), 2, 1))


def _compute_min_width(sample: Tensor, smooth: Tensor) -> Tensor:
    """Return the span that keeps noise and drift faint in a featureless scene; 0 for any other."""
    min_side = 2 * CONFIG.block_size
    is_large_enough = has_min_size(sample, min_side)
    sample, smooth = pad_to_min_size(sample, min_side), pad_to_min_size(smooth, min_side)
    dx = sample[..., 1:] - sample[..., :-1]
    total_noise = (_estimate_sigma(dx[:, :, ::4]) / 2**0.5).clamp(min=CONFIG.quantization_sigma)
    dxy = dx[:, :, 1::4] - dx[:, :, :-1:4]
    pixel_noise = (_estimate_sigma(dxy) / 2).clamp(min=CONFIG.quantization_sigma)
    blocks, blurred = F.avg_pool2d(smooth, CONFIG.block_size), filter_box(smooth)
    flat_width = interpolate_linear(
        _compute_range(blocks) / total_noise,
        CONFIG.flat_contrast_limits,
        (CONFIG.flat_span_sigmas * total_noise, 0),
    )
    edge_width = CONFIG.edge_width
    steps = F.max_pool2d(blurred, edge_width, 1) + F.max_pool2d(-blurred, edge_width, 1)
    edge_ratio = (reduce_max(steps) - 2 * pixel_noise) / (_compute_range(blurred) + pixel_noise)
    drift_sigma = reduce_mean((blocks - reduce_mean(blocks)).square()).sqrt()
    drift_width = (CONFIG.drift_span_sigmas * drift_sigma).minimum(
        CONFIG.max_drift_sigmas * pixel_noise
    )
    drift_width = interpolate_linear(edge_ratio, CONFIG.edge_ratio_limits, (drift_width, 0))
    return is_large_enough * flat_width.maximum(drift_width)


def _compute_range(plane: Tensor) -> Tensor:
    return reduce_max(plane) - reduce_min(plane)


def _estimate_sigma(plane: Tensor) -> Tensor:
    values = sort_pixels(plane.abs())
    return select_rank(values, values.shape[3] * 3 // 4) / GAUSSIAN_ABS_Q75
