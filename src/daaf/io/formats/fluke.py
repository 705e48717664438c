"""Fluke .IS2: a ZIP archive of raw counts, a visible JPEG and protobuf calibration records."""

import re
import struct
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np

from daaf.core.geometry import Size, get_image_size
from daaf.errors import InputError
from daaf.io.formats.jpeg_segments import JpegSegments
from daaf.io.formats.protobuf import parse_fields
from daaf.io.images import DecodedImage, check_size
from daaf.radiometry.approximation import ApproximateCalibration
from daaf.radiometry.calibration import Calibration, SurfaceProperties

_PLANE_MEMBER = "Images/Main/IR.data"
_CURVE_MEMBER, _SETTINGS_MEMBER = "CalibrationData.gpbenc", "Images/Main/IRImageInfo.gpbenc"
# A visible image is named by its width and height in hexadecimal.
_VISIBLE_MEMBER_PATTERN = re.compile(r"Images/Main/[0-9A-F]{8}\.jpg", re.IGNORECASE)
_MAX_IMAGE_BYTES, _MAX_RECORD_BYTES = 32 << 20, 1 << 16
_SHAPE_STRUCT = struct.Struct("<384xHH")  # In the plane's header row.
_RANGE_FIELD, _SEGMENT_FIELD = 3, 9
_SEGMENT_VALUE_FIELDS = 1, 2, 3, 4, 5  # Low and high in degrees Celsius; then c, b and a.
_SETTINGS_FIELDS = 10, 11, 12  # Emissivity, background temperature and transmission.
_MAX_SEGMENT_COUNT, _SAMPLES_PER_SEGMENT = 64, 512
_WINDOW_CAVEAT = "the file sets a window transmission; the window is taken to be at the background"


@dataclass(frozen=True, eq=False)
class FlukeCalibration:
    """Fluke's radiometric model: counts are the object's emission plus reflected background.

    Attributes:
        curve_celsius: Increasing temperatures. Results are clipped to their range.
        curve_counts: The counts of a black body at each of them.
        emissivity: The object's emissivity, in (0, 1].
        reflected: The background temperature, in degrees Celsius.
        transmission: The transmission of a window in front of the lens, in (0, 1].
    """

    curve_celsius: np.ndarray
    curve_counts: np.ndarray
    emissivity: float
    reflected: float
    transmission: float

    def to_celsius(self, counts: np.ndarray, surface: SurfaceProperties) -> np.ndarray:
        gain, offset = self._compute_response(surface)
        object_counts = (counts - offset) / gain
        return np.interp(object_counts, self.curve_counts, self.curve_celsius).astype(np.float32)

    def get_surface(self) -> SurfaceProperties:
        return SurfaceProperties(self.emissivity, self.reflected)

    def compute_count_limits(self, surface: SurfaceProperties) -> tuple[float, float]:
        gain, offset = self._compute_response(surface)
        low, high = (gain * self.curve_counts[[0, -1]] + offset).tolist()
        return low, high

    def _compute_response(self, surface: SurfaceProperties) -> tuple[float, float]:
        """Return the gain and the offset that map a black body's counts to the sensor's."""
        gain = (surface.emissivity or self.emissivity) * self.transmission
        reflected = self.reflected if surface.reflected is None else surface.reflected
        background_counts = np.interp(reflected, self.curve_celsius, self.curve_counts)
        return gain, float((1 - gain) * background_counts)


def read_size(path: Path) -> Size:
    with ZipFile(path) as archive:
        return get_image_size(_read_plane(archive))


def decode_file(path: Path) -> DecodedImage:
    with ZipFile(path) as archive:
        return DecodedImage(
            "Fluke IS2",
            _read_plane(archive),
            is_radiometric=True,
            embedded_visible=_read_visible(archive),
            calibration=_read_calibration(archive),
        )


