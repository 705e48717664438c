"""Window arithmetic, and the splitting of an image into tiles that join without seams."""

from collections.abc import Callable, Iterator
from functools import partial

import cv2
import numpy as np

from daaf.core.geometry import Size, Window
from daaf.core.parallel import run_parallel

# The networks' largest downsampling factor. Their input windows start on its multiples.
NETWORK_STRIDE = 32


def crop_window(image: np.ndarray, window: Window) -> np.ndarray:
    """Return a view of `window` in an (H, W) or (H, W, C) array."""
    x, y, width, height = window
    return image[y : y + height, x : x + width]


def make_relative(window: Window, outer: Window) -> Window:
    """Return `window` in the coordinates of `outer`."""
    return window[0] - outer[0], window[1] - outer[1], window[2], window[3]


def scale_window(window: Window, factor: int) -> Window:
    """Return `window` on a grid that is downsampled by `factor`, rounded down."""
    return window[0] // factor, window[1] // factor, window[2] // factor, window[3] // factor


def pad_to_multiple(image: np.ndarray, multiple: int = NETWORK_STRIDE) -> np.ndarray:
    """Pad the bottom and the right by reflection, until both sides are multiples of `multiple`."""
    bottom, right = (-side % multiple for side in image.shape[:2])
    if not (bottom or right):
        return image
    return cv2.copyMakeBorder(image, 0, bottom, 0, right, cv2.BORDER_REFLECT)


def expand_window(
    window: Window, margin: int, size: Size, alignment: int = NETWORK_STRIDE
) -> Window:
    """Grow `window` by `margin`, round it outward to `alignment`, and clip it to `size`."""
    x, y, width, height = window
    left, top = (max(start - margin, 0) // alignment * alignment for start in (x, y))
    right, bottom = (-(-(end + margin) // alignment) * alignment for end in (x + width, y + height))
    return left, top, min(right, size[0]) - left, min(bottom, size[1]) - top


def partition_window(window: Window, region: Window) -> tuple[Window | None, list[Window]]:
    """Return the intersection of `window` and `region`, and up to four windows for the rest."""
    x, y, width, height = window
    left, right = (min(max(edge, x), x + width) for edge in (region[0], region[0] + region[2]))
    top, bottom = (min(max(edge, y), y + height) for edge in (region[1], region[1] + region[3]))
    if left == right or top == bottom:
        return None, [window]
    remainder = [
        (x, y, left - x, height),
        (right, y, x + width - right, height),
        (left, y, right - left, top - y),
        (left, bottom, right - left, y + height - bottom),
    ]
    return (left, top, right - left, bottom - top), [part for part in remainder if min(part[2:])]


def _split_interval(start: int, length: int, max_length: int) -> Iterator[tuple[int, int]]:
    """Yield (start, length) of nearly equal parts, each rounded up to `NETWORK_STRIDE`."""
    count = -(-length // max_length)
    step = -(-length // (count * NETWORK_STRIDE)) * NETWORK_STRIDE
    return ((start + offset, min(step, length - offset)) for offset in range(0, length, step))


def split_into_tiles(window: Window, tile_size: int) -> list[Window]:
    """Cover `window` with tiles of at most about `tile_size` a side, in row-major order."""
    columns, rows = (
        list(_split_interval(window[axis], window[axis + 2], tile_size)) for axis in (0, 1)
    )
    return [(x, y, width, height) for y, height in rows for x, width in columns]


def compute_tiled(
    compute_tile: Callable[[Window], np.ndarray], window: Window, tile_size: int, threads: int = 1
) -> np.ndarray:
    """Assemble `compute_tile(window)` from tiles of at most about `tile_size` a side."""
    if max(window[2:]) <= tile_size:
        return np.ascontiguousarray(compute_tile(window))
    tiles, output = split_into_tiles(window, tile_size), None
    tasks = [partial(compute_tile, tile) for tile in tiles]
    results = run_parallel(tasks, threads) if threads > 1 else (task() for task in tasks)
    for tile, result in zip(tiles, results, strict=True):
        if output is None:
            output = np.empty((window[3], window[2], *result.shape[2:]), result.dtype)
        crop_window(output, make_relative(tile, window))[:] = result
    assert output is not None
    return output
