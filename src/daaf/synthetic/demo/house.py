"""The geometry of a house with four defects that only a thermal camera shows. Units are meters."""

from dataclasses import replace

import numpy as np

from daaf.synthetic.demo import objects, textures
from daaf.synthetic.demo.canvas import Canvas, Material, Point
from daaf.synthetic.demo.day_lighting import ThermalAnomaly

FRONT_Z = 16.5  # The main wall.
DOOR_X = 0.5
WHITE_TRIM = Material((0.78, 0.77, 0.72), 84)

_LEFT_X, _CORNER_X, _RIGHT_X = -4.3, -0.7, 4.5  # The gabled wing, then the main wall.
_WING_Z = 15.0  # The gable wall.
_EAVES_Y, _RIDGE_Y, _GABLE_PEAK_Y = 3.1, 6.0, 5.3
_ROOF_RUN = 3.2  # The horizontal distance from the main wall to the ridge.

_WALL = Material((0.68, 0.54, 0.33), 106, texture=textures.sample_plaster, thermal_gain=30)
_BRICK = Material((0.34, 0.13, 0.08), 120, texture=textures.sample_brick, thermal_gain=22)
_TILES = Material((0.3, 0.075, 0.035), 108, texture=textures.sample_tiles, thermal_gain=36)
_GLASS = Material((0.035, 0.065, 0.11), 132, texture=textures.sample_plaster, thermal_gain=0)
_TEAL = Material((0.02, 0.13, 0.15), 118)


def draw_house(canvas: Canvas) -> list[ThermalAnomaly]:
    """Draw the house, and return its heat leak, damp wall, hot breaker and failing solar cell."""
    _draw_walls(canvas)
    _draw_roof(canvas)
    gable_x = (_LEFT_X + _CORNER_X) / 2
    _draw_window(canvas, (gable_x, 1.35, _WING_Z), 1.5, 1.3)
    _draw_window(canvas, (gable_x, 3.55, _WING_Z), 0.6, 0.7)
    _draw_window(canvas, (2.45, 1.2, FRONT_Z), 1.1, 1.3)
    _draw_door(canvas)
    breaker_position = _draw_breaker_box(canvas, (3.95, 1.65, FRONT_Z))
    return [
        ThermalAnomaly((gable_x - 0.85, 3.6, _WING_Z), (0.5, 0.55, 0.5), 60),
        ThermalAnomaly((gable_x - 1.25, 3.1, _WING_Z), (0.45, 0.4, 0.5), 42),
        ThermalAnomaly((_CORNER_X - 0.5, 0.4, _WING_Z), (0.95, 0.75, 0.5), -38),
        ThermalAnomaly((_CORNER_X - 0.2, 1.2, _WING_Z), (0.4, 1.0, 0.5), -24),
        ThermalAnomaly(breaker_position, (0.16, 0.2, 0.3), 90),
        ThermalAnomaly(breaker_position, (0.4, 0.55, 0.4), 26),
        ThermalAnomaly(_get_roof_point(2.87, 0.33, 0.25), (0.2, 0.2, 0.3), 140),
    ]


def _draw_walls(canvas: Canvas) -> None:
    back_z = FRONT_Z + 2 * _ROOF_RUN
    for left, right, z in ((_CORNER_X, _RIGHT_X, FRONT_Z), (_LEFT_X, _CORNER_X, _WING_Z)):
        canvas.draw_box((left, 0, z), (right, _EAVES_Y, back_z), _WALL)
        canvas.draw_box((left - 0.03, 0, z - 0.03), (right + 0.03, 0.55, back_z), _BRICK)
    peak = (_LEFT_X + _CORNER_X) / 2, _GABLE_PEAK_Y, _WING_Z
    canvas.draw_polygon([(_LEFT_X, _EAVES_Y, _WING_Z), (_CORNER_X, _EAVES_Y, _WING_Z), peak], _WALL)
    pipe = _CORNER_X - 0.12, _WING_Z - 0.08
    canvas.draw_capsule(
        (pipe[0], 0.1, pipe[1]), (pipe[0], _EAVES_Y, pipe[1]), (0.045, 0.045), objects.IRON
    )


def _get_roof_point(x: float, fraction: float, y_offset: float = 0) -> Point:
    """Return the point `y_offset` above the front slope, at `fraction` from wall to ridge."""
    return x, _EAVES_Y + fraction * (_RIDGE_Y - _EAVES_Y) + y_offset, FRONT_Z + fraction * _ROOF_RUN


