"""The image types that the readers return, and their size and shape limits."""

from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike

import numpy as np

from daaf.core.regions import Region
from daaf.errors import InputError
from daaf.io.geo.georeference import Georeference
from daaf.io.masks import NoData, compute_valid_mask
from daaf.io.metadata import Metadata
from daaf.radiometry.calibration import (
    Calibration,
    LinearCalibration,
    NoTemperatureError,
    SurfaceProperties,
)

Source = str | PathLike | np.ndarray

MAX_PIXELS = 250_000_000


class DecodedRgb(np.ndarray):
    """An array that DAAF decoded, whose channel order is therefore known to be RGB."""


@dataclass(frozen=True)
class FlirTags:
    """The position of a FLIR camera's thermal field of view in its W x H visible image.

    The field of view is `W / real2ir` pixels wide, centered at (W/2 + offset_x, H/2 + offset_y).
    """

    real2ir: float
    offset_x: float
    offset_y: float


@dataclass(frozen=True, eq=False)
class Photo:
    """An upright visible image, with the properties that an output inherits from it.

    Attributes:
        rgb: (H, W, 3) uint8.
        metadata: EXIF, XMP and the color profile.
        georeference: The position on the map, for a GeoTIFF.
        valid: (H, W) bool, False at transparent, masked or nodata pixels. None if all are valid.
    """

    rgb: np.ndarray
    metadata: Metadata | None = None
    georeference: Georeference | None = None
    valid: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Thermal:
    """An upright thermal image.

    Attributes:
        plane: (H, W) values in the file's own units and data type.
        valid: (H, W) bool, False at nodata pixels. None if all are valid.
        photo: The visible image embedded in the same file.
        tags: The camera's registration of `plane` to `photo`.
        georeference: The position on the map, for a GeoTIFF.
        calibration: The conversion of `plane` to temperatures.
        metadata: EXIF, XMP and the color profile.
        regions: The spots and boxes that the camera saved in the file.
    """

    plane: np.ndarray
    valid: np.ndarray | None = None
    photo: Photo | None = None
    tags: FlirTags | None = None
    georeference: Georeference | None = None
    calibration: Calibration | None = None
    metadata: Metadata | None = field(default=None, repr=False)
    regions: tuple[Region, ...] = ()

    @classmethod
    def from_celsius(cls, plane: np.ndarray) -> Thermal:
        """Wrap an (H, W) array of degrees Celsius, with NaN as nodata."""
        plane = np.asarray(plane, np.float32)
        if plane.ndim != 2 or not plane.size:
            shape = plane.shape
            raise InputError(
                t"expected a non-empty HxW array of temperatures; got shape {shape}",
                code="invalid_shape",
            )
        return cls(plane, compute_valid_mask(plane), calibration=LinearCalibration())

    @cached_property
    def celsius(self) -> np.ndarray | None:
        """(H, W) float32 degrees Celsius with NaN as nodata, or None without a calibration."""
        if self.calibration is None:
            return None
        try:
            temperatures = self.calibration.to_celsius(self.plane, SurfaceProperties())
        except NoTemperatureError:
            return None
        if self.valid is not None:
            temperatures[~self.valid] = np.nan
        return temperatures


@dataclass(frozen=True, eq=False)
class DecodedImage:
    """What a format's reader returns: the samples as stored, not rotated, scaled or converted.

    Attributes:
        format: The format's name, as `daaf info` shows it.
        pixels: (H, W), or (H, W, C) with 2 to 4 channels.
        metadata: EXIF, XMP and the color profile.
        georeference: The position on the map.
        nodata: The declared nodata value.
        is_radiometric: Whether the format holds only thermal data in `pixels`.
        embedded_visible: The visible image in the same file, oriented like `pixels`.
        tags: The camera's registration of `pixels` to `embedded_visible`.
        mask: (H, W) bool, True at valid pixels.
        white_level: The declared value of white.
        orientation: An EXIF orientation that overrides the one in `metadata`.
        maybe_bgr: Whether `pixels` is a caller's array, whose channel order is not certain.
        calibration: The conversion of `pixels` to temperatures.
        regions: The spots and boxes that the camera saved, oriented like `pixels`.
    """

    format: str
    pixels: np.ndarray
    metadata: Metadata = field(default_factory=Metadata)
    georeference: Georeference | None = None
    nodata: NoData | None = None
    is_radiometric: bool = False
    embedded_visible: np.ndarray | None = None
    tags: FlirTags | None = None
    mask: np.ndarray | None = None
    white_level: float | None = None
    orientation: int | None = None
    maybe_bgr: bool = False
    calibration: Calibration | None = None
    regions: tuple[Region, ...] = ()


def check_size(width: int, height: int) -> None:
    """Reject an empty or oversized image. Readers call this before they allocate memory."""
    size = width, height
    if width < 1 or height < 1:
        raise InputError(t"the image is empty ({size:size})", code="empty_image")
    if width * height > MAX_PIXELS:
        max_megapixels = MAX_PIXELS // 10**6
        raise InputError(
            t"{size:size} is past the limit of {max_megapixels} megapixels per image",
            code="image_too_large",
        )


def validate_image_array(array: np.ndarray) -> np.ndarray:
    """Return a view of `array` as (H, W), or as (H, W, C) with 2 to 4 channels.

    Raises:
        InputError: The data type is not real, or the shape is not that of an image.
    """
    dtype, shape = array.dtype, array.shape
    if dtype.kind not in "buif":
        raise InputError(t"pixels must be integers or floats; got {dtype}", code="invalid_dtype")
    if array.ndim == 3 and shape[2] == 1:
        array = array[..., 0]
    elif array.ndim == 3 and shape[0] == 1 and shape[2] > 4:
        array = array[0]
    if array.ndim != 2 and not (array.ndim == 3 and 2 <= shape[2] <= 4):
        raise InputError(
            t"expected an HxW image, or HxWxC with up to 4 channels last; got shape {shape}",
            code="invalid_shape",
        )
    check_size(array.shape[1], array.shape[0])
    return array
