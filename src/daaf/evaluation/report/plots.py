"""Line plots of a metric's value per image, as inline SVG."""

import math
from collections.abc import Sequence
from html import escape

import numpy as np

WIDTH, HEIGHT = 420, 250
LEFT, RIGHT, TOP, BOTTOM = 48, 410, 10, 212  # The plot area within the view box.
MAX_MARKER_COUNT = 100  # Per line. With more images, only the lines are drawn.
# The Okabe-Ito palette, which is distinguishable with color vision deficiency.
COLORS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
DASH_PATTERNS = ("none", "6 3", "2 2")


def render_swatch(method_index: int) -> str:
    """Return a legend sample of a method's line."""
    line = f'<path d="M0 5H22" stroke-width="3" {_format_line_style(method_index)}/>'
    return f'<svg class="swatch" viewBox="0 0 22 10" aria-hidden="true">{line}</svg>'


def render_line_plot(
    title: str, values: np.ndarray, methods: Sequence[str], image_names: Sequence[str]
) -> str:
    """Plot `values`, of shape (methods, images), as a line per method, with gaps at NaN and inf."""
    finite_values = values[np.isfinite(values)]
    if not finite_values.size:
        return "<p>No finite values.</p>"
    y_ticks = _compute_ticks(finite_values.min(), finite_values.max())
    xs = LEFT + (np.arange(len(image_names)) + 0.5) * (RIGHT - LEFT) / len(image_names)
    ys = np.interp(values, y_ticks[[0, -1]], [BOTTOM, TOP])
    elements = [*_render_x_axis(xs), *_render_y_axis(y_ticks)]
    for method_index, method in enumerate(methods):
        commands, markers, is_connected = [], [], False
        points = zip(xs, ys[method_index], values[method_index], image_names, strict=True)
        for x, y, value, image_name in points:
            if math.isfinite(value):
                commands.append(f"{'L' if is_connected else 'M'}{x:.1f} {y:.1f}")
                tooltip = f"<title>{escape(method)}, {escape(image_name)}: {value:.4g}</title>"
                markers.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3">{tooltip}</circle>')
            is_connected = math.isfinite(value)
        curve = f'<path d="{"".join(commands)}"/>'
        if len(image_names) <= MAX_MARKER_COUNT:
            curve += "".join(markers)
        elements.append(f'<g class="curve" {_format_line_style(method_index)}>{curve}</g>')
    label = f'role="img" aria-label="{escape(title)} of each image"'
    return f'<svg class="plot" viewBox="0 0 {WIDTH} {HEIGHT}" {label}>{"".join(elements)}</svg>'


def _format_line_style(method_index: int) -> str:
    """Return SVG attributes. The dash pattern changes each time the colors repeat."""
    cycle, color_index = divmod(method_index, len(COLORS))
    dashes = DASH_PATTERNS[cycle % len(DASH_PATTERNS)]
    return f'color="{COLORS[color_index]}" stroke="currentColor" stroke-dasharray="{dashes}"'


def _compute_ticks(low: float, high: float, min_step: float = 0) -> np.ndarray:
    """Return about five ticks that enclose low..high, spaced 1, 2 or 5 times a power of ten."""
    target_step = max((high - low) / 5, min_step, abs(high) * 1e-3, 1e-6)
    decade = 10 ** math.floor(math.log10(target_step))
    step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= target_step)
    first = math.floor(low / step)
    last = max(math.ceil(high / step), first + 1)
    return step * np.arange(first, last + 1)


def _render_x_axis(xs: np.ndarray) -> list[str]:
    """Label the images, whose x coordinates are `xs`, with numbers from 1."""
    title = f'<text x="{(LEFT + RIGHT) / 2}" y="{HEIGHT - 4}" text-anchor="middle">image</text>'
    labels = [
        f'<text x="{xs[number - 1]:.1f}" y="{BOTTOM + 17}" text-anchor="middle">{number}</text>'
        for number in _compute_ticks(1, len(xs), min_step=1).astype(int)
        if 1 <= number <= len(xs)
    ]
    return [title, *labels]


def _render_y_axis(ticks: np.ndarray) -> list[str]:
    elements = []
    for tick, y in zip(ticks, np.linspace(BOTTOM, TOP, len(ticks)), strict=True):
        elements.append(f'<path class="grid" d="M{LEFT} {y:.1f}H{RIGHT}"/>')
        elements.append(f'<text x="{LEFT - 6}" y="{y + 4:.1f}" text-anchor="end">{tick:g}</text>')
    return elements
