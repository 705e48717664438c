"""No reading that could be real is lost: not its value, its marker, its color or its isotherm."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from support import camera_files

import daaf
from daaf.align.displacement_field import DisplacementField
from daaf.align.geometry import build_similarity
from daaf.io import Thermal
from daaf.stream.stuck_pixels import StuckPixelConfig, StuckPixelDetector
from daaf.thermography.layers import warp_sensor_values

SENSOR_SIZE = WIDTH, HEIGHT = 64, 48


def generate_rig(rng):
    """A random scale, rotation, lens and displacement field, inside its visible image."""
    scale = np.exp(rng.uniform(np.log(0.5), np.log(5)))
    visible_size = (int(1.6 * scale * WIDTH),) * 2
    center = np.divide(visible_size, 2) + rng.uniform(-2, 2, 2)
    matrix = build_similarity(SENSOR_SIZE, center, scale, rng.uniform(-15, 15))
    rig = daaf.Rig(matrix, SENSOR_SIZE, visible_size)
    if rng.random() < 0.3:
        return rig
    field = DisplacementField.from_radial_distortion(rng.uniform(-0.05, 0.05), SENSOR_SIZE)
    shifts = field.shifts + rng.uniform(-1.5, 1.5, 2) + rng.normal(0, 0.1, field.shifts.shape)
    return replace(
        rig,
        displacement=DisplacementField.from_shifts(shifts, SENSOR_SIZE, field.radial_distortion),
    )


@pytest.mark.parametrize("seed", range(24))
def test_one_hot_pixel_is_found_anywhere_under_any_rig(thermogram, seed):
    rng = np.random.default_rng(seed)
    x, y = (int(rng.choice([0, side - 1, *rng.integers(side, size=2)])) for side in SENSOR_SIZE)
    plane = rng.normal(20, 0.1, (HEIGHT, WIDTH)).astype(np.float32)
    plane[y, x] = peak = np.float32(rng.uniform(40, 400))
    rig = generate_rig(rng)
    visible = np.full((*rig.visible_size[::-1], 3), 120, np.uint8)
    fuser = thermogram.with_settings(rig=rig, align=False, palette="gray", scale=False)
    threshold = f"{peak - 1:.1f}C"

    pair = fuser.load_pair(plane, visible)
    renderer = fuser.create_renderer(pair)
    assert (renderer.measurements[0].max, renderer.measurements[0].max_point) == (peak, (x, y))

    colors, annotated = renderer.render_window(), renderer.render_annotated()
    scale = colors.shape[1] / WIDTH
    center = (np.array([x, y]) + 0.5) * scale - 0.5
    column, row = center.round().astype(int)
    assert colors[row, column, 0] > 230
    # The marker is a ring around the pixel, which stays uncovered.
    rows, columns = np.indices(colors.shape[:2])
    distances = np.hypot(columns - center[0], rows - center[1])
    is_marked = (annotated != colors).any(axis=2)
    assert is_marked[abs(distances - 8.1) < 0.6].all() and not is_marked[distances < 3].any()

    isotherm = fuser.with_settings(above=threshold, marks=False)(plane, visible)
    is_colored = isotherm[..., 0] != isotherm[..., 1]
    assert is_colored[row, column] and is_colored.sum() == pytest.approx(scale**2, rel=0.1)

    natural = fuser.with_settings(style="natural", palette="iron", scale=True)
    is_changed = natural.with_settings(above=threshold)(plane, visible) != natural(plane, visible)
    offsets = np.argwhere(is_changed.any(axis=2))[:, ::-1] - rig.map_to_visible([x, y])
    assert len(offsets) and np.hypot(*offsets.T).max() < rig.scale + 1
    assert np.nanmax(warp_sensor_values(pair, pair.get_extent(crop=False), mend=True)) == peak


def test_a_sensor_wider_than_the_visible_image_is_shown_whole(thermogram, wall):
    rig = daaf.Rig([[2, 0, -100], [0, 2, -60], [0, 0, 1]], (160, 120), (100, 100))
    fuser = thermogram.with_settings(rig=rig, align=False, edges=0)
    assert np.array_equal(fuser(wall, camera_files.generate_visible(100, 100)), thermogram(wall))


def test_a_level_wire_keeps_its_value_and_its_color(thermogram):
    plane = np.random.default_rng(0).normal(20, 0.1, (120, 160)).astype(np.float32)
    plane[60] += 60
    fuser = thermogram.with_settings(palette="gray")
    renderer = fuser.create_renderer(fuser.load_pair(plane))
    assert renderer.measurements[0].max == plane.max()
    assert renderer.render_window()[240:244].max(axis=0).min() > 230


@pytest.mark.parametrize("has_glow", [False, True])
def test_a_saturated_fire_is_not_a_stuck_pixel(has_glow):
    detector = StuckPixelDetector(StuckPixelConfig())
    for index in range(30):
        frame = np.full((32, 32), 40 + 10 * (index % 2), np.float32)
        if has_glow:
            frame[14:18, 15:17] = frame[15:17, 14:18] = 110 + index
        frame[15:17, 15:17] = 255
        detector.update_mask(frame, frame)
    assert (detector.mask is None) == has_glow


def test_the_regression_files(shared):
    directory = shared / "data/regressions/radiometry"
    maxima = [item.max for item in daaf.measure_regions(directory / "saturated_flame.seq")]
    assert maxima == pytest.approx([150] * 60, abs=0.05)
    fuser = daaf.Fuser(style="thermogram")
    for name, expected in (("hot_wire.fff", 89.4), ("point_target.fff", 100.2)):
        frame = fuser.create_renderer(fuser.load_pair(directory / name)).measurements[0]
        assert frame.max == pytest.approx(expected, abs=0.06)
    assert daaf.measure_regions(directory / "zero_cluster.tif", input_unit="0.01K")[0].min > 0


def test_a_preview_has_no_markers_but_a_measurement_has():
    preview = np.full((480, 640), 90, np.uint8)
    cv2.putText(preview, "21.5", (20, 40), cv2.FONT_HERSHEY_SIMPLEX, 1, 255, 2)
    fuser = daaf.Fuser(style="thermogram")
    with pytest.warns(daaf.NoDegreesWarning):
        for plane, is_measured in ((preview, False), (preview.astype(np.uint16) + 7000, True)):
            is_marked = (fuser(plane) != fuser.with_settings(marks=False)(plane)).any()
            assert is_marked == is_measured


def test_a_hot_corner_is_compressed_on_the_color_scale(thermogram):
    plane = np.tile(np.linspace(18, 26, 640, dtype=np.float32), (480, 1))
    plane[:90, :110] = 180
    fuser = thermogram.with_settings(palette="gray", marks=False, scale=False)
    gray = fuser(Thermal(plane))[..., 0]
    assert np.ptp(gray[300]) > 128 and gray[40, 50] > 250
