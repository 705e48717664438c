"""Rendered thermal and visible images of two scenes: a street at night and a house by day."""

from dataclasses import dataclass

import cv2
import numpy as np

from daaf.align import Rig
from daaf.core.arrays import to_uint8
from daaf.errors import InputError
from daaf.synthetic.degradations import degrade_image
from daaf.synthetic.demo.day_lighting import render_day
from daaf.synthetic.demo.garden import draw_garden
from daaf.synthetic.demo.night_lighting import render_night
from daaf.synthetic.demo.street import draw_street

__all__ = ["DemoScene", "day_scene", "night_scene"]

_NIGHT_DEGRADATIONS = {"gaussian": 9.0, "stripes": 11.0}
_DAY_DEGRADATIONS = {"gaussian": 2.5, "stripes": 2.5}
_NIGHT_LUMA_NOISE = 0.9  # Standard deviation, in 8-bit levels.
_MAX_CANVAS_SIDE = 1920
# The day scene's thermal camera, as fractions of the visible image's sides.
_THERMAL_FIELD_OF_VIEW = 0.6
_THERMAL_RESOLUTION = 0.4


@dataclass(frozen=True)
class DemoScene:
    """A generated pair with its ground truth.

    Attributes:
        infrared: (h, w) uint8, with noise and stripes.
        visible: (H, W, 3) uint8 RGB.
        clean_infrared: `infrared` before it was degraded.
        rig: The true geometry of the two cameras.
    """

    infrared: np.ndarray
    visible: np.ndarray
    clean_infrared: np.ndarray
    rig: Rig


def night_scene(width: int = 640, height: int = 480, seed: int = 0) -> DemoScene:
    """Render a registered pair of a street at night.

    Args:
        width: The width of both images, in pixels.
        height: The height of both images, in pixels.
        seed: Determines the camera position, the buildings, the trees and the noise.

    Raises:
        InputError: If `width` or `height` is below 1.
    """
    rng = np.random.default_rng(seed)
    size = width, height
    canvas, lights = draw_street(*_compute_canvas_size(width, height), rng)
    thermal, visible = render_night(canvas, lights, size)
    visible += _NIGHT_LUMA_NOISE * rng.standard_normal((height, width, 1), np.float32)
    clean_infrared = to_uint8(thermal)
    infrared = degrade_image(clean_infrared, rng, _NIGHT_DEGRADATIONS)
    return DemoScene(infrared, to_uint8(visible), clean_infrared, Rig.identity(size))


def day_scene(width: int = 640, height: int = 480, seed: int = 0) -> DemoScene:
    """Render a house by day, with a smaller thermal image of about the central 60%.

    Only the thermal image shows the heat leak in the gable, the damp wall by the drainpipe, the
    hot breaker box and the failing solar cell.

    Args:
        width: The width of the visible image, in pixels. The thermal image has 40% of it.
        height: The height of the visible image, likewise.
        seed: Determines the camera position, the hills, the trees, the clouds and the noise.

    Raises:
        InputError: If `width` or `height` is below 1.
    """
    rng = np.random.default_rng(seed)
    canvas, anomalies = draw_garden(*_compute_canvas_size(width, height), rng)
    thermal, visible = render_day(canvas, anomalies, (width, height), rng)
    sensor_size = (
        max(1, round(_THERMAL_RESOLUTION * width)),
        max(1, round(_THERMAL_RESOLUTION * height)),
    )
    # A small offset and rotation simulate the mounting tolerance of real cameras.
    rig = Rig.identity(sensor_size).resized(sensor_size, (width, height))
    rig = rig.nudged(0.005 * width, -0.03 * height, _THERMAL_FIELD_OF_VIEW, 0.8)
    sensor_image = cv2.warpAffine(
        cv2.GaussianBlur(thermal, (0, 0), 0.6),
        rig.infrared_to_visible[:2],
        sensor_size,
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    clean_infrared = to_uint8(sensor_image)
    infrared = degrade_image(clean_infrared, rng, _DAY_DEGRADATIONS)
    return DemoScene(infrared, to_uint8(visible), clean_infrared, rig)


def _compute_canvas_size(width: int, height: int) -> tuple[int, int]:
    """Return the size to rasterize at: up to 2x supersampled, for antialiasing."""
    if width < 1 or height < 1:
        size = width, height
        raise InputError(
            t"expected a scene of at least 1x1 pixels; got {size:size}", code="invalid_scene_size"
        )
    scale = min(2, _MAX_CANVAS_SIDE / max(width, height))
    return max(2, round(width * scale)), max(2, round(height * scale))
