"""Mirrors `daaf.fusion.thermal_background`, for images without no-data pixels."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from daaf.fusion.thermal_background import DEFAULT_CONFIG as CONFIG
from daaf.fusion.thermal_background import GROUND_QUANTILE, LOW_QUANTILE
from daaf.nn.destriping import Stripes, compute_band_means
from daaf.nn.filters import (
    compute_quantile,
    downsample_2x,
    filter_box,
    filter_maximum,
    filter_minimum,
    linear_step,
)
from daaf.nn.sizes import (
    Side,
    build_cell_matrix,
    create_indices,
    pad_by_reflection,
    pad_to_multiple,
)


class ThermalBackground(NamedTuple):
    sample_size: Side
    samples: Tensor
    lower_bound: Tensor
    upper_bound: Tensor
    border_weight: Tensor
    low_level: Tensor
    reference_level: Tensor


def estimate_background(raw: Tensor, stripes: Stripes) -> ThermalBackground:
    longer_side = torch.sym_max(*raw.shape[2:])
    nearest = (longer_side + CONFIG.samples_per_side // 2) // CONFIG.samples_per_side
    sample_size = torch.sym_min(torch.sym_max(nearest, 1), CONFIG.max_sample_size)
    row_matrix, column_matrix = (build_cell_matrix(n, sample_size, raw) for n in raw.shape[2:])
    sample_stripes = Stripes(stripes.columns @ column_matrix.T, row_matrix @ stripes.rows)
    samples = sample_stripes.remove_from(row_matrix @ raw @ column_matrix.T).detach()
    samples, raw = pad_to_multiple(samples, 2), raw.detach()
    cells = downsample_2x(samples)
    row_weight = _compute_padding_weight(cells.transpose(2, 3), raw.transpose(2, 3))
    border_weight = _compute_padding_weight(cells, raw) * row_weight.transpose(2, 3)
    median_level = compute_quantile(cells, 0.5)
    ground_level = compute_quantile(cells[:, :, cells.shape[2] // 2 :], GROUND_QUANTILE)
    return ThermalBackground(
        sample_size,
        samples,
        *_compute_bounds(cells.round().clamp(0.0, 255.0)),
        border_weight,
        compute_quantile(median_level + border_weight * (cells - median_level), LOW_QUANTILE),
        median_level.maximum(ground_level),
    )


def _compute_bounds(cells: Tensor) -> tuple[Tensor, Tensor]:
    background = _filter_wide_median(cells, CONFIG.median_size)
    large_regions, size = _filter_wide_median(cells, CONFIG.object_size), CONFIG.leveling_size
    for _ in range(CONFIG.leveling_steps):
        minimum, maximum = filter_minimum(background, size), filter_maximum(background, size)
        background = large_regions.minimum(maximum).maximum(minimum)
    lower_bound = upper_bound = filter_box(background)
    minimum = maximum = background
    for steps in (CONFIG.outline_steps, CONFIG.skyline_steps):
        minimum, maximum = filter_minimum(minimum, size), filter_maximum(maximum, size)
        weight = linear_step(maximum - minimum, *steps)
        lower_bound = lower_bound + weight * (minimum - lower_bound)
        upper_bound = upper_bound + weight * (maximum - upper_bound)
    return lower_bound - 0.5, upper_bound + 0.5


def _filter_wide_median(cells: Tensor, size: int) -> Tensor:
    """By threshold decomposition: the median is the number of levels that most cells exceed."""
    thresholds = create_indices(255, cells).to(cells.dtype)[:, None, None]
    is_above = (pad_by_reflection(cells, size // 2) > thresholds).to(cells.dtype)
    fraction_above = F.avg_pool2d(F.avg_pool2d(is_above, (size, 1), 1), (1, size), 1)
    return (fraction_above > 0.5).to(cells.dtype).sum(1, keepdim=True)


def _compute_padding_weight(cells: Tensor, raw: Tensor) -> Tensor:
    opaque_level, clear_level = CONFIG.padding_levels
    outer_columns = compute_band_means(torch.cat([raw[..., :1], raw[..., -1:]], 3))[:, None]
    is_black = F.max_pool2d(
        linear_step(outer_columns, clear_level, opaque_level), (3, 1), 1, (1, 0)
    )
    is_black = F.interpolate(is_black, (cells.shape[2], 2), mode="bilinear")
    has_content = (cells.amax(2, keepdim=True) > opaque_level).to(cells.dtype)
    from_left = has_content.cumsum(3)
    from_right = has_content.sum(3, keepdim=True) - from_left + has_content
    left, right = (
        linear_step(distance, CONFIG.padding_width + 1, CONFIG.padding_width)
        for distance in (from_left, from_right)
    )
    return (1 - is_black[..., :1] * left) * (1 - is_black[..., 1:] * right)
