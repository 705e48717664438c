"""Temporal hysteresis for the highlight style: a target stays outlined at lower thresholds."""

from dataclasses import replace

import cv2
import numpy as np

from daaf.fusion.registered_pair import ArrayRaster, RegisteredPair, read_whole
from daaf.fusion.temperature import TemperatureRaster
from daaf.settings import Settings
from daaf.thermography.highlight.config import HighlightConfig
from daaf.thermography.highlight.detection import Contour, fill_contours
from daaf.thermography.highlight.renderer import HighlightRenderer
from daaf.thermography.highlight.targets import Target, measure_targets


class TargetTracker:
    """Remembers where one shot's targets were. Only the current frame's targets are drawn.

    For each frame, pass its renderer through `configure_renderer`, and the result to
    `update_tracks`.
    """

    def __init__(self, config: HighlightConfig) -> None:
        self._config = config
        self._remaining_frames: np.ndarray | None = None  # (H, W) uint8, on the sensor's grid.
        self._latest_frame: tuple[list[Contour], RegisteredPair, Settings] | None = None

    def configure_renderer(self, renderer: HighlightRenderer) -> HighlightRenderer:
        """Return a copy of `renderer` with lower thresholds at the recent targets."""
        recent_mask = None if self._remaining_frames is None else self._remaining_frames > 0
        return replace(renderer, highlight_config=self._config, recent_mask=recent_mask)

    def update_tracks(self, renderer: HighlightRenderer) -> None:
        """Detect and remember the targets of the frame of `renderer`."""
        pair, config = renderer.pair, self._config
        if (thermal := pair.thermal) is None:
            return
        contours = renderer.detect_contours()
        kernel = np.ones((2 * config.motion_radius + 1,) * 2, np.uint8)
        mask = cv2.dilate(fill_contours(contours, (0, 0, *thermal.size)), kernel)
        remaining_frames = mask * np.uint8(config.memory_frame_count)
        if self._remaining_frames is not None:
            remaining_frames = np.maximum(remaining_frames, self._remaining_frames.clip(1) - 1)
        self._remaining_frames = remaining_frames

        # Targets are measured on demand, when the caller may have reused the frame's buffer.
        counts = thermal.counts if isinstance(thermal, TemperatureRaster) else thermal
        plane, valid = read_whole(counts)
        snapshot = ArrayRaster(plane.copy(), None if valid is None else valid.copy())
        self._latest_frame = contours, replace(pair, thermal=snapshot), renderer.settings

    def measure_targets(self) -> list[Target]:
        """Return the targets of the latest frame that was passed to `update_tracks`."""
        return measure_targets(*self._latest_frame) if self._latest_frame else []
