"""Vendors' thermal JPEGs of which only the preview is decoded."""

from pathlib import Path

from daaf.io.formats import infiray
from daaf.io.formats.jpeg_segments import JpegSegments
from daaf.io.images import DecodedImage
from daaf.io.metadata import Metadata

_INFIRAY, _HIKMICRO, _UNKNOWN = "InfiRay JPEG", "HIKMICRO JPEG", "JPEG with a maker's data"
PREVIEW_ONLY_FORMATS = _INFIRAY, _HIKMICRO, _UNKNOWN

_MAX_METADATA_BYTES = 1 << 16  # A larger payload must be image data.
# APP0 to APP2 hold tags, color profiles and thumbnails. Editors use APP11 and above.
_VENDOR_APP_NUMBERS = range(3, 11)


def decode_known_preview(
    segments: JpegSegments, metadata: Metadata, path: Path
) -> DecodedImage | None:
    """Decode the preview of a JPEG that has a known vendor's signature, or return None."""
    if infiray.find_header(segments):
        return DecodedImage(_INFIRAY, segments.decode_pixels())
    if b"HDRI" in segments.get_trailer()[:_MAX_METADATA_BYTES]:
        return DecodedImage(_HIKMICRO, segments.decode_pixels())
    return None


def decode_unknown_preview(
    segments: JpegSegments, metadata: Metadata, path: Path
) -> DecodedImage | None:
    """Decode the preview of a JPEG that has large unidentified segments, or return None."""
    vendor_bytes = sum(
        len(payload) for number in _VENDOR_APP_NUMBERS for payload in segments.get_payloads(number)
    )
    if vendor_bytes <= _MAX_METADATA_BYTES:
        return None
    return DecodedImage(_UNKNOWN, segments.decode_pixels())
