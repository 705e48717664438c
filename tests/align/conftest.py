from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import pytest

from daaf.align import Rig, warp
from daaf.synthetic.degradations import degrade_image

VISIBLE_SIZE = (480, 360)


@cache
def generate_label_map(seed):
    """Draw overlapping shapes with labels 0..255, on twice the visible image's width and height."""
    rng = np.random.default_rng(seed)
    labels = np.zeros((720, 960), np.uint8)
    for _ in range(700):
        box = (rng.uniform(0, 960), rng.uniform(0, 720)), rng.uniform(8, 60, 2), rng.uniform(0, 180)
        label = int(rng.integers(256))
        if rng.random() < 0.5:
            cv2.ellipse(labels, box, label, -1)
        else:
            cv2.fillConvexPoly(labels, cv2.boxPoints(box).astype(int), label)
    return labels


@dataclass
class SyntheticPair:
    """Two images with shared edges but unrelated intensities, and their ground truth rig."""

    infrared: np.ndarray
    visible: np.ndarray
    rig: Rig

    def compute_corner_error(self, estimate):
        """Return the mean distance of the infrared corners from the truth, in visible pixels."""
        errors = estimate.project_corners() - self.rig.project_corners()
        return np.linalg.norm(errors, axis=1).mean()

    def distort_infrared(self, radial_pixels=6, parallax_pixels=2):
        """Return the distorted infrared image, and the (x, y) maps into the undistorted one."""
        y, x = np.indices(self.infrared.shape, np.float32)
        u, v = 2 * x / x.max() - 1, 2 * y / y.max() - 1
        radial = radial_pixels * (u * u + v * v - 1)
        maps = x + radial * u + parallax_pixels * np.cos(2.5 * v), y + radial * v
        return cv2.remap(self.infrared, *maps, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT), maps

    def compute_warp_error(self, estimate, maps):
        """Return the mean error, in infrared pixels, of a rig for the image distorted by `maps`."""
        identity_maps = np.indices(self.infrared.shape, np.float32)[::-1]
        errors = [
            warp(estimate, distorted)[0] - warp(self.rig, identity)[0]
            for distorted, identity in zip(maps, identity_maps, strict=True)
        ]
        is_covered = warp(self.rig, identity_maps[0])[1] == 1
        return np.hypot(*errors)[is_covered].mean()


@pytest.fixture(scope="session")
def make_pair():
    def generate_pair(
        seed=0, scale=1.3, degrees=1.5, shift=(20, -12), size=(240, 180), **severities
    ):
        rng, labels = np.random.default_rng(seed), generate_label_map(seed)
        visible = rng.integers(0, 256, (256, 3), np.uint8)[labels[180:540, 240:720]]
        scene = cv2.GaussianBlur(rng.integers(40, 216, 256, np.uint8)[labels], (0, 0), scale / 2)
        center = (np.array(size) - 1) / 2
        matrix = np.vstack([cv2.getRotationMatrix2D(center, -degrees, scale), (0, 0, 1)])
        matrix[:2, 2] += (np.array(VISIBLE_SIZE) - 1) / 2 - center + shift
        infrared_to_scene = matrix[:2] + np.array([[0, 0, 240], [0, 0, 180]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        infrared = cv2.warpAffine(scene, infrared_to_scene, size, flags=flags)
        infrared = degrade_image(infrared, rng, severities)
        return SyntheticPair(infrared, visible, Rig(matrix, size, VISIBLE_SIZE))

    return generate_pair
