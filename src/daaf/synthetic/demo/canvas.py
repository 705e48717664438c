"""A z-buffer rasterizer. Coordinates are in meters: x right, y up, z away from the camera."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

type Point = tuple[float, float, float]
type Color = tuple[float, float, float]
type Texture = Callable[[np.ndarray, np.ndarray], np.ndarray]

SKY_DEPTH = 400.0
_HORIZON_FRACTION = 0.47  # Of the image height, from the top.
_BILLBOARD_NORMAL = (0.0, 0.3, -0.95)
_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Material:
    """The appearance of a surface in both modalities.

    Attributes:
        color: Linear RGB reflectance.
        thermal_level: Intensity in the thermal image, on 0..255.
        emission: Linear RGB radiance that it emits.
        texture: Maps surface coordinates (u, v) in meters to a factor near 1.
        thermal_gain: Thermal levels per unit of that factor.
        gloss: The weight of the specular reflection.
    """

    color: Color
    thermal_level: float
    emission: Color = (0.0, 0.0, 0.0)
    texture: Texture | None = None
    thermal_gain: float = 20.0
    gloss: float = 0.0


class Canvas:
    """A G-buffer for deferred shading, seen by a pinhole camera that looks along z.

    Attributes:
        depth: (H, W) distance along z, `SKY_DEPTH` where nothing is drawn.
        shade: (H, W) brightness factor of curved surfaces and billboards.
        surface_index: (H, W) index into `materials` and `normals`; 0 is the sky.
        ray_x: (W,) x of each column's ray at unit depth.
        ray_y: (H, 1) y of each row's ray at unit depth.
    """

    def __init__(self, width: int, height: int, camera_position: Point, sky: Material) -> None:
        self.camera_position = np.array(camera_position, np.float32)
        self.focal_length = 0.95 * max(width, height * 4 / 3)
        self.principal_point = np.array([width / 2, height * _HORIZON_FRACTION], np.float32)
        center_x, center_y = self.principal_point
        self.ray_x = (np.arange(width, dtype=np.float32) - center_x) / self.focal_length
        self.ray_y = (center_y - np.arange(height, dtype=np.float32))[:, None] / self.focal_length
        self.depth = np.full((height, width), SKY_DEPTH, np.float32)
        self.shade = np.ones((height, width), np.float32)
        self.surface_index = np.zeros((height, width), np.int32)
        self.materials = [sky]
        self.normals: list[Sequence[float]] = [_BILLBOARD_NORMAL]

    def draw_polygon(self, vertices: Sequence[Point], material: Material) -> None:
        """Draw a planar polygon. It covers earlier polygons in the same plane."""
        points = np.array(vertices, np.float32) - self.camera_position
        pixels = self._project_points(points)
        if (region := self._clip_bounds(pixels.min(0), pixels.max(0))) is None:
            return
        rows, columns = region
        normal = np.cross(points[1] - points[0], points[-1] - points[0])
        normal /= np.copysign(np.linalg.norm(normal), -normal @ points[0])
        mask = np.zeros(self.depth[region].shape, np.uint8)
        outline = (pixels - (columns.start, rows.start)) * 2**_SUBPIXEL_BITS
        cv2.fillPoly(mask, [outline.astype(np.int32)], (1,), shift=_SUBPIXEL_BITS)
        ray_dot = normal[0] * self.ray_x[columns] + (normal[1] * self.ray_y[rows] + normal[2])
        depth = (normal @ points[0]) / np.minimum(ray_dot, -1e-6)
        self._write_fragments(region, mask.view(bool), depth, 1.0, material, normal.tolist())

    def draw_box(self, low: Point, high: Point, material: Material) -> None:
        """Draw the front faces of the axis-aligned box from `low` to `high`, which may be flat."""
        for axis in range(3):
            first, second = (other for other in range(3) if other != axis)
            if low[first] == high[first] or low[second] == high[second]:
                continue
            if low[axis] <= self.camera_position[axis] <= high[axis]:
                continue
            nearest = low if self.camera_position[axis] < low[axis] else high
            vertices = np.array([nearest] * 4, float)
            vertices[:, first] = low[first], high[first], high[first], low[first]
            vertices[:, second] = low[second], low[second], high[second], high[second]
            self.draw_polygon(vertices.tolist(), material)

    def draw_capsule(
        self, start: Point, end: Point, radii: tuple[float, float], material: Material
    ) -> None:
        """Draw a tapered capsule at the depth of `start`; a sphere if `end` equals `start`."""
        points = np.array([start, end], np.float32) - self.camera_position
        (start_pixel, end_pixel), distance = self._project_points(points), points[0, 2]
        start_radius, end_radius = (radius * self.focal_length / distance for radius in radii)
        max_radius = max(start_radius, end_radius)
        region = self._clip_bounds(
            np.minimum(start_pixel, end_pixel) - max_radius,
            np.maximum(start_pixel, end_pixel) + max_radius,
        )
        if region is None:
            return
        y, x = np.ogrid[region]
        x, y, axis = x - start_pixel[0], y - start_pixel[1], end_pixel - start_pixel
        fraction = np.clip((x * axis[0] + y * axis[1]) / (axis @ axis + 1e-6), 0, 1)
        local_radius = start_radius + fraction * (end_radius - start_radius)
        radial = np.hypot(x - fraction * axis[0], y - fraction * axis[1]) / local_radius
        elevation = np.sqrt(np.maximum(1 - radial**2, 0))
        depth, shade = distance - elevation * radii[0], 0.45 + 0.55 * elevation
        self._write_fragments(region, radial < 1, depth, shade, material, _BILLBOARD_NORMAL)

    def draw_billboard(
        self, sprite: np.ndarray, low: Point, high: Point, material: Material
    ) -> None:
        """Draw a camera-facing sprite of shade factors; values up to 0.3 are transparent."""
        points = np.array([low, high], np.float32) - self.camera_position
        (left, bottom), (right, top) = self._project_points(points)
        if (region := self._clip_bounds(np.array([left, top]), np.array([right, bottom]))) is None:
            return
        rows, columns = region
        scale_x, scale_y = (right - left) / sprite.shape[1], (bottom - top) / sprite.shape[0]
        matrix = np.array([[scale_x, 0, left - columns.start], [0, scale_y, top - rows.start]])
        shade = cv2.warpAffine(sprite, matrix, self.depth[region].shape[::-1])
        depth = points[0, 2]
        self._write_fragments(region, shade > 0.3, depth, shade, material, _BILLBOARD_NORMAL)

    def gather_values(self, values: Sequence) -> np.ndarray:
        """Map one scalar or vector per surface to a float32 image (H, W[, C])."""
        return np.take(np.array(values, np.float32), self.surface_index, axis=0)

    def gather_attribute(self, name: str) -> np.ndarray:
        """Return the `Material` attribute `name` at each pixel."""
        return self.gather_values([getattr(material, name) for material in self.materials])

    def compute_positions(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the world x, y and z at each pixel, each (H, W)."""
        x, y, z = self.camera_position
        return x + self.ray_x * self.depth, y + self.ray_y * self.depth, z + self.depth

    def _project_points(self, points: np.ndarray) -> np.ndarray:
        """Map camera coordinates (N, 3) to pixels (N, 2), whose y points down."""
        offsets = self.focal_length * points[:, :2] / points[:, 2:]
        return self.principal_point + offsets * np.array([1, -1], np.float32)

    def _clip_bounds(self, low: np.ndarray, high: np.ndarray) -> tuple[slice, slice] | None:
        """Return the rows and columns of a bounding box, or None if it is outside the canvas."""
        height, width = self.depth.shape
        columns = slice(max(int(low[0]), 0), min(int(high[0]) + 2, width))
        rows = slice(max(int(low[1]), 0), min(int(high[1]) + 2, height))
        return (rows, columns) if columns.start < columns.stop and rows.start < rows.stop else None

    def _write_fragments(
        self,
        region: tuple[slice, slice],
        mask: np.ndarray,
        depth: np.ndarray | float,
        shade: np.ndarray | float,
        material: Material,
        normal: Sequence[float],
    ) -> None:
        """Write the masked pixels that pass the depth test, which favors later surfaces by 0.1%."""
        mask = mask & (depth < self.depth[region] * 1.001)
        np.copyto(self.depth[region], depth, where=mask)
        np.copyto(self.shade[region], shade, where=mask)
        np.copyto(self.surface_index[region], len(self.materials), where=mask)
        self.materials.append(material)
        self.normals.append(normal)
