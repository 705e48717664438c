"""Matching of thermal frames to visible frames by timestamp."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from statistics import median_low

from daaf.errors import InputError
from daaf.io import list_images, pair_folders
from daaf.io.video.clips import Clip, Frame, ImageSequenceClip
from daaf.io.video.opening import open_clips

type FramePair = tuple[Frame | None, Frame]  # The thermal frame, if any, and the reference frame.


class FramePairSource(ABC):
    """The input of a video job: one pair of frames for each output frame."""

    reference_clip: Clip
    """The clip whose timing and audio the output gets. It is the visible one, if there is one."""
    offset = Fraction(0)
    """Seconds by which the thermal frames start after those of `reference_clip`."""
    _notes: list[str]

    @abstractmethod
    def iter_pairs(self) -> Generator[FramePair]:
        """Yield each frame of `reference_clip`, preceded by its thermal frame or None."""

    def get_notes(self, drops_unmatched: bool) -> list[str]:
        """Return notes for the user, after `iter_pairs` has finished.

        Args:
            drops_unmatched: Whether the output omits the frames that have no thermal frame.
        """
        return self._notes.copy()


@dataclass(frozen=True)
class SynchronizationConfig:
    time_tolerance: Fraction = Fraction(1, 10)
    """Seconds by which a thermal frame extends beyond its interval. Cameras start independently."""
    min_gap_duration: Fraction = Fraction(1, 2)
    """Seconds that a pause must exceed to be a gap. A shutter calibration is shorter."""
    min_gap_frame_count: int = 3
    """Typical frame intervals that it must also exceed."""
    interval_history_length: int = 9
    """Recent frame intervals whose median is the typical one."""
    length_tolerance: float = 0.75
    """Difference between the clips' lengths that gets no note, in frames of the slower clip."""


class SynchronizedClips(FramePairSource):
    """A thermal and a visible clip. Each visible frame is paired with the nearest thermal frame.

    Args:
        infrared: A video file, directory of frames or TIFF stack.
        visible: Likewise. The frames of two directories are paired by filename.
        offset: Seconds by which the thermal clip starts after the visible clip.
        fps: The frame rate of an input without timestamps.
        config: Timing tolerances.
    """

    def __init__(
        self,
        infrared: Path,
        visible: Path,
        offset: Fraction,
        fps: float | None,
        config: SynchronizationConfig | None = None,
    ) -> None:
        self.offset = offset
        self._config = config or SynchronizationConfig()
        clips, self._notes = open_clips([(infrared, True), (visible, False)], fps)
        if infrared.is_dir() and visible.is_dir():
            clips = self._pair_directories(infrared, visible, clips[0].frame_rate)
        self._thermal_clip, self.reference_clip = clips
        # `iter_pairs` collects these for `get_notes`.
        self._thermal_end_time = self._visible_end_time = Fraction(0)
        self._unmatched_count = 0
        self._gaps: dict[Fraction, Fraction] = {}  # End time by start time.

    def iter_pairs(self) -> Generator[FramePair]:
        self._unmatched_count, self._gaps = 0, {}
        tolerance = self._config.time_tolerance
        thermal_frames = self._iter_thermal_frames()
        preceding, nearest, following = None, next(thermal_frames), next(thermal_frames, None)
        for visible_frame in self.reference_clip.iter_frames():
            time = visible_frame.time - self.offset
            while following and following.time - time < time - nearest.time:
                preceding, nearest, following = nearest, following, next(thermal_frames, None)

            is_matched = nearest.time - tolerance < time < nearest.end_time + tolerance
            earlier, later = (preceding, nearest) if time < nearest.time else (nearest, following)
            if earlier and later:
                is_matched |= earlier.end_time >= later.time
                if not is_matched:
                    self._gaps[earlier.end_time] = later.time
            self._unmatched_count += not is_matched
            self._thermal_end_time = (following or nearest).end_time
            self._visible_end_time = visible_frame.end_time
            yield (nearest if is_matched else None), visible_frame

        if following and self._thermal_clip.duration is None:
            end_times = (frame.end_time for frame in thermal_frames)
            self._thermal_end_time = max(end_times, default=following.end_time)

    def get_notes(self, drops_unmatched: bool) -> list[str]:
        notes = super().get_notes(drops_unmatched)
        thermal_length = max(float(self._thermal_end_time), self._thermal_clip.duration or 0)
        visible_length = float(self._visible_end_time)
        slower_rate = min(self._thermal_clip.frame_rate, self.reference_clip.frame_rate)
        if abs(thermal_length - visible_length) > self._config.length_tolerance / slower_rate:
            notes.append(
                f"the lengths differ: infrared {thermal_length:.2f} s, "
                f"visible {visible_length:.2f} s"
            )
        if self._gaps:
            start, end = map(float, next(iter(self._gaps.items())))
            gaps = f"{len(self._gaps)} gaps, the first" if len(self._gaps) > 1 else "a gap"
            notes.append(f"the infrared clip has {gaps} from {start:.2f} s to {end:.2f} s")
        if self._unmatched_count:
            effect = "show only the visible clip; the crop setting drops them"
            if drops_unmatched:
                effect = "are dropped"
            notes.append(f"{self._unmatched_count} frames have no infrared frame and {effect}")
        return notes

    def _iter_thermal_frames(self) -> Iterator[Frame]:
        """Yield frames that each last until the next one starts, unless a gap separates them.

        The stored durations cannot reveal gaps, because containers extend a frame across them.
        """
        config = self._config
        intervals = deque([1 / self._thermal_clip.frame_rate], config.interval_history_length)
        frames = self._thermal_clip.iter_frames()
        frame = next(frames)
        for following in frames:
            interval, typical = following.time - frame.time, median_low(intervals)
            is_gap = interval > max(config.min_gap_duration, config.min_gap_frame_count * typical)
            yield replace(frame, duration=typical if is_gap else interval)
            intervals.append(interval)
            frame = following
        yield frame

    def _pair_directories(self, infrared: Path, visible: Path, frame_rate: Fraction) -> list[Clip]:
        """Return a thermal and a visible sequence whose frames correspond by filename."""
        pairing = pair_folders(infrared, visible)
        if pairing.ambiguous:
            names = ", ".join(map(str, pairing.ambiguous[0]))
            raise InputError(t"several files match the same frame: {names}", code="ambiguous_pair")
        if not pairing.pairs:
            raise InputError(
                t"no frame in {infrared} matches the name of a frame in {visible}", code="no_pairs"
            )
        if unpaired := pairing.unpaired:
            self._notes.insert(0, f"unpaired files: {len(unpaired)}, starting at {unpaired[0]}")
        thermal_by_visible = {pair.visible: pair.infrared for pair in pairing.pairs}
        is_one_directory = infrared.samefile(visible)
        visible_paths = list(thermal_by_visible) if is_one_directory else list_images(visible)
        thermal_paths = [thermal_by_visible.get(path) for path in visible_paths]
        return [ImageSequenceClip(paths, frame_rate) for paths in (thermal_paths, visible_paths)]
