"""Conversion of images of any bit depth and channel count to 8 bits, gray or RGB."""

import cv2
import numpy as np

from daaf.radiometry.white_level import estimate_white_level

_MAX_DIRECT_FLOAT = 1e6  # OpenCV's conversion overflows on much larger values.


def split_alpha(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Split an image into its (H, W) or (H, W, 3) color and its alpha plane, if it has one."""
    if pixels.ndim == 2 or pixels.shape[2] == 3:
        return pixels, None
    color = pixels[..., 0] if pixels.shape[2] == 2 else pixels[..., :3]
    return color, pixels[..., -1]


def scale_to_uint8(pixels: np.ndarray, white: float | None = None) -> np.ndarray:
    """Scale an image linearly to contiguous uint8. NaN and negative values become 0.

    Args:
        pixels: (H, W) or (H, W, C), of any integer, float or bool type.
        white: The value that becomes 255. By default it is estimated from `pixels`.
    """
    if pixels.dtype == np.uint8 and white in (None, 255):
        is_reversed_view = pixels.shape[2:] == (3,) and pixels[..., ::-1].flags.c_contiguous
        if is_reversed_view:  # NumPy copies such a view slowly.
            return cv2.cvtColor(pixels[..., ::-1], cv2.COLOR_BGR2RGB)
        return np.ascontiguousarray(pixels)
    gain = 255 / (white or estimate_white_level(pixels))
    # convertScaleAbs mirrors negative values, and its result for NaN is undefined.
    is_safe = pixels.dtype == np.uint16 or (
        pixels.dtype in (np.float32, np.float64)
        and 0 <= pixels.min() <= pixels.max() < _MAX_DIRECT_FLOAT
    )
    if not is_safe:
        nonnegative: np.ndarray = np.fmax(pixels, 0, dtype=np.float32)
        pixels = np.fmin(nonnegative, np.float32(255 / gain))
    return cv2.convertScaleAbs(np.ascontiguousarray(pixels), alpha=gain)


def to_rgb(pixels: np.ndarray, white: float | None = None) -> np.ndarray:
    """Convert an image with 1 to 4 channels to (H, W, 3) uint8, dropping any alpha."""
    if pixels.dtype == np.uint8 and pixels.shape[2:] == (4,) and white in (None, 255):
        return cv2.cvtColor(np.ascontiguousarray(pixels), cv2.COLOR_RGBA2RGB)
    color = scale_to_uint8(split_alpha(pixels)[0], white)
    return color if color.ndim == 3 else cv2.cvtColor(color, cv2.COLOR_GRAY2RGB)


def to_gray(rgb: np.ndarray) -> np.ndarray:
    """Return the BT.601 luma of (H, W, 3) `rgb` on its own scale; exact for equal channels."""
    if rgb.dtype in (np.uint8, np.uint16):
        return cv2.cvtColor(np.ascontiguousarray(rgb), cv2.COLOR_RGB2GRAY)
    red, green, blue = np.moveaxis(rgb.astype(np.result_type(rgb, np.float32)), -1, 0)
    with np.errstate(invalid="ignore"):
        return green + 0.299 * (red - green) + 0.114 * (blue - green)
