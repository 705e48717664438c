"""HTI JPEG: a screenshot, then the visible JPEG, then a plane in tenths of a degree Celsius."""

import struct
from pathlib import Path

import numpy as np

from daaf.io.formats.jpeg_segments import START_OF_IMAGE, JpegSegments
from daaf.io.images import DecodedImage, FlirTags
from daaf.io.metadata import Metadata
from daaf.radiometry.calibration import LinearCalibration

_SIZE_STRUCT = struct.Struct("<HH")
_SENSOR_SIDES = range(16, 1025)
# The file ends with a settings record: its length, and last of all the visible image's margins.
_SETTINGS_STRUCT = struct.Struct("<I100x8s")


def decode_jpeg(segments: JpegSegments, metadata: Metadata, path: Path) -> DecodedImage | None:
    """Decode both images, or return None for another JPEG.

    The format has no signature. Other cameras also append JPEGs, but no sensor size after them.
    """
    trailer = segments.get_trailer()
    if not trailer.startswith(START_OF_IMAGE):
        return None
    try:
        visible = JpegSegments(trailer)
        data = visible.get_trailer()
        width, height = _SIZE_STRUCT.unpack_from(data)
    except ValueError, struct.error:
        return None
    if width not in _SENSOR_SIDES or height not in _SENSOR_SIDES:
        return None
    if len(data) < _SIZE_STRUCT.size + 2 * width * height:
        if width * segments.height != height * segments.width:  # Another vendor's trailer.
            return None
        raise ValueError("the file ends within its temperatures")
    plane = np.frombuffer(data, "<i2", width * height, _SIZE_STRUCT.size).reshape(height, width)
    return DecodedImage(
        "HTI JPEG",
        plane.astype(np.int16),
        is_radiometric=True,
        embedded_visible=visible.decode_pixels(),
        tags=_parse_tags(data),
        calibration=LinearCalibration(0.1, "C"),
    )


def _parse_tags(data: bytes) -> FlirTags | None:
    """Without margins, the camera's own blend maps the plane onto the whole visible image."""
    record_length, margins = _SETTINGS_STRUCT.unpack(data[-_SETTINGS_STRUCT.size :])
    has_no_margins = record_length == _SETTINGS_STRUCT.size and not any(margins)
    return FlirTags(1, 0, 0) if has_no_margins else None
