"""Labeled markers: rings for the minimum and maximum, crosses for spots, and boxes."""

from functools import lru_cache
from typing import Literal, NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw

from daaf.thermography.measurement import Measurement, Statistic
from daaf.thermography.sensor_view import SensorView
from daaf.thermography.typography import BACKGROUND_COLOR, load_font

_FOREGROUND_COLOR = 255, 255, 255
_LABEL_ALPHA = 215
_MAX_LABEL_LENGTH = 16  # characters
_SUPERSAMPLING = 3  # Pillow does not antialias shapes.
# In multiples of the font size:
_RING_RADIUS = 0.55
_LABEL_OFFSET = 0.95
_LABEL_PADDING = 0.6
_LABEL_HEIGHT = 1.4


class Marker(NamedTuple):
    """A labeled shape, in pixels of the output image.

    (x, y) is the center of a ring or a cross, or the top left corner of a box.
    """

    shape: Literal["ring", "cross", "box"]
    text: str
    x: float
    y: float
    width: float = 0
    height: float = 0


class _Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int


def get_drawn_label(label: str, number: int) -> str:
    """Return `label`, or "#`number`" if it is long or beyond the bundled font's characters."""
    is_drawable = label.isascii() and label.isprintable() and len(label) <= _MAX_LABEL_LENGTH
    return label if is_drawable else f"#{number}"


def build_markers(
    measurements: list[Measurement], view: SensorView, has_extrema: bool, black_hot: bool
) -> list[Marker]:
    """Create the markers of a result of `measure_image`.

    Args:
        measurements: The whole frame, then the regions.
        view: The output's grid.
        has_extrema: Whether to mark the frame's hottest and coldest pixel.
        black_hot: Whether the lowest raw value is the hottest.
    """
    frame, *regions = measurements
    hottest: Statistic = "min" if black_hot else "max"
    coldest: Statistic = "max" if black_hot else "min"

    def format_reading(measurement: Measurement, statistic: Statistic) -> str:
        text = measurement.format_statistic(statistic)
        return text if measurement.max is None else f"{text} {measurement.unit_symbol}"

    markers = []
    for name, statistic in (("Max", hottest), ("Min", coldest)):
        if has_extrema and (point := getattr(frame, f"{statistic}_point")):
            text = f"{name} {format_reading(frame, statistic)}"
            markers.append(Marker("ring", text, *view.to_output(point).tolist()))
    for number, measurement in enumerate(regions, 1):
        kind, x, y, width, height, label = measurement.region
        label, reading = get_drawn_label(label, number), format_reading(measurement, hottest)
        if kind == "spot":
            markers.append(Marker("cross", f"{label}: {reading}", *view.to_output((x, y)).tolist()))
        else:
            start, end = view.to_output(np.array([(x, y), (x + width, y + height)]) - 0.5)
            markers.append(Marker("box", f"{label}: max {reading}", *start, *(end - start)))
    return markers


def draw_markers(image: np.ndarray, markers: list[Marker], font_size: int) -> None:
    """Draw `markers` on `image` (HxWx3 uint8 RGB) in place.

    Each label goes to the first of its candidate positions that overlaps the rings, the crosses
    and the earlier labels least. Labels are kept inside the image.
    """
    occupied_boxes = []
    for marker in sorted(markers, key=lambda marker: marker.shape != "box"):
        if marker.shape == "box":
            _draw_rectangle(image, marker, font_size)
        else:
            sprite = _render_symbol(marker.shape, font_size)
            x, y = marker.x - sprite.width // 2, marker.y - sprite.height // 2
            occupied_boxes.append(_paste_sprite(image, sprite, x, y))

    def compute_total_overlap(box: _Box) -> int:
        return sum(_compute_overlap_area(box, other) for other in occupied_boxes)

    for marker in markers:
        label = _render_label(marker.text, font_size)
        origins = _list_label_origins(marker, label.size, _LABEL_OFFSET * font_size)
        candidates = [_clamp_to_image(image, label, *origin) for origin in origins]
        box = min(candidates, key=compute_total_overlap)
        occupied_boxes.append(_paste_sprite(image, label, box.left, box.top))


