"""Clips: video files, image sequences and TIFF stacks, read as timestamped frames."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from daaf.core.geometry import Size
from daaf.errors import InputError
from daaf.io import Source
from daaf.io.formats import decode_pages
from daaf.io.images import DecodedImage, DecodedRgb
from daaf.io.read import find_valid_pixels
from daaf.io.video.asf import validate_asf
from daaf.io.video.conversion import FrameConverter
from daaf.io.video.integrity import IntegrityChecker, read_declared_duration
from daaf.io.video.timestamps import iter_packets, to_fraction
from daaf.radiometry.channels import split_alpha

MAX_FRAME_PIXELS = 8192 * 4352  # The limit of the highest H.264 level.
_MAX_FRAME_SIDE = 16384
_BT709 = 1  # ITU-T H.273 code. The codes 0, 2 and 3 are reserved or unspecified.

# Playlist formats are excluded: they would let a file reference other files or URLs.
_READ_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": "asf,avi,flv,h264,hevc,jpeg_pipe,m4v,matroska,mjpeg,mov,mpeg,mpegts,"
    "mpegvideo,mxf,nut,ogg,yuv4mpegpipe",
    "max_pixels": str(MAX_FRAME_PIXELS),
}


@dataclass(frozen=True)
class Frame:
    """One frame of a clip. Its pixels are converted only if `load` is called."""

    time: Fraction
    """Seconds from the clip's first frame."""
    duration: Fraction
    load: Callable[[], Source]
    index: int

    @property
    def end_time(self) -> Fraction:
        return self.time + self.duration


@dataclass(frozen=True)
class DisplayProperties:
    """How a player should display the pixels. Primaries and transfer are ITU-T H.273 codes."""

    pixel_aspect_ratio: Fraction = Fraction(1)
    color_primaries: int = _BT709
    transfer_characteristics: int = _BT709


class Clip(ABC):
    """A sequence of frames that can be read any number of times."""

    frame_rate: Fraction
    """Nominal frames per second."""
    time_base: Fraction
    """Resolution of the timestamps, in seconds."""
    frame_count: int | None
    """Declared or estimated, if possible."""
    duration: float | None
    """In seconds, if it is known without decoding."""
    display = DisplayProperties()

    @abstractmethod
    def iter_frames(self) -> Iterator[Frame]:
        """Yield the frames in presentation order, with strictly increasing times."""


class ImageSequenceClip(Clip):
    """Image files at a constant frame rate. None in `paths` is a missing frame."""

    def __init__(self, paths: Sequence[Path | None], frame_rate: Fraction) -> None:
        self._paths = paths
        self.frame_rate, self.time_base = frame_rate, 1 / frame_rate
        self.frame_count, self.duration = len(paths), float(len(paths) / frame_rate)

    def iter_frames(self) -> Iterator[Frame]:
        for index, path in enumerate(self._paths):
            if path is not None:
                yield Frame(index * self.time_base, self.time_base, partial(Path, path), index)


class TiffStackClip(Clip):
    """The pages of a TIFF file at a constant frame rate."""

    def __init__(self, path: Path, page_count: int, frame_rate: Fraction) -> None:
        self._path = path
        self.frame_rate, self.time_base = frame_rate, 1 / frame_rate
        self.frame_count, self.duration = page_count, float(page_count / frame_rate)

    def iter_frames(self) -> Iterator[Frame]:
        for index, page in enumerate(decode_pages(self._path)):
            yield Frame(index * self.time_base, self.time_base, partial(_convert_page, page), index)


def _convert_page(page: DecodedImage) -> np.ndarray:
    """Return RGB, or a single band with its nodata pixels masked."""
    pixels, valid = split_alpha(page.pixels)[0], find_valid_pixels(page)
    if pixels.ndim == 3:
        return pixels.view(DecodedRgb)
    return pixels if valid is None else np.ma.masked_array(pixels, ~valid)


