"""Parsing of the marker segments that precede the first scan of a JPEG stream."""

import re
import struct
from functools import cached_property
from io import BytesIO

import imagecodecs
import numpy as np

from daaf.io.images import check_size

START_OF_IMAGE, _END_OF_IMAGE = b"\xff\xd8", b"\xff\xd9"
APP0 = 0xE0
_START_OF_SCAN = 0xDA
_START_OF_FRAME_MARKERS = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}  # 0xF7 is JPEG-LS.
_SEGMENT_PATTERN = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)  # Marker, length.
_MAX_SEGMENT_COUNT = 10_000
_MAX_PIXELS_PER_BYTE = 512  # An 8x8 block takes at least one bit.


class JpegSegments:
    """The `width`, `height` and application segments of the first image in a JPEG stream."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._segments: list[tuple[int, bytes]] = []  # (marker, payload)
        offset = len(START_OF_IMAGE)
        while len(self._segments) < _MAX_SEGMENT_COUNT:
            match = _SEGMENT_PATTERN.search(data, offset)
            if not match or (marker := match[1][0]) == _START_OF_SCAN:
                break
            offset = match.start(2) + max(2, int.from_bytes(match[2], "big"))
            self._segments.append((marker, data[match.end() : offset]))
        self._scan_start = offset
        frame_header = next(
            (payload for marker, payload in self._segments if marker in _START_OF_FRAME_MARKERS),
            b"",
        )
        if len(frame_header) < 6:
            raise ValueError("the JPEG has no frame header")
        self.height, self.width, self._channel_count = struct.unpack_from(">HHB", frame_header, 1)
        check_size(self.width, self.height)

    def get_payloads(self, app_number: int, prefix: bytes = b"") -> list[bytes]:
        """Return the payloads of the APPn segments that start with `prefix`, without it."""
        return [
            payload.removeprefix(prefix)
            for marker, payload in self._segments
            if marker == APP0 + app_number and payload.startswith(prefix)
        ]

    def get_trailer(self) -> bytes:
        """Return the bytes after the end of the first image."""
        return self._data[self._scan_end + len(_END_OF_IMAGE) :] if self._scan_end >= 0 else b""

    def decode_pixels(self) -> np.ndarray:
        """Decode the first image to (H, W) gray or (H, W, 3) RGB."""
        # libjpeg would fill the missing part of a truncated image with gray.
        scan_length = self._scan_end - self._scan_start
        if scan_length * _MAX_PIXELS_PER_BYTE < self.width * self.height:
            raise ValueError("the JPEG ends within its image data")
        if self._channel_count == 4:  # Pillow distinguishes the variants of CMYK.
            from PIL.JpegImagePlugin import JpegImageFile

            return np.array(JpegImageFile(BytesIO(self._data)).convert("RGB"))
        return imagecodecs.jpeg8_decode(self._data)

    @cached_property
    def _scan_end(self) -> int:
        """The offset of the end-of-image marker, or -1."""
        return self._data.find(_END_OF_IMAGE, self._scan_start)
