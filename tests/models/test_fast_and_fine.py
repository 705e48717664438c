"""Properties of the images that `fast` and `fine` produce."""

from functools import cache

import cv2
import numpy as np
import pytest

import daaf
from daaf.align import Rig
from daaf.restoration.bad_pixels import correct_bad_pixels
from daaf.synthetic.degradations import degrade_image
from daaf.synthetic.demo import night_scene

SCENE = night_scene(400, 304)
GRAY = np.full(SCENE.infrared.shape, 128, np.uint8)


@pytest.fixture(params=["fast", "fine"])
def fuser(request, load=cache(daaf.Fuser)):  # noqa: B008
    return load(request.param)


def compute_luma(rgb):
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(float)


def add_degradations(image, **severities):
    return degrade_image(
        image, np.random.default_rng(0), {k.replace("_", "-"): v for k, v in severities.items()}
    )


@pytest.mark.parametrize("warped", [False, True])
def test_tiled_and_untiled_outputs_agree_within_one_level(fuser, monkeypatch, warped):
    scene = night_scene(790, 610)
    infrared = scene.infrared
    if warped:
        infrared = infrared[100:500, 150:650]
        matrix = np.array([[1.2, 0.02, 90], [-0.02, 1.2, 70], [0, 0, 1]])
        fuser = fuser.with_settings(rig=Rig(matrix, (500, 400), (790, 610)))
    untiled = fuser(infrared, scene.visible)
    monkeypatch.setattr(fuser.model, "tile_size", 2 * fuser.model.halo_size + 288)
    assert np.abs(fuser(infrared, scene.visible).astype(int) - untiled).max() <= 1


@pytest.mark.parametrize(("degradation", "axis"), [("stripes", 0), ("row_stripes", 1)])
def test_column_and_row_stripes_are_removed(fuser, degradation, axis):
    residual = compute_luma(
        fuser(add_degradations(SCENE.clean_infrared, **{degradation: 8}), GRAY)
    ) - compute_luma(fuser(SCENE.clean_infrared, GRAY))
    assert np.diff(residual.mean(axis)).std() < 1


def test_a_full_height_wall_is_not_removed_as_a_stripe(fuser):
    infrared = np.full(GRAY.shape, 80, np.uint8)
    infrared[:, 150:260] = 170
    fused = compute_luma(
        fuser(add_degradations(cv2.blur(infrared, (3, 3)), stripes=4, gaussian=3), GRAY)
    ).mean(0)
    assert fused[153:158].mean() - fused[142:147].mean() > 35
    assert fused[195:215].mean() - fused[40:100].mean() > 25


def test_bad_pixels_are_corrected_and_a_point_target_is_preserved():
    plane = np.zeros((20, 20), np.float32)
    plane[14, 14] = 700
    plane = 60 + cv2.GaussianBlur(plane, (0, 0), 0.8)
    degraded = plane.copy()
    degraded[3, 3], degraded[3, 9] = 255, 0
    np.testing.assert_allclose(correct_bad_pixels(degraded), plane, atol=0.01)


def test_brightened_areas_keep_their_saturation(fuser):
    visible = np.full((64, 64, 3), (40, 20, 12), np.uint8)
    red, _, blue = fuser(np.full((64, 64), 60, np.uint8), visible)[32, 32].astype(float)
    assert red > 80 and blue / red == pytest.approx(12 / 40, abs=0.12)


def test_daylight_keeps_its_brightness_and_color(fuser):
    day = np.uint8(90 + 0.6 * daaf.restore(GRAY, SCENE.visible, "fast").visible)
    fused = fuser(GRAY, day)
    change = cv2.cvtColor(fused, cv2.COLOR_RGB2YCrCb) - cv2.cvtColor(
        day, cv2.COLOR_RGB2YCrCb
    ).astype(float)
    assert abs(change[..., 0].mean()) < 12 and np.abs(change[..., 1:]).mean() < 1.5


def test_a_uniform_pair_gives_a_uniform_image(fuser):
    for infrared, visible in [(30, 128), (200, 20), (250, 60), (128, 128)]:
        fused = fuser(np.full((96, 96), infrared, np.uint8), np.full((96, 96), visible, np.uint8))
        assert np.ptp(fused[8:-8, 8:-8]) <= 3 and np.ptp(fused) <= 8


def test_high_bit_depth_infrared_is_normalized_not_clipped(fuser):
    counts = 20_000 + SCENE.clean_infrared.astype(np.uint16) * 2
    temperatures = (counts / 25 - 790).astype(np.float32)
    first, second = (compute_luma(fuser(plane, SCENE.visible)) for plane in (counts, temperatures))
    assert np.abs(first - second).mean() < 0.2
    assert first[SCENE.clean_infrared > 190].mean() > 190
