"""Bounding boxes, and drawing them on an image."""

import colorsys
import zlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

CLASS_SYNONYMS = {"people": "person", "pedestrian": "person", "motorbike": "motorcycle"}
PERSON_HUE = 0.3  # Green.


class Box(NamedTuple):
    """A predicted or ground-truth bounding box, in pixels."""

    kind: str
    """The class name, as `normalize_class_name` returns it."""
    left: float
    top: float
    right: float
    bottom: float
    confidence: float = 1.0
    crowd: bool = False
    """Whether evaluation ignores this ground-truth box and the predictions that match it."""

    @property
    def xyxy(self) -> tuple[float, float, float, float]:
        return self.left, self.top, self.right, self.bottom

    @property
    def xywh(self) -> list[float]:
        """The COCO format: left, top, width and height."""
        return [self.left, self.top, self.right - self.left, self.bottom - self.top]

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)


def normalize_class_name(name: str) -> str:
    """Fold letter case and synonyms, so that the names of data sets and detectors match."""
    name = name.strip().casefold()
    return CLASS_SYNONYMS.get(name, name)


def draw_boxes(rgb: np.ndarray, boxes: Iterable[Box]) -> np.ndarray:
    """Return a copy of an (H, W, 3) uint8 image with each box, its class and its confidence."""
    image = Image.fromarray(rgb)
    draw = ImageDraw.Draw(image)
    line_width = max(1, round(max(image.size) / 400))
    font = ImageFont.load_default(8 + 4 * line_width)
    for box in sorted(boxes, key=lambda box: box.confidence):  # The most confident is on top.
        color, caption = _get_class_color(box.kind), f" {box.kind} {box.confidence:.2f} "
        draw.rectangle(box.xyxy, outline=color, width=line_width)
        _, _, caption_width, caption_height = font.getbbox(caption)
        caption_height += line_width
        left = max(0, min(box.left, image.width - caption_width))
        top = max(0, box.top - caption_height)
        draw.rectangle((left, top, left + caption_width, top + caption_height), fill=color)
        draw.text((left, top), caption, fill="black", font=font)
    return np.array(image)


def _get_class_color(class_name: str) -> tuple[int, ...]:
    """Return a light RGB color, with a hue hashed from the name."""
    hue = PERSON_HUE if class_name == "person" else zlib.crc32(class_name.encode()) % 360 / 360
    return tuple(round(255 * channel) for channel in colorsys.hsv_to_rgb(hue, 0.55, 1))
