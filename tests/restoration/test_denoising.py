"""`fast` and `fine` remove the visible image's noise, and keep its texture."""

from functools import cache

import cv2
import numpy as np
import pytest

import daaf
from daaf.synthetic.degradations import degrade_image

DAY = daaf.day_scene(384, 288).visible
BLANK = np.full(DAY.shape[:2], 100, np.uint8)


@pytest.fixture(params=["fast", "fine"])
def fuser(request, load=cache(daaf.Fuser)):  # noqa: B008
    return load(request.param)


def compute_rmse(first, second):
    return np.sqrt(np.square(first.astype(float) - second).mean())


@pytest.mark.parametrize(
    ("degradation", "severity", "max_ratio"), [("grain", 4, 0.75), ("colour-noise", 4, 0.85)]
)
def test_a_night_image_loses_its_noise(fuser, degradation, severity, max_ratio):
    clean = DAY // 4
    noisy = degrade_image(clean, np.random.default_rng(0), {degradation: severity})
    without_denoising = fuser.with_settings(denoise=0)
    expected = without_denoising(BLANK, clean)
    assert compute_rmse(fuser(BLANK, noisy), expected) < max_ratio * compute_rmse(
        without_denoising(BLANK, noisy), expected
    )


def test_bare_ground_at_night_is_smoother_than_in_the_input_and_has_no_chroma_noise(fuser):
    severities = {"grain": 2, "colour-noise": 3}
    visible = degrade_image(np.full_like(DAY, 25), np.random.default_rng(0), severities)
    fused = fuser(BLANK, visible).astype(float)
    assert fused.std() / fused.mean() < 0.3 * visible.std() / visible.mean()
    assert (fused[..., 0] - fused[..., 2]).std() < 0.5 * (
        visible[..., 0] - 1.0 * visible[..., 2]
    ).std()


def test_jpeg_blocks_in_a_smooth_dark_sky_are_smoothed(fuser):
    y, x = np.indices(BLANK.shape)
    sky = np.dstack([25 + 12 * np.sin(x / 40) * np.cos(y / 50)] * 3)
    blocky = degrade_image(sky, np.random.default_rng(0), {"jpeg": 20})

    def measure_block_steps(rgb):
        return np.square(rgb[:, 8::8].astype(float) - rgb[:, 7:-1:8]).mean() ** 0.5

    assert measure_block_steps(fuser(BLANK, blocky)) < 0.7 * measure_block_steps(
        fuser.with_settings(denoise=0)(BLANK, blocky)
    )


@pytest.mark.parametrize("shape", [(288, 384), (1100, 1400)])
def test_a_clean_image_keeps_its_texture(fuser, shape):
    gravel = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 30, shape), (0, 0), 1)
    gravel[: shape[0] // 3] = 0
    visible = (gravel[..., None] + (150, 135, 120)).clip(0, 255).astype(np.uint8)
    assert compute_rmse(fuser(np.full(shape, 100, np.uint8), visible), visible) < 0.1 * gravel.std()


def test_a_large_noisy_daylight_image_is_denoised_too():
    visible = degrade_image(
        np.full((1100, 1400, 3), 140), np.random.default_rng(0), {"colour-noise": 5}
    )
    assert daaf.fuse(np.full((1100, 1400), 100, np.uint8), visible).std() < 0.5 * visible.std()
