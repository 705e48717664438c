"""The temporal filter stores only static columns in float32, and still is an exact running mean."""

import numpy as np

from daaf.stream.motion import MotionDetector, split_half_size
from daaf.stream.temporal_filter import TemporalFilter, TemporalFilterConfig


def test_the_output_is_the_running_mean_that_motion_resets(monkeypatch):
    rng, config = np.random.default_rng(0), TemporalFilterConfig()
    temporal_filter, mean = TemporalFilter(config), np.zeros((80, 120, 3))
    monkeypatch.setattr(MotionDetector, "detect_motion", lambda *_: mask)
    for count in range(1, 40):
        mask = np.full((20, 30), 255, np.uint8)
        for _ in range(rng.integers(4)):
            (top, bottom), (left, right) = np.sort(rng.integers(0, [[21], [31]], (2, 2)))
            mask[top:bottom, left:right] = 0
        frame = rng.integers(0, 256, mean.shape, np.uint8)
        mean += max(1 / count, config.min_frame_weight) * (frame - mean)
        is_moving = mask.repeat(4, 0).repeat(4, 1) > 0
        mean[is_moving] = frame[is_moving]
        temporal_filter.detect_visible_motion(split_half_size(frame))
        assert np.abs(temporal_filter.filter_frame(frame, 2) - mean).max() < 0.501
