"""Frames that contain both modalities, side by side or stacked."""

from collections.abc import Generator
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from daaf.core.geometry import get_image_size
from daaf.errors import InputError, Parameter
from daaf.io import read_photo
from daaf.io.images import DecodedRgb
from daaf.io.video.clips import Frame
from daaf.io.video.opening import open_clips
from daaf.io.video.synchronization import FramePair, FramePairSource


def check_split_side(side: str) -> None:
    if side not in ("left", "right", "top", "bottom"):
        raise InputError(
            t"expected {Parameter('split')} to be the thermal side: left, right, top or bottom; "
            t"got {side!r}",
            code="invalid_split_side",
        )


def split_frame(rgb: np.ndarray, thermal_side: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the thermal and visible halves of HxWx3 `rgb`. An odd middle line is dropped."""
    axis = 1 if thermal_side in ("left", "right") else 0
    length = rgb.shape[axis]
    if length < 2:
        size = get_image_size(rgb)
        raise InputError(t"a frame of {size:size} is too small to split", code="frame_too_small")
    first, _, second = np.split(rgb, [length // 2, length - length // 2], axis)
    thermal, visible = (first, second) if thermal_side in ("left", "top") else (second, first)
    return np.ascontiguousarray(thermal).view(DecodedRgb), np.ascontiguousarray(visible)


class SplitClip(FramePairSource):
    """One clip whose frames have the thermal image at `thermal_side`."""

    def __init__(self, path: Path, thermal_side: str, fps: float | None) -> None:
        check_split_side(thermal_side)
        [self.reference_clip], self._notes = open_clips([(path, False)], fps)
        self._thermal_side = thermal_side

    def iter_pairs(self) -> Generator[FramePair]:
        for frame in self.reference_clip.iter_frames():
            yield self._create_pair(frame)

    def _create_pair(self, frame: Frame) -> FramePair:
        load_halves = cache(lambda: split_frame(read_photo(frame.load()).rgb, self._thermal_side))
        thermal_frame = replace(frame, load=lambda: load_halves()[0])
        return thermal_frame, replace(frame, load=lambda: load_halves()[1])
