"""The font and colors that the colorbar and the markers share."""

from functools import lru_cache

import numpy as np
from PIL import ImageFont

BACKGROUND_COLOR = 16, 17, 20
_LINES_PER_IMAGE = 32
_MIN_FONT_SIZE = 12  # pixels


def compute_font_size(image: np.ndarray) -> int:
    """Return a font size in pixels that is proportional to the shorter side of `image`."""
    return max(round(min(image.shape[:2]) / _LINES_PER_IMAGE), _MIN_FONT_SIZE)


@lru_cache(maxsize=16)
def load_font(font_size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Load Pillow's bundled font, so that the output does not depend on the system's fonts."""
    return ImageFont.load_default(max(font_size, 1))
