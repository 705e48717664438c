"""DJI radiometric JPEG: little-endian 16-bit counts, split across APP3 or APP4 segments."""

from pathlib import Path

import numpy as np

from daaf.io.formats.dji_calibration import DjiCalibration
from daaf.io.formats.jpeg_segments import JpegSegments
from daaf.io.images import DecodedImage
from daaf.io.metadata import MAKE, Metadata

_SENSOR_SHAPES = [(512, 640), (1024, 1280)]
_MAX_PREVIEW_PIXELS = 1280 * 1024
_MAX_METADATA_BYTES = 1 << 17  # A larger payload must be image data.


def decode_jpeg(segments: JpegSegments, metadata: Metadata, path: Path) -> DecodedImage | None:
    """Decode the raw thermal plane, or return None for a JPEG without one."""
    make = metadata.tags[MAKE].text.upper() if MAKE in metadata.tags else ""
    if make and "DJI" not in make:  # Other vendors use the same segments for other layouts.
        return None
    # The plane has no header and the preview may be upscaled, so the byte count gives the shape.
    shapes = [(segments.height, segments.width), *_SENSOR_SHAPES]
    shape_by_length = {2 * height * width: (height, width) for height, width in shapes}
    payloads = [b"".join(segments.get_payloads(app_number)) for app_number in (3, 4)]
    for payload in payloads:
        if len(payload) in shape_by_length:
            plane = np.frombuffer(payload, "<u2").reshape(shape_by_length[len(payload)])
            return DecodedImage(
                "DJI R-JPEG",
                plane.astype(np.uint16),
                is_radiometric=True,
                calibration=DjiCalibration(path.absolute(), plane),
            )
    payload_length = max(map(len, payloads))
    has_thermal_preview = segments.width * segments.height <= _MAX_PREVIEW_PIXELS
    if make and payload_length > _MAX_METADATA_BYTES and has_thermal_preview:
        raise ValueError(f"{payload_length} bytes of raw thermal data fit no known DJI sensor")
    return None
