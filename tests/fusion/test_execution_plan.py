"""Shortcuts and threading change the output little or not at all."""

import gc
import weakref
from dataclasses import replace

import cv2
import numpy as np
import pytest

import daaf
from daaf.core.tiling import crop_window
from daaf.fusion.execution_plan import compute_thermal_footprint
from daaf.synthetic.degradations import degrade_image

LARGE_SIZE = 1603, 1001


def override_config(fuser, **changes):
    other = fuser.with_settings()
    other.execution_config = replace(fuser.execution_config, **changes)
    return other


def set_mean_luma(visible, mean_luma):
    return cv2.convertScaleAbs(visible, alpha=mean_luma / visible.mean())


@pytest.fixture(scope="module")
def oversampled_pair():
    """A noiseless visible image with many pixels across each thermal pixel, and its rig."""
    scene = daaf.day_scene(480, 300)
    infrared = cv2.resize(scene.clean_infrared, (160, 100), interpolation=cv2.INTER_AREA)
    visible = cv2.resize(scene.visible, LARGE_SIZE, interpolation=cv2.INTER_CUBIC)
    return infrared, visible, scene.rig.resized((160, 100), LARGE_SIZE)


@pytest.mark.parametrize("threads", [1, 2, 4])
def test_bands_cover_a_window_once_and_mark_the_thermal_footprint(oversampled_pair, threads):
    infrared, visible, rig = oversampled_pair
    fuser, rng = daaf.Fuser("fine", rig=rig, threads=threads), np.random.default_rng(0)
    plan = fuser.create_renderer(fuser.load_pair(infrared, visible)).execution_plan
    for _ in range(20):
        window = *rng.integers(0, 500, 2), *rng.integers(1, 1200, 2)
        actual, expected = np.zeros((2, 1700, 1700), np.uint8)
        for band, has_thermal in plan.split_into_bands(window, (0, 0, *LARGE_SIZE)):
            crop_window(actual, band)[:] += 1 + has_thermal
        crop_window(expected, compute_thermal_footprint(rig))[:] = 1
        crop_window(expected, window)[:] += 1
        assert np.array_equal(crop_window(actual, window), crop_window(expected, window))
        assert actual.sum() == crop_window(expected, window).sum()


@pytest.mark.parametrize("model", ["fast", "fine"])
@pytest.mark.parametrize("mean_luma", [30, 108, 150])
@pytest.mark.parametrize("size", [(640, 480), (160, 120)])
def test_the_thermal_footprint_has_no_seam(model, mean_luma, size):
    scene = daaf.day_scene(*size)
    pair = scene.infrared, set_mean_luma(scene.visible, mean_luma)
    rig = scene.rig.nudged(scale=0.7, degrees=5).with_lens(0.2)
    reference = override_config(daaf.Fuser(model, rig=rig, threads=1), restrict_to_footprint=False)
    actual = daaf.fuse(*pair, model=model, rig=rig, threads=2)
    assert cv2.absdiff(actual, reference(*pair)).max() <= 1


@pytest.mark.parametrize(
    ("degradation", "model", "is_denoised"),
    [
        ({}, "fast", False),
        ({}, "fine", True),
        ({"gaussian": 2}, "fast", True),
        ({"streaks": 3}, "fast", True),
    ],
)
def test_only_a_noiseless_thermal_image_skips_its_denoiser(degradation, model, is_denoised):
    scene = daaf.night_scene(640, 320)
    noiseless = cv2.GaussianBlur(scene.clean_infrared, (0, 0), 0.7)
    infrared = degrade_image(noiseless, np.random.default_rng(0), degradation).astype(np.uint8)
    fuser, input_widths = daaf.Fuser(model, align=False), []
    restore = fuser.model.restore
    fuser.model.restore = lambda x: input_widths.append(x["raw"].shape[1]) or restore(x)
    actual = fuser(infrared, scene.visible)
    assert (640 in input_widths) == is_denoised
    expected = override_config(fuser, thermal_skip_rms=0)(infrared, scene.visible)
    assert cv2.absdiff(actual, expected).mean() < 0.5


def test_a_tiny_thermal_image_leaves_the_visible_image_around_it_unchanged():
    scene = daaf.day_scene(160, 120)
    fused = daaf.fuse(scene.infrared, scene.visible, rig=scene.rig, denoise=0)
    assert cv2.absdiff(fused, scene.visible)[:, :16].max() <= 1


@pytest.mark.parametrize("mean_luma", [100, 140])
@pytest.mark.parametrize("settings", [{}, {"crop": True}, {"style": "iron"}], ids=str)
def test_half_size_compositing_is_close_to_full_size(oversampled_pair, mean_luma, settings):
    infrared, visible, rig = oversampled_pair
    fuser, pair = daaf.Fuser(rig=rig, **settings), (infrared, set_mean_luma(visible, mean_luma))
    actual, visible_only = fuser(*pair), fuser.with_settings(thermal=0)(*pair)
    error = cv2.absdiff(actual, override_config(fuser, half_size_min_scale=np.inf)(*pair)).mean()
    assert 0 < error < cv2.absdiff(actual, visible_only).mean() / 4


@pytest.mark.parametrize("mean_luma", [100, 140])
def test_tiles_and_bands_join_without_seams(oversampled_pair, mean_luma):
    infrared, visible, rig = oversampled_pair
    fuser, pair = daaf.Fuser(rig=rig, threads=2), (infrared, set_mean_luma(visible, mean_luma))
    fuser.model.tile_size = 700
    reference = override_config(daaf.Fuser(rig=rig, threads=1), restrict_to_footprint=False)
    assert cv2.absdiff(fuser(*pair), reference(*pair)).max() <= 1


def test_a_constant_thermal_image_leaves_every_visible_pixel_unchanged(oversampled_pair):
    infrared, visible, rig = oversampled_pair
    visible = set_mean_luma(visible, 140)
    assert np.array_equal(daaf.fuse(np.full_like(infrared, 90), visible, rig=rig), visible)


def test_a_frame_is_freed_without_the_garbage_collector():
    scene, stream = daaf.night_scene(160, 120), daaf.Stream()
    visible = scene.visible.copy()
    reference = weakref.ref(visible)
    gc.disable()
    try:
        stream(scene.infrared, visible)
        del visible
        for _ in range(2):
            stream(scene.infrared, scene.visible)
        assert reference() is None
    finally:
        gc.enable()