class VideoClip(Clip):
    """A video file. Its frames are rotated upright.

    Args:
        path: The file.
        is_thermal: Load frames with `FrameConverter.to_thermal`, and not as 8-bit RGB.

    Raises:
        InputError: The file is unreadable, damaged or truncated. `iter_frames` also raises it.
    """

    def __init__(self, path: Path, is_thermal: bool) -> None:
        self.path, self._is_thermal = path, is_thermal
        with open_video(path) as container:
            stream = self._select_stream(container)
            if container.format.name == "asf":
                validate_asf(path)
            checker = IntegrityChecker(path, container, stream)
            first_frame = next(self._decode_frames(container, stream, checker), None)
            if first_frame is None:
                raise InputError(t"{path} has no decodable frame", code="unreadable_video")
            self._converter = FrameConverter(first_frame, path)
            self.frame_rate = to_fraction(stream.guessed_rate or stream.average_rate or 25)
            self.time_base = to_fraction(stream.time_base or 1 / self.frame_rate)
            self.start_time = (first_frame.pts or 0) * self.time_base
            self.duration = read_declared_duration(stream, self.start_time)
            self.frame_count = self._estimate_frame_count(container, stream)
            self.display = self._read_display_properties(stream, first_frame)

    def iter_frames(self) -> Iterator[Frame]:
        path, converter = self.path, self._converter
        convert = converter.to_thermal if self._is_thermal else converter.to_rgb
        frame, first_timestamp = None, None
        with open_video(path) as container:
            stream = self._select_stream(container)
            checker = IntegrityChecker(path, container, stream)
            # AVI stores no presentation times, and FFmpeg's guesses are unordered with B-frames.
            use_dts = container.format.name == "avi"
            for index, decoded in enumerate(self._decode_frames(container, stream, checker)):
                if (size := (decoded.width, decoded.height)) != (first_size := converter.size):
                    raise InputError(
                        t"{path}: the frame size changes from {first_size:size} to {size:size}; "
                        t"split the file there",
                        code="frame_size_changed",
                    )
                timestamp = decoded.dts if use_dts else decoded.pts
                if index == 0:
                    first_timestamp = timestamp
                time = Fraction(0)
                if timestamp is not None and first_timestamp is not None:
                    time = (timestamp - first_timestamp) * self.time_base
                if frame and time <= frame.time:
                    time = frame.end_time
                duration = decoded.duration * self.time_base
                if use_dts or duration <= 0:
                    duration = max(1 / self.frame_rate, self.time_base)
                frame = Frame(time, duration, partial(convert, decoded), index)
                yield frame
            if frame:
                checker.check_end(frame.end_time, frame.duration, self.duration)

    def _select_stream(self, container: InputContainer) -> av.VideoStream:
        path, stream = self.path, container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            raise InputError(t"{path} has no decodable video stream", code="unreadable_video")
        check_frame_size(path, (stream.codec_context.width, stream.codec_context.height))
        return stream

    def _decode_frames(
        self, container: InputContainer, stream: av.VideoStream, checker: IntegrityChecker
    ) -> Iterator[av.VideoFrame]:
        stream.codec_context.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
        stream.codec_context.thread_type = "AUTO"
        frame_count = 0
        try:
            for packet in iter_packets(container):
                checker.record_packet(packet)
                if packet.stream is not stream:
                    continue
                for decoded in stream.decode(packet):
                    checker.check_frame(decoded)
                    yield decoded
                    frame_count += 1
        except av.FFmpegError as error:
            path, reason = self.path, error.strerror
            raise InputError(
                t"{path} is damaged after {frame_count} frames ({reason})", code="video_damaged"
            ) from error

    def _estimate_frame_count(
        self, container: InputContainer, stream: av.VideoStream
    ) -> int | None:
        if stream.frames:  # Without a declared duration, the count may be a placeholder.
            return stream.frames if self.duration else None
        duration = self.duration or (container.duration or 0) / av.time_base
        return round(duration * self.frame_rate) or None

    def _read_display_properties(
        self, stream: av.VideoStream, frame: av.VideoFrame
    ) -> DisplayProperties:
        aspect_ratio = to_fraction(stream.sample_aspect_ratio or 1)
        if self._converter.is_transposed:
            aspect_ratio = 1 / aspect_ratio
        if self._converter.is_hdr:  # Its frames are tone-mapped to BT.709.
            return DisplayProperties(aspect_ratio)
        codes = (code if code > 3 else _BT709 for code in (frame.color_primaries, frame.color_trc))
        return DisplayProperties(aspect_ratio, *codes)


def open_video(path: Path) -> InputContainer:
    """Open a local video file for demuxing, or raise `InputError`."""
    try:
        # FFmpeg never parses an absolute path as a URL, even if it contains a colon.
        return av.open(str(path.absolute()), options=_READ_OPTIONS)
    except (FileNotFoundError, PermissionError) as error:
        reason = error.strerror
        raise InputError(t"cannot read {path}: {reason}", code="unreadable_video") from error
    except av.FFmpegError as error:
        raise InputError(
            t"{path} is not a video file, or is damaged or truncated", code="not_a_video"
        ) from error


def check_frame_size(name: Path | str, size: Size) -> None:
    """Raise `InputError` if H.264 cannot encode `size`. `name` identifies the clip."""
    if size[0] * size[1] > MAX_FRAME_PIXELS or max(size) > _MAX_FRAME_SIDE:
        raise InputError(
            t"{name}: the frame size {size:size} exceeds the H.264 limit of 8192x4352",
            code="frame_too_large",
        )
