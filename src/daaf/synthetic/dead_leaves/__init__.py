"""Noise-free training pairs from the dead leaves model: random textured shapes that occlude.

They have the statistics of photographs: edges at every scale, fine texture, flat regions, thin
lines and points. Weights trained on them are bound by no data set's license.
"""

import cv2
import numpy as np
from numpy.random import Generator

from daaf.core.arrays import to_uint8
from daaf.synthetic.dead_leaves.layout import (
    HEIGHT,
    WIDTH,
    Layout,
    generate_value_noise,
    sample_log_uniform,
)

__all__ = ["generate_pair"]

_TEXTURE_SCALES = (1.0, 1.6, 3, 6, 14)  # Feature sizes, in pixels.


def generate_pair(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return registered uint8 infrared (384, 512) and RGB (384, 512, 3) images for `seed`."""
    rng = np.random.default_rng(seed)
    layout = Layout(rng)
    return to_uint8(_render_infrared(layout, rng)), to_uint8(_render_visible(layout, rng))


def _generate_texture(layout: Layout, rng: Generator) -> np.ndarray:
    """Return an (H, W) texture of about unit amplitude, with a random spectrum for each shape."""
    shape_count = layout.shape_count
    is_textured = rng.random(shape_count) < rng.choice([0.3, 0.7, 1, 1])
    amplitudes = is_textured * rng.lognormal(0, 0.5, shape_count)
    amplitudes[layout.SKY_LABEL] = 0
    spectral_slope = rng.uniform(0, 0.6)
    texture = np.zeros((HEIGHT, WIDTH), np.float32)
    for scale in _TEXTURE_SCALES:
        octave = generate_value_noise(rng, scale, scale * rng.choice([1, 1, 0.5, 2.5]))
        if rng.random() < 0.3:  # Gravel and foliage have heavier tails than Gaussian noise.
            octave *= np.abs(octave) * 0.7
        weights = amplitudes * rng.exponential(0.5, shape_count) * (scale / 3) ** spectral_slope
        texture += octave * layout.rasterize_values(weights)
    return texture


def _render_visible(layout: Layout, rng: Generator) -> np.ndarray:
    """Return albedo times texture times illumination, plus point lights, as unclipped RGB."""
    shape_count = layout.shape_count
    saturation = rng.choice([0.03, 0.1, 0.3], shape_count, p=[0.5, 0.35, 0.15])
    saturation *= rng.uniform(0.4, 1.5)
    log_brightness = rng.normal(0, rng.uniform(0.1, 0.6), (shape_count, 1))
    albedo = np.exp(log_brightness + saturation[:, None] * rng.normal(0, 1, (shape_count, 3)))
    albedo[layout.SKY_LABEL] *= rng.uniform(0.3, 2)
    texture_tint = rng.normal(0, 0.06, 3) + 1  # Texture is almost achromatic.
    log_texture = sample_log_uniform(rng, 0.02, 0.2) * _generate_texture(layout, rng).clip(-6, 6)
    log_shading = rng.uniform(0.05, 0.5) * generate_value_noise(rng, 150, 150)
    log_illumination = log_shading + np.log(rng.uniform(60, 150))
    cast_strength = rng.uniform(0, 0.1)
    color_cast = cast_strength * np.dstack([generate_value_noise(rng, 120, 120) for _ in range(3)])
    log_gain = log_texture[..., None] * texture_tint + log_illumination[..., None] + color_cast
    rgb = layout.rasterize_values(albedo) * np.exp(log_gain)
    lights = cv2.GaussianBlur(_generate_impulses(rng, 30, 40, 600), (0, 0), rng.uniform(0.5, 2))
    rgb += lights[..., None] * rng.uniform(1, 6, 3)
    return _simulate_optics(rgb.astype(np.float32), rng, rng.uniform(0.2, 0.9))


def _render_infrared(layout: Layout, rng: Generator) -> np.ndarray:
    """Return an ambient level with a few hot shapes, texture and point targets, unclipped."""
    shape_count = layout.shape_count
    is_hot = rng.random(shape_count) < rng.uniform(0.02, 0.1)
    hot_offsets = is_hot * rng.uniform(30, 160, shape_count)
    hot_offsets[: layout.BACKGROUND_COUNT] = 0
    ambient = rng.uniform(10, 170)
    variation = rng.laplace(0, sample_log_uniform(rng, 3, 25), shape_count)
    intensities = ambient + variation + hot_offsets
    intensities[layout.SKY_LABEL] = rng.uniform(0, ambient)
    drift = rng.uniform(2, 20) * generate_value_noise(rng, 130, rng.uniform(50, 130))
    image = layout.rasterize_values(intensities) + drift
    texture_amplitude = sample_log_uniform(rng, 0.7, 8) + layout.rasterize_values(hot_offsets) / 20
    image += texture_amplitude * _generate_texture(layout, rng)
    # Hot and cold points teach a network to keep a point target that noise cannot explain.
    image += _generate_impulses(rng, 200, 15, 400) - _generate_impulses(rng, 60, 15, 250)
    image = _simulate_optics(image, rng, rng.uniform(0.4, 1.5))
    return image + cv2.GaussianBlur(_generate_impulses(rng, 100, 20, 300), (5, 5), 0.55)


def _generate_impulses(
    rng: Generator, max_count: int, min_amplitude: float, max_amplitude: float
) -> np.ndarray:
    """Return an (H, W) image of zeros with random pixels of log-uniform amplitude."""
    image, count = np.zeros((HEIGHT, WIDTH), np.float32), rng.integers(max_count)
    amplitudes = min_amplitude * (max_amplitude / min_amplitude) ** rng.random(count)
    image.flat[rng.integers(image.size, size=count)] = amplitudes
    return image


def _simulate_optics(image: np.ndarray, rng: Generator, sigma: float) -> np.ndarray:
    """Blur by `sigma` pixels, and with probability 0.3 apply a camera's unsharp mask."""
    image = cv2.GaussianBlur(image, (0, 0), sigma)
    if rng.random() < 0.3:
        amount = rng.uniform(0.3, 1)
        image = image + amount * (image - cv2.GaussianBlur(image, (0, 0), rng.uniform(1, 4)))
    return image
