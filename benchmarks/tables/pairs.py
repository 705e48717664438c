"""An image pair in memory, and its degraded, cropped and downscaled variants."""

import hashlib
import zlib
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from daaf.align import Rig, find_rig
from daaf.synthetic.degradations import degrade_image, sample_severities


@dataclass(frozen=True, eq=False)
class Pair:
    """An (H, W) uint8 infrared image and an RGB uint8 visible image."""

    name: str
    infrared: np.ndarray
    visible: np.ndarray

    @cached_property
    def digest(self) -> str:
        images = self.infrared, self.visible
        content = b"".join(str(image.shape).encode() + image.tobytes() for image in images)
        return hashlib.sha256(content).hexdigest()

    @cached_property
    def rig(self) -> Rig | None:
        """The estimated registration, or None for images of equal size, which are registered."""
        is_registered = self.infrared.shape == self.visible.shape[:2]
        return None if is_registered else find_rig(self.infrared, self.visible)

    def create_rng(self, seed: int) -> np.random.Generator:
        """Seed by name too, so that a pair's noise is independent of the other pairs."""
        return np.random.default_rng([seed, zlib.crc32(self.name.encode())])

    def degrade_infrared(self, seed: int) -> Pair:
        """Add Gaussian noise and column stripes, each at a random severity from its range."""
        rng = self.create_rng(seed)
        severities = sample_severities(["gaussian", "stripes"], rng)
        return replace(self, infrared=degrade_image(self.infrared, rng, severities))

    def crop_center(self, width: int, height: int) -> Pair:
        full_height, full_width = self.infrared.shape
        top, left = max(full_height - height, 0) // 2, max(full_width - width, 0) // 2
        window = np.s_[top : top + height, left : left + width]
        return Pair(self.name, self.infrared[window].copy(), self.visible[window].copy())

    def limit_width(self, max_width: int) -> Pair:
        """Downscale each image that is wider than `max_width`, by area averaging."""

        def resize_image(image: np.ndarray) -> np.ndarray:
            scale = min(max_width / image.shape[1], 1)
            return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)

        return Pair(self.name, resize_image(self.infrared), resize_image(self.visible))
