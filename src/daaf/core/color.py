"""Full-range BT.601 YCrCb in float32, with Cr and Cb centered on 0."""

from collections.abc import Sequence

import cv2
import numpy as np

from daaf.core.arrays import add_weighted, multiply_scaled

YCRCB_TO_RGB = np.array([[1, 1.403, 0], [1, -0.714, -0.344], [1, 0, 1.773]], np.float32)


def split_ycrcb(rgb: np.ndarray) -> list[np.ndarray]:
    """Convert (H, W, 3) RGB on 0..255 to three (H, W) planes: Y, Cr and Cb."""
    return convert_to_ycrcb(cv2.split(rgb))


def convert_to_ycrcb(channels: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Convert the planes R, G and B on 0..255 to Y, Cr and Cb."""
    red, _, blue = channels = [plane.astype(np.float32, copy=False) for plane in channels]
    luma = compute_luma(channels)
    return [luma, add_weighted(0.713, red, -0.713, luma), add_weighted(0.564, blue, -0.564, luma)]


def compute_luma(channels: Sequence[np.ndarray]) -> np.ndarray:
    """Convert the planes R, G and B to Y."""
    red, green, blue = (plane.astype(np.float32, copy=False) for plane in channels)
    return cv2.scaleAdd(blue, 0.114, add_weighted(0.299, red, 0.587, green))


def compute_channel_offsets(
    cr: np.ndarray, cb: np.ndarray, gain: np.ndarray | None = None
) -> list[np.ndarray]:
    """Return R - Y, G - Y and B - Y, optionally multiplied by the plane `gain`."""
    (_, red_scale, _), (_, green_cr, green_cb), (_, _, blue_scale) = YCRCB_TO_RGB.tolist()
    if gain is None:
        red, blue = red_scale * cr, blue_scale * cb
    else:
        red, blue = multiply_scaled(red_scale, cr, gain), multiply_scaled(blue_scale, cb, gain)
    return [red, add_weighted(green_cr / red_scale, red, green_cb / blue_scale, blue), blue]
