"""The geometry of the night scene: lit shops on the left, and an unlit park on the right."""

from dataclasses import replace

import numpy as np

from daaf.synthetic.demo import objects, textures
from daaf.synthetic.demo.canvas import Canvas, Material
from daaf.synthetic.demo.night_lighting import Light

_NEAR_Z, _FAR_Z = 2.0, 150.0
_CURB_Y = 0.12
_FACADE_X = -7.0
_STONE = Material((0.42, 0.4, 0.37), 112, texture=textures.sample_plaster, thermal_gain=40)
_WALLS = (
    Material((0.4, 0.17, 0.11), 102, texture=textures.sample_brick, thermal_gain=26),
    Material((0.5, 0.45, 0.34), 88, texture=textures.sample_plaster, thermal_gain=40),
    Material((0.3, 0.2, 0.16), 108, texture=textures.sample_brick, thermal_gain=26),
    Material((0.26, 0.36, 0.42), 84, texture=textures.sample_plaster, thermal_gain=40),
)


def draw_street(width: int, height: int, rng: np.random.Generator) -> tuple[Canvas, list[Light]]:
    """Rasterize the scene at `width` x `height`, and return it with its light sources."""
    sky = Material(
        (0, 0, 0),
        22,
        emission=(0.0022, 0.0032, 0.0075),
        texture=textures.sample_clouds,
        thermal_gain=30,
    )
    canvas = Canvas(width, height, (rng.uniform(0.2, 1.0), rng.uniform(2.1, 2.5), 0), sky)
    _draw_ground(canvas)
    _draw_skyline(canvas, rng)
    start_z = 9.0
    for index in range(7):
        length = 2.6 * int(rng.integers(3, 5))
        _draw_building(canvas, start_z, length, int(rng.integers(2, 5)), _WALLS[index % 4], rng)
        start_z += length
    _draw_park(canvas, rng)
    lights = [
        *(objects.draw_street_lamp(canvas, -4.2, z, 1.2) for z in (14.5, 29.0, 47.0)),
        objects.draw_neon_sign(canvas, "CAFE", (_FACADE_X, 3.3, 16.0), 2.1, (2.6, 0.22, 0.6)),
        objects.draw_neon_sign(canvas, "HOTEL", (_FACADE_X, 7.6, 21.5), 3.0, (0.15, 1.3, 2.4)),
        objects.draw_neon_sign(canvas, "24h", (_FACADE_X, 3.3, 25.0), 1.6, (0.2, 2.0, 0.45)),
        *objects.draw_car(canvas, -1.9, 11.0, (0.5, 0.04, 0.03), is_running=True),
        *objects.draw_car(canvas, 2.6, 25.0, (0.1, 0.2, 0.45), is_running=False),
    ]
    for (x, y, z), person_height, stride, coat_color in (
        ((1.9, 0, 8.3), 1.8, -0.36, (0.04, 0.05, 0.08)),
        ((4.7, _CURB_Y, 11.5), 1.76, 0.2, (0.09, 0.03, 0.03)),
        ((5.35, _CURB_Y, 11.8), 1.2, 0.26, (0.04, 0.07, 0.1)),
        ((4.6, _CURB_Y, 19.0), 1.7, -0.16, (0.04, 0.05, 0.04)),
        ((0.5, 0, 21.0), 1.78, 0.4, (0.03, 0.03, 0.04)),
        ((-5.5, _CURB_Y, 14.0), 1.68, 0.24, (0.45, 0.3, 0.06)),
    ):
        objects.draw_person(
            canvas, (x + rng.uniform(-0.1, 0.1), y, z), person_height, stride, coat_color
        )
    return canvas, lights


def _draw_ground(canvas: Canvas) -> None:
    asphalt = Material(
        (0.11, 0.11, 0.12), 90, texture=textures.sample_asphalt, thermal_gain=34, gloss=1.0
    )
    marking = replace(asphalt, color=(0.5, 0.5, 0.47), thermal_level=76, gloss=0.4)
    sidewalk = Material(
        (0.27, 0.25, 0.23), 82, texture=textures.sample_paving, thermal_gain=30, gloss=0.2
    )
    lawn = Material((0.07, 0.16, 0.04), 58, texture=textures.sample_grass, thermal_gain=26)
    canvas.draw_box((-3.7, 0, _NEAR_Z), (3.7, 0, _FAR_Z), asphalt)
    for x in np.arange(-3.3, 3.2, 1.0):
        canvas.draw_box((x, 0, 6.9), (x + 0.52, 0, 9.4), marking)
    for z in range(11, 80, 5):
        canvas.draw_box((-0.07, 0, z), (0.07, 0, z + 2.4), marking)
    for left, right in ((_FACADE_X, -3.8), (3.8, 6.3)):
        canvas.draw_box((left, _CURB_Y, _NEAR_Z), (right, _CURB_Y, _FAR_Z), sidewalk)
    for left in (-3.85, 3.65):
        canvas.draw_box((left, 0, _NEAR_Z), (left + 0.2, _CURB_Y + 0.01, _FAR_Z), _STONE)
    canvas.draw_box((6.3, _CURB_Y, _NEAR_Z), (90, _CURB_Y, _FAR_Z), lawn)


