"""Whole-frame maps on the thermal image's cells, and their warping to the visible grid."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import batched
from threading import Lock
from typing import Any

import cv2
import numpy as np

from daaf.align import Rig
from daaf.align.warping import compute_border_fade, warp_window
from daaf.core.cell_means import CellAccumulator
from daaf.core.geometry import Size, Window
from daaf.core.pyramid import downsample_2x, upsample_2x
from daaf.core.tiling import crop_window, expand_window, pad_to_multiple, scale_window
from daaf.fusion.execution_plan import compute_thermal_footprint
from daaf.fusion.frame_statistics import FrameStatistics
from daaf.fusion.registered_pair import Raster, RegisteredPair
from daaf.fusion.thermal_background import ThermalBackground
from daaf.fusion.tone_mapping import compute_luma_gain, compute_tone_gain
from daaf.fusion.visibility import Visibility, estimate_visibility
from daaf.radiometry.channels import to_gray
from daaf.restoration.visible_planes import VisiblePlanes
from daaf.settings import Settings

_STRIP_PIXEL_COUNT = 4_000_000
_MIN_HALVED_STEP = 8  # In pixels. Larger samples are averaged from the image at half size.


@dataclass(frozen=True)
class FeatherConfig:
    """How the thermal image fades at a border beyond which the visible image continues.

    Attributes:
        local_fraction: The fade's width for objects, over the thermal image's shorter side.
        regional_fraction: The same for the background, whose border would show more.
        max_side: In pixels. A mosaic fades like a thermal image of this side.
        blur_radius: In visible pixels. Cells finer than the grid are blurred when they are warped,
            and must still reach 0 at the border.
    """

    local_fraction: float = 0.07
    regional_fraction: float = 0.3
    max_side: int = 1024
    blur_radius: float = 5


DEFAULT_CONFIG = FeatherConfig()


class CellMaps:
    """The slowly varying inputs of fusion. All tiles of a frame share them, so there are no seams.

    Methods take a window of the visible grid downsampled by `factor`, with coordinates that are
    multiples of 4, and return planes of half its size.
    """

    def __init__(
        self,
        settings: Settings,
        pair: RegisteredPair,
        statistics: FrameStatistics,
        extent: Window,
        visible_planes: VisiblePlanes | None = None,
    ) -> None:
        self.settings, self.pair, self.statistics, self.extent = settings, pair, statistics, extent
        self._visible_planes, self._lock = visible_planes, Lock()

    def warp_background(self, window: Window, factor: int) -> list[np.ndarray]:
        """Return the background's two bounds, the coverage and any padding's border weight."""
        background, coverage = self._background, self.settings.thermal * self._fades[0]
        maps = [background.lower_bound, background.upper_bound, coverage]
        if background.border_weight.min() < 1:
            maps.append(background.border_weight)
        return self._warp_maps(maps, window, factor)

    def warp_visibility(self, window: Window, factor: int) -> Visibility:
        visibility = self.get_visibility()
        maps = {name: x for name, x in visibility._asdict().items() if isinstance(x, np.ndarray)}
        warped: list[Any] = self._warp_maps(list(maps.values()), window, factor)
        return visibility._replace(**dict(zip(maps, warped, strict=True)))

    def get_visibility(self) -> Visibility:
        """Return the maps on the cells. Concurrent callers wait for one computation."""
        with self._lock:
            return self._visibility

    @cached_property
    def _visibility(self) -> Visibility:
        thermal, visible = self.statistics.thermal, self.statistics.visible
        assert thermal
        luma = sample_luma(self.pair, self._background.cell_size // 2, self._visible_planes)
        luma *= compute_luma_gain(
            luma, compute_tone_gain(visible.mean_luma, self.settings.brighten)
        )
        fade = self._fades[1] * self._background.validity_weight
        return estimate_visibility(
            luma, self._background, float(thermal.noise[0]), visible.night_weight, fade
        )

    @cached_property
    def _background(self) -> ThermalBackground:
        assert self.statistics.thermal
        background = self.statistics.thermal.background
        if self.settings.mend:
            return background
        return replace(background, border_weight=np.ones_like(background.border_weight))

    @property
    def _fades(self) -> list[np.ndarray]:
        if self.pair.rig is None:
            return [np.ones_like(self._background.lower_bound)] * 2
        return _compute_fades(self.pair.rig, self.extent, self._background.cell_size)

    def _warp_maps(self, maps: list[np.ndarray], window: Window, factor: int) -> list[np.ndarray]:
        geometry = self.pair.rig or self.pair.visible.size
        rig = downsample_rig(geometry, self._background.cell_size, 4 * factor)
        quarter_window = scale_window(window, 4)
        # A constant map, such as the coverage of a registered pair, needs no interpolation.
        limits = [cv2.minMaxLoc(cells)[:2] for cells in maps]
        varying = [cells for cells, (low, high) in zip(maps, limits, strict=True) if low < high]
        warped = (
            upsample_2x(plane)
            for channels in batched(varying, 4, strict=False)  # OpenCV warps up to four at once.
            for plane in cv2.split(
                warp_window(rig, cv2.merge(channels), quarter_window, smooth=True)
            )
        )
        shape = window[3] // 2, window[2] // 2
        return [
            next(warped) if low < high else np.full(shape, low, np.float32) for low, high in limits
        ]


@lru_cache(maxsize=16)  # Every band of every frame needs the same few.
def downsample_rig(geometry: Rig | Size, thermal_factor: int, visible_factor: int) -> Rig:
    """Return a rig, or the identity for images of one size, between downsampled grids."""
    rig = geometry if isinstance(geometry, Rig) else Rig.identity(geometry)
    return rig.downsample(thermal_factor, visible_factor)


@lru_cache(maxsize=2)
def _compute_fades(
    rig: Rig, extent: Window, cell_size: int, config: FeatherConfig = DEFAULT_CONFIG
) -> list[np.ndarray]:
    # A border at which the result is cropped needs no fade.
    rig, side = rig.crop_visible(extent), min(*rig.infrared_size, config.max_side)
    margin = config.blur_radius / rig.scale if cell_size * rig.scale < 4 else 0
    fractions = config.local_fraction, config.regional_fraction
    return [compute_border_fade(rig, fraction * side, cell_size, margin) for fraction in fractions]


def sample_luma(
    pair: RegisteredPair, sample_size: int, planes: VisiblePlanes | None = None
) -> np.ndarray:
    """Return the mean visible luma over each thermal sample of `sample_size` pixels a side.

    The `planes` of the whole visible image save downsampling it again.
    """
    if pair.rig is None:
        luma = _average_luma(pair.visible, (0, 0, *pair.visible.size), sample_size, planes)
    else:
        # Even sides need no padded copy when the image is halved.
        window = expand_window(compute_thermal_footprint(pair.rig), 0, pair.visible.size, 2)
        step = max(round(sample_size * pair.rig.scale), 1)
        positions = (_locate_samples(pair.rig, sample_size) - np.float32(window[:2]) + 0.5) / step
        luma = cv2.remap(
            _average_luma(pair.visible, window, step, planes),
            positions - 0.5,
            None,
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_REPLICATE,
        )
    return pad_to_multiple(luma, 2)


def _average_luma(
    visible: Raster, window: Window, step: int, planes: VisiblePlanes | None
) -> np.ndarray:
    x, y, width, height = window
    factor = 2 if step >= _MIN_HALVED_STEP and step % 2 == 0 else 1
    size = -(-width // factor), -(-height // factor)
    accumulator = CellAccumulator(size, step // factor)
    if planes and factor == 2:
        channels = [crop_window(half, (x // 2, y // 2, *size)) for half in planes.get_pyramid()[1]]
        accumulator.add_strip(to_gray(cv2.merge(channels)), None, 0)
        return accumulator.compute_means()
    strip_height = factor * max(_STRIP_PIXEL_COUNT // (factor * width), 1)
    for top in range(0, height, strip_height):
        rgb, valid = visible.read((x, y + top, width, min(strip_height, height - top)))
        if factor == 2:
            rgb = downsample_2x(pad_to_multiple(rgb, 2))
            if valid is not None:
                valid = downsample_2x(pad_to_multiple(valid * np.uint8(255), 2)) == 255
        accumulator.add_strip(to_gray(rgb), valid, top // factor)
    return accumulator.compute_means()


@lru_cache(maxsize=2)
def _locate_samples(rig: Rig, sample_size: int) -> np.ndarray:
    """Return (rows, columns, 2) float32: the visible x and y of each thermal sample's center."""
    xs, ys = (np.arange(0, side, sample_size) + (sample_size - 1) / 2 for side in rig.infrared_size)
    centers = np.dstack(np.meshgrid(xs, ys))
    return rig.map_to_visible(centers.reshape(-1, 2)).reshape(centers.shape).astype(np.float32)
