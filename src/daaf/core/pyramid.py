"""A two-level Laplacian pyramid: an image as its half-size copy plus its high frequencies."""

from collections.abc import Callable, Iterable, Iterator

import cv2
import numpy as np

from daaf.core.arrays import to_uint8
from daaf.core.geometry import Window, get_image_size
from daaf.core.tiling import crop_window

_STRIP_PIXEL_COUNT = 300_000
_MIN_STRIP_HEIGHT = 32

type Slices = tuple[slice, slice]  # Rows and columns.


def downsample_2x(image: np.ndarray) -> np.ndarray:
    """Average each 2x2 block. OpenCV has a fast path for exactly this factor."""
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def upsample_2x(image: np.ndarray) -> np.ndarray:
    """Double both sides by bilinear interpolation, with replicated borders."""
    if image.dtype != np.uint8 or image.ndim == 3:
        return cv2.resize(image, None, fx=2, fy=2)
    # Repeating each pixel and blurring is the same interpolation, and faster for a plane of bytes.
    repeated = cv2.merge([image, image]).reshape(len(image), -1).repeat(2, 0)
    return cv2.GaussianBlur(repeated, (3, 3), 0, borderType=cv2.BORDER_REPLICATE)


def render_in_strips(
    render_strip: Callable[[Slices, Slices], Iterable[np.ndarray]],
    window: Window,
    output: np.ndarray,
) -> None:
    """Assemble a uint8 image from float strips that are small enough to stay in the CPU cache.

    Args:
        render_strip: Takes a region of the half-size grid and the same one of the full-size grid,
            and returns each channel of the latter on 0..255. Strips overlap, for interpolation.
        window: The part of the full-size grid to assemble.
        output: Receives the result; (H, W, C) of the size of `window`.
    """
    x, y, width, height = window
    strip_count = -(-width * height // _STRIP_PIXEL_COUNT)
    strip_height = max(-(-height // strip_count), _MIN_STRIP_HEIGHT)
    for top in range(y, y + height, strip_height):
        destination = output[top - y :][:strip_height]
        half_region = _cover_lines(top, len(destination)), _cover_lines(x, width)
        rows, columns = (slice(2 * lines.start, 2 * lines.stop) for lines in half_region)
        crop = x - columns.start, top - rows.start, width, len(destination)
        channels = render_strip(half_region, (rows, columns))
        cv2.merge([to_uint8(crop_window(channel, crop)) for channel in channels], destination)


def _cover_lines(start: int, count: int) -> slice:
    """Return the half-size lines that `count` full-size lines from `start` interpolate."""
    return slice(max(start - 1, 0) // 2, (start + count) // 2 + 1)


def apply_half_size_change(image: np.ndarray, half: np.ndarray, changed: np.ndarray) -> np.ndarray:
    """Add the upsampled `changed - half` to the uint8 `image`, which keeps its high frequencies."""

    def render_strip(half_region: Slices, region: Slices) -> Iterator[np.ndarray]:
        planes = map(cv2.split, (image[region], half[half_region], changed[half_region]))
        for channel, old, new in zip(*planes, strict=True):
            yield cv2.accumulate(channel, upsample_2x(cv2.subtract(new, old, dtype=cv2.CV_32F)))

    output = np.empty_like(image)
    render_in_strips(render_strip, (0, 0, *get_image_size(image)), output)
    return output
