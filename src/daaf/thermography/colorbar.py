"""The colorbar panel at the right of a thermogram."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from daaf.radiometry.palettes import get_palette
from daaf.thermography.color_scale import ColorScale
from daaf.thermography.isotherm import Isotherm
from daaf.thermography.typography import BACKGROUND_COLOR, load_font

_TEXT_COLOR = 235, 235, 235
_BORDER_COLOR = 110, 110, 110


@dataclass(frozen=True)
class ColorbarLayout:
    """Dimensions of the panel, in multiples of the font size. Columns count from its left edge."""

    panel_width: float = 5.5
    bar_left: float = 0.6
    bar_right: float = 1.6
    tick_right: float = 1.95
    top_margin: float = 2.4
    bottom_margin: float = 1.0
    line_height: float = 1.2
    break_rise: float = 0.2


DEFAULT_LAYOUT = ColorbarLayout()


@dataclass(frozen=True)
class Colorbar:
    """The content of the panel.

    Attributes:
        scale: The values and their positions.
        palette_name: One of `OUTPUT_PALETTES`.
        unit_symbol: The heading, such as "°C" or "raw".
        polarity: Labels are the scale's values times this: -1 for black-hot counts, otherwise 1.
        limits: The camera's (low, high) limits, shown as < and >. Infinite unless they are reached.
        isotherms: Each isotherm with its threshold in the scale's unit.
    """

    scale: ColorScale
    palette_name: str
    unit_symbol: str
    polarity: int = 1
    limits: tuple[float, float] = -np.inf, np.inf
    isotherms: tuple[tuple[Isotherm, float], ...] = ()

    def list_ticks(self) -> list[tuple[float, str]]:
        """Return (value, label) by priority: limits, thresholds, breaks, then round values."""
        low, *breaks, high = self.scale.values
        thresholds = [value for _, value in self.isotherms if low < value < high]
        values = [low, high, *thresholds, *breaks]
        values += self.scale.compute_ticks()[len(self.scale.values) :]
        labels = list(map(self.format_value, values))
        if np.isfinite(self.limits[0]):
            labels[0] = "<" + self.format_value(max(low, round(self.limits[0], 1)))
        if np.isfinite(self.limits[1]):
            labels[1] = ">" + self.format_value(min(high, round(self.limits[1], 1)))
        return list(zip(values, labels, strict=True))

    def format_value(self, value: float) -> str:
        return f"{round(self.polarity * value, 9):z.6g}"


@lru_cache(maxsize=4)  # Consecutive frames of a clip share their scale.
def render_colorbar(
    colorbar: Colorbar | None, height: int, font_size: int, layout: ColorbarLayout = DEFAULT_LAYOUT
) -> np.ndarray:
    """Render the palette with its ticks, a break mark where its slope changes, and isotherms.

    Args:
        colorbar: None gives a blank panel of the same size.
        height: In pixels.
        font_size: In pixels.
        layout: Dimensions.

    Returns:
        HxWx3 uint8 RGB, which is cached and must not be modified. The width is even, as video
        encoders require.
    """
    width = round(layout.panel_width * font_size / 2) * 2
    pixels = np.full((height, width, 3), BACKGROUND_COLOR, np.uint8)
    if colorbar is None:
        return pixels
    scale, line_height = colorbar.scale, layout.line_height * font_size
    legend_height = len(colorbar.isotherms) * line_height
    top = min(round(layout.top_margin * font_size + legend_height), height // 3)
    bottom = max(height - 1 - min(round(layout.bottom_margin * font_size), height // 6), top)
    left, right = round(layout.bar_left * font_size), round(layout.bar_right * font_size)
    pixels[top : bottom + 1, left:right] = _render_gradient(colorbar, bottom + 1 - top)

    panel = Image.fromarray(pixels)
    draw = ImageDraw.Draw(panel)
    tick_right, tick_thickness = round(layout.tick_right * font_size), font_size // 24 * 2 + 1
    label_left = tick_right + font_size // 4

    def to_row(value: float) -> int:
        return round(bottom - float(scale.to_position(value)) * (bottom - top))

    def draw_label(x: int, y: float, text: str) -> None:
        shrink_factor = min((width - x - 1) / load_font(font_size).getlength(text), 1)
        draw.text((x, y), text, _TEXT_COLOR, load_font(int(font_size * shrink_factor)), anchor="lm")

    draw.rectangle((left - 1, top - 1, right, bottom + 1), outline=_BORDER_COLOR)
    draw_label(left, top - line_height - legend_height, colorbar.unit_symbol)
    # The legend also shows a threshold that lies beyond the scale.
    for index, (isotherm, threshold) in enumerate(colorbar.isotherms, 1):
        y = top - index * line_height
        draw.rectangle((left, y - font_size / 3, right - 1, y + font_size / 3), isotherm.color)
        draw_label(label_left, y, "<>"[isotherm.is_above] + colorbar.format_value(threshold))

    rise = layout.break_rise * font_size
    for row in map(to_row, scale.values[1:-1]):
        slash = left - rise, row + rise, right + rise, row - rise
        draw.line(slash, _TEXT_COLOR, 3 * tick_thickness + 2)
        draw.line(slash, BACKGROUND_COLOR, tick_thickness + 2)

    labeled_rows: list[int] = []
    for value, label in colorbar.list_ticks():
        row = to_row(value)
        if all(abs(row - other_row) >= line_height for other_row in labeled_rows):
            labeled_rows.append(row)
            draw.line((right, row, tick_right, row), _TEXT_COLOR, tick_thickness)
            draw_label(label_left, row, label)
    return np.array(panel)


def _render_gradient(colorbar: Colorbar, row_count: int) -> np.ndarray:
    """Return (row_count, 1, 3) uint8 RGB, hottest first, with the isotherms' colors."""
    positions = np.linspace(1, 0, row_count)[:, None]
    gradient = get_palette(colorbar.palette_name)[(255 * positions).round().astype(int)]
    values = np.interp(positions, colorbar.scale.positions, colorbar.scale.values)
    for isotherm, threshold in colorbar.isotherms:
        mask = values > threshold if isotherm.is_above else values < threshold
        gradient = isotherm.tint_image(gradient, mask)
    return gradient
