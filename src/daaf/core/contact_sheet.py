"""Contact sheets: several images side by side at a common height.

Every input is HxW grayscale or HxWx3 RGB with values in [0, 255], and every result is uint8 RGB.
"""

import cv2
import numpy as np

_BACKGROUND_COLOR = (16, 17, 20)
_TEXT_COLOR = (235, 235, 235)


def build_comparison(infrared: np.ndarray, visible: np.ndarray, fused: np.ndarray) -> np.ndarray:
    """Concatenate the three images horizontally, each resized to the height of `fused`."""
    return np.hstack([_build_panel(image, len(fused)) for image in (infrared, visible, fused)])


def build_before_after_sheet(
    infrared: np.ndarray, visible: np.ndarray, fused: np.ndarray
) -> np.ndarray:
    """Like `build_comparison`, with a caption above each image."""
    images = {"Before: thermal": infrared, "Before: visible": visible, "After: fused": fused}
    return build_captioned_row(images, len(fused))


def build_captioned_row(images: dict[str, np.ndarray], height: int) -> np.ndarray:
    """Arrange `images` in a row, each resized to `height` pixels, below its key as a caption."""
    # Deferred: video jobs only call `build_comparison`, and need not import Pillow.
    from PIL import Image, ImageDraw, ImageFont

    spacing, caption_height = max(height // 60, 2), max(height // 9, 20)
    panels = [Image.fromarray(_build_panel(image, height)) for image in images.values()]
    width = sum(panel.width + spacing for panel in panels) + spacing
    sheet = Image.new("RGB", (width, caption_height + height + spacing), _BACKGROUND_COLOR)
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(caption_height * 0.56)
    left = spacing
    for panel, caption in zip(panels, images, strict=True):
        sheet.paste(panel, (left, caption_height))
        draw.text((left + spacing, caption_height / 2), caption, _TEXT_COLOR, font, anchor="lm")
        left += panel.width + spacing
    return np.array(sheet)


def _build_panel(image: np.ndarray, height: int) -> np.ndarray:
    """Convert `image` to uint8 RGB, and resize it to `height` at the same aspect ratio."""
    if image.dtype != np.uint8:
        image = np.clip(image + 0.5, 0, 255).astype(np.uint8)
    if len(image) != height:
        width = max(1, round(image.shape[1] * height / len(image)))
        interpolation = cv2.INTER_AREA if height < len(image) else cv2.INTER_CUBIC
        image = cv2.resize(image, (width, height), interpolation=interpolation)
    return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) if image.ndim == 2 else image
