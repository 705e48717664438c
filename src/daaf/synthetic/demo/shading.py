"""The shading steps that the day and the night scene have in common."""

import cv2
import numpy as np

from daaf.synthetic.demo.canvas import SKY_DEPTH, Canvas

_AIR_THERMAL_LEVEL = 60
_THERMAL_EXTINCTION_DISTANCE = 170  # Meters.


def resize_area(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def apply_camera_response(radiance: np.ndarray) -> np.ndarray:
    """Map linear radiance to 0..255, with a highlight roll-off and gamma 1.9."""
    return 255 * (1 - np.exp(-1.3 * radiance)) ** (1 / 1.9)


def compute_thermal_levels(canvas: Canvas, texture_factor: np.ndarray) -> np.ndarray:
    """Return (H, W) thermal intensities, attenuated toward the air's level with distance."""
    levels = canvas.gather_attribute("thermal_level")
    levels += canvas.gather_attribute("thermal_gain") * (texture_factor - 1)
    transmittance = np.exp(canvas.depth / -_THERMAL_EXTINCTION_DISTANCE)
    air_weight = np.where(canvas.depth < SKY_DEPTH, 1 - transmittance, 0)
    return levels + air_weight * (_AIR_THERMAL_LEVEL - levels)


def compute_texture_factor(
    canvas: Canvas, positions: tuple[np.ndarray, ...], normals: np.ndarray
) -> np.ndarray:
    """Return each pixel's texture times its shade, near 1, by box mapping.

    Args:
        canvas: The rasterized scene.
        positions: World x, y and z, each (H, W).
        normals: (H, W, 3) unit vectors; their dominant axis selects the texture coordinates.
    """
    x, y, z = positions
    u = np.where(np.abs(normals[..., 0]) > 0.7, z, x)
    v = np.where(np.abs(normals[..., 1]) > 0.7, z, y)
    textures = list(dict.fromkeys(material.texture for material in canvas.materials))
    surface_textures = [textures.index(material.texture) for material in canvas.materials]
    texture_index = np.array(surface_textures, np.uint8)[canvas.surface_index]
    factor = canvas.shade.copy()
    for index, texture in enumerate(textures):
        if texture is not None:
            mask = texture_index == index
            factor[mask] *= texture(u[mask], v[mask])
    return factor
