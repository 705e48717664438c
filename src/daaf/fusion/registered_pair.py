"""A registered pair that is read by window, from memory or from two very large files."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from daaf.align import Alignment, Rig, align_pair, overlap, unframed
from daaf.core.geometry import Size, Window, get_image_size
from daaf.core.regions import Region
from daaf.core.sampling import select_sample_lines
from daaf.core.tiling import crop_window
from daaf.errors import InputError
from daaf.io import Georeference, Photo, Thermal
from daaf.io.metadata import Metadata
from daaf.radiometry.calibration import Calibration
from daaf.settings import Settings

type MaskedPixels = tuple[np.ndarray, np.ndarray | None]  # A mask of None means all are valid.
type Registrar = Callable[[Thermal, Photo], Alignment]


class Raster(Protocol):
    """A thermal image (H, W) in its own units, or a visible image (H, W, 3) as uint8 RGB."""

    @property
    def size(self) -> Size: ...

    def read(self, window: Window) -> MaskedPixels: ...

    def read_lines(self, rows: np.ndarray, columns: np.ndarray) -> MaskedPixels:
        """Return the pixels at the intersections of these row and column indices."""

    def iter_strips(self) -> Iterator[Window]:
        """Yield windows of whole rows, from the top down, each small enough for memory."""


@dataclass(frozen=True, eq=False)
class ArrayRaster:
    """A `Raster` in memory."""

    pixels: np.ndarray
    valid: np.ndarray | None = None

    @property
    def size(self) -> Size:
        return get_image_size(self.pixels)

    def read(self, window: Window) -> MaskedPixels:
        valid = None if self.valid is None else crop_window(self.valid, window)
        return crop_window(self.pixels, window), valid

    def read_lines(self, rows: np.ndarray, columns: np.ndarray) -> MaskedPixels:
        valid = None if self.valid is None else self.valid[rows].take(columns, 1)
        lines = self.pixels[rows]
        if lines.ndim == 2:
            return lines.take(columns, 1), valid
        # NumPy gathers single bytes twice as fast as pixels of three.
        byte_indices = (3 * columns[:, None] + np.arange(3)).ravel()
        pixels = lines.reshape(len(rows), -1).take(byte_indices, 1)
        return pixels.reshape(len(rows), -1, 3), valid

    def iter_strips(self) -> Iterator[Window]:
        yield 0, 0, *self.size


@dataclass(frozen=True, eq=False)
class RegisteredPair:
    """Both images and the geometry between them.

    Attributes:
        thermal: None while a stream's thermal camera is disconnected.
        visible: The image whose grid the result has.
        rig: None if both images already have the same grid.
        metadata: The visible image's, which the result inherits.
        georeference: The same.
        calibration: The thermal image's.
        alignment: How `rig` was obtained.
        fixed_crop: Keeps a stream's frame size constant while its rig changes.
        regions: The spots and boxes that the camera saved in the thermal file.
    """

    thermal: Raster | None
    visible: Raster
    rig: Rig | None = None
    metadata: Metadata | None = field(default=None, repr=False)
    georeference: Georeference | None = None
    calibration: Calibration | None = None
    alignment: Alignment | None = None
    fixed_crop: Window | None = None
    regions: tuple[Region, ...] = ()

    @classmethod
    def from_registration(
        cls, thermal: Thermal, visible: Photo, settings: Settings, register: Registrar | None = None
    ) -> RegisteredPair:
        """Register two images by `register`, or else as `settings.rig` and `settings.align` say."""
        if register:
            alignment = register(thermal, visible)
        else:
            alignment = align_pair(thermal, visible, settings.rig, settings.align)
        pair = cls.from_images(thermal, unframed(thermal, visible), alignment.rig)
        return replace(pair, alignment=alignment)

    @classmethod
    def from_images(
        cls, thermal: Thermal | None, visible: Photo, rig: Rig | None = None
    ) -> RegisteredPair:
        """Wrap two images whose geometry is known."""
        return cls(
            None if thermal is None else ArrayRaster(thermal.plane, thermal.valid),
            ArrayRaster(visible.rgb, visible.valid),
            rig,
            visible.metadata,
            visible.georeference,
            None if thermal is None else thermal.calibration,
            regions=() if thermal is None else thermal.regions,
        )

    def get_extent(self, crop: bool) -> Window:
        """Return the result's window of the visible grid: all of it, or with `crop` the overlap."""
        if crop and self.fixed_crop:
            return self.fixed_crop
        return overlap(self.rig) if crop and self.rig else (0, 0, *self.visible.size)


def read_whole(raster: Raster) -> MaskedPixels:
    return raster.read((0, 0, *raster.size))


def sample_pixels(raster: Raster, count: int) -> MaskedPixels:
    """Return about `count` pixels on a regular grid, of which at least one is valid."""
    pixels, valid = raster.read_lines(*select_sample_lines(raster.size, count))
    if valid is None or valid.any():
        return pixels, valid
    for window in raster.iter_strips():  # The valid pixels may all lie between the sampled lines.
        pixels, valid = raster.read(window)
        if valid is None or valid.any():
            return (pixels if valid is None else pixels[valid][None]), None
    size = raster.size
    raise InputError(
        t"expected a valid pixel; the {size:size} image holds only NaN or no-data pixels",
        code="no_valid_pixels",
    )
