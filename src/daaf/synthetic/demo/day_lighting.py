"""Shades a canvas under the sun and a partly cloudy sky, with shadows and haze."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from daaf.synthetic.demo.canvas import SKY_DEPTH, Canvas, Point
from daaf.synthetic.demo.shading import (
    apply_camera_response,
    compute_texture_factor,
    compute_thermal_levels,
    resize_area,
)

_TO_SUN = np.array([0.6, 0.6, -0.53], np.float32)  # A unit vector: right, up, behind the camera.
# Linear RGB.
_SUNLIGHT = np.array([2.0, 1.75, 1.35], np.float32)
_AMBIENT_LIGHT = np.array([0.36, 0.45, 0.6], np.float32)
_ZENITH_COLOR = np.array([0.1, 0.36, 1.3], np.float32)
_HORIZON_COLOR = np.array([0.85, 1.25, 1.9], np.float32)
_CLOUD_COLOR = np.array([2.3, 2.3, 2.3], np.float32)
_SOLAR_HEATING = 22  # Thermal levels added to a surface that faces the sun.
_MAX_SHADOW_DEPTH = 40.0  # Meters. More distant surfaces cast no shadow.


@dataclass(frozen=True)
class ThermalAnomaly:
    """An ellipsoid in which surfaces are offset by `thermal_offset` levels, in infrared only."""

    center: Point
    radii: Point
    thermal_offset: float


def render_day(
    canvas: Canvas,
    anomalies: Sequence[ThermalAnomaly],
    size: tuple[int, int],
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the noise-free thermal and RGB images at `size` (width, height), on 0..255."""
    positions, normals = canvas.compute_positions(), canvas.gather_values(canvas.normals)
    texture_factor = compute_texture_factor(canvas, positions, normals)
    insolation = np.maximum(normals @ _TO_SUN, 0) * _compute_sun_visibility(canvas, positions)
    is_surface = canvas.depth < SKY_DEPTH

    albedo = canvas.gather_attribute("color") * texture_factor[..., None]
    irradiance = _AMBIENT_LIGHT + resize_area(insolation, size)[..., None] * _SUNLIGHT
    radiance = resize_area(albedo, size) * irradiance
    haze = resize_area(is_surface * (1 - np.exp(-((canvas.depth / 520) ** 1.5))), size)[..., None]
    sky_thermal, sky_radiance = _render_sky(canvas, size, rng)
    sky_coverage = resize_area(np.float32(1) - is_surface, size)
    radiance += haze * (_HORIZON_COLOR - radiance) + sky_coverage[..., None] * sky_radiance

    surface_thermal = compute_thermal_levels(canvas, texture_factor) + _SOLAR_HEATING * insolation
    thermal = resize_area(is_surface * surface_thermal, size) + sky_coverage * sky_thermal
    coordinates = [cv2.resize(axis, size, interpolation=cv2.INTER_NEAREST) for axis in positions]
    for anomaly in anomalies:
        axes = zip(coordinates, anomaly.center, anomaly.radii, strict=True)
        squared_distance = sum(((axis - center) / radius) ** 2 for axis, center, radius in axes)
        thermal += anomaly.thermal_offset * np.exp(-(np.minimum(squared_distance, 4) ** 2))
    return thermal, apply_camera_response(np.maximum(radiance, 0))


def _compute_sun_visibility(canvas: Canvas, positions: Sequence[np.ndarray]) -> np.ndarray:
    """Return (H, W), 0 in shadow and 1 in sunlight, from a shadow map of the visible surfaces."""
    is_near = canvas.depth < _MAX_SHADOW_DEPTH
    if not is_near.any():
        return np.ones_like(canvas.depth)
    # Points on one sun ray project to one texel of the ground plane, and only the highest is lit.
    x, y, z = positions
    texel_size = 0.6 * _MAX_SHADOW_DEPTH / canvas.focal_length
    column = (x - y * (_TO_SUN[0] / _TO_SUN[1])) / texel_size
    row = (z - y * (_TO_SUN[2] / _TO_SUN[1])) / texel_size
    column, row = (np.where(is_near, axis - axis[is_near].min(), 0) for axis in (column, row))
    shadow_map: np.ndarray = np.zeros((int(row.max()) + 2, int(column.max()) + 2), np.float32)
    texels = tuple(np.rint(axis[is_near]).astype(int) for axis in (row, column))
    np.maximum.at(shadow_map, texels, y[is_near])
    shadow_map = cv2.morphologyEx(shadow_map, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    occluder_height = cv2.remap(shadow_map, column, row, cv2.INTER_LINEAR) - y
    visibility = np.clip(2 - is_near * occluder_height / (4 * texel_size), 0, 1)
    return cv2.GaussianBlur(visibility, (0, 0), 1.5)


def _render_sky(
    canvas: Canvas, size: tuple[int, int], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sky's thermal levels and linear RGB. Clouds and the horizon are the warmest."""
    elevation = np.clip(resize_area(canvas.ray_y, (1, size[1])) / 0.37, 0, 1) ** 0.6
    fractal_noise = np.zeros(size[::-1], np.float32)
    for octave in range(5):
        noise = rng.standard_normal((12 << octave, 6 << octave), np.float32)
        fractal_noise += 0.5**octave * cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC)
    cloud_cover = np.clip(0.7 * (fractal_noise - 0.3), 0, 1) ** 1.5 * np.minimum(2 * elevation, 1)
    clear_sky = _HORIZON_COLOR * (_ZENITH_COLOR / _HORIZON_COLOR) ** elevation[..., None]
    thermal = 50 - 38 * elevation + 30 * cloud_cover
    return thermal, clear_sky + cloud_cover[..., None] * (_CLOUD_COLOR - clear_sky)
