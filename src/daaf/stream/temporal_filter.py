"""Motion-adaptive temporal noise reduction.

Motion is detected in the two inputs, whose noise is nearly uniform. The filter is applied to the
fused image, so the networks receive frames like their training data, and it works with any model.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial

import cv2
import numpy as np

from daaf.align import Rig
from daaf.core.geometry import Size, Window, get_image_size
from daaf.core.parallel import run_parallel
from daaf.stream.motion import MotionConfig, MotionDetector, split_half_size

_STRIP_HEIGHT = 32  # Rows that are filtered together, so that they stay in the CPU cache.


@dataclass(frozen=True)
class TemporalFilterConfig:
    min_frame_weight: float = 0.2
    """Steady-state weight of the latest frame. The filter averages about its reciprocal."""
    motion: MotionConfig = field(default_factory=MotionConfig)


class TemporalFilter:
    """A running mean of one shot's fused images, which is reset wherever either input changes.

    For each frame, call `detect_visible_motion`, then `detect_thermal_motion` if there is a thermal
    image, and then `filter_frame`.
    """

    def __init__(self, config: TemporalFilterConfig) -> None:
        self._config = config
        self._frame_count = 0
        self._thermal_detector = MotionDetector(config.motion)
        self._visible_detector = MotionDetector(config.motion)

    def detect_visible_motion(self, planes: Sequence[np.ndarray]) -> None:
        """Start a new frame, from `split_half_size` of the visible image that the output covers."""
        self._frame_count += 1
        self._motion_mask = self._visible_detector.detect_motion(planes, self._frame_weight)

    def detect_thermal_motion(self, thermal: np.ndarray, rig: Rig | None, extent: Window) -> None:
        """Add thermal motion to the frame's motion mask.

        Args:
            thermal: The destriped HxW thermal image on 0..255, on the sensor grid.
            rig: Its transform to the visible grid, or None if the grids are the same.
            extent: The window of the visible grid that the output covers.
        """
        planes = split_half_size(thermal)
        thermal_mask = self._thermal_detector.detect_motion(planes, self._frame_weight)
        if rig is not None:
            mask_size = get_image_size(self._motion_mask)
            homography = _compute_mask_homography(
                rig, extent, get_image_size(thermal_mask), mask_size
            )
            thermal_mask = cv2.warpPerspective(thermal_mask, homography, mask_size)
        self._motion_mask |= thermal_mask

    def filter_frame(self, fused_image: np.ndarray, thread_count: int) -> np.ndarray:
        """Replace `fused_image` (HxWx3 uint8) in place by the running mean, and return it."""
        width, height = get_image_size(fused_image)
        tops = range(0, height, _STRIP_HEIGHT)
        if self._frame_count == 1:
            self._strip_means = {top: _StripMean(fused_image[top:][:_STRIP_HEIGHT]) for top in tops}
            return fused_image
        mask, frame_weight = self._motion_mask, self._frame_weight
        row_indices = np.arange(height) * len(mask) // height
        column_indices = np.arange(width) * mask.shape[1] // width

        def filter_strips(tops: range) -> None:
            for top in tops:
                rows = slice(top, top + _STRIP_HEIGHT)
                self._strip_means[top].filter_strip(
                    fused_image[rows], mask[row_indices[rows]], column_indices, frame_weight
                )

        tasks = [partial(filter_strips, tops[index::thread_count]) for index in range(thread_count)]
        run_parallel(tasks, thread_count)
        return fused_image

    @property
    def _frame_weight(self) -> float:
        return max(1 / self._frame_count, self._config.min_frame_weight)


class _StripMean:
    """The running mean of a strip. In a pan few columns are static, and only those need float32."""

    def __init__(self, strip: np.ndarray) -> None:
        self._previous = strip.copy()  # The mean outside `_columns`.
        self._columns = slice(0, 0)
        self._mean = np.empty((len(strip), 0, 3), np.float32)

    def filter_strip(
        self, strip: np.ndarray, mask: np.ndarray, column_indices: np.ndarray, frame_weight: float
    ) -> None:
        """Update the mean, reset it at `mask[:, column_indices]`, and write it to `strip`."""
        columns = _find_columns(~mask, column_indices)
        self._move_columns(columns)
        if self._mean.size:
            pixels, column_indices = strip[:, columns], column_indices[columns]
            cv2.accumulateWeighted(pixels, self._mean, frame_weight)
            moving = _find_columns(mask, column_indices)  # A masked pass is slow.
            if moving.start < moving.stop:
                reset_mask = mask.take(column_indices[moving], axis=1)
                cv2.accumulateWeighted(pixels[:, moving], self._mean[:, moving], 1.0, reset_mask)
            cv2.convertScaleAbs(self._mean, pixels)
        for outside in (slice(columns.start), slice(columns.stop, None)):
            self._previous[:, outside] = strip[:, outside]

    def _move_columns(self, columns: slice) -> None:
        """Keep the float32 mean for `columns`. Columns that leave it are reset in this frame."""
        old = self._columns
        if columns == old:
            return
        mean = self._previous[:, columns].astype(np.float32)
        start, stop = max(columns.start, old.start), min(columns.stop, old.stop)
        if start < stop:
            shared = self._mean[:, start - old.start : stop - old.start]
            mean[:, start - columns.start : stop - columns.start] = shared
        self._columns, self._mean = columns, mean


def _find_columns(mask: np.ndarray, column_indices: np.ndarray) -> slice:
    """Return the range of `column_indices` that bounds the nonzero cells of `mask`."""
    left, _, cell_count, _ = cv2.boundingRect(mask)
    return slice(*column_indices.searchsorted([left, left + cell_count]).tolist())


@lru_cache(maxsize=2)
def _compute_mask_homography(
    rig: Rig, extent: Window, thermal_mask_size: Size, output_mask_size: Size
) -> np.ndarray:
    return rig.crop_visible(extent).resized(thermal_mask_size, output_mask_size).infrared_to_visible