def _list_label_origins(
    marker: Marker, label_size: tuple[int, int], offset: float
) -> list[tuple[float, float]]:
    """List top left corners by preference: above or below a box, or around a point."""
    (width, height), x, y = label_size, marker.x, marker.y
    if marker.shape == "box":
        tops = y - height - 2, y + marker.height + 3
        return [(left, top) for top in tops for left in (x, x + marker.width - width)]
    return [
        (x + offset, y - height / 2),
        (x - offset - width, y - height / 2),
        (x - width / 2, y + offset),
        (x - width / 2, y - offset - height),
    ]


def _draw_rectangle(image: np.ndarray, marker: Marker, font_size: int) -> None:
    """Outline a box from outside, so that a small one does not cover its own pixels."""
    stroke_width = max(font_size // 12, 1)
    start = np.floor([marker.x, marker.y]).astype(int)
    end = np.ceil([marker.x + marker.width, marker.y + marker.height]).astype(int)
    for offset in range(stroke_width + 1):
        color = _FOREGROUND_COLOR if offset < stroke_width else BACKGROUND_COLOR
        cv2.rectangle(image, (start - offset).tolist(), (end + offset).tolist(), color)


def _clamp_to_image(image: np.ndarray, sprite: Image.Image, x: float, y: float) -> _Box:
    left = max(min(round(x), image.shape[1] - sprite.width), 0)
    top = max(min(round(y), image.shape[0] - sprite.height), 0)
    return _Box(left, top, left + sprite.width, top + sprite.height)


def _compute_overlap_area(first: _Box, second: _Box) -> int:
    width = min(first.right, second.right) - max(first.left, second.left)
    height = min(first.bottom, second.bottom) - max(first.top, second.top)
    return max(width, 0) * max(height, 0)


def _paste_sprite(image: np.ndarray, sprite: Image.Image, x: float, y: float) -> _Box:
    """Alpha-blend an RGBA `sprite` with its top left corner at (x, y), clipped to `image`."""
    left, top = round(x), round(y)
    box = _Box(left, top, left + sprite.width, top + sprite.height)
    region = image[max(top, 0) : box.bottom, max(left, 0) : box.right]
    blended = Image.fromarray(region)
    blended.paste(sprite, (min(left, 0), min(top, 0)), sprite)
    region[:] = blended
    return box


@lru_cache(maxsize=4)
def _render_symbol(shape: str, font_size: int) -> Image.Image:
    """Render a white ring or open cross with a dark outline, visible on any palette color."""
    side = (2 * round(_RING_RADIUS * font_size) + 3) * _SUPERSAMPLING
    stroke_width = max(font_size * _SUPERSAMPLING // 10, _SUPERSAMPLING)
    outline_width = stroke_width * 2 // 3
    symbol = Image.new("RGBA", (side, side))
    draw, center = ImageDraw.Draw(symbol), (side - 1) / 2
    for inset, color, width in (
        (0, BACKGROUND_COLOR, stroke_width + 2 * outline_width),
        (outline_width, _FOREGROUND_COLOR, stroke_width),
    ):
        end = side - 1 - inset
        if shape == "ring":
            draw.ellipse((inset, inset, end, end), outline=color, width=width)
            continue
        gap = side / 8 + inset
        for start, stop in ((inset, center - gap), (center + gap, end)):
            draw.line((start, center, stop, center), color, width)
            draw.line((center, start, center, stop), color, width)
    return symbol.reduce(_SUPERSAMPLING)


@lru_cache(maxsize=64)
def _render_label(text: str, font_size: int) -> Image.Image:
    font = load_font(font_size)
    width = round(font.getlength(text) + _LABEL_PADDING * font_size)
    height = round(_LABEL_HEIGHT * font_size)
    label = Image.new("RGBA", (width, height), (*BACKGROUND_COLOR, _LABEL_ALPHA))
    ImageDraw.Draw(label).text((width / 2, height / 2), text, _FOREGROUND_COLOR, font, anchor="mm")
    return label
