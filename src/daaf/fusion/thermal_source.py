"""The thermal image, restored on the sensor's grid and then warped to the visible grid.

Restoration comes first, because a warp would tilt the stripes and smear the noise.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import cv2
import numpy as np

from daaf.align import Rig
from daaf.align.warping import compute_footprint, warp_window
from daaf.core.arrays import linear_step
from daaf.core.geometry import Window
from daaf.core.pyramid import downsample_2x, upsample_2x
from daaf.core.tiling import (
    NETWORK_STRIDE,
    crop_window,
    expand_window,
    make_relative,
    pad_to_multiple,
    scale_window,
)
from daaf.fusion.cell_maps import CellMaps, downsample_rig
from daaf.fusion.frame_statistics import NormalizedRaster, ThermalStatistics
from daaf.fusion.thermal_contrast import ThermalContrast, compute_thermal_contrast
from daaf.models.model import Model, Planes
from daaf.restoration.bad_pixels import correct_bad_pixels, fill_stuck_pixels
from daaf.settings import Settings


@dataclass(frozen=True)
class ThermalSource:
    """Reads windows of a normalized thermal image, without its stripes and bad pixels."""

    model: Model
    settings: Settings
    normalized: NormalizedRaster
    statistics: ThermalStatistics
    rig: Rig | None

    def read(self, window: Window) -> ThermalTile:
        """Read a window of the sensor's grid that starts on a multiple of `NETWORK_STRIDE`."""
        raw, valid = self.normalized.read(window)
        raw = corrected = raw.astype(np.float32, copy=False)
        if self.model.needs_sensor_correction:
            corrected = self.statistics.stripes.crop_to(window).remove_from(raw)
            if self.settings.mend:
                if (stuck_mask := self.statistics.stuck_mask) is not None:
                    fill_stuck_pixels(corrected, crop_window(stuck_mask, window))
                correct_bad_pixels(corrected)
        planes = {"raw": pad_to_multiple(raw), "infrared": pad_to_multiple(corrected)}
        return ThermalTile(self, window, planes | {"noise": self.statistics.noise}, valid)

    def read_footprint(self, window: Window) -> ThermalTile:
        """Read all sensor pixels that a window of the visible grid, once padded, depends on."""
        if self.rig is None:
            return self.read(window)
        (x, y, width, height), stride = window, NETWORK_STRIDE
        padded = x - stride, y - stride, width + 3 * stride, height + 3 * stride
        footprint = compute_footprint(self.rig, padded)
        return self.read(expand_window(footprint, self.model.halo_size, self.rig.infrared_size))

    def get_scaled_rig(self, thermal_factor: int, visible_factor: int) -> Rig:
        """Return the rig between the two grids, each downsampled by its factor."""
        size = self.normalized.raster.size
        return downsample_rig(self.rig or size, thermal_factor, visible_factor)


@dataclass(frozen=True, eq=False)
class UpscaledThermal:
    """The restored thermal image on the upscaled grid.

    Attributes:
        intensities: (4H, 4W) float32, on the normalized scale of 0..255.
        rig: From that grid to the visible one.
    """

    intensities: np.ndarray
    rig: Rig

    def warp_to_visible(self, window: Window, factor: int = 1) -> np.ndarray:
        """Return a `window` of the visible grid, downsampled by `factor`."""
        return warp_window(downsample_rig(self.rig, 1, factor), self.intensities, window)


@dataclass(frozen=True)
class ThermalTile:
    """A window of the sensor's grid.

    Its methods take a `window` of the visible grid, downsampled by `factor`.

    Attributes:
        source: Where it was read from.
        window: On the sensor's grid.
        planes: The networks' inputs, padded to their stride.
        valid: Its mask, or None if all pixels are valid.
    """

    source: ThermalSource
    window: Window
    planes: Planes
    valid: np.ndarray | None

    def run_denoiser(self) -> np.ndarray:
        return self.source.model.restore(self.planes)

    def warp_to_visible(
        self, plane: np.ndarray, window: Window, factor: int = 1, smooth: bool = False
    ) -> np.ndarray:
        """Warp a `plane` of this tile; bicubically, or bilinearly if it is `smooth`."""
        if self.source.rig is None and factor == 1:
            return crop_window(plane, make_relative(window, self.window))
        rig = self.source.get_scaled_rig(1, factor)
        return warp_window(rig, plane, window, self.window[:2], smooth)

    def compute_contrast(
        self,
        restored: np.ndarray | UpscaledThermal,
        cell_maps: CellMaps,
        window: Window,
        factor: int = 1,
        warp_to_half_grid: bool = False,
    ) -> ThermalContrast:
        """Warp this tile's `restored` plane or the upscaled frame, and measure its contrast."""
        half_window, high_frequency = scale_window(window, 2), None
        if isinstance(restored, UpscaledThermal):  # It has detail that the half grid would lose.
            warp, warp_to_half_grid = restored.warp_to_visible, False
        else:
            warp = partial(self.warp_to_visible, restored)
        if warp_to_half_grid:
            intensity = warp(half_window, 2 * factor)
        else:
            full_size = warp(window, factor)
            intensity = downsample_2x(full_size)
            high_frequency = upsample_2x(intensity)
            np.subtract(full_size, high_frequency, out=high_frequency)
        maps = cell_maps.warp_background(window, factor)
        if self._validity_weight is not None:
            weight = self.warp_to_visible(self._validity_weight, window, factor, smooth=True)
            maps[2] *= downsample_2x(weight)
        background = self.source.statistics.background
        return compute_thermal_contrast(intensity, high_frequency, maps, background)

    @cached_property
    def _validity_weight(self) -> np.ndarray | None:
        """0 in no-data areas. Isolated no-data pixels were interpolated, so they keep 1."""
        if self.valid is None:
            return None
        valid_fraction = cv2.blur(pad_to_multiple(self.valid.astype(np.float32)), (9, 9))
        return linear_step(valid_fraction, 0.6, 0.9)
