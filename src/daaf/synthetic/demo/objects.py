"""Reusable scene objects: people, cars, trees, lamps and signs. Units are meters."""

from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np

from daaf.synthetic.demo import textures
from daaf.synthetic.demo.canvas import Canvas, Color, Material, Point
from daaf.synthetic.demo.night_lighting import Light

IRON = Material((0.07, 0.08, 0.08), 104, thermal_gain=50)
GLASS = Material((0.02, 0.03, 0.04), 52, gloss=0.3)
LEAVES = Material((0.09, 0.2, 0.06), 92, thermal_gain=42)
_SKIN = Material((0.3, 0.18, 0.13), 252, thermal_gain=60)

# Cross sections of a car from front to rear: z offset, half width, beltline height, roof height.
_CAR_SECTIONS = (
    (0.0, 0.76, 0.66, 0.68),
    (0.25, 0.87, 0.76, 0.81),
    (1.2, 0.89, 0.92, 0.98),
    (1.95, 0.89, 0.94, 1.42),
    (2.65, 0.89, 0.95, 1.45),
    (2.75, 0.89, 0.95, 1.45),
    (3.45, 0.89, 0.96, 1.41),
    (4.0, 0.87, 0.98, 1.03),
    (4.35, 0.8, 0.92, 0.96),
)


def draw_person(
    canvas: Canvas, base: Point, height: float, stride: float, coat_color: Color
) -> None:
    """Draw a person who walks along x, in the direction of the sign of `stride`."""
    jacket = Material(coat_color, 214, texture=textures.sample_cloth, thermal_gain=75)
    trousers = replace(jacket, color=(0.03, 0.04, 0.07), thermal_level=228)
    scale, direction = height / 1.75, np.sign(stride)

    def draw_body_part(
        material: Material, z_offset: float, *joints: tuple[float, float, float]
    ) -> None:
        """Connect `joints`, each (x, y, radius) for a person of 1.75 m, with capsules."""
        world_joints = [
            (
                (base[0] + x * scale * direction, base[1] + y * scale, base[2] - z_offset),
                radius * scale,
            )
            for x, y, radius in joints
        ]
        for (start, start_radius), (end, end_radius) in pairwise(world_joints):
            canvas.draw_capsule(start, end, (start_radius, end_radius), material)

    step = abs(stride)
    for side, z_offset in ((-1, -0.1), (1, 0.1)):
        knee, ankle = (0.05 + side * 0.42 * step, 0.5), (side * 0.8 * step - 0.03, 0.1)
        draw_body_part(
            trousers, z_offset / 3, (side * 0.03, 0.92, 0.105), (*knee, 0.07), (*ankle, 0.045)
        )
        shoe = Material((0.03, 0.03, 0.03), 178, thermal_gain=60)
        draw_body_part(
            shoe, z_offset, (ankle[0], 0.06, 0.05), (ankle[0] + 0.14, 0.05 + side * 0.02, 0.036)
        )
        elbow, wrist = -side * (0.13 + 0.25 * step), 0.06 - side * (0.13 + 0.5 * step)
        arm = (0.01 - side * 0.1, 1.4, 0.066), (elbow, 1.14, 0.052), (wrist, 0.93, 0.04)
        draw_body_part(jacket, z_offset * 1.6, *arm)
        draw_body_part(_SKIN, z_offset * 1.6, (wrist, 0.9, 0.035), (wrist + 0.01, 0.84, 0.03))
    draw_body_part(
        replace(jacket, thermal_level=202),
        0,
        (0.015, 1.33, 0.168),
        (0, 1.12, 0.148),
        (0, 0.98, 0.16),
    )
    draw_body_part(_SKIN, 0.06, (0.025, 1.5, 0.05), (0.04, 1.6, 0.05))
    draw_body_part(_SKIN, 0.08, (0.045, 1.65, 0.088), (0.065, 1.6, 0.066))
    draw_body_part(
        Material((0.03, 0.02, 0.02), 212, thermal_gain=60),
        0.085,
        (0.035, 1.68, 0.085),
        (0.01, 1.65, 0.07),
    )


