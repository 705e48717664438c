"""FLIR's FFF container: one frame's raw plane, calibration, visible image and alignment tags."""

import math
import struct
from dataclasses import dataclass, replace
from fractions import Fraction
from io import BytesIO
from typing import BinaryIO, NamedTuple

import cv2
import imagecodecs
import numpy as np

from daaf.core.geometry import Size, get_image_size
from daaf.io.formats import png
from daaf.io.formats.fff_regions import parse_saved_regions
from daaf.io.formats.jpeg_segments import START_OF_IMAGE, JpegSegments
from daaf.io.ifd import ASCII, Entry
from daaf.io.images import DecodedImage, FlirTags, check_size
from daaf.io.metadata import MODEL, Metadata
from daaf.radiometry.calibration import PlanckCalibration

_RAW_RECORD, _VISIBLE_RECORD, _CAMERA_RECORD, _ALIGNMENT_RECORD = 0x01, 0x0E, 0x20, 0x2A
_MEASUREMENT_RECORD = 0x21
_DECODED_RECORDS = (
    _RAW_RECORD, _VISIBLE_RECORD, _CAMERA_RECORD, _ALIGNMENT_RECORD, _MEASUREMENT_RECORD,
)  # fmt: skip
_PNG_SUBTYPE, _JPEG_LS_SUBTYPE = 3, 4
_HEADER_BYTES = _ENTRY_BYTES = _IMAGE_HEADER_BYTES = 32
_MAX_RECORD_COUNT = 4096
# The camera record holds the fields of `PlanckCalibration` at 0x20, 0x3C, 0x58, 0x70 and 0x308.
_PLANCK_LAYOUT = "32x 6f 4x f 24x 3f 12x 5f 644x i f"
_CLIP_LAYOUT = "152x 2f"  # It holds the highest and the lowest valid temperature at 0x98.
# It holds the model at 0xD4, seconds and milliseconds at 0x384, and the frame rate at 0x464.
_FRAME_HEADER_LAYOUT = "212x 32s 656x I I 216x H"


class _RecordEntry(NamedTuple):
    subtype: int
    offset: int  # From the start of the container.
    length: int


@dataclass(frozen=True)
class FrameHeader:
    """The properties of a frame that can be read without decoding it.

    Attributes:
        size: The (width, height) of the raw plane.
        model: The camera model.
        timestamp: The capture time in seconds on the camera's clock, or 0 if unknown.
        frame_rate: The nominal frames per second, or 0 if unknown.
    """

    size: Size
    model: bytes
    timestamp: Fraction
    frame_rate: int

    @property
    def metadata(self) -> Metadata:
        return Metadata({MODEL: Entry(ASCII, self.model + b"\0")} if self.model else {})


def read_frame_header(file: BinaryIO, start: int) -> tuple[int, FrameHeader | None]:
    """Return the length of the container at offset `start`, and its header if it has a plane."""
    entries, container_length = _read_directory(file, start)
    if _RAW_RECORD not in entries:
        return container_length, None

    def unpack_record(record_type: int, layout: str) -> tuple:
        """Fields beyond the end of the record, or in a missing record, are zero."""
        entry = entries.get(record_type, _RecordEntry(0, 0, 0))
        layout_length = struct.calcsize("<" + layout)
        record = _read_exactly(file, start + entry.offset, min(entry.length, layout_length))
        record = record.ljust(layout_length, b"\0")
        return struct.unpack(_get_byte_order(record) + layout, record)

    size = unpack_record(_RAW_RECORD, "2x HH")
    check_size(*size)
    model, seconds, milliseconds, frame_rate = unpack_record(_CAMERA_RECORD, _FRAME_HEADER_LAYOUT)
    timestamp = seconds + Fraction(milliseconds & 0xFFFF, 1000)
    return container_length, FrameHeader(size, model.partition(b"\0")[0], timestamp, frame_rate)


def decode_container(container: bytes, format_name: str) -> DecodedImage | None:
    """Decode one container, or return None if it has no raw plane."""
    entries, _ = _read_directory(BytesIO(container), 0)
    records = {}
    for record_type in _DECODED_RECORDS:
        if entry := entries.get(record_type):
            if entry.offset + entry.length > len(container):
                raise ValueError("a FLIR record lies outside the file")
            records[record_type] = container[entry.offset : entry.offset + entry.length]
    if _RAW_RECORD not in records:
        return None
    plane = _decode_raw_plane(records[_RAW_RECORD], entries[_RAW_RECORD].subtype)
    return DecodedImage(
        format_name,
        plane,
        is_radiometric=True,
        embedded_visible=_decode_visible(records.get(_VISIBLE_RECORD, b"")),
        tags=_parse_tags(records[_ALIGNMENT_RECORD]) if _ALIGNMENT_RECORD in records else None,
        calibration=_parse_calibration(records.get(_CAMERA_RECORD, b"")),
        regions=parse_saved_regions(records.get(_MEASUREMENT_RECORD, b""), get_image_size(plane)),
    )


