"""FLIR .seq and .csq recordings as clips. Their frames keep the temperature calibration."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import starmap
from pathlib import Path

from daaf.io.formats import iter_recording_frames, read_timeline
from daaf.io.formats.recording import RecordingFrame
from daaf.io.formats.timeline import Timeline, iter_timed_frames
from daaf.io.video.clips import Clip, Frame, check_frame_size


class RecordingClip(Clip):
    """Frames at their recorded timestamps. Frames without one follow at `frame_rate`."""

    time_base = Fraction(1, 10_000)  # Finer than the timestamps and any camera's frame interval.

    def __init__(self, path: Path, timeline: Timeline, frame_rate: Fraction) -> None:
        check_frame_size(path, next(iter_recording_frames(path)).header.size)
        self._path = path
        self.frame_rate, self.frame_count = frame_rate, timeline.frame_count
        self.duration = float(timeline.seconds or timeline.frame_count / frame_rate)

    def iter_frames(self) -> Iterator[Frame]:
        timed_frames = iter_timed_frames(iter_recording_frames(self._path), self.frame_rate)
        return starmap(_create_frame, timed_frames)


def open_recording(path: Path, default_frame_rate: Fraction | None = None) -> RecordingClip | None:
    """Return None if the file has no timing and there is no `default_frame_rate`.

    Raises:
        InputError: The file is truncated.
    """
    timeline = read_timeline(path)
    frame_rate = timeline.rate or default_frame_rate
    return RecordingClip(path, timeline, frame_rate) if frame_rate else None


def _create_frame(source: RecordingFrame, time: Fraction, end_time: Fraction) -> Frame:
    return Frame(time, end_time - time, lambda: source, source.index)
