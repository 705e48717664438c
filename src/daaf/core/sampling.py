"""Regular subsampling of images, for statistics whose cost must not grow with the image."""

import math

import numpy as np

from daaf.core.geometry import Size


def subsample_pixels(pixels: np.ndarray, count: int) -> np.ndarray:
    """Return about `count` pixels or fewer of an (H, W) or (H, W, C) image, as a smaller image."""
    stride = _compute_stride(pixels.shape[0] * pixels.shape[1], count)
    return np.ascontiguousarray(pixels[::stride, ::stride])


def subsample_valid(pixels: np.ndarray, valid: np.ndarray | None, count: int) -> np.ndarray:
    """Like `subsample`, but with a `valid` mask, return only valid pixels, as a single row."""
    if valid is None:
        return subsample_pixels(pixels, count)
    valid_sample = subsample_pixels(valid, count)
    if not valid_sample.any():  # All valid pixels lie between the sampled lines.
        return pixels[valid][None]
    return subsample_pixels(pixels, count)[valid_sample][None]


def select_sample_lines(size: Size, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the row and column indices that `subsample` takes from an image of `size`."""
    width, height = size
    stride = _compute_stride(width * height, count)
    return np.arange(0, height, stride), np.arange(0, width, stride)


def _compute_stride(pixel_count: int, sample_count: int) -> int:
    return math.ceil(math.sqrt(pixel_count / sample_count))
