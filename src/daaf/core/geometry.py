"""Sizes and rectangles, in pixels."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `daaf --help` imports this module.
    import numpy as np

Size = tuple[int, int]  # (width, height)
Window = tuple[int, int, int, int]  # (x, y, width, height), from the top left corner.


def get_image_size(image: np.ndarray) -> Size:
    """Return the (width, height) of an (H, W) or (H, W, C) array."""
    return image.shape[1], image.shape[0]
