"""Puts a registered pair into random field conditions: sky, people, night, haze, glare and padding.

Dead leaves scenes have the statistics of photographs, but not the situations in which fusion has
to decide what to show. All images here are float32 on 0..255, and lengths scale with their width.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from daaf.core.arrays import to_uint8
from daaf.core.geometry import Size, get_image_size
from daaf.synthetic.dead_leaves.layout import sample_log_uniform
from daaf.synthetic.degradations import (
    compress_jpeg,
    generate_correlated_noise,
    reduce_resolution,
    shift_randomly,
)

type Pair = tuple[np.ndarray, np.ndarray]  # Thermal (H, W) and RGB (H, W, 3).


@dataclass(frozen=True)
class ConditionProbabilities:
    """The probability of each condition. Haze occurs only by day, and the rest independently."""

    sky: float = 0.4
    people: float = 0.75
    hidden_targets: float = 0.5
    point_targets: float = 0.8
    night: float = 0.45
    haze: float = 0.3
    blank_thermal: float = 0.04
    coarse_thermal: float = 0.4
    misregistration: float = 0.5
    padding: float = 0.2
    night_noise: float = 0.6
    day_noise: float = 0.2
    jpeg: float = 0.5


DEFAULT_PROBABILITIES = ConditionProbabilities()


def simulate_conditions(
    pair: Pair, size: Size, rng: Generator, chances: ConditionProbabilities = DEFAULT_PROBABILITIES
) -> Pair:
    """Return a uint8 pair of `size`. Only its visible image is noisy."""
    thermal, rgb = _resize_randomly(pair, size, rng)
    if rng.random() < chances.sky:
        _draw_sky(thermal, rgb, rng)
    if rng.random() < chances.people:
        for _ in range(rng.integers(1, 14)):
            _draw_person(thermal, rgb, rng)
    if rng.random() < chances.hidden_targets:
        for _ in range(rng.integers(1, 12)):
            _draw_hidden_target(thermal, rng)

    if is_night := rng.random() < chances.night:
        rgb = _simulate_night(rgb, rng)
    else:
        rgb *= np.float32(rng.uniform(95, 165) / (rgb[::8, ::8].mean() + 1))
        if rng.random() < chances.haze:
            rgb = _simulate_haze(rgb, rng)
    rgb = rgb.clip(0, 255)
    if rng.random() < (chances.night_noise if is_night else chances.day_noise):
        rgb = _add_visible_noise(rgb, rng)
    if rng.random() < chances.jpeg:
        rgb = compress_jpeg(rgb, rng.uniform(60, 98), rng)

    if rng.random() < chances.coarse_thermal:
        thermal = reduce_resolution(thermal, sample_log_uniform(rng, 1.3, 5), rng)
    if rng.random() < chances.misregistration:
        thermal = shift_randomly(thermal, rng.uniform(0, size[0] / 200), rng)
    if rng.random() < chances.point_targets:
        thermal += _generate_point_targets(size, rng)
    if rng.random() < chances.blank_thermal:
        thermal = rng.normal(rng.uniform(20, 235), 1, thermal.shape).astype(np.float32)
    elif rng.random() < chances.padding:
        _draw_padding(thermal, rng)
    return to_uint8(thermal), to_uint8(rgb)


def _generate_field(rng: Generator, size: Size, feature_count: float) -> np.ndarray:
    """Return smooth noise of about unit variance, with `feature_count` features across."""
    shape = round(feature_count * size[1] / size[0]) + 2, round(feature_count) + 2
    return cv2.resize(rng.standard_normal(shape, np.float32), size, interpolation=cv2.INTER_CUBIC)


def _resize_randomly(pair: Pair, size: Size, rng: Generator) -> Pair:
    """Crop, flip and resize both images, and vary their contrast, texture and saturation."""
    width, height = get_image_size(pair[0])
    scale = min(width / size[0], height / size[1]) * rng.uniform(0.7, 1)
    crop_width, crop_height = (max(round(scale * side), 1) for side in size)
    left, top = rng.integers(width - crop_width + 1), rng.integers(height - crop_height + 1)
    direction = rng.choice([-1, 1])
    thermal, rgb = (
        cv2.resize(
            image[top : top + crop_height, left : left + crop_width][:, ::direction],
            size,
            interpolation=cv2.INTER_CUBIC if scale < 1 else cv2.INTER_AREA,
        ).astype(np.float32)
        for image in pair
    )
    gray = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    if rng.random() < 0.5:  # In the sun, brightness and temperature are correlated.
        thermal += np.float32(rng.normal(0, 0.25)) * (gray - gray.mean())
    thermal = (thermal - thermal.mean()) * sample_log_uniform(rng, 0.5, 2) + rng.uniform(35, 150)
    if rng.random() < 0.7:  # Upsampling leaves no detail at the scale of a pixel.
        detail = gray - cv2.blur(gray, (5, 5))
        texture = np.roll(cv2.resize(np.tile(detail, (2, 2)), size), rng.integers(size[0]), 1)
        rgb += (rng.uniform(0, 1.5) * detail + rng.uniform(0, 1) * texture)[..., None]
    saturation = sample_log_uniform(rng, 0.5, 2)
    color_matrix = saturation * np.eye(3) + (1 - saturation) / 3
    return thermal, cv2.transform(rgb, color_matrix).clip(0)


def _blend_region(image: np.ndarray, content: np.ndarray, alpha: np.ndarray) -> None:
    image += (alpha if image.ndim == 2 else alpha[..., None]) * (content - image)


def _draw_sky(thermal: np.ndarray, rgb: np.ndarray, rng: Generator) -> None:
    """Draw a cold, usually bright sky above a skyline of buildings, trees and poles."""
    width, height = size = get_image_size(thermal)
    skyline = np.full(width, rng.uniform(0.1, 0.55) * height, np.float32)
    for feature_count in (4, 30, 150):
        amplitude = rng.uniform(0, 0.25) * height / feature_count**0.7
        skyline += amplitude * _generate_field(rng, (width, 1), feature_count)[0]
    for _ in range(rng.integers(10)):
        left, length = rng.integers(width), round(width * sample_log_uniform(rng, 0.003, 0.25))
        skyline[left : left + length] = skyline[left] - rng.uniform(0, 0.4) * height
    rows = np.arange(height, dtype=np.float32)[:, None]
    alpha = cv2.GaussianBlur((skyline - rows).clip(0, 1), (0, 0), rng.uniform(0.5, 1.3))
    clouds = _generate_field(rng, size, rng.uniform(2, 12))
    temperature = rng.uniform(0, 0.8) * thermal.mean() + rng.uniform(0, 60) * rows / height
    _blend_region(thermal, temperature + rng.uniform(0, 8) * clouds, alpha)
    color = np.float32(rng.uniform(0.4, 2.5) * rgb[::8, ::8].mean() * np.linspace(0.85, 1.1, 3))
    _blend_region(rgb, (1 + rng.uniform(0, 0.08) * clouds)[..., None] * color, alpha)


def _select_box(image: np.ndarray, size: Size, rng: Generator) -> tuple[slice, slice]:
    top, left = (rng.integers(image.shape[axis] - size[1 - axis] + 1) for axis in (0, 1))
    return slice(top, top + size[1]), slice(left, left + size[0])


def _draw_person(thermal: np.ndarray, rgb: np.ndarray, rng: Generator) -> None:
    """Draw a warm figure with a head, a torso and limbs, often in dark clothes."""
    height = round(len(thermal) * sample_log_uniform(rng, 0.04, 0.4)) + 4
    size = height // 2 + 4, height
    box, warmth = _select_box(thermal, size, rng), rng.uniform(20, 170)
    ambient, brightness = thermal[box].mean(), rgb[box].mean()
    # Each part is an ellipse: center x and y, width and length in heights, and its angle's spread.
    parts = [(side * 0.06, 0.72, 0.1, 0.5, 8) for side in (-1, 1)]
    parts += [(side * 0.13, 0.38, 0.06, 0.36, 12) for side in (-1, 1)]
    for x, y, part_width, length, spread in [
        *parts,
        (0, 0.36, 0.25, 0.42, 3),
        (0, 0.1, 0.12, 0.14, 0),
    ]:
        mask = np.zeros(size[::-1], np.uint8)
        center, axes = (
            (size[0] / 2 + x * height, y * height),
            (part_width * height, length * height),
        )
        cv2.ellipse(mask, (center, axes, rng.normal(0, spread)), 255, -1, cv2.LINE_AA)
        alpha = cv2.GaussianBlur(mask / np.float32(255), (0, 0), rng.uniform(0.5, 1.2))
        folds = _generate_field(rng, size, rng.uniform(2, 9))
        _blend_region(thermal[box], ambient + warmth * (rng.uniform(0.7, 1.2) + 0.1 * folds), alpha)
        color = brightness * sample_log_uniform(rng, 0.12, 1.6) * rng.lognormal(0, 0.15, 3)
        _blend_region(rgb[box], np.float32(color) * (1 + 0.12 * folds[..., None]), alpha)


def _draw_hidden_target(thermal: np.ndarray, rng: Generator) -> None:
    """Draw a warm or a cold patch that the visible image does not show."""
    width, height = (round(len(thermal) * sample_log_uniform(rng, 0.03, 0.25)) for _ in "xy")
    mask = np.zeros((height + 12, width + 12), np.float32)
    cv2.ellipse(mask, ((width / 2 + 6, height / 2 + 6), (width, height), 0), 1, -1)
    amplitude = sample_log_uniform(rng, 10, 120) * rng.choice([1, 1, -0.6])
    box = _select_box(thermal, get_image_size(mask), rng)
    thermal[box] += amplitude * cv2.GaussianBlur(mask, (0, 0), rng.uniform(0.6, 2.5))


def _generate_point_targets(size: Size, rng: Generator) -> np.ndarray:
    impulses = np.zeros(size[::-1], np.float32)
    count = rng.integers(impulses.size // 1200)
    impulses.flat[rng.integers(impulses.size, size=count)] = 15 * 10 ** rng.random(count)
    profile = np.exp(-0.5 * (np.arange(-2, 3) / rng.uniform(0.55, 0.9)) ** 2)
    return cv2.sepFilter2D(impulses, -1, profile, profile)


def _simulate_night(rgb: np.ndarray, rng: Generator) -> np.ndarray:
    """Light the scene unevenly and dimly, and add lamps with their glare."""
    size = get_image_size(rgb)
    log_light = rng.uniform(0.2, 1) * _generate_field(rng, size, rng.uniform(1, 6))
    rgb = rgb * np.exp(log_light)[..., None]
    color_cast = rng.lognormal(0, 0.15, 3)
    rgb *= np.float32(color_cast * sample_log_uniform(rng, 8, 100) / (rgb[::8, ::8].mean() + 1))
    for _ in range(rng.integers(8)):
        radius = round(size[1] * sample_log_uniform(rng, 0.02, 0.3))
        distance = np.hypot(*np.ogrid[-1 : 1 : 2j * radius, -1 : 1 : 2j * radius])
        glare = (1 - distance).clip(0) ** 2 / (0.02 + (distance / rng.uniform(0.1, 0.6)) ** 2)
        color = rng.uniform(10, 60) * rng.lognormal(0, 0.4, 3)
        rgb[_select_box(rgb, (2 * radius, 2 * radius), rng)] += glare[..., None] * color
    return rgb


def _simulate_haze(rgb: np.ndarray, rng: Generator) -> np.ndarray:
    """Blend with fog or smoke, whose density varies smoothly and grows toward the top."""
    size = get_image_size(rgb)
    distance = rng.uniform(0, 2) * np.linspace(1, -1, size[1], dtype=np.float32)[:, None]
    plumes = rng.uniform(0, 1.5) * _generate_field(rng, size, rng.uniform(1, 6))
    opacity = 1 - np.exp(-np.exp(distance + plumes + rng.uniform(-1, 1.2)))
    airlight = np.float32(rng.uniform(110, 240) * rng.lognormal(0, 0.03, 3))
    _blend_region(rgb, airlight, opacity)
    return rgb


def _add_visible_noise(rgb: np.ndarray, rng: Generator) -> np.ndarray:
    """Add signal-dependent noise, which is either achromatic or independent in each channel."""
    shape = rgb.shape if rng.random() < 0.5 else rgb.shape[:2]
    noise = np.atleast_3d(generate_correlated_noise(rng, shape, rng.uniform(0, 1)))
    shot_weight, sigma = rng.uniform(0, 0.8), sample_log_uniform(rng, 0.8, 7)
    return rgb + noise * sigma * np.sqrt(1 - shot_weight + shot_weight / 40 * rgb)


def _draw_padding(thermal: np.ndarray, rng: Generator) -> None:
    """Blacken slightly tilted margins, as registration by other software leaves them."""
    width, height = get_image_size(thermal)
    inward = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])
    corners = np.array([[0, 0], [width, 0], [width, height], [0, height]])
    margins = width * (rng.uniform(-0.015, 0.02, 2) * rng.choice([-1, 1], (2, 2)))
    insets = np.array([[margins[x, 0], margins[y, 1]] for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))])
    outline = corners + inward * (insets + rng.normal(0, width / 300, (4, 2)))
    mask = cv2.fillPoly(np.zeros((height, width), np.uint8), [outline.astype(np.int32)], 255)
    thermal *= cv2.GaussianBlur(mask, (0, 0), rng.uniform(0.3, 1)) / np.float32(255)
