"""Thermal contrast: how each pixel differs from the thermal background.

A featureless thermal image has none, whatever its intensity.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from daaf.core.arrays import add_weighted
from daaf.fusion.thermal_background import DEFAULT_CONFIG, ThermalBackground


@dataclass(frozen=True, eq=False)
class ThermalContrast:
    """Float32 planes on the half-size visible grid, in intensity levels unless they are weights.

    Attributes:
        intensity: The restored and warped thermal image, on 0..255.
        background: Its background.
        local_contrast: Their difference, times `coverage`.
        coverage: The `thermal` setting, fading to 0 at the field of view's border and at no-data.
        content_coverage: `coverage`, but 0 on black padding too.
        bounds: The background's lower and upper bound.
        high_frequency: What `intensity` lacks, on the full-size grid; None if it lacks nothing.
        statistics: The whole frame's background.
    """

    intensity: np.ndarray
    background: np.ndarray
    local_contrast: np.ndarray
    coverage: np.ndarray
    content_coverage: np.ndarray
    bounds: tuple[np.ndarray, np.ndarray]
    high_frequency: np.ndarray | None
    statistics: ThermalBackground

    @property
    def flat_weight(self) -> np.ndarray:
        """0 along the background's outlines, and 1 elsewhere."""
        start, end = DEFAULT_CONFIG.outline_steps
        scale = 1 / (end - start)
        weight = add_weighted(scale, self.bounds[0], -scale, self.bounds[1], scale * end)
        return weight.clip(0, 1, out=weight)


def compute_thermal_contrast(
    intensity: np.ndarray,
    high_frequency: np.ndarray | None,
    maps: list[np.ndarray],
    statistics: ThermalBackground,
) -> ThermalContrast:
    """`maps` are those of `CellMaps.warp_background`, on the grid of `intensity`."""
    lower_bound, upper_bound, coverage, *border_weights = maps
    background = cv2.max(intensity, lower_bound)
    contrast = intensity - cv2.min(background, upper_bound, background)
    contrast *= coverage
    content_coverage = coverage
    if border_weights:
        [weight] = border_weights
        # Padding is black, so only negative contrast can be padding. A warm target there stays.
        cv2.max(contrast, contrast * weight, contrast)
        content_coverage = coverage * weight
    return ThermalContrast(
        intensity,
        background,
        contrast,
        coverage,
        content_coverage,
        (lower_bound, upper_bound),
        high_frequency,
        statistics,
    )