def _read_directory(file: BinaryIO, start: int) -> tuple[dict[int, _RecordEntry], int]:
    """Return the first entry of each record type in the container at `start`, and its length."""
    header = _read_exactly(file, start, _HEADER_BYTES)
    if not header.startswith(b"FFF\0"):
        raise ValueError("the FLIR data has no FFF header")
    # The format version is between 100 and 199, which reveals the byte order.
    byte_order = ">" if 100 <= struct.unpack_from(">I", header, 20)[0] < 200 else "<"
    table_offset, record_count = struct.unpack_from(byte_order + "II", header, 24)
    if record_count > _MAX_RECORD_COUNT:
        raise ValueError(f"the FLIR directory declares {record_count} records")
    table = _read_exactly(file, start + table_offset, record_count * _ENTRY_BYTES)
    entries: dict[int, _RecordEntry] = {}
    container_length = max(_HEADER_BYTES, table_offset + len(table))
    for record_type, *fields in struct.iter_unpack(byte_order + "HH 8x II 12x", table):
        if record_type:
            entry = _RecordEntry(*fields)
            entries.setdefault(record_type, entry)
            container_length = max(container_length, entry.offset + entry.length)
    return entries, container_length


def _read_exactly(file: BinaryIO, offset: int, length: int) -> bytes:
    file.seek(offset)
    if len(data := file.read(length)) < length:
        raise ValueError("part of the FLIR data lies outside the file")
    return data


def _get_byte_order(record: bytes) -> str:
    return "<" if record[0] else ">"  # A record starts with a small nonzero 16-bit number.


def _parse_calibration(record: bytes) -> PlanckCalibration | None:
    """Return None for a corrupt record, or the blank record of a non-radiometric camera."""
    if len(record) < struct.calcsize("<" + _PLANCK_LAYOUT):
        return None
    constants = struct.unpack_from(_get_byte_order(record) + _PLANCK_LAYOUT, record)
    planck = PlanckCalibration(*constants)
    max_kelvin, min_kelvin = struct.unpack_from(_get_byte_order(record) + _CLIP_LAYOUT, record)
    if 0 < min_kelvin < max_kelvin < math.inf:
        planck = replace(planck, clip_kelvin=(min_kelvin, max_kelvin))
    if planck.humidity > 2:  # Some cameras store a percentage.
        planck = replace(planck, humidity=planck.humidity / 100)
    is_valid = (
        all(map(math.isfinite, constants))
        and 0 < planck.emissivity <= 1
        and 0 < planck.window_transmission <= 1
        and min(planck.r1, planck.r2, planck.b, planck.air_kelvin, planck.reflected_kelvin) > 0
        and min(planck.distance, planck.humidity) >= 0
    )
    return planck if is_valid else None


def _decode_raw_plane(record: bytes, subtype: int) -> np.ndarray:
    byte_order = _get_byte_order(record)
    width, height = struct.unpack_from(byte_order + "HH", record, 2)
    check_size(width, height)
    size_error = ValueError(f"the raw plane does not have its declared size, {width}x{height}")
    payload = record[_IMAGE_HEADER_BYTES:]
    if subtype == _PNG_SUBTYPE:
        plane = png.decode_pixels(payload)
        if byte_order == "<":  # The samples follow the record's byte order, in violation of PNG.
            plane = plane.byteswap()
    elif subtype == _JPEG_LS_SUBTYPE:
        segments = JpegSegments(payload)
        if (segments.width, segments.height) != (width, height):
            raise size_error
        plane = imagecodecs.jpegls_decode(payload)
    else:
        plane = np.frombuffer(payload, byte_order + "u2", width * height).reshape(height, width)
    if plane.shape != (height, width):
        raise size_error
    return plane.astype(np.uint16)


def _decode_visible(record: bytes) -> np.ndarray | None:
    payload = record[_IMAGE_HEADER_BYTES:]
    if payload.startswith(png.SIGNATURE):  # The PNG's channels are Y, Cb and Cr.
        return cv2.cvtColor(png.decode_pixels(payload)[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB)
    return JpegSegments(payload).decode_pixels() if payload.startswith(START_OF_IMAGE) else None


def _parse_tags(record: bytes) -> FlirTags | None:
    tags = FlirTags(*struct.unpack_from("<fhh", record))
    return tags if 0.1 < tags.real2ir < 100 else None  # It is 0 if the camera was never aligned.
