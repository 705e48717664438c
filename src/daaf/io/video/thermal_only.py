"""A thermal clip without a visible clip."""

from collections.abc import Generator
from pathlib import Path

from daaf.io.video.opening import open_clips
from daaf.io.video.synchronization import FramePair, FramePairSource


class ThermalOnlyClip(FramePairSource):
    """The thermal clip is its own reference clip, so each pair holds the same frame twice."""

    def __init__(self, path: Path, fps: float | None) -> None:
        [self.reference_clip], self._notes = open_clips([(path, True)], fps)

    def iter_pairs(self) -> Generator[FramePair]:
        for frame in self.reference_clip.iter_frames():
            yield frame, frame
