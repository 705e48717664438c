"""Mirrors `daaf.fusion.thermal_contrast`."""

from typing import NamedTuple

from torch import Tensor

from daaf.fusion.thermal_background import DEFAULT_CONFIG as CONFIG
from daaf.nn.cell_maps import upsample_cells
from daaf.nn.filters import downsample_2x, linear_step, upsample_2x
from daaf.nn.thermal_background import ThermalBackground


class ThermalContrast(NamedTuple):
    intensity: Tensor
    background: Tensor
    local_contrast: Tensor
    coverage: float
    border_weight: Tensor
    flat_weight: Tensor
    high_frequency: Tensor
    statistics: ThermalBackground


def compute_thermal_contrast(
    restored: Tensor, statistics: ThermalBackground, coverage: float
) -> ThermalContrast:
    lower_bound, upper_bound, border_weight = (
        upsample_cells(cells, statistics.sample_size, restored)
        for cells in (statistics.lower_bound, statistics.upper_bound, statistics.border_weight)
    )
    intensity = downsample_2x(restored)
    background = intensity.maximum(lower_bound).minimum(upper_bound)
    contrast = (intensity - background) * coverage
    return ThermalContrast(
        intensity,
        background,
        contrast.maximum(contrast * border_weight),
        coverage,
        border_weight,
        1 - linear_step(upper_bound - lower_bound, *CONFIG.outline_steps),
        restored - upsample_2x(intensity),
        statistics,
    )
