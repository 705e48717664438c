"""Overlay of the visible image's edges and text on a false-color thermal image.

The edges are the band-pass detail of the visible luma. All arithmetic is in 8 bits, for speed.
"""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from daaf.core.pyramid import downsample_2x
from daaf.core.tiling import pad_to_multiple

_DENSITY_CELL_SIZE = 8  # Three pyramid levels.
_KERNEL_3X3 = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class EdgeOverlayConfig:
    """Parameters of the edge overlay. Intensities and opacities are on 0..255.

    Attributes:
        image_side_per_stroke: The image's shorter side divided by this is the widest stroke that
            the band-pass filter keeps.
        stroke_width_limits: Bounds of that width, in output pixels.
        detail_threshold: Detail below this intensity, plus `noise_sigmas` standard deviations of
            the visible noise, is discarded.
        noise_sigmas: See `detail_threshold`.
        half_opacity_detail: The detail intensity that gives half of the maximum opacity.
        max_dark_opacity: For lines that are darker than their surroundings, at full strength.
        max_bright_opacity: For lines that are brighter.
        thermal_edge_limits: Palette steps across three thermal pixels, between which the overlay's
            weight falls from 1 to `thermal_edge_weight`.
        thermal_edge_weight: Above 0, so that text on a hot part stays legible.
        max_parallax: Distance between a thermal edge and the same visible edge, as a fraction of
            the thermal image's longer side.
        texture_limits: Mean opacities between which the weight falls from 1 to `texture_weight`.
        texture_weight: Dense edges, such as foliage, would otherwise hide the palette.
    """

    image_side_per_stroke: int = 300
    stroke_width_limits: tuple[int, int] = 2, 4
    detail_threshold: float = 1.0
    noise_sigmas: float = 2.5
    half_opacity_detail: float = 10
    max_dark_opacity: int = 255
    max_bright_opacity: int = 150
    thermal_edge_limits: tuple[int, int] = 18, 70
    thermal_edge_weight: float = 0.3
    max_parallax: float = 0.008
    texture_limits: tuple[int, int] = 9, 34
    texture_weight: float = 0.15


DEFAULT_CONFIG = EdgeOverlayConfig()


def compute_edge_weight(
    palette_indices: np.ndarray, strength: float, config: EdgeOverlayConfig = DEFAULT_CONFIG
) -> np.ndarray:
    """Compute the overlay's weight, which is low near thermal edges.

    Parallax displaces a visible edge from its thermal counterpart, so drawing both would double it.

    Args:
        palette_indices: HxW uint8 on the thermal grid.
        strength: 0..1, the weight away from thermal edges.
        config: Parameters.

    Returns:
        HxW uint8 on the thermal grid, where 255 is full weight.
    """
    radius = max(round(config.max_parallax * max(palette_indices.shape)), 1)
    gradient = cv2.morphologyEx(palette_indices, cv2.MORPH_GRADIENT, _KERNEL_3X3)
    gradient = cv2.dilate(gradient, np.ones((2 * radius + 1, 2 * radius + 1), np.uint8))
    lookup_table = _build_falloff_table(config.thermal_edge_limits, config.thermal_edge_weight)
    return cv2.LUT(cv2.blur(gradient, (3, 3)), (strength * lookup_table).astype(np.uint8))


def overlay_edges(
    image: np.ndarray,
    luma: np.ndarray,
    weight: np.ndarray,
    noise_sigma: float,
    detail_gain: float,
    config: EdgeOverlayConfig = DEFAULT_CONFIG,
) -> np.ndarray:
    """Draw the edges of `luma` on `image`. Borders are reflected.

    Args:
        image: HxWx3 uint8 RGB, the false-color thermal image.
        luma: HxW uint8, the visible image on the same grid.
        weight: HxW uint8 from `compute_edge_weight`, on the same grid.
        noise_sigma: Standard deviation of the noise in `luma`, on 0..255.
        detail_gain: Amplifies the detail of a dark visible image; 1 in daylight.
        config: Parameters.

    Returns:
        A new HxWx3 uint8 RGB image.
    """
    min_width, max_width = config.stroke_width_limits
    image_side = min(luma.shape)
    stroke_width = min(max(round(image_side / config.image_side_per_stroke), min_width), max_width)
    local_mean = cv2.blur(luma, (2 * stroke_width + 1, 2 * stroke_width + 1))
    smoothed = cv2.GaussianBlur(luma, (3, 3), 0.7)
    # The arguments are rounded so that the frames of a clip share cached tables.
    dark_table, bright_table = _build_opacity_tables(
        round(noise_sigma, 1), round(detail_gain, 2), config
    )
    dark_opacity = cv2.LUT(cv2.subtract(local_mean, smoothed), dark_table)
    bright_opacity = cv2.LUT(cv2.subtract(smoothed, local_mean), bright_table)
    weight = _multiply_uint8(weight, _compute_texture_weight(dark_opacity, config))
    transmittance = cv2.bitwise_not(_multiply_uint8(dark_opacity, weight))
    highlight = _multiply_uint8(bright_opacity, weight)
    # Multiplying all channels alike preserves the hue, which encodes the temperature.
    shaded = _multiply_uint8(image, cv2.cvtColor(transmittance, cv2.COLOR_GRAY2RGB))
    return cv2.add(shaded, cv2.cvtColor(highlight, cv2.COLOR_GRAY2RGB), shaded)


def _multiply_uint8(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return cv2.multiply(first, second, scale=1 / 255)


def _compute_texture_weight(opacity: np.ndarray, config: EdgeOverlayConfig) -> np.ndarray:
    height, width = opacity.shape
    cell_means = downsample_2x(downsample_2x(downsample_2x(pad_to_multiple(opacity))))
    lookup_table = _build_falloff_table(config.texture_limits, config.texture_weight)
    weight = cv2.LUT(cv2.blur(cell_means, (5, 5)), lookup_table)
    return cv2.resize(weight, None, fx=_DENSITY_CELL_SIZE, fy=_DENSITY_CELL_SIZE)[:height, :width]


@lru_cache(maxsize=2)
def _build_falloff_table(limits: tuple[int, int], min_weight: float) -> np.ndarray:
    """Build a lookup table that falls linearly from 255 to `255 * min_weight` between `limits`."""
    return np.interp(np.arange(256), limits, (255, 255 * min_weight)).astype(np.uint8)


@lru_cache(maxsize=8)
def _build_opacity_tables(
    noise_sigma: float, detail_gain: float, config: EdgeOverlayConfig
) -> list[np.ndarray]:
    """Build the dark and bright lookup tables: a soft threshold, then a saturating curve."""
    excess = np.arange(256) - config.detail_threshold - config.noise_sigmas * noise_sigma
    detail = detail_gain * np.maximum(excess, 0)
    saturation = detail / (detail + config.half_opacity_detail)
    return [
        (max_opacity * saturation).round().astype(np.uint8)
        for max_opacity in (config.max_dark_opacity, config.max_bright_opacity)
    ]