def _read_member(archive: ZipFile, name: str, max_length: int) -> bytes:
    member = archive.getinfo(name)
    if (length := member.file_size) > max_length:
        raise InputError(
            t"its member {name} has {length} bytes; expected at most {max_length}",
            code="archive_member_too_large",
        )
    # zipfile bounds the output of only these methods, and only in a read with a length.
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise ValueError(f"{name} has an unexpected compression method")
    with archive.open(member) as file:
        return file.read(length)


def _read_plane(archive: ZipFile) -> np.ndarray:
    if _PLANE_MEMBER not in archive.namelist():
        raise InputError(
            t"it is a ZIP archive, but not a Fluke .IS2 file with {_PLANE_MEMBER}",
            code="unsupported_format",
        )
    data = _read_member(archive, _PLANE_MEMBER, _MAX_IMAGE_BYTES)
    height, width = _SHAPE_STRUCT.unpack_from(data)
    if (length := len(data)) != 2 * width * (height + 1):
        size = width, height
        raise InputError(
            t"unknown Fluke .IS2 variant: {length} bytes of thermal data do not fit {size:size}",
            code="unsupported_variant",
        )
    check_size(width, height)
    return np.frombuffer(data, "<u2").reshape(-1, width)[1:].astype(np.uint16)


def _read_visible(archive: ZipFile) -> np.ndarray | None:
    """Decode the widest visible image."""
    if not (names := list(filter(_VISIBLE_MEMBER_PATTERN.fullmatch, archive.namelist()))):
        return None
    jpeg = _read_member(archive, max(names, key=str.upper), _MAX_IMAGE_BYTES)
    return JpegSegments(jpeg).decode_pixels()


def _read_calibration(archive: ZipFile) -> Calibration | None:
    """Return None if the records are missing or have an unknown layout."""
    if not {_CURVE_MEMBER, _SETTINGS_MEMBER} <= set(archive.namelist()):
        return None
    curve = _sample_curve(_read_member(archive, _CURVE_MEMBER, _MAX_RECORD_BYTES))
    settings = _read_member(archive, _SETTINGS_MEMBER, _MAX_RECORD_BYTES)
    emissivity, reflected, transmission = _parse_floats(settings, _SETTINGS_FIELDS)
    if not (curve and 0 < emissivity <= 1 and 0 < transmission <= 1 and np.isfinite(reflected)):
        return None
    calibration = FlukeCalibration(*curve, emissivity, reflected, transmission)
    return calibration if transmission == 1 else ApproximateCalibration(calibration, _WINDOW_CAVEAT)


def _sample_curve(record: bytes) -> tuple[np.ndarray, np.ndarray] | None:
    """Sample the piecewise quadratic response as (degrees Celsius, counts), if it is increasing."""
    ranges = parse_fields(record)[_RANGE_FIELD]
    if len(ranges) != 1:  # The field that selects among several ranges is not known.
        return None
    messages = parse_fields(ranges[0])[_SEGMENT_FIELD][1:]  # The first is a placeholder.
    segments = np.array([_parse_floats(message, _SEGMENT_VALUE_FIELDS) for message in messages])
    if not (0 < len(segments) <= _MAX_SEGMENT_COUNT and np.isfinite(segments).all()):
        return None
    low, high, c, b, a = segments[segments[:, 0] < segments[:, 1]].T[..., None]
    celsius = low + (high - low) * np.linspace(0, 1, _SAMPLES_PER_SEGMENT, endpoint=False)
    counts = (a * celsius + b) * celsius + c
    # Adjacent segments meet only to within rounding, so each is tested by itself.
    is_ordered = (np.diff(celsius.ravel()) > 0).all() and (np.diff(counts[:, 0]) > 0).all()
    if not (counts.size and is_ordered and (counts[:, -1] > counts[:, 0]).all()):
        return None
    return celsius.ravel(), np.maximum.accumulate(counts.ravel())


def _parse_floats(message: bytes, field_numbers: tuple[int, ...]) -> list[float]:
    """Return the float32 fields with `field_numbers`. A field that is omitted is zero."""
    fields = parse_fields(message)
    return [struct.unpack("<f", (fields[number] or [bytes(4)])[-1])[0] for number in field_numbers]
