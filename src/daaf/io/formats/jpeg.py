"""JPEG decoding and encoding, and dispatch to the vendors' radiometric JPEG formats."""

import struct
from collections.abc import Callable
from dataclasses import replace
from itertools import batched
from pathlib import Path

import imagecodecs
import numpy as np

from daaf.core.geometry import Size
from daaf.errors import OutputError, Parameter
from daaf.io.formats import dji, flir, hti, infiray, vendor_jpeg, workswell
from daaf.io.formats.jpeg_segments import APP0, JpegSegments
from daaf.io.images import DecodedImage
from daaf.io.metadata import Metadata

# The first result that is not None is used. Formats with a signature precede DJI's and HTI's,
# which are recognized only by their lengths.
VENDOR_DECODERS: tuple[Callable[[JpegSegments, Metadata, Path], DecodedImage | None], ...] = (
    flir.decode_jpeg,
    workswell.decode_jpeg,
    infiray.decode_jpeg,
    vendor_jpeg.decode_known_preview,
    dji.decode_jpeg,
    hti.decode_jpeg,
    vendor_jpeg.decode_unknown_preview,
)

_EXIF_PREFIX = b"Exif\0\0"
_XMP_PREFIX = b"http://ns.adobe.com/xap/1.0/\0"
_ICC_PREFIX = b"ICC_PROFILE\0"  # Followed by the chunk's number and the chunk count.
_MAX_SEGMENT_BYTES = 65533
_QUALITY = 95


def read_size(path: Path) -> Size:
    segments = JpegSegments(path.read_bytes())
    return segments.width, segments.height


def decode_file(path: Path) -> DecodedImage:
    segments = JpegSegments(path.read_bytes())
    metadata = Metadata.from_blocks(
        exif=next(iter(segments.get_payloads(1, _EXIF_PREFIX)), b""),
        xmp=next(iter(segments.get_payloads(1, _XMP_PREFIX)), b""),
        icc=b"".join(chunk[2:] for chunk in sorted(segments.get_payloads(2, _ICC_PREFIX))),
    )
    for decode_vendor_format in VENDOR_DECODERS:
        if image := decode_vendor_format(segments, metadata, path):
            return replace(image, metadata=metadata)
    return DecodedImage("JPEG", segments.decode_pixels(), metadata)


def encode_image(pixels: np.ndarray, metadata: Metadata) -> bytes:
    """Encode gray or RGB uint8 `pixels` without chroma subsampling."""
    height, width = pixels.shape[:2]
    app1_blocks = (_EXIF_PREFIX, metadata.build_exif(width, height)), (_XMP_PREFIX, metadata.xmp)
    app1_payloads = [prefix + block for prefix, block in app1_blocks if block]
    icc_chunks = list(
        batched(metadata.icc, _MAX_SEGMENT_BYTES - len(_ICC_PREFIX) - 2, strict=False)
    )
    if len(icc_chunks) > 255 or any(len(payload) > _MAX_SEGMENT_BYTES for payload in app1_payloads):
        raise OutputError(
            t"the metadata is too large for JPEG; write PNG or set {Parameter('strip_metadata')}",
            code="metadata_too_large",
        )
    segments = [_pack_segment(1, payload) for payload in app1_payloads]
    for number, chunk in enumerate(icc_chunks, 1):
        segments.append(_pack_segment(2, _ICC_PREFIX + bytes([number, len(icc_chunks), *chunk])))
    data = bytes(imagecodecs.jpeg8_encode(pixels, level=_QUALITY, subsampling="444"))
    jfif_end = 4 + int.from_bytes(data[4:6], "big")  # The JFIF segment must stay first.
    return b"".join([data[:jfif_end], *segments, data[jfif_end:]])


def _pack_segment(app_number: int, payload: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, APP0 + app_number, len(payload) + 2) + payload
