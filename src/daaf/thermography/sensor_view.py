"""The grid of a thermogram: the whole sensor image, enlarged.

The visible image is warped onto it, and not the reverse, so no reading is cropped or displaced,
and a region is a rectangle whatever the rig.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import cv2
import numpy as np
from numpy.typing import ArrayLike

from daaf.align import Rig
from daaf.align.geometry import get_corners
from daaf.core.geometry import Size
from daaf.fusion.registered_pair import RegisteredPair
from daaf.io import Georeference

MIN_OUTPUT_SIDE = 640  # Pixels. On a smaller thermogram, markers and colorbar are illegible.
_MAP_CELL_SIZE = 8  # Output pixels between the points at which the rig is evaluated.


@dataclass(frozen=True)
class SensorView:
    """Maps the sensor's grid and the visible grid to the output.

    Attributes:
        sensor_size: (width, height) of the thermal image.
        size: (width, height) of the output, without a colorbar.
        rig: None if the visible image has the sensor's grid.
        visible_georeference: That of the visible grid.
    """

    sensor_size: Size
    size: Size
    rig: Rig | None = None
    visible_georeference: Georeference | None = None

    @classmethod
    def from_pair(cls, pair: RegisteredPair) -> Self:
        """Choose the visible image's resolution, or the sensor's if that is higher.

        A result that is shorter than `MIN_OUTPUT_SIDE` and not georeferenced is instead the sensor
        image times the integer factor that reaches it.
        """
        rig = pair.rig
        sensor_size = rig.infrared_size if rig else pair.visible.size
        if pair.fixed_crop:
            return cls(sensor_size, pair.fixed_crop[2:], rig, pair.georeference)
        # Non-square sensor pixels are displayed as the visible camera sees them.
        aspect = math.sqrt(rig.stretch) if rig else 1.0
        scales = np.array([aspect, 1 / aspect]) * (rig.scale if rig else 1)
        scales /= min(scales.min(), 1)
        if (scales * sensor_size).max().round() < MIN_OUTPUT_SIDE and not pair.georeference:
            scales *= math.ceil(MIN_OUTPUT_SIDE / max(sensor_size)) / scales.min()
        width, height = (scales * sensor_size).round().astype(int).tolist()
        return cls(sensor_size, (width, height), rig, pair.georeference)

    @property
    def georeference(self) -> Georeference | None:
        """The output's georeference: the affine transform that best fits its corners."""
        if self.visible_georeference is None:
            return None
        corners = get_corners(self.size)
        output_points, visible_points = (
            np.column_stack([points, np.ones(4)])
            for points in (corners, self._map_to_visible(corners))
        )
        output_to_visible = np.linalg.lstsq(output_points, visible_points)[0].T.round(12)
        pixel_to_world = self.visible_georeference.pixel_to_world @ output_to_visible
        return replace(self.visible_georeference, pixel_to_world=pixel_to_world)

    def to_output(self, points: ArrayLike) -> np.ndarray:
        """Map (x, y) sensor coordinates to the output. Integers are pixel centers in both."""
        return np.add(points, 0.5) * np.divide(self.size, self.sensor_size) - 0.5

    def enlarge_plane(self, plane: np.ndarray, interpolation: int) -> np.ndarray:
        """Resize an image of the sensor's field of view by OpenCV's `interpolation`."""
        return cv2.resize(plane, self.size, interpolation=interpolation)

    def enlarge_mask(self, mask: np.ndarray) -> np.ndarray:
        """Give each output pixel the value of the sensor pixel that contains it."""
        return self.enlarge_plane(mask.view(np.uint8), cv2.INTER_NEAREST_EXACT).view(bool)

    def warp_visible(self, image: np.ndarray, border: int = cv2.BORDER_CONSTANT) -> np.ndarray:
        """Warp a uint8 image of the visible grid to the output. By default, the border is black."""
        if self.rig is None:
            return self.enlarge_plane(image, cv2.INTER_LINEAR)
        maps = _build_visible_maps(replace(self, visible_georeference=None))
        return cv2.remap(image, *maps, cv2.INTER_LINEAR, borderMode=border)

    def compute_visible_mask(self, valid: np.ndarray | None, size: Size) -> np.ndarray | None:
        """Mask the output pixels that have visible data, or return None if all have.

        Args:
            valid: The visible image's HxW bool mask, or None if it has no nodata.
            size: The visible image's (width, height).
        """
        if valid is None:
            corners = self._map_to_visible(get_corners(self.size))
            if ((corners >= -1) & (corners <= size)).all():
                return None
            valid = np.ones(size[::-1], bool)
        return self.warp_visible(valid.view(np.uint8)).view(bool)

    def _map_to_visible(self, points: np.ndarray) -> np.ndarray:
        sensor_points = (points + 0.5) * np.divide(self.sensor_size, self.size) - 0.5
        return self.rig.map_to_visible(sensor_points) if self.rig else sensor_points


@lru_cache(maxsize=2)  # The frames of a clip share their rig.
def _build_visible_maps(view: SensorView) -> tuple[np.ndarray, np.ndarray]:
    """Return the float32 visible x and y of each output pixel, interpolated from a coarse grid."""
    cell, (width, height) = _MAP_CELL_SIZE, view.size
    # One more cell on each side, because `cv2.resize` does not extrapolate.
    columns, rows = (np.arange(-cell, side + 2 * cell, cell) + (cell - 1) / 2 for side in view.size)
    grid = np.stack(np.meshgrid(columns, rows), axis=2)
    coarse = view._map_to_visible(grid.reshape(-1, 2)).reshape(grid.shape).astype(np.float32)
    map_x, map_y = (
        cv2.resize(plane, None, fx=cell, fy=cell)[cell : cell + height, cell : cell + width].copy()
        for plane in cv2.split(coarse)
    )
    return map_x, map_y
