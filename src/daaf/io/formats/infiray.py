"""InfiRay JPEG (P2 Pro, Thermal Master): a table in APP2, and the blocks it lists in APP3."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from daaf.io.formats.jpeg_segments import START_OF_IMAGE, JpegSegments
from daaf.io.images import DecodedImage, check_size
from daaf.io.metadata import Metadata
from daaf.io.orientation import match_preview_orientation
from daaf.io.sensor_frames import INFIRAY_CALIBRATION

_SIGNATURE = b"IJPEG\0"
_TABLE_OFFSET = 32
_ENTRY_STRUCT = struct.Struct("<I6xHHBx")
_TABLE_END = _TABLE_OFFSET + 3 * _ENTRY_STRUCT.size


class _Block(NamedTuple):
    length: int
    width: int
    height: int
    bit_depth: int


@dataclass(frozen=True)
class InfirayConfig:
    """Parameters that recognize an unknown variant.

    Attributes:
        median_kelvin: The limits of a plane's median temperature. Outside them, the values are in
            another unit than 1/64 K, and the file gets no calibration.
    """

    median_kelvin: tuple[float, float] = (200, 900)


DEFAULT_CONFIG = InfirayConfig()


def find_header(segments: JpegSegments) -> bytes | None:
    """Return InfiRay's APP2 payload, or None for another vendor's JPEG."""
    return next((data for data in segments.get_payloads(2) if data[4:10] == _SIGNATURE), None)


def decode_jpeg(
    segments: JpegSegments, metadata: Metadata, path: Path, config: InfirayConfig = DEFAULT_CONFIG
) -> DecodedImage | None:
    """Decode the temperatures and any visible JPEG, or return None for an unknown layout."""
    header = find_header(segments) or b""
    if len(header) < _TABLE_END:
        return None
    entries = _ENTRY_STRUCT.iter_unpack(header[_TABLE_OFFSET:_TABLE_END])
    preview, thermal, visible = map(_Block._make, entries)
    # A P2 Pro declares its 16-bit plane as an 8-bit plane of twice the height.
    width, height = thermal.width, thermal.height * thermal.bit_depth // 16
    is_consistent = 0 < thermal.length == 2 * width * height
    if thermal.bit_depth not in (8, 16) or not is_consistent:
        return None
    check_size(width, height)
    blocks = b"".join(segments.get_payloads(3))[preview.length :]
    if len(blocks) < thermal.length:
        raise ValueError("part of the InfiRay data is missing")
    plane = np.frombuffer(blocks, "<u2", width * height).reshape(height, width).astype(np.uint16)
    jpeg = blocks[thermal.length :][: visible.length]
    low, high = config.median_kelvin
    is_known_unit = low <= np.median(plane) * INFIRAY_CALIBRATION.scale <= high
    return DecodedImage(
        "InfiRay R-JPEG",
        plane,
        is_radiometric=True,
        embedded_visible=JpegSegments(jpeg).decode_pixels() if jpeg[:2] == START_OF_IMAGE else None,
        calibration=INFIRAY_CALIBRATION if is_known_unit else None,
        # The phone app rotates and mirrors the preview, and records neither in the file.
        orientation=match_preview_orientation(plane, segments.decode_pixels(), metadata),
    )
