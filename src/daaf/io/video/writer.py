"""Encoding of fused frames as browser-compatible H.264."""

import math
import struct
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import InputContainer, OutputContainer
from av.video.reformatter import ColorRange

from daaf.core.geometry import Size, get_image_size
from daaf.errors import OutputError
from daaf.io import atomic_write
from daaf.io.video.audio import AudioWriter
from daaf.io.video.clips import Clip, DisplayProperties, VideoClip, check_frame_size, open_video
from daaf.io.video.conversion import H273_MATRIX_CODES, create_yuv_frame, get_default_colorspace

# Live frames have a variable rate, so this one is only nominal.
LIVE_FRAME_RATE = Fraction(30)
_LIVE_TIME_BASE = Fraction(1, 1000)

_FORMAT_BY_SUFFIX = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}
_X264_OPTIONS = {"preset": "ultrafast", "crf": "18"}
_LIVE_X264_OPTIONS = _X264_OPTIONS | {"tune": "zerolatency", "g": "60"}
# A live file is flushed every half second. A hybrid MP4 becomes a regular one when it is closed.
_LIVE_MP4_OPTIONS = {"movflags": "+hybrid_fragmented", "frag_duration": "500000"}
_LIVE_MATROSKA_OPTIONS = {"cluster_time_limit": "500"}
_BOX_HEADER = struct.Struct(">I4s")  # ISO/IEC 14496-12: the size and the type.


def get_container_format(path: Path) -> str:
    """Return FFmpeg's muxer name for the suffix of `path`, or raise `OutputError`."""
    if path.suffix.lower() not in _FORMAT_BY_SUFFIX:
        suffixes = " ".join(_FORMAT_BY_SUFFIX)
        raise OutputError(
            t"cannot write {path}: a video filename must end in one of {suffixes}",
            code="unsupported_video_suffix",
        )
    return _FORMAT_BY_SUFFIX[path.suffix.lower()]


@contextmanager
def write_video(path: Path, reference_clip: Clip) -> Generator[VideoWriter]:
    """Yield a writer with the timing and audio of `reference_clip`. An exception leaves no file."""
    format_name = get_container_format(path)
    # With the index at the front, an MP4 file plays while it downloads.
    options = {} if format_name == "matroska" else {"movflags": "+faststart"}
    with atomic_write(path) as temporary_path, ExitStack() as stack:
        audio_source = None
        if isinstance(reference_clip, VideoClip):
            audio_source = stack.enter_context(open_video(reference_clip.path))
        stack.enter_context(_translate_ffmpeg_errors(path))
        output = av.open(
            str(temporary_path.absolute()), "w", format_name, container_options=options
        )
        try:
            writer = VideoWriter(output, reference_clip, audio_source)
            yield writer
            writer.flush()
            output.close()
        finally:
            with suppress(av.FFmpegError):  # Only the first error is reported.
                output.close()


@contextmanager
def record_video(path: Path) -> Generator[VideoWriter]:
    """Yield a writer for live frames. Its file is always playable, and is kept after an error."""
    format_name = get_container_format(path)
    options = _LIVE_MATROSKA_OPTIONS if format_name == "matroska" else _LIVE_MP4_OPTIONS
    options = options | {"flush_packets": "1"}
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with (
            _translate_ffmpeg_errors(path),
            av.open(str(path.absolute()), "w", format_name, container_options=options) as output,
        ):
            writer = VideoWriter(output)
            try:
                yield writer
            finally:
                if writer.frame_count:
                    writer.flush()
    except OutputError:
        if format_name != "matroska":
            with suppress(OSError):  # Only the first error is reported.
                _remove_truncated_fragment(path)
        raise


def _remove_truncated_fragment(path: Path) -> None:
    """Remove a `moof` box that a full disk has cut short: FFmpeg would reject the whole file."""
    with path.open("r+b") as file:
        offset, file_size = 0, path.stat().st_size
        while offset + _BOX_HEADER.size <= file_size:
            file.seek(offset)
            box_size, box_type = _BOX_HEADER.unpack(file.read(_BOX_HEADER.size))
            if box_type == b"moof" and offset + box_size > file_size:
                file.truncate(offset)
            if box_size < _BOX_HEADER.size:  # Only the media data of a finished file has that.
                return
            offset += box_size


@contextmanager
def _translate_ffmpeg_errors(path: Path) -> Generator[None]:
    try:
        yield
    except av.FFmpegError as error:
        reason = error.strerror
        raise OutputError(t"cannot write {path}: {reason}", code="write_failed") from error