def draw_car(
    canvas: Canvas, x: float, z: float, body_color: Color, is_running: bool
) -> list[Light]:
    """Draw a car that faces the camera, and return its headlights.

    If `is_running`, the headlights are on, and the engine and the tires are warm.
    """
    activity = float(is_running)
    body = Material(body_color, 82 + 24 * activity, gloss=0.5)
    shadow = Material((0.015, 0.015, 0.015), 96 + 40 * activity)
    canvas.draw_box((x - 0.9, 0, z + 0.1), (x + 0.9, 0, z + 4.3), shadow)

    def get_section_vertices(
        offset: float, half_width: float, beltline: float, roof: float
    ) -> list[Point]:
        top = half_width - 0.14 - 0.3 * (roof - beltline)
        side = [
            (half_width - 0.05, 0.22),
            (half_width, 0.55),
            (half_width - 0.03, beltline),
            (top, roof),
        ]
        points = [(-dx, dy) for dx, dy in side] + side[::-1]
        return [(x + dx, dy, z + offset) for dx, dy in points]

    for index, (front, back) in reversed(list(enumerate(pairwise(_CAR_SECTIONS)))):
        near, far = get_section_vertices(*front), get_section_vertices(*back)
        for panel in range(7):
            is_glass = (panel == 3 and index in (2, 6)) or (panel in (2, 4) and index in (2, 3, 5))
            thermal_level = body.thermal_level + (index < 2) * activity * (44 - 9 * abs(panel - 3))
            material = GLASS if is_glass else replace(body, thermal_level=thermal_level)
            canvas.draw_polygon([near[panel], near[panel + 1], far[panel + 1]], material)
            canvas.draw_polygon([near[panel], far[panel + 1], far[panel]], material)
    canvas.draw_polygon(
        get_section_vertices(*_CAR_SECTIONS[0]),
        replace(body, thermal_level=body.thermal_level + 30 * activity),
    )
    grille = Material((0.02, 0.02, 0.02), 70 + 150 * activity)
    for bar in (0.27, 0.49, 0.55, 0.61):
        canvas.draw_box((x - 0.36, bar, z - 0.01), (x + 0.36, bar + 0.04, z - 0.01), grille)
    canvas.draw_box(
        (x - 0.24, 0.34, z - 0.02), (x + 0.24, 0.45, z - 0.02), Material((0.8, 0.8, 0.7), 80)
    )

    tire = Material((0.02, 0.02, 0.02), 92 + 104 * activity, thermal_gain=60)
    hub = Material((0.4, 0.4, 0.42), 76 + 70 * activity)
    lamp = Material(
        (0.6, 0.6, 0.6), 84 + 90 * activity, emission=(7 * activity, 7 * activity, 6.5 * activity)
    )
    angles = np.linspace(0, 2 * np.pi, 20, endpoint=False)
    for side in (-1, 1):
        for axle_z in (z + 3.5, z + 0.85):
            canvas.draw_capsule(
                (x + side * 0.77, 0.1, axle_z), (x + side * 0.77, 0.4, axle_z), (0.12, 0.12), tire
            )
            for radius, material in ((0.33, tire), (0.19, hub)):
                wheel_outline = [
                    (0.33 + radius * np.sin(angle), axle_z + radius * np.cos(angle))
                    for angle in angles
                ]
                canvas.draw_polygon(
                    [(x + side * 0.91, dy, offset) for dy, offset in wheel_outline], material
                )
        inner, outer = (x + side * 0.5, 0.59, z - 0.03), (x + side * 0.66, 0.61, z - 0.03)
        canvas.draw_capsule(inner, outer, (0.055, 0.075), lamp)
        mirror = (x + side * 0.92, 1.0, z + 1.4), (x + side * 1.02, 1.02, z + 1.4)
        canvas.draw_capsule(*mirror, (0.05, 0.06), body)
    headlights = [
        Light((x + side * 0.58, 0.6, z - 0.1), (2.4, 2.4, 2.2), (0, -0.5, -0.87))
        for side in (-1, 1)
    ]
    return headlights if is_running else []


def draw_tree(
    canvas: Canvas, base: Point, height: float, sprite: np.ndarray, leaf_material: Material = LEAVES
) -> None:
    x, y, z = base
    bark = Material((0.14, 0.1, 0.07), 122, texture=textures.sample_grass, thermal_gain=45)
    fork = (x + 0.08, y + 0.36 * height, z)
    canvas.draw_capsule(base, fork, (0.19, 0.13), bark)
    for lean in (-0.15, 0.02, 0.16):
        canvas.draw_capsule(fork, (x + lean * height, y + 0.66 * height, z), (0.1, 0.04), bark)
    draw_shrub(
        canvas, (x, y + 0.33 * height, z - 0.3), 0.8 * height, 0.7 * height, sprite, leaf_material
    )


def draw_shrub(
    canvas: Canvas,
    base: Point,
    width: float,
    height: float,
    sprite: np.ndarray,
    leaf_material: Material = LEAVES,
) -> None:
    x, y, z = base
    canvas.draw_billboard(
        sprite, (x - width / 2, y, z), (x + width / 2, y + height, z), leaf_material
    )


def draw_street_lamp(canvas: Canvas, x: float, z: float, arm_length: float) -> Light:
    """Draw a lamp whose arm extends `arm_length` along x, and return its light."""
    vertices = [(x, 0, z), (x, 4.7, z), (x + 0.25 * arm_length, 5.2, z), (x + arm_length, 5.35, z)]
    canvas.draw_capsule((x, 0, z), (x, 0.9, z), (0.1, 0.09), IRON)
    for start, end in pairwise(vertices):
        canvas.draw_capsule(start, end, (0.06, 0.05), IRON)
    bulb = Material((0.5, 0.5, 0.5), 205, emission=(22, 14, 6), thermal_gain=60)
    canvas.draw_capsule(
        (x + 0.8 * arm_length, 5.26, z - 0.1),
        (x + 1.15 * arm_length, 5.26, z - 0.1),
        (0.08, 0.08),
        bulb,
    )
    return Light((x + arm_length, 5.1, z - 0.3), (15, 9.2, 3.8), (0, -1, 0))


def draw_neon_sign(canvas: Canvas, text: str, corner: Point, width: float, color: Color) -> Light:
    """Draw a sign whose `text` appears only in the visible image, and return its light."""
    x, y, z = corner
    font = cv2.FONT_HERSHEY_SIMPLEX
    (text_width, text_height), _ = cv2.getTextSize(text, font, 2, 5)
    tubes = np.zeros((text_height + 56, text_width + 56), np.uint8)
    cv2.putText(tubes, text, (28, text_height + 26), font, 2, (255,), 5)
    cv2.rectangle(tubes, (7, 7), (text_width + 48, text_height + 48), (255,), 2)
    top = y + width * tubes.shape[0] / tubes.shape[1]
    canvas.draw_box(corner, (x + width, top, z + 0.15), Material((0.03, 0.03, 0.04), 128))
    neon = Material((0, 0, 0), 128, emission=color, thermal_gain=0)
    canvas.draw_billboard(
        tubes / np.float32(255), (x, y, z - 0.01), (x + width, top, z - 0.01), neon
    )
    return Light((x + width / 2, y, z - 0.6), color)
