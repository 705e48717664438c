"""Detection of lost frames and truncated files. FFmpeg skips most corruption without an error."""

from collections import deque
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer

from daaf.errors import InputError
from daaf.io.video.timestamps import allows_discontinuities, to_fraction

# Formats that have only a few bytes of overhead between consecutive packets.
_CONTIGUOUS_FORMATS = ("matroska", "flv", "nut", "mxf")
_AVI_UNKNOWN_FRAME_COUNT = 1 << 30  # The placeholder that FFmpeg writes to a pipe.


@dataclass(frozen=True)
class IntegrityConfig:
    max_packet_gap: int = 512
    """Bytes between two packets of a contiguous format. More indicates skipped data."""
    max_frame_interval: float = 1.5
    """Nominal frame intervals between two frames. More means that a frame is missing."""
    reorder_frame_count: int = 4
    """Frames by which the storage order may differ from the presentation order."""
    duration_tolerance: float = 0.5
    """Seconds by which an intact file may be shorter than its header says."""
    duration_tolerance_frames: int = 3
    """Frame durations that are added to `duration_tolerance`."""


def read_declared_duration(stream: av.VideoStream, start_time: Fraction) -> float | None:
    """Return the seconds after `start_time` that the header declares for `stream` itself."""
    container = stream.container
    assert isinstance(container, InputContainer)
    format_name = _get_format_name(container)
    # ASF gives every stream the duration of the whole file.
    if allows_discontinuities(container) or format_name == "asf":
        return None
    tick_count = stream.duration
    if format_name == "avi":  # FFmpeg shortens `duration` to fit a truncated file.
        tick_count = stream.frames if stream.frames < _AVI_UNKNOWN_FRAME_COUNT else None
    if tick_count and stream.time_base:
        end_time = (tick_count + (stream.start_time or 0)) * to_fraction(stream.time_base)
        return float(end_time - start_time)
    try:  # Matroska stores the end time of a track in a tag.
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
    except KeyError, ValueError:
        return None
    return hours * 3600 + minutes * 60 + seconds - float(start_time)


class IntegrityChecker:
    """Inspects each packet and frame of one pass over a file; raises `InputError` on data loss.

    A timestamp gap alone is not an error, because cameras drop frames. It must coincide with bytes
    that belong to no packet, or with a frame that the decoder marked as corrupt.
    """

    def __init__(
        self,
        path: Path,
        container: InputContainer,
        stream: av.VideoStream,
        config: IntegrityConfig | None = None,
    ) -> None:
        self._path, self._container, self._stream = path, container, stream
        self._config = config or IntegrityConfig()
        self._format_name = _get_format_name(container)
        self._frame_interval = float(1 / to_fraction(stream.guessed_rate or 25))
        self._indexed_count = len(stream.index_entries) if self._format_name == "avi" else 0
        self._packet_count = 0
        self._end_time = 0.0  # Over all streams.
        self._expected_position: int | None = None
        self._corruption_times: deque[float] = deque(maxlen=64)
        self._previous_frame_time: float | None = None

    def record_packet(self, packet: av.Packet) -> None:
        """Call for every packet of every stream."""
        if packet.stream_index == self._stream.index and packet.size > 0:
            self._packet_count += 1
        if packet.pts is None:
            return
        time = float(packet.pts * packet.time_base)
        duration = float((packet.duration or 0) * packet.time_base)
        self._end_time = max(self._end_time, time + duration)
        if self._format_name not in _CONTIGUOUS_FORMATS or packet.pos is None:
            return
        expected_position = self._expected_position
        if expected_position and packet.pos - expected_position > self._config.max_packet_gap:
            self._corruption_times.append(time)
        # Laced packets have the same position, and `size` does not include side data.
        position = max(packet.pos, expected_position or 0)
        self._expected_position = None if any(packet.iter_sidedata()) else position + packet.size

    def check_frame(self, frame: av.VideoFrame) -> None:
        """Call for every decoded frame."""
        previous_time, self._previous_frame_time = self._previous_frame_time, frame.time
        # Broadcast formats are designed to tolerate packet loss.
        if frame.time is None or allows_discontinuities(self._container):
            return
        if frame.is_corrupt:
            self._corruption_times.append(frame.time)
        max_interval = self._config.max_frame_interval * self._frame_interval
        if previous_time is None or frame.time - previous_time <= max_interval:
            return
        margin = self._config.reorder_frame_count * self._frame_interval
        if any(previous_time - margin <= t <= frame.time + margin for t in self._corruption_times):
            path = self._path
            raise InputError(
                t"{path} is damaged: frames are lost at {previous_time:.2f} s", code="video_damaged"
            )

    def check_end(
        self, end_time: Fraction, frame_duration: Fraction, declared_duration: float | None
    ) -> None:
        """Call after the last frame, with its end time and duration in seconds."""
        path, config, actual_duration = self._path, self._config, float(end_time)
        tolerance = config.duration_tolerance + config.duration_tolerance_frames * frame_duration
        if self._format_name == "avi" and (self._stream.duration or 0) < self._stream.frames:
            # FFmpeg has found the file smaller than its header says.
            tolerance = config.max_frame_interval * frame_duration
        is_contiguous = self._format_name in _CONTIGUOUS_FORMATS
        if declared_duration is None and is_contiguous and self._container.duration:
            declared_duration = self._container.duration / av.time_base
            actual_duration = self._end_time
        if declared_duration and declared_duration - actual_duration > tolerance:
            raise InputError(
                t"{path} is truncated: it ends at {actual_duration:.2f} s "
                t"of {declared_duration:.2f} s",
                code="video_truncated",
            )
        if self._packet_count < (frame_count := self._indexed_count):
            lost_count = frame_count - self._packet_count
            raise InputError(
                t"{path} is damaged: {lost_count} of {frame_count} frames are lost",
                code="video_damaged",
            )


def _get_format_name(container: InputContainer) -> str:
    return container.format.name.partition(",")[0]
