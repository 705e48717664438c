"""Sliding-window statistics, computed in horizontal strips that fit in the CPU cache."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

EPSILON = 1e-10  # A variance below this is rounding error.
STRIP_HEIGHT = 64  # Even, so that decimating each strip equals decimating the whole image.


def iter_strips(
    *images: np.ndarray, strip_height: int, window_size: int = 1
) -> Iterator[list[np.ndarray]]:
    """Split images into overlapping strips, so that each complete window is in exactly one strip.

    Args:
        *images: Arrays of the same shape (H, W).
        strip_height: Rows of window positions per strip. It affects speed only, and must be even.
        window_size: Side of the square window. Consecutive strips overlap by one row less.

    Yields:
        The same rows of each image. Nothing is yielded if the images are smaller than the window.
    """
    height, width = images[0].shape
    if width >= window_size:
        for top in range(0, height - window_size + 1, strip_height):
            yield [image[top : top + strip_height + window_size - 1] for image in images]


def divide_or_nan(numerator: float, denominator: float) -> float:
    return float(numerator / denominator) if denominator else math.nan


def zero_below_epsilon(values: np.ndarray) -> np.ndarray:
    """Return a copy in which values up to `EPSILON`, negative ones included, are 0."""
    return cv2.threshold(values, EPSILON, 0, cv2.THRESH_TOZERO)[1]


class LocalMoments(NamedTuple):
    """A float64 image with its mean and variance at each window position."""

    image: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


@dataclass(frozen=True)
class GaussianWindow:
    """A normalized square Gaussian window of odd `size`, with `sigma` in pixels.

    There is no padding: an (H, W) input gives float64 maps of shape (H - size + 1, W - size + 1).
    """

    size: int
    sigma: float

    @cached_property
    def kernel(self) -> np.ndarray:
        weights = np.exp(-0.5 * ((np.arange(self.size) - self.size // 2) / self.sigma) ** 2)
        return weights / weights.sum()

    def compute_mean(self, image: np.ndarray) -> np.ndarray:
        radius = self.size // 2
        filtered = cv2.sepFilter2D(image, cv2.CV_64F, self.kernel, self.kernel)
        return filtered[radius:-radius, radius:-radius]

    def compute_moments(self, image: np.ndarray) -> LocalMoments:
        image = image.astype(np.float64, copy=False)
        mean = np.ascontiguousarray(self.compute_mean(image))
        return LocalMoments(image, mean, self._compute_central_moment(image * image, mean * mean))

    def compute_covariance(self, x: LocalMoments, y: LocalMoments) -> np.ndarray:
        return self._compute_central_moment(x.image * y.image, x.mean * y.mean)

    def _compute_central_moment(self, product: np.ndarray, mean_product: np.ndarray) -> np.ndarray:
        """Return E[xy] - E[x]E[y], overwriting `mean_product`."""
        return np.subtract(self.compute_mean(product), mean_product, out=mean_product)