def _draw_roof(canvas: Canvas) -> None:
    def get_roof_quad(
        x: tuple[float, float], fraction: tuple[float, float], y_offset: float
    ) -> list[Point]:
        return [
            _get_roof_point(x[i], fraction[j], y_offset)
            for i, j in ((0, 0), (1, 0), (1, 1), (0, 1))
        ]

    x_range = _LEFT_X + 0.4, _RIGHT_X + 0.35
    canvas.draw_polygon(get_roof_quad(x_range, (-0.1, 1), 0.2), _TILES)
    ridge, gutter = (x_range[0], 1, replace(_TILES, texture=None)), (_CORNER_X, -0.11, WHITE_TRIM)
    for start, fraction, material in (ridge, gutter):
        left, right = (_get_roof_point(x, fraction, 0.2) for x in (start, x_range[1]))
        canvas.draw_capsule(left, right, (0.075, 0.075), material)
    canvas.draw_box(
        (-0.6, 5, FRONT_Z + 2.3), (0.2, 6.7, FRONT_Z + 3), replace(_BRICK, thermal_level=128)
    )
    canvas.draw_box(
        (-0.68, 6.7, FRONT_Z + 2.22),
        (0.28, 6.82, FRONT_Z + 3.08),
        replace(WHITE_TRIM, thermal_level=150),
    )

    frame, cells = Material((0.45, 0.48, 0.5), 62), Material((0.012, 0.028, 0.085), 88)
    canvas.draw_polygon(get_roof_quad((0.75, 4.15), (0.14, 0.84), 0.25), frame)
    for x in np.arange(0.8, 4, 0.835):
        for fraction in (0.155, 0.5):
            canvas.draw_polygon(
                get_roof_quad((x, x + 0.79), (fraction, fraction + 0.325), 0.25), cells
            )

    gable_x, front_z = (_LEFT_X + _CORNER_X) / 2, _WING_Z - 0.35
    for side in (-1, 1):
        top, low = (gable_x, _GABLE_PEAK_Y + 0.22), (gable_x + side * 2.15, _EAVES_Y - 0.2)
        edge = [(*low, front_z), (*top, front_z)]
        canvas.draw_polygon(
            [*edge, (*top, FRONT_Z + _ROOF_RUN), (*low, FRONT_Z + _ROOF_RUN)], _TILES
        )
        board = [(x, y - 0.26, z) for x, y, z in edge[::-1]]
        canvas.draw_polygon([*edge, *board], WHITE_TRIM)


def _draw_window(canvas: Canvas, sill: Point, width: float, height: float) -> None:
    x, y, z = sill
    half_width, top = width / 2, y + height
    canvas.draw_box(
        (x - half_width - 0.08, y, z - 0.03), (x + half_width + 0.08, top + 0.08, z), WHITE_TRIM
    )
    canvas.draw_box(
        (x - half_width - 0.16, y - 0.08, z - 0.14), (x + half_width + 0.16, y, z), WHITE_TRIM
    )
    for left in (x - half_width, x + 0.03):
        for low, high in ((y + 0.06, y + 0.62 * height), (y + 0.62 * height + 0.05, top)):
            canvas.draw_box(
                (left, low, z - 0.03), (left + half_width - 0.03, high, z - 0.03), _GLASS
            )
    if width > 1:
        for left in (x - half_width - 0.46, x + half_width + 0.1):
            canvas.draw_box((left, y, z - 0.05), (left + 0.36, top + 0.08, z), _TEAL)


def _draw_door(canvas: Canvas) -> None:
    z = FRONT_Z - 0.1
    canvas.draw_box((DOOR_X - 0.58, 0, z), (DOOR_X + 0.58, 2.42, FRONT_Z), WHITE_TRIM)
    canvas.draw_box((DOOR_X - 0.47, 0.18, z), (DOOR_X + 0.47, 2.31, z), _TEAL)
    canvas.draw_box((DOOR_X - 0.25, 1.5, z), (DOOR_X + 0.25, 2.1, z), _GLASS)
    canvas.draw_box(
        (DOOR_X - 0.8, 0, z - 0.5), (DOOR_X + 0.8, 0.18, z), Material((0.4, 0.38, 0.35), 104)
    )
    handle = DOOR_X + 0.35, 1.15, z - 0.05
    canvas.draw_capsule(handle, handle, (0.04, 0.04), Material((0.7, 0.5, 0.1), 110))


def _draw_breaker_box(canvas: Canvas, center: Point) -> Point:
    """Draw the box and its conduit, and return the center of its lid."""
    x, y, z = center
    steel, lid_z = Material((0.26, 0.29, 0.3), 126), z - 0.16
    canvas.draw_capsule((x, 0, z - 0.06), (x, y, z - 0.06), (0.03, 0.03), steel)
    canvas.draw_box((x - 0.24, y - 0.34, lid_z), (x + 0.24, y + 0.34, z), steel)
    sign = [(x - 0.1, y + 0.08, lid_z), (x + 0.1, y + 0.08, lid_z), (x, y + 0.26, lid_z)]
    canvas.draw_polygon(sign, replace(steel, color=(0.85, 0.6, 0.02)))
    return x, y, lid_z
