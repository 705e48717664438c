"""FLIR radiometric JPEG: a preview, and an FFF container split across APP1 segments."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from daaf.io.formats import fff
from daaf.io.formats.jpeg_segments import JpegSegments
from daaf.io.images import DecodedImage
from daaf.io.metadata import Metadata


def decode_jpeg(segments: JpegSegments, metadata: Metadata, path: Path) -> DecodedImage | None:
    """Decode the FFF container, or return None for a JPEG without a raw plane."""
    chunks = segments.get_payloads(1, b"FLIR\0\x01")
    if not chunks:
        return None
    # Each chunk starts with its index and the last index, one byte each, which wrap past 16 MB.
    if len(chunks) <= 256:
        chunks.sort(key=lambda chunk: chunk[0])
    indices = [chunk[0] for chunk in chunks]
    if indices != [index % 256 for index in range(len(chunks))] or indices[-1] != chunks[0][1]:
        raise ValueError("part of the FLIR data is missing")
    image = fff.decode_container(b"".join(chunk[2:] for chunk in chunks), "FLIR R-JPEG")
    if image is None:
        return None
    return replace(image, orientation=_infer_orientation(segments, image.pixels, metadata))


def _infer_orientation(preview: JpegSegments, plane: np.ndarray, metadata: Metadata) -> int:
    """A rotated camera rotates its preview, and records the angle only in the thumbnail's tags."""
    height, width = plane.shape
    has_same_aspect = (preview.width - preview.height) * (width - height) > 0
    is_thumbnail_transposed = metadata.thumbnail_orientation > 4
    if metadata.orientation != 1 or (is_thumbnail_transposed and has_same_aspect):
        return metadata.orientation
    return metadata.thumbnail_orientation
