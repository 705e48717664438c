"""The sensor's readings, from which every figure, marker and threshold is computed.

No reading that could be real is discarded. A single hot pixel or line looks the same whether it is
a defect or a distant fire or a wire, so only pixels that give no signal at all count as dead.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from daaf.core.geometry import Window
from daaf.fusion.registered_pair import Raster
from daaf.fusion.temperature import TemperatureRaster
from daaf.radiometry.calibration import find_reached_limits


@dataclass(frozen=True)
class DeadPixelConfig:
    """Thresholds for dead pixels in 16-bit counts.

    Attributes:
        max_response: A dead pixel's count is below this fraction of its neighbors' median.
        kernel_size: The side of that neighborhood, in pixels: 3 or 5.
    """

    max_response: float = 0.01
    kernel_size: int = 5


DEFAULT_CONFIG = DeadPixelConfig()


@dataclass(frozen=True, eq=False)
class SensorImage:
    """Readings on the sensor's grid, neither denoised nor resampled.

    Attributes:
        values: HxW float32 degrees Celsius, or raw values. NaN marks nodata.
        has_temperatures: Whether `values` are degrees Celsius.
        is_measured: False for the 8-bit gray levels of a preview, which may include burnt-in text.
        limits: (low, high) in the unit of `values`. A reading at or beyond one is only a bound.
        dead_mask: HxW bool mask of the dead pixels, or None if there are none.
    """

    values: np.ndarray
    has_temperatures: bool
    is_measured: bool = True
    limits: tuple[float, float] = -np.inf, np.inf
    dead_mask: np.ndarray | None = None

    @classmethod
    def from_raster(cls, raster: Raster, mend: bool, window: Window | None = None) -> Self:
        """Read `window` of `raster`, or all of it. With `mend`, dead pixels become nodata."""
        window = window or (0, 0, *raster.size)
        plane, valid = raster.read(window)
        values = np.array(plane, np.float32)
        if valid is not None:
            values[~valid] = np.nan
        counts, low, high = plane, -np.inf, np.inf
        if isinstance(raster, TemperatureRaster):
            counts = raster.counts.read(window)[0]
            low, high = find_reached_limits(raster.calibration, raster.surface, counts)
        dead_mask = detect_dead_pixels(counts, valid)
        if dead_mask is not None and mend:
            values[dead_mask] = np.nan
        elif dead_mask is not None:
            low = max(low, float(values[dead_mask].max()))
        has_temperatures = isinstance(raster, TemperatureRaster)
        is_measured = has_temperatures or plane.dtype != np.uint8
        return cls(values, has_temperatures, is_measured, (low, high), dead_mask)


def detect_dead_pixels(
    counts: np.ndarray, valid: np.ndarray | None, config: DeadPixelConfig = DEFAULT_CONFIG
) -> np.ndarray | None:
    """Mask the valid pixels of HxW `counts` that give no signal, or return None if there are none.

    Only uint16 counts are tested, because zero means no signal in no other data type.
    """
    if counts.dtype != np.uint16 or counts.min() >= config.max_response * counts.max():
        return None
    background = cv2.medianBlur(np.ascontiguousarray(counts), config.kernel_size)
    dead_mask = counts < config.max_response * background
    if valid is not None:
        dead_mask &= valid
    return dead_mask if dead_mask.any() else None
