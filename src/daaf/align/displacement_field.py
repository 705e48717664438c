"""A smooth displacement field over the infrared image, for lens distortion and parallax."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Self

import cv2
import numpy as np

CONTROL_POINT_COUNT = 33  # Per axis; enough that bilinear interpolation shows no kinks.
MAX_RADIAL_DISTORTION = 0.3  # Slightly more would fold the image's corners.

_INVERSION_DAMPING = 0.75  # Converges wherever the field magnifies by less than 2 / damping.
_INVERSION_TOLERANCE = 1e-3  # Infrared pixels.
_MAX_INVERSION_ITERATIONS = 100

type Extent = tuple[float, float]


@dataclass(frozen=True)
class DisplacementField:
    """Shifts on a regular grid of control points, interpolated bilinearly.

    Where a rig's matrix alone would sample the infrared image at p, the rig samples it at
    p + shift(p).

    Attributes:
        extent: The width and height that the control points span, in infrared pixels.
        radial_distortion: The coefficient of the part of `shifts` that is due to the lenses.
            The remainder is specific to one scene.
    """

    extent: Extent
    radial_distortion: float
    # Float32 fractions of the extent. Bytes cache their hash, and warp maps are cached by rig.
    _normalized_shifts: bytes = field(repr=False)

    @classmethod
    def from_shifts(cls, shifts: np.ndarray, extent: Extent, radial_distortion: float) -> Self:
        """Create a field from the shifts, in infrared pixels, at `build_control_points(extent)`."""
        return cls(extent, radial_distortion, (shifts / extent).astype(np.float32).tobytes())

    @classmethod
    def from_radial_distortion(cls, coefficient: float, extent: Extent) -> Self:
        return cls.from_shifts(coefficient * compute_radial_basis(extent), extent, coefficient)

    @property
    def shifts(self) -> np.ndarray:
        """The control points' (dx, dy) in infrared pixels, with the shape (rows, columns, 2)."""
        normalized = np.frombuffer(self._normalized_shifts, np.float32)
        shape = CONTROL_POINT_COUNT, CONTROL_POINT_COUNT, 2
        return normalized.reshape(shape) * np.array(self.extent, np.float32)

    def scale_extent(self, factor_x: float, factor_y: float) -> Self:
        """Return the same field for an infrared image that is resized by these factors."""
        return replace(self, extent=(self.extent[0] * factor_x, self.extent[1] * factor_y))

    def interpolate_toward(self, target: DisplacementField, weight: float) -> Self:
        """Interpolate linearly between this field (`weight` 0) and `target` (`weight` 1)."""
        shifts = self.shifts + weight * (target.shifts - self.shifts)
        distortion_change = weight * (target.radial_distortion - self.radial_distortion)
        return self.from_shifts(shifts, self.extent, self.radial_distortion + distortion_change)

    def compute_distances(self, other: DisplacementField) -> np.ndarray:
        """Return each control point's distance between two fields, in image sides."""
        return np.linalg.norm(other.shifts - self.shifts, axis=-1) / np.sqrt(np.prod(self.extent))

    def sample_shifts(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return HxWx2 shifts at HxW float32 infrared coordinates. The border is replicated.

        OpenCV rounds the coordinates to 1/32 of the control points' spacing.
        """
        columns, rows = self._to_control_coordinates(x, y)
        return cv2.remap(self.shifts, columns, rows, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)

    def displace_points(self, points: np.ndarray) -> np.ndarray:
        """Return p + shift(p) for Nx2 points p, without rounding so that it is invertible."""
        column_weights, row_weights = (
            np.maximum(1 - np.abs(coordinates[:, None] - np.arange(CONTROL_POINT_COUNT)), 0)
            for coordinates in self._to_control_coordinates(*points.T)
        )
        shifts = [
            np.vecdot(row_weights @ self.shifts[..., axis], column_weights) for axis in (0, 1)
        ]
        return points + np.stack(shifts, axis=1)

    def invert_points(self, displaced: np.ndarray) -> np.ndarray:
        """Solve p + shift(p) = `displaced` for Nx2 points p, by damped fixed-point iteration."""
        points = displaced.astype(np.float64)
        for _ in range(_MAX_INVERSION_ITERATIONS):
            residuals = displaced - self.displace_points(points)
            if not (np.abs(residuals) > _INVERSION_TOLERANCE).any():
                break
            points += _INVERSION_DAMPING * residuals
        return points

    def compute_insets(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the (left, top) and (right, bottom) margins that may sample outside the image."""
        dx, dy = self.shifts.transpose(2, 0, 1)
        left_top = -dx[:, 0].min(), -dy[0].min()
        right_bottom = dx[:, -1].max(), dy[-1].max()
        return np.maximum(left_top, 0), np.maximum(right_bottom, 0)

    def _to_control_coordinates(self, x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
        """Convert infrared coordinates to clipped, fractional column and row indices."""
        last_index = CONTROL_POINT_COUNT - 1
        return [
            ((coordinates + 0.5) * (last_index / length)).clip(0, last_index)
            for coordinates, length in zip((x, y), self.extent, strict=True)
        ]


def build_control_points(extent: Extent) -> np.ndarray:
    """Return (rows, columns, 2) infrared coordinates, spanning the image's outer corners."""
    axes = (np.linspace(0, length, CONTROL_POINT_COUNT) - 0.5 for length in extent)
    return np.stack(np.meshgrid(*axes), axis=-1)


@lru_cache(maxsize=4)
def compute_radial_basis(extent: Extent) -> np.ndarray:
    """Return the control points' shifts for a radial distortion coefficient of 1.

    The shift is p (r^2 - c), with p relative to the image's center and r = 1 at its corners.
    c = mean(r^4) / mean(r^2) cancels the mean change of scale, so that the rig's matrix alone
    remains the best linear fit.
    """
    points = build_control_points(extent) - (np.array(extent) - 1) / 2
    squared_radii = (points**2).sum(axis=-1, keepdims=True)
    squared_radii /= squared_radii.max()
    return points * (squared_radii - (squared_radii**2).mean() / squared_radii.mean())
