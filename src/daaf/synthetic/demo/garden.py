"""The geometry of the day scene: a house in a garden, with hills behind it."""

from dataclasses import replace

import numpy as np

from daaf.synthetic.demo import objects, textures
from daaf.synthetic.demo.canvas import Canvas, Material
from daaf.synthetic.demo.day_lighting import ThermalAnomaly
from daaf.synthetic.demo.house import DOOR_X, FRONT_Z, WHITE_TRIM, draw_house

_LAWN = Material((0.085, 0.16, 0.025), 80, texture=textures.sample_lawn, thermal_gain=22)
_GREEN = replace(objects.LEAVES, color=(0.06, 0.125, 0.025), thermal_level=84, thermal_gain=26)
_LIME = replace(_GREEN, color=(0.13, 0.18, 0.025))
_AUTUMN = replace(_GREEN, color=(0.36, 0.13, 0.02))
_FENCE_Z = 7.4


def draw_garden(
    width: int, height: int, rng: np.random.Generator
) -> tuple[Canvas, list[ThermalAnomaly]]:
    """Rasterize the scene at `width` x `height`, and return it with its thermal anomalies."""
    camera_position = (rng.uniform(0.1, 0.4), rng.uniform(2.7, 2.9), -1)
    canvas = Canvas(width, height, camera_position, Material((0, 0, 0), 0))
    canvas.draw_box((-300, 0, 2), (300, 0, 300), _LAWN)
    _draw_hills(canvas, rng)
    path = Material((0.42, 0.36, 0.28), 110, texture=textures.sample_paving, thermal_gain=24)
    canvas.draw_box((DOOR_X - 0.7, 0, 2), (DOOR_X + 0.7, 0, FRONT_Z), path)
    canvas.draw_box((-1, 0, FRONT_Z - 1.4), (4.6, 0, FRONT_Z), path)
    anomalies = draw_house(canvas)
    _draw_plants(canvas, rng)
    _draw_fence(canvas)
    objects.draw_person(canvas, (2.0, 0, 12.4), 1.78, -0.26, (0.5, 0.05, 0.03))
    return canvas, anomalies


def _draw_hills(canvas: Canvas, rng: np.random.Generator) -> None:
    positions, frequencies = np.linspace(-1, 1, 80), np.array([4, 7, 13, 23])
    for z, top, color in ((290, 34, (0.04, 0.08, 0.08)), (170, 12, (0.1, 0.16, 0.04))):
        waves = (np.sin(positions[:, None] * frequencies + rng.uniform(0, 7, 4)) / frequencies).sum(
            axis=1
        )
        ridge = [(z * x, top * (0.7 + wave), z) for x, wave in zip(positions, waves, strict=True)]
        canvas.draw_polygon([(-z, 0, z), *ridge, (z, 0, z)], Material(color, 100))


def _draw_plants(canvas: Canvas, rng: np.random.Generator) -> None:
    # A brightness gradient toward the sun makes a flat sprite look round.
    sprite_y, sprite_x = np.ogrid[1:-1:220j, -1:1:220j]
    gradient = (1 + 0.3 * sprite_x + 0.35 * sprite_y).astype(np.float32)
    sprites = [textures.generate_foliage(rng) for _ in range(3)]
    sprites = [np.where(sprite > 0, np.maximum(sprite * gradient, 0.4), 0) for sprite in sprites]
    for index in range(25):
        base, height = (3.5 * index - 42, -1.0, rng.uniform(55, 75)), rng.uniform(4.5, 7.5)
        objects.draw_shrub(
            canvas, base, 7, height, sprites[index % 3], (_GREEN, _GREEN, _LIME)[index % 3]
        )
    for index, (x, z, height, leaf_material) in enumerate(
        (
            (-8.2, 19.0, 8.6, _GREEN),
            (-7.0, 29.0, 8.0, _LIME),
            (7.6, 21.0, 7.2, _AUTUMN),
            (14.0, 27.0, 8.5, _GREEN),
        )
    ):
        objects.draw_tree(
            canvas, (x + rng.uniform(-0.2, 0.2), 0, z), height, sprites[index % 3], leaf_material
        )
    for index, (x, z, width, leaf_material) in enumerate(
        (
            (-5.3, 15.2, 2.2, _LIME),
            (5.5, 17.5, 2.0, _GREEN),
            (-4.7, 10.4, 1.9, _GREEN),
            (-3.1, 11.0, 1.3, replace(_GREEN, color=(0.4, 0.08, 0.2))),
            (5.3, 10.6, 1.8, _LIME),
        )
    ):
        objects.draw_shrub(
            canvas, (x, -0.1 * width, z), width, 0.8 * width, sprites[index % 3], leaf_material
        )


def _draw_fence(canvas: Canvas) -> None:
    for left, right in ((-6.0, DOOR_X - 0.85), (DOOR_X + 0.85, 6.5)):
        for rail_y in (0.18, 0.52):
            canvas.draw_box(
                (left, rail_y, _FENCE_Z + 0.02), (right, rail_y + 0.06, _FENCE_Z + 0.05), WHITE_TRIM
            )
        for x in np.arange(left, right, 0.2):
            picket = (0, 0), (0.1, 0), (0.1, 0.7), (0.05, 0.78), (0, 0.7)
            canvas.draw_polygon([(x + dx, dy, _FENCE_Z) for dx, dy in picket], WHITE_TRIM)
    for x in (DOOR_X - 0.85, DOOR_X + 0.85):
        canvas.draw_box(
            (x - 0.08, 0, _FENCE_Z - 0.08), (x + 0.08, 0.92, _FENCE_Z + 0.08), WHITE_TRIM
        )