def _sample_window_material(rng: np.random.Generator, lit_probability: float) -> Material:
    """Return the material of a window, which is lit and warm with `lit_probability`."""
    if rng.random() > lit_probability:
        return replace(objects.GLASS, thermal_level=rng.uniform(56, 74))
    intensity = rng.uniform(0.12, 0.5)
    return replace(
        objects.GLASS,
        thermal_level=rng.uniform(118, 140),
        emission=(intensity, 0.62 * intensity, 0.25 * intensity),
    )


def _draw_skyline(canvas: Canvas, rng: np.random.Generator) -> None:
    for left in range(-12, 60, 9):
        z, top = rng.uniform(95, 125), rng.uniform(13, 36)
        tower = Material((0.25, 0.27, 0.32), rng.uniform(58, 76))
        canvas.draw_box((left, 0, z), (left + 8.4, top, z + 9), tower)
        for y in np.arange(4, top - 2, 3.0):
            for x in (left + 0.9, left + 3.5, left + 6.1):
                canvas.draw_box(
                    (x, y, z), (x + 1.4, y + 1.3, z), _sample_window_material(rng, 0.16)
                )


def _draw_building(
    canvas: Canvas,
    start_z: float,
    length: float,
    floor_count: int,
    wall: Material,
    rng: np.random.Generator,
) -> None:
    x, end_z, top = _FACADE_X, start_z + length, 4.2 + 2.9 * floor_count
    canvas.draw_box((x - 9, 0, start_z), (x, top, end_z), wall)
    for ledge_y in (3.0, top - 0.2):
        canvas.draw_box((x, ledge_y, start_z), (x + 0.2, ledge_y + 0.22, end_z), _STONE)
    canvas.draw_capsule((x + 0.1, 0, start_z), (x + 0.1, top, start_z), (0.06, 0.06), objects.IRON)
    frame = Material((0.55, 0.53, 0.48), 124)
    for bay_z in np.arange(start_z + 0.6, end_z - 1, 2.6):
        shop = replace(
            _sample_window_material(rng, 0.55), texture=textures.sample_shelves, thermal_gain=0
        )
        openings = [(0.6, 2.0, 1.75, shop)]
        openings += [
            (4.2 + 2.9 * floor, 1.6, 1.25, _sample_window_material(rng, 0.3))
            for floor in range(floor_count)
        ]
        for sill_y, height, width, glass in openings:
            canvas.draw_box(
                (x, sill_y, bay_z - 0.1), (x, sill_y + height + 0.1, bay_z + width + 0.1), frame
            )
            for pane_z in (bay_z, bay_z + width / 2 + 0.05):
                canvas.draw_box(
                    (x, sill_y, pane_z), (x, sill_y + height, pane_z + width / 2 - 0.05), glass
                )
            canvas.draw_box(
                (x, sill_y - 0.1, bay_z - 0.15), (x + 0.12, sill_y, bay_z + width + 0.15), _STONE
            )


def _draw_park(canvas: Canvas, rng: np.random.Generator) -> None:
    sprites = [textures.generate_foliage(rng) for _ in range(2)]
    for index, z in enumerate((62, 48, 37, 28, 21, 15.5)):
        sprite = sprites[index % 2]
        objects.draw_tree(
            canvas, (rng.uniform(12, 17), 0, z + 9), rng.uniform(7, 9), sprite[:, ::-1].copy()
        )
        objects.draw_tree(canvas, (rng.uniform(7.2, 8), 0, z), rng.uniform(6.5, 8), sprite)
        objects.draw_shrub(canvas, (rng.uniform(8.5, 10), -0.4, z + 2), 4.5, 2.3, sprite)
    for z in np.arange(9, 50, 0.5):
        canvas.draw_capsule((6.3, 0, z), (6.3, 1.25, z), (0.02, 0.016), objects.IRON)
    for rail_y in (0.3, 1.05):
        canvas.draw_box((6.3, rail_y, _NEAR_Z), (6.33, rail_y + 0.05, 50), objects.IRON)
