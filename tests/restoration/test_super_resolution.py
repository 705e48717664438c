"""Super-resolution is sharper than interpolation, and cannot invent heat."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import daaf
from daaf.models.loading import load_model
from daaf.restoration.destriping import Stripes, attenuate_stripes
from daaf.restoration.super_resolution import (
    DEFAULT_CONFIG,
    constrain_to_sensor,
    interpolate_image,
    is_pixel_replicated,
    upscale_image,
)
from daaf.synthetic.degradations import downsample_area

# The network was not trained on the demo scenes.
GROUND_TRUTH = daaf.day_scene(512, 384).clean_infrared.astype(np.float32)
GROUND_TRUTH = cv2.resize(GROUND_TRUTH, (320, 240), interpolation=cv2.INTER_AREA)
SENSOR = downsample_area(GROUND_TRUTH, 4)


@pytest.fixture(scope="module")
def model():
    return load_model("fine", "cpu", 1)


def restore_upscaled(infrared, **options):
    restored = daaf.restore(infrared, range=(0, 255), upscale=4, **options)
    return restored.infrared.astype(np.float32)


def add_noise(image, sigma):
    return image + np.random.default_rng(0).normal(0, sigma, image.shape).astype(np.float32)


def compute_gain_db(actual, baseline, expected):
    return 10 * np.log10(np.mean((baseline - expected) ** 2) / np.mean((actual - expected) ** 2))


@pytest.mark.parametrize(("lens_sigma", "noise_sigma"), [(0.1, 0), (1.6, 0), (1, 3), (1, 12)])
def test_the_result_is_closer_to_the_scene_than_bicubic(lens_sigma, noise_sigma):
    blurred = cv2.GaussianBlur(GROUND_TRUTH, (0, 0), lens_sigma)
    sensor = add_noise(downsample_area(blurred, 4), noise_sigma)
    assert compute_gain_db(restore_upscaled(sensor), interpolate_image(sensor), GROUND_TRUTH) > 1.2


def test_block_means_equal_the_input_within_the_noise():
    sensor = add_noise(SENSOR, 2)
    error = downsample_area(restore_upscaled(sensor), 4) - sensor
    assert error.std() < 2 and abs(error.mean()) < 0.1 and np.abs(error).max() < 4 * 2


@pytest.mark.parametrize("correlation", [0.01, 0.5, 1])
def test_noise_does_not_become_hot_spots(correlation):
    flat = cv2.GaussianBlur(add_noise(np.full((120, 160), 128, np.float32), 6), (0, 0), correlation)
    bicubic = interpolate_image(flat).round()  # `restore` rounds too.
    assert np.abs(restore_upscaled(flat) - 128).max() <= np.abs(bicubic - 128).max()


@pytest.mark.parametrize("slope", [0, 0.3, 1])
def test_an_edge_is_sharp_and_does_not_ring(slope):
    y, x = np.indices((256, 256)) - 128
    edge = np.where(x + slope * y > 1, 200, 60).astype(np.float32)
    sensor = downsample_area(cv2.GaussianBlur(edge, (0, 0), 0.8), 4)
    upscaled, bicubic = restore_upscaled(sensor), interpolate_image(sensor)
    assert bicubic.max() > 203
    assert upscaled.min() >= 59 and upscaled.max() <= 201
    assert np.diff(upscaled).max(1).mean() > 1.3 * np.diff(bicubic).max(1).mean()


def test_a_point_target_keeps_its_position_and_its_energy():
    scene = np.zeros((256, 256), np.float32)
    scene[130, 97] = 4000
    sensor = add_noise(80 + downsample_area(cv2.GaussianBlur(scene, (0, 0), 2), 4), 1)
    excess = restore_upscaled(sensor) - 80
    assert np.unravel_index(excess.argmax(), excess.shape) == pytest.approx((130, 97), abs=1)
    assert excess[118:142, 85:109].sum() == pytest.approx(4000, rel=0.1)


@given(seed=st.integers(0, 1000), amplitude=st.floats(1, 60))
def test_the_constraints_hold_for_any_network_output(seed, amplitude):
    sensor = np.full((16, 16), 60, np.float32)
    sensor[:, 7:] = 200
    noise = np.random.default_rng(seed).normal(0, amplitude, (64, 64)).astype(np.float32)
    constrained = constrain_to_sensor(interpolate_image(sensor) + noise, sensor, noise_sigma=1)
    assert constrained.min() >= 60 and constrained.max() <= 200
    assert np.ptp(constrained[:, :20]) == np.ptp(constrained[:, 36:]) == 0
    assert np.abs(downsample_area(constrained, 4) - sensor).mean() < 2.5


def test_tiles_join_without_seams(model):
    sensor = add_noise(np.tile(SENSOR, (1, 5)), 2)
    tiled = upscale_image(model, sensor, 2, replace(DEFAULT_CONFIG, tile_size=140))
    assert np.abs(tiled - upscale_image(model, sensor, 2)).max() < 0.01


def test_the_result_does_not_depend_on_the_range(model):
    sensor = add_noise(SENSOR, 2)
    rescaled = (upscale_image(model, sensor / 2 + 50, 1) - 50) * 2
    assert np.abs(rescaled - upscale_image(model, sensor, 2)).mean() < 0.1


@pytest.mark.parametrize("factor", [2, 2.5, 4])
@pytest.mark.parametrize("interpolation", [cv2.INTER_NEAREST, cv2.INTER_LINEAR, cv2.INTER_CUBIC])
def test_an_image_that_the_camera_enlarged_is_no_worse(factor, interpolation):
    enlarged = cv2.resize(add_noise(SENSOR, 1), None, None, factor, factor, interpolation).round()
    expected = cv2.resize(GROUND_TRUTH, None, None, factor, factor, cv2.INTER_CUBIC)
    baseline = restore_upscaled(enlarged, super_resolution=False)
    assert compute_gain_db(restore_upscaled(enlarged), baseline, expected) >= 0
    assert is_pixel_replicated(enlarged) == (interpolation == cv2.INTER_NEAREST)


def test_stripes_are_removed_before_upscaling():
    offsets = np.random.default_rng(0).normal(0, 6, SENSOR.shape[1]).astype(np.float32)
    residual = restore_upscaled(SENSOR + offsets) - restore_upscaled(SENSOR)
    assert np.diff(downsample_area(residual, 4).mean(0)).std() < np.diff(offsets).std() / 5


def test_only_stripes_that_the_image_shows_are_kept():
    rng, image = np.random.default_rng(0), add_noise(np.full((60, 80), 100, np.float32), 1)
    columns, rows = np.zeros((2, 80), np.float32), np.zeros((2, 60), np.float32)
    columns[0], rows[0, 30] = rng.normal(0, 4, 80), 40  # The row is a curb, not a stripe.
    attenuated = attenuate_stripes(Stripes(columns, rows), image + columns[0] + rows[0, :, None])
    assert attenuated.columns == pytest.approx(columns, abs=0.5)
    assert np.abs(attenuated.rows).max() < 0.5


@pytest.mark.parametrize("shape", [(1, 1), (2, 70), (17, 15), (33, 47)])
def test_any_size_is_enlarged_fourfold(shape):
    restored = daaf.restore(SENSOR[: shape[0], : shape[1]].astype(np.uint8), upscale=4)
    assert restored.infrared.shape == (4 * shape[0], 4 * shape[1])
    assert restored.infrared.dtype == np.uint8 and restored.visible is None
