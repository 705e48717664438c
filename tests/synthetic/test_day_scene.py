import cv2
import numpy as np
import pytest

import daaf
from daaf.align import warp


@pytest.fixture(scope="module")
def scene():
    return daaf.day_scene()


def test_the_thermal_image_is_smaller_and_covers_the_center_of_the_visible_image(scene):
    assert scene.visible.shape == (480, 640, 3) and scene.infrared.shape == (192, 256)
    assert (scene.rig.infrared_size, scene.rig.visible_size) == ((256, 192), (640, 480))
    expected_outline = [(0.2, 0.2), (0.8, 0.2), (0.8, 0.8), (0.2, 0.8)]
    assert np.abs(scene.rig.project_corners() / (640, 480) - expected_outline).max() < 0.05


@pytest.mark.parametrize(("size", "seed"), [((640, 480), 0), ((640, 480), 1), ((320, 240), 2)])
def test_the_search_finds_the_true_rig(size, seed):
    scene = daaf.day_scene(*size, seed)
    estimated_rig = daaf.find_rig(scene.infrared, scene.visible)
    assert np.abs(estimated_rig.project_corners() - scene.rig.project_corners()).max() < 1.5


def test_the_sky_is_bright_and_cold(scene):
    thermal, coverage = warp(scene.rig, scene.clean_infrared)
    red, _, blue = scene.visible.astype(int).transpose(2, 0, 1)
    sky = (blue > 200) & (blue > red + 60) & (coverage == 1)
    assert sky.sum() > 3000
    assert np.median(thermal[sky]) < np.median(scene.clean_infrared) - 60


@pytest.mark.parametrize(
    ("defect", "background", "difference"),
    [((177, 205), (245, 220), 60), ((268, 300), (155, 300), -30), ((404, 175), (377, 175), 100)],
    ids=["heat leak", "damp wall", "solar cell"],
)
def test_defects_appear_only_in_the_thermal_image(scene, defect, background, difference):
    def measure_contrast(image):
        smooth = cv2.blur(image, (3, 3)).astype(float)
        return smooth[defect[::-1]] - smooth[background[::-1]]

    assert measure_contrast(warp(scene.rig, scene.clean_infrared)[0]) / difference > 1
    assert np.abs(measure_contrast(scene.visible)).max() < 12


def test_the_scene_is_seeded_with_mild_noise_and_stripes():
    scene, repeated, other = (daaf.day_scene(160, 120, seed) for seed in (0, 0, 1))
    assert np.array_equal(scene.infrared, repeated.infrared)
    assert np.array_equal(scene.visible, repeated.visible)
    assert not np.array_equal(scene.visible, other.visible)
    noise = scene.infrared.astype(float) - scene.clean_infrared
    assert 1 < noise.mean(axis=0).std() < 4
    assert 1 < noise.std(axis=0).mean() < 4


@pytest.mark.parametrize("size", [(1, 1), (33, 91), (301, 7), (2, 700)])
def test_the_scene_has_any_size(size):
    scene = daaf.day_scene(*size)
    assert scene.visible.shape[:2] == size[::-1]
    assert scene.infrared.shape == scene.rig.infrared_size[::-1]


def test_an_empty_size_is_rejected():
    with pytest.raises(daaf.InputError, match="0x5"):
        daaf.day_scene(0, 5)
