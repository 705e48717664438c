"""Simulated camera degradations, for training and for `daaf degrade`.

Each degradation takes a float32 image on 0..255, a severity and a random generator, and returns a
new image that is neither rounded nor clipped. A `sigma` is in 8-bit levels unless stated otherwise.
The order of random draws is part of the format: a seed must reproduce a stored data set.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.random import Generator

from daaf.core.arrays import to_uint8

type Image = np.ndarray


def _sample_normal(rng: Generator, *shape: int) -> Image:
    return rng.standard_normal(shape, dtype=np.float32)


def _generate_value_noise(
    rng: Generator, shape: tuple[int, ...], scale_x: float, scale_y: float
) -> Image:
    """Return bicubic value noise of about unit variance, with features of the given pixel size."""
    height, width = shape[:2]
    coarse = _sample_normal(rng, int(height / scale_y) + 2, int(width / scale_x) + 2, *shape[2:])
    noise = cv2.resize(coarse, None, fx=scale_x, fy=scale_y, interpolation=cv2.INTER_CUBIC)
    return noise[:height, :width]


def generate_correlated_noise(rng: Generator, shape: tuple[int, ...], blur: float) -> Image:
    """Return unit-variance noise, smoothed by a Gaussian whose sigma is `blur` pixels."""
    noise = cv2.GaussianBlur(_sample_normal(rng, *shape), (0, 0), blur + 0.01)
    return noise / noise.std()


def add_gaussian_noise(image: Image, sigma: float, rng: Generator) -> Image:
    return image + sigma * _sample_normal(rng, *image.shape)


def add_column_stripes(image: Image, sigma: float, rng: Generator) -> Image:
    return image + sigma * _sample_normal(rng, image.shape[1])


def add_row_stripes(image: Image, sigma: float, rng: Generator) -> Image:
    return image + sigma * _sample_normal(rng, image.shape[0], 1)


def apply_column_gain(image: Image, sigma: float, rng: Generator) -> Image:
    """Multiply each column by a gain with mean 1 and standard deviation `sigma`."""
    return image * (1 + sigma * _sample_normal(rng, image.shape[1]))


def add_banding(image: Image, sigma: float, rng: Generator) -> Image:
    """Add smooth vertical bands, 2 to 10 columns wide."""
    return image + sigma * _generate_value_noise(rng, (1, image.shape[1]), rng.uniform(2, 10), 1)


def add_streaks(image: Image, sigma: float, rng: Generator) -> Image:
    """Add stripes whose offset varies along their length; vertical with probability 0.75."""
    length = rng.uniform(12, 150)
    scale_x, scale_y = (1, length) if rng.random() < 0.75 else (length / 3, 1)
    return image + sigma * _generate_value_noise(rng, image.shape, scale_x, scale_y)


def add_dead_pixels(image: Image, fraction: float, rng: Generator) -> Image:
    """Offset `fraction` of the pixels by ±30 to ±400; one in four also affects a neighbor."""
    height, width = image.shape
    count = rng.poisson(fraction * image.size)
    rows, columns = rng.integers(height, size=count), rng.integers(width, size=count)
    offsets = rng.choice([-1, 1], count) * rng.uniform(30, 400, count)
    neighbor_steps = rng.integers(2, size=(2, count)) * (rng.random(count) < 1 / 3)
    degraded = image.copy()
    for dy, dx in ((0, 0), neighbor_steps):
        index = (rows + dy).clip(max=height - 1), (columns + dx).clip(max=width - 1)
        degraded[index] = image[index] + offsets
    return degraded


def downsample_area(image: Image, factor: float) -> Image:
    """Divide both sides by `factor`, to at least one pixel, by area averaging."""
    size = [max(1, round(side / factor)) for side in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def upsample_bicubic(image: Image, shape: tuple[int, ...]) -> Image:
    """Resize to `shape`, which starts with (height, width)."""
    return cv2.resize(image, shape[1::-1], interpolation=cv2.INTER_CUBIC)


def reduce_resolution(image: Image, factor: float, rng: Generator) -> Image:
    """Simulate a sensor `factor` times coarser, upsampled to the original size."""
    return upsample_bicubic(downsample_area(image, factor), image.shape)


def shift_randomly(image: Image, distance: float, rng: Generator) -> Image:
    """Translate by `distance` pixels in a random direction, with reflected borders."""
    angle = rng.uniform(0, 2 * np.pi)
    matrix = np.array([[1, 0, distance * np.cos(angle)], [0, 1, distance * np.sin(angle)]])
    return cv2.warpAffine(image, matrix, image.shape[1::-1], borderMode=cv2.BORDER_REFLECT)


def add_luma_noise(image: Image, sigma: float, rng: Generator) -> Image:
    """Add Gaussian noise that is identical in every channel."""
    noise = sigma * _sample_normal(rng, *image.shape[:2])
    return image + (noise[..., None] if image.ndim == 3 else noise)


def add_color_noise(image: Image, sigma: float, rng: Generator) -> Image:
    """Add noise with two-pixel features that is independent in each channel."""
    return image + sigma * _generate_value_noise(rng, image.shape, 2, 2)


def compress_jpeg(image: Image, quality: float, rng: Generator) -> Image:
    """Encode as JPEG at `quality` (1..100), and decode again."""
    _, encoded = cv2.imencode(".jpg", to_uint8(image), [cv2.IMWRITE_JPEG_QUALITY, round(quality)])
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED), np.float32)


def add_haze(image: Image, opacity: float, rng: Generator) -> Image:
    """Blend with a uniform airlight of 1.2 to 2 times the mean intensity, at most 235."""
    airlight = min(235.0, float(image.mean()) * rng.uniform(1.2, 2))
    return image * (1 - opacity) + airlight * opacity


def overexpose_image(image: Image, gain: float, rng: Generator) -> Image:
    return np.minimum(image * gain, 255)


@dataclass(frozen=True)
class Degradation:
    """A degradation function with the domain of its severity.

    Attributes:
        apply: Maps (image, severity, generator) to the degraded image.
        modality: The image of a pair that it applies to.
        severity_range: The interval that a severity is sampled from when none is given.
        severity_limits: The inclusive bounds of a valid severity.
    """

    apply: Callable[[Image, float, Generator], Image]
    modality: Literal["infrared", "visible"]
    severity_range: tuple[float, float]
    severity_limits: tuple[float, float] = (0, 255)


# In order of application: optics, sensor, file. The keys are stored in degradations.json.
DEGRADATIONS = {
    "misregistration": Degradation(shift_randomly, "infrared", (1, 4)),
    "low-resolution": Degradation(reduce_resolution, "infrared", (2, 8), (1, 64)),
    "column-gain": Degradation(apply_column_gain, "infrared", (0.02, 0.1), (0, 1)),
    "stripes": Degradation(add_column_stripes, "infrared", (5, 20)),
    "row-stripes": Degradation(add_row_stripes, "infrared", (2, 10)),
    "banding": Degradation(add_banding, "infrared", (2, 6)),
    "streaks": Degradation(add_streaks, "infrared", (2, 8)),
    "gaussian": Degradation(add_gaussian_noise, "infrared", (5, 25)),
    "dead-pixels": Degradation(add_dead_pixels, "infrared", (0.0002, 0.002), (0, 1)),
    "haze": Degradation(add_haze, "visible", (0.2, 0.7), (0, 1)),
    "over-exposure": Degradation(overexpose_image, "visible", (1.5, 3)),
    "grain": Degradation(add_luma_noise, "visible", (2, 8)),
    "colour-noise": Degradation(add_color_noise, "visible", (2, 8)),
    "jpeg": Degradation(compress_jpeg, "visible", (20, 60), (1, 100)),
}


def sample_severities(names: Iterable[str], rng: Generator) -> dict[str, float]:
    """Sample each named degradation's severity uniformly from its `severity_range`."""
    return {name: float(rng.uniform(*DEGRADATIONS[name].severity_range)) for name in names}


def sample_paper_severities(rng: Generator) -> dict[str, float]:
    """Sample the paper's mix: Gaussian noise, stripes or both, with equal probability."""
    combinations = [["gaussian"], ["stripes"], ["gaussian", "stripes"]]
    return sample_severities(combinations[rng.integers(3)], rng)


def apply_degradations(image: Image, rng: Generator, severities: Mapping[str, float]) -> Image:
    """Apply degradations in the order of `DEGRADATIONS`.

    Args:
        image: (H, W) infrared, or (H, W) or (H, W, 3) visible, on 0..255.
        rng: The source of all randomness.
        severities: The severity of each degradation to apply, by name.

    Returns:
        A float32 image of the same shape, neither rounded nor clipped.
    """
    degraded = image.astype(np.float32)
    for name in sorted(severities, key=list(DEGRADATIONS).index):
        degraded = DEGRADATIONS[name].apply(degraded, float(severities[name]), rng)
    return degraded


def degrade_image(image: Image, rng: Generator, severities: Mapping[str, float]) -> Image:
    """Return the result of `apply_degradations`, rounded and clipped to uint8."""
    return to_uint8(apply_degradations(image, rng, severities))
