"""Scene cut detection on thumbnails."""

from dataclasses import dataclass

import cv2
import numpy as np

from daaf.core.arrays import compute_median

_SAMPLE_SIZE = (256, 192)
_THUMBNAIL_SIZE = (32, 24)


@dataclass(frozen=True)
class SceneCutConfig:
    min_change: float
    """Smallest median absolute change between two thumbnails that can be a cut."""
    min_change_ratio: float = 2.5
    """How many times larger than the recent change rate a cut's change must be."""
    rate_decay: float = 0.7
    """Decay of the change rate per frame. It bridges a slow camera's repeated frames."""


class SceneCutDetector:
    """Distinguishes a cut from a fast pan. Both change most pixels, but only a cut is abrupt.

    Attributes:
        change_rate: Decaying peak of the median absolute change per frame.
    """

    def __init__(self, config: SceneCutConfig) -> None:
        self._config = config
        self.change_rate = 0.0

    def detect_cut(self, thumbnail_difference: np.ndarray) -> bool:
        """Update `change_rate` from two thumbnails' difference; return whether it is a cut."""
        config, previous_rate = self._config, self.change_rate
        change = compute_median(np.abs(thumbnail_difference))
        self.change_rate = max(change, config.rate_decay * previous_rate)
        return change > max(config.min_change, config.min_change_ratio * previous_rate)


def create_thumbnail(image: np.ndarray) -> np.ndarray:
    """Reduce an HxW or HxWx3 RGB image to 24x32 float32 gray. Subsampling bounds the cost."""
    if image.dtype not in (np.uint8, np.uint16):
        image = image.astype(np.float32, copy=False)
    samples = cv2.resize(image, _SAMPLE_SIZE, interpolation=cv2.INTER_NEAREST)
    gray = samples if samples.ndim == 2 else cv2.cvtColor(samples, cv2.COLOR_RGB2GRAY)
    return cv2.resize(gray.astype(np.float32), _THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)
