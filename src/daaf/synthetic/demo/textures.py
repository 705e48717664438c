"""Procedural textures. Each `sample_*` maps surface coordinates in meters to a factor near 1."""

from functools import cache

import cv2
import numpy as np

_NOISE_TILE_SIZE = 256


@cache
def _generate_noise_tile() -> np.ndarray:
    """Return smooth, periodic noise of unit variance, with features about eight pixels wide."""
    white = np.random.default_rng(0).standard_normal((_NOISE_TILE_SIZE,) * 2, np.float32)
    smooth = cv2.GaussianBlur(np.pad(white, 8, "wrap"), (0, 0), 2)[8:-8, 8:-8]
    return smooth / smooth.std()


def _sample_noise(u: np.ndarray, v: np.ndarray, scale: float) -> np.ndarray:
    """Return zero-mean noise of unit variance, with features about `scale` meters wide."""
    column, row = ((axis * (8 / scale)).astype(np.int32) % _NOISE_TILE_SIZE for axis in (u, v))
    return _generate_noise_tile()[row, column]


def _sample_masonry(
    u: np.ndarray, v: np.ndarray, width: float, height: float, joint_width: float
) -> np.ndarray:
    """Return staggered rows of `width` x `height` blocks with dark joints, all in meters."""
    row = np.floor(v / height)
    position = u / width + row / 2
    column = np.floor(position)
    is_joint = (v / height - row < joint_width / height) | (position - column < joint_width / width)
    return 1 + 0.1 * _sample_noise(column, row, 1.1) - np.float32(0.42) * is_joint


def sample_plaster(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    return 1 + 0.05 * _sample_noise(u, v / 4, 0.6) + 0.04 * _sample_noise(u, v, 0.15)


def sample_brick(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    return _sample_masonry(u, v, 0.5, 0.19, 0.035) * sample_plaster(u, v)


def sample_paving(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    return _sample_masonry(v, u, 0.8, 0.5, 0.035) * sample_plaster(u, v)


def sample_tiles(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    return _sample_masonry(u, v, 0.32, 0.24, 0.045) * sample_plaster(u, v)


def sample_asphalt(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    tire_tracks = 0.06 * _sample_noise(u, v / 14, 0.6)
    return 1 + tire_tracks + 0.05 * _sample_noise(u, v, 0.7) + 0.09 * _sample_noise(u, v, 0.07)


def sample_grass(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    return 1 + 0.12 * _sample_noise(u, v, 1.2) + 0.2 * _sample_noise(u, v, 0.14)


def sample_lawn(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    stripes = 0.09 * np.tanh(4 * np.sin(u * 3.5))
    return 1 + stripes + 0.05 * _sample_noise(u, v, 1.2) + 0.13 * _sample_noise(u, v / 3, 0.05)


def sample_cloth(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    return 1 + 0.07 * _sample_noise(u + v / 2, v, 0.2)


def sample_shelves(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    return _sample_masonry(u, v, 0.4, 0.45, 0.09) ** 4


def sample_clouds(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    return 1.5 - np.clip(v, 0, 250) / 250 + 0.025 * _sample_noise(u / 5, v, 14)


def generate_foliage(rng: np.random.Generator, size: int = 220) -> np.ndarray:
    """Return a (size, size) sprite of a tree crown: leaf clusters, each brighter at its top."""
    sprite = np.zeros((size, size), np.float32)
    for angle, radius in zip(rng.uniform(0, 2 * np.pi, 60), np.sqrt(rng.random(60)), strict=True):
        center = size * (0.5 + 0.36 * radius * np.array([np.cos(angle), np.sin(angle)]))
        offsets = rng.normal(0, size * 0.036, (170, 2))
        x, y = np.clip(center + offsets, 0, size - 2).astype(int).T
        shade = np.clip(0.95 - offsets[:, 1] * 7 / size + rng.normal(0, 0.15, 170), 0.4, 1.6)
        for dy, dx in np.ndindex(2, 2):
            sprite[y + dy, x + dx] = shade
    return sprite
