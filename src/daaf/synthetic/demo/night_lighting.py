"""Shades a canvas under point lights, with a Blinn-Phong model and bloom."""

from dataclasses import dataclass

import cv2
import numpy as np

from daaf.synthetic.demo.canvas import Canvas, Color, Point
from daaf.synthetic.demo.shading import (
    apply_camera_response,
    compute_texture_factor,
    compute_thermal_levels,
    resize_area,
)

_AMBIENT_LIGHT = np.array([0.016, 0.018, 0.027], np.float32)


@dataclass(frozen=True)
class Light:
    position: Point
    color: Color  # Linear RGB intensity.
    direction: Point | None = None  # The unit axis of a spotlight; None is omnidirectional.


def render_night(
    canvas: Canvas, lights: list[Light], size: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the noise-free thermal and RGB images at `size` (width, height), on 0..255."""
    positions = canvas.compute_positions()
    normals = canvas.gather_values(canvas.normals)
    texture_factor = compute_texture_factor(canvas, positions, normals)

    # Illumination varies slowly, so half the resolution is enough.
    coarse_positions = [axis[::2, ::2] for axis in positions]
    diffuse, specular = (
        cv2.resize(term, size)
        for term in _compute_illumination(canvas, lights, coarse_positions, normals[::2, ::2])
    )
    gloss = canvas.gather_attribute("gloss") * texture_factor**3
    radiance = resize_area(canvas.gather_attribute("color"), size) * diffuse
    radiance += resize_area(canvas.gather_attribute("emission"), size)
    radiance += resize_area(gloss, size)[..., None] * specular
    radiance *= resize_area(np.maximum(texture_factor, 0), size)[..., None]
    radiance += _compute_bloom(radiance)
    thermal = resize_area(compute_thermal_levels(canvas, texture_factor), size)
    return cv2.GaussianBlur(thermal, (0, 0), 0.65), apply_camera_response(radiance)


def _compute_dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the dot product along axis 0."""
    return np.einsum("i...,i...->...", first, second)


def _compute_illumination(
    canvas: Canvas, lights: list[Light], positions: list[np.ndarray], normals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the diffuse and the specular term, each (h, w, 3) linear RGB."""
    point, normal = np.stack(positions), np.moveaxis(normals, -1, 0).copy()
    to_camera = canvas.camera_position[:, None, None] - point
    to_camera /= np.sqrt(_compute_dot(to_camera, to_camera))
    diffuse, specular = [0.75 + 0.25 * normal[1]], []  # The first diffuse term is the ambient one.
    for light in lights:
        to_light = np.array(light.position, np.float32)[:, None, None] - point
        squared_distance = _compute_dot(to_light, to_light)
        to_light /= np.sqrt(squared_distance)
        attenuation = 1 / (squared_distance + 1)
        halfway = to_light + to_camera
        halfway_length = np.sqrt(_compute_dot(halfway, halfway) + 1e-6)
        halfway_cosine = np.minimum(_compute_dot(halfway, normal) / halfway_length, 1)
        specular.append(0.9 * attenuation * np.exp(np.maximum(70 * (halfway_cosine - 1), -30)))
        if light.direction is not None:
            spot_cosine = -_compute_dot(np.array(light.direction, np.float32), to_light)
            attenuation *= 0.02 + np.maximum(spot_cosine, 0) ** 3
        diffuse.append(attenuation * np.maximum(0.12 + 0.88 * _compute_dot(to_light, normal), 0.06))
    colors = np.array([_AMBIENT_LIGHT, *(light.color for light in lights)], np.float32)
    return np.tensordot(diffuse, colors, (0, 0)), np.tensordot(specular, colors[1:], (0, 0))


def _compute_bloom(radiance: np.ndarray) -> np.ndarray:
    """Return the lens glare to add. It is computed at a fixed size, so it scales with the image."""
    height, width = radiance.shape[:2]
    small = resize_area(radiance, (213, 160))
    halo = 0.09 * cv2.GaussianBlur(small, (0, 0), 1.5) + 0.08 * cv2.GaussianBlur(small, (0, 0), 6)
    return cv2.resize(halo, (width, height))
