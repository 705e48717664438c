"""FLIR .fff, .seq and .csq files: one or more concatenated FFF containers, without an index."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from string.templatelib import Template
from typing import BinaryIO

from daaf.core.geometry import Size
from daaf.errors import InputError, format_template
from daaf.io.formats import fff
from daaf.io.images import DecodedImage

_MAX_PADDING_BYTES = 1 << 12  # Zeros between containers.
# A .csq may end with its last JPEG-LS stream, this much short of the container's declared length.
_MAX_OMITTED_PADDING_BYTES = 8


@dataclass(frozen=True)
class RecordingFrame(os.PathLike):
    """A reference to one frame of a recording, which the readers accept like a path.

    Attributes:
        path: The recording.
        index: The frame's position, from 0.
        offset: The start of its container in the file, in bytes.
        length: The length of the container, in bytes.
        header: The frame's size and timing.
    """

    path: Path
    index: int
    offset: int
    length: int
    header: fff.FrameHeader

    @property
    def label(self) -> Template:
        """The frame's name in error messages."""
        path, frame_number = self.path, self.index + 1
        return t"{path} (frame {frame_number})"

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return format_template(self.label)


def read_size(path: Path) -> Size:
    return next(iter_frames(path)).header.size


def decode_file(path: Path) -> DecodedImage:
    """Decode the first frame."""
    return decode_frame(next(iter_frames(path)))


def decode_frame(frame: RecordingFrame) -> DecodedImage:
    with frame.path.open("rb") as file:
        file.seek(frame.offset)
        container = file.read(frame.length).ljust(frame.length, b"\0")
    image = fff.decode_container(container, "FLIR FFF")
    if image is None:
        raise ValueError("the file changed while it was read")
    return replace(image, metadata=frame.header.metadata)


def iter_frames(path: Path) -> Iterator[RecordingFrame]:
    """Yield each frame, reading only headers. Containers without a raw plane are skipped."""
    frame_count, first_size = 0, None
    with path.open("rb") as file:
        file_size, offset = os.fstat(file.fileno()).st_size, 0
        while offset < file_size:
            frame_number = frame_count + 1
            try:
                length, header = fff.read_frame_header(file, offset)
                _check_truncation(file, missing_bytes=offset + length - file_size)
            except ValueError as error:
                raise ValueError(f"at frame {frame_number}, {error}") from None
            if header:
                first_size = first_size or header.size
                if (size := header.size) != first_size:
                    raise InputError(
                        t"its frame size changes at frame {frame_number}, "
                        t"from {first_size:size} to {size:size}",
                        code="frame_size_changed",
                    )
                yield RecordingFrame(path, frame_count, offset, length, header)
                frame_count += 1
            file.seek(offset + length)
            following_bytes = file.read(_MAX_PADDING_BYTES)
            padding_length = len(following_bytes) - len(following_bytes.lstrip(b"\0"))
            offset += length + padding_length
    if not frame_count:
        raise InputError(t"the FLIR file contains no thermal image", code="no_thermal_image")


def _check_truncation(file: BinaryIO, missing_bytes: int) -> None:
    if missing_bytes <= 0:
        return
    file.seek(-_MAX_OMITTED_PADDING_BYTES, os.SEEK_END)
    has_end_marker = file.read().rstrip(b"\0").endswith(b"\xff\xd9")
    if missing_bytes > _MAX_OMITTED_PADDING_BYTES or not has_end_marker:
        raise ValueError("the file ends within its image data")
