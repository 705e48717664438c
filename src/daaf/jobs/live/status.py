"""What a live frame lacks, and the banner that says so in the image."""

from enum import StrEnum
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from daaf.thermography.typography import compute_font_size, load_font

BANNER_COLOR = 255, 190, 0


class LiveStatus(StrEnum):
    OK = "ok"
    NO_INFRARED = "no_infrared"
    """The thermal camera is disconnected or stalled."""
    NO_VISIBLE = "no_visible"
    """The visible camera is disconnected or stalled."""
    NO_SIGNAL = "no_signal"
    """Every camera is disconnected or stalled. The image is black."""
    INVALID_INFRARED = "invalid_infrared"
    """The thermal camera's frames cannot be used, and are left out."""
    UNREGISTERED = "unregistered"
    """A camera changed its aspect ratio. The thermal image is left out until it is registered."""


_BANNER_TEXTS = {
    LiveStatus.NO_INFRARED: "NO THERMAL: camera disconnected",
    LiveStatus.NO_VISIBLE: "NO VISIBLE: camera disconnected",
    LiveStatus.NO_SIGNAL: "NO SIGNAL",
    LiveStatus.INVALID_INFRARED: "NO THERMAL: invalid frames",
    LiveStatus.UNREGISTERED: "NO THERMAL: cameras not aligned",
}


def draw_banner(rgb: np.ndarray, status: LiveStatus) -> None:
    """Draw the banner of `status` over the bottom rows of HxWx3 `rgb`. `OK` has none."""
    if text := _BANNER_TEXTS.get(status):
        banner = _render_banner(text, rgb.shape[1], min(3 * compute_font_size(rgb), len(rgb) // 4))
        rgb[len(rgb) - len(banner) :] = banner


@lru_cache(maxsize=len(_BANNER_TEXTS))
def _render_banner(text: str, width: int, height: int) -> np.ndarray:
    font_size = min(0.6 * height, 1.5 * width / len(text))  # The second term fits it to `width`.
    banner = Image.new("RGB", (width, height), BANNER_COLOR)
    center = width / 2, height / 2
    ImageDraw.Draw(banner).text(center, text, "black", load_font(int(font_size)), anchor="mm")
    return np.asarray(banner)