class VideoWriter:
    """Encodes RGB frames as 8-bit 4:2:0 H.264. Create it with `write_video` or `record_video`.

    Args:
        output: The container to write to.
        reference_clip: Provides the time base and display properties. None selects low-latency
            encoding for live frames.
        audio_source: The opened file of `reference_clip`, if its audio is to be copied.

    Attributes:
        frame_count: The number of frames written.
        notes: Messages for the user.
    """

    def __init__(
        self,
        output: OutputContainer,
        reference_clip: Clip | None = None,
        audio_source: InputContainer | None = None,
    ) -> None:
        self._output, self._reference_clip = output, reference_clip
        self._audio_source = audio_source
        frame_rate, self._time_base, options = LIVE_FRAME_RATE, _LIVE_TIME_BASE, _LIVE_X264_OPTIONS
        if reference_clip:
            frame_rate, self._time_base = reference_clip.frame_rate, reference_clip.time_base
            options = _X264_OPTIONS
        self._stream = output.add_stream("libx264", frame_rate, options, time_base=self._time_base)
        self._audio_writer: AudioWriter | None = None
        self._time_offset = Fraction(0)  # Input time minus output time.
        self._previous_pts = self._previous_index = -1
        self._previous_end_time = Fraction(0)
        self._durations_by_pts: dict[int, int] = {}  # The encoder does not pass durations on.
        self.frame_count = 0
        self.notes: list[str] = []

    def write_frame(self, rgb: np.ndarray, time: Fraction, duration: Fraction, index: int) -> None:
        """Encode one frame, and the audio up to its end.

        Args:
            rgb: HxWx3 uint8. An odd width or height is padded by replicating the border.
            time: Seconds in the input. The first frame that is written gets output time 0.
            duration: Seconds.
            index: The input frame's index. The time and audio of skipped indices are removed.
        """
        padded = _pad_to_even_size(rgb)
        if self.frame_count == 0:
            self._configure_streams(get_image_size(padded), time)
            if padded is not rgb:
                width, height = get_image_size(padded)
                self.notes.append(
                    f"H.264 needs an even size; frames are padded to {width}x{height}"
                )
        elif index > self._previous_index + 1:
            skipped_duration = time - self._previous_end_time
            self._time_offset += skipped_duration
            if self._audio_writer:
                self._audio_writer.skip_interval(skipped_duration)

        frame = create_yuv_frame(padded, self._colorspace)
        output_time = time - self._time_offset
        pts = max(round(output_time / self._time_base), self._previous_pts + 1)
        frame.pts, frame.time_base = pts, self._time_base
        self._durations_by_pts[pts] = max(round(duration / self._time_base), 1)
        self._encode_frame(frame)
        self.frame_count += 1
        self._previous_pts, self._previous_index = pts, index
        self._previous_end_time = time + duration
        if self._audio_writer:
            self._audio_writer.write_until(output_time + duration)

    def write_remaining_audio(self) -> None:
        """Write the audio that continues after the last frame."""
        if self._audio_writer:
            self._audio_writer.write_until(math.inf)

    def flush(self) -> None:
        self._encode_frame(None)
        if self._audio_writer:
            self._audio_writer.flush()

    def _encode_frame(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._durations_by_pts.pop(packet.pts or 0)
            self._output.mux(packet)

    def _configure_streams(self, size: Size, first_time: Fraction) -> None:
        """Set the encoder parameters that depend on the first frame, and add the audio track."""
        check_frame_size("the output", size)
        clip, codec = self._reference_clip, self._stream.codec_context
        display = clip.display if clip else DisplayProperties()
        self._colorspace = get_default_colorspace(size)
        self._time_offset = first_time
        codec.width, codec.height = size
        codec.pix_fmt = "yuv420p"
        codec.time_base = self._time_base
        codec.sample_aspect_ratio = display.pixel_aspect_ratio
        codec.color_range = ColorRange.MPEG
        codec.colorspace = H273_MATRIX_CODES[self._colorspace]
        codec.color_primaries = display.color_primaries
        codec.color_trc = display.transfer_characteristics
        codec.thread_type = "FRAME" if clip else "SLICE"  # Each frame thread adds a frame of delay.
        if self._audio_source and isinstance(clip, VideoClip):
            start_time = clip.start_time + first_time
            self._audio_writer = AudioWriter(self._audio_source, self._output, start_time)


def _pad_to_even_size(rgb: np.ndarray) -> np.ndarray:
    """Return `rgb` itself if its size is even, as 4:2:0 chroma subsampling requires."""
    width, height = get_image_size(rgb)
    if width % 2 == height % 2 == 0:
        return rgb
    return cv2.copyMakeBorder(rgb, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
