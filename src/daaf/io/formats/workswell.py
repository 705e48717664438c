"""Workswell WIRIS radiometric JPEG and TIFF, which hold the same plane."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from daaf.io.formats import fff
from daaf.io.formats.jpeg_segments import JpegSegments
from daaf.io.images import DecodedImage
from daaf.io.metadata import MAKE, MODEL, Metadata
from daaf.radiometry.calibration import LinearCalibration

_SEGMENT_PREFIX = b"WORK\0\x01\0\0"
_VERSION_FIELD = slice(20, 24)
_FLIR_VERSION = 100
# Derived from a WIRIS Pro's files and screenshots. The other models' encodings are unknown.
_WIRIS_PRO_CALIBRATION = LinearCalibration(1 / 40, "C", -100)


def decode_jpeg(segments: JpegSegments, metadata: Metadata, path: Path) -> DecodedImage | None:
    """Decode the FFF container in the APP1 segments, or return None for a JPEG without one."""
    container = bytearray().join(segments.get_payloads(1, _SEGMENT_PREFIX))
    if not container:
        return None
    # The container has FLIR's big-endian layout under a version number of Workswell's own.
    container[_VERSION_FIELD] = _FLIR_VERSION.to_bytes(4)
    image = fff.decode_container(bytes(container), "Workswell R-JPEG")
    return image and replace(image, calibration=image.calibration or _get_calibration(metadata))


def calibrate_tiff(image: DecodedImage) -> DecodedImage:
    """Add the calibration to a TIFF as a WIRIS writes it. Return any other `image` unchanged."""
    tags = image.metadata.tags
    is_raw_plane = image.pixels.dtype == np.uint16 and image.pixels.ndim == 2
    is_workswell = MAKE in tags and tags[MAKE].text.startswith("Workswell")
    if not (is_workswell and is_raw_plane) or image.georeference:
        return image
    calibration = _get_calibration(image.metadata)
    return replace(image, format="Workswell TIFF", is_radiometric=True, calibration=calibration)


def _get_calibration(metadata: Metadata) -> LinearCalibration | None:
    is_other_model = MODEL in metadata.tags and "WIRIS Pro" not in metadata.tags[MODEL].text
    return None if is_other_model else _WIRIS_PRO_CALIBRATION
