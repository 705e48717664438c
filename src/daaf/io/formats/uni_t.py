"""UNI-T BMP: a screenshot, followed by 8-bit display levels, a palette and three temperatures."""

import os
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from daaf.core.units import to_celsius
from daaf.io.images import DecodedImage, check_size
from daaf.radiometry.approximation import ApproximateCalibration
from daaf.radiometry.calibration import Calibration, LinearCalibration, SurfaceProperties

_BMP_HEADER_STRUCT = struct.Struct("<2sI12xii")  # Signature, length, width and height.
_PALETTE_BYTES = 512
_TRAILER_STRUCT = struct.Struct("<Bhh2xh17x")  # Unit, maximum, minimum and center.
_TRAILER_LENGTHS = _TRAILER_STRUCT.size, _TRAILER_STRUCT.size + 4  # A timestamp may follow.
_UNITS = {0: "C", 1: "F"}
_CAVEAT = (
    "a UNI-T file stores only the minimum, center and maximum; the others are interpolated "
    "from display levels, and can be wrong by tens of degrees in a scene with a wide span"
)


class _Layout(NamedTuple):
    levels_offset: int
    width: int
    height: int


@dataclass(frozen=True)
class DisplayLevelCalibration:
    """Linear interpolation between increasing `levels` with known temperatures, in `celsius`."""

    levels: tuple[float, ...]
    celsius: tuple[float, ...]

    def to_celsius(self, counts: np.ndarray, surface: SurfaceProperties) -> np.ndarray:
        return LinearCalibration().to_celsius(np.interp(counts, self.levels, self.celsius), surface)


def find_layout(path: Path) -> _Layout | None:
    """Return the position and size of the levels, or None if `path` is not a UNI-T file."""
    with path.open("rb") as file:
        header = file.read(_BMP_HEADER_STRUCT.size).ljust(_BMP_HEADER_STRUCT.size, b"\0")
        file_length = os.fstat(file.fileno()).st_size
    signature, bmp_length, width, height = _BMP_HEADER_STRUCT.unpack(header)
    trailer_length = file_length - bmp_length - width * height - _PALETTE_BYTES
    if signature != b"BM" or trailer_length not in _TRAILER_LENGTHS:
        return None
    return _Layout(bmp_length, width, height)


def decode_bmp(path: Path) -> DecodedImage | None:
    """Decode the display levels, or return None for another file."""
    if not (layout := find_layout(path)):
        return None
    offset, width, height = layout
    check_size(width, height)
    data = path.read_bytes()
    levels = np.frombuffer(data, np.uint8, width * height, offset).reshape(height, width).copy()
    unit_code, *tenths = _TRAILER_STRUCT.unpack_from(data, offset + levels.size + _PALETTE_BYTES)
    calibration = None
    if unit := _UNITS.get(unit_code):
        calibration = _build_calibration(
            levels, *(to_celsius(value / 10, unit) for value in tenths)
        )
    return DecodedImage("UNI-T BMP", levels, is_radiometric=True, calibration=calibration)


def _build_calibration(
    levels: np.ndarray, maximum: float, minimum: float, center: float
) -> Calibration | None:
    """Map the extreme levels to `minimum` and `maximum`, and the central ones to `center`.

    The camera compresses a wide span for display. `center` corrects for that, if a linear mapping
    gives that temperature to none of the 3x3 central pixels.
    """
    if minimum > maximum:
        return None
    low, high = float(levels.min()), float(levels.max())
    calibration = DisplayLevelCalibration((low, high), (minimum, maximum))
    row, column = (max(side // 2 - 1, 0) for side in levels.shape)
    central_levels = levels[row : row + 3, column : column + 3]
    linear = calibration.to_celsius(central_levels, SurfaceProperties())
    center_level = float(central_levels.mean())
    is_interior = low < center_level < high and minimum < center < maximum
    if is_interior and not linear.min() <= center <= linear.max():
        calibration = DisplayLevelCalibration((low, center_level, high), (minimum, center, maximum))
    return ApproximateCalibration(calibration, _CAVEAT)
