"""Where the pipeline uses super-resolution, and what stays on the sensor's values."""

import json
import shutil

import cv2
import numpy as np
import pytest

import daaf
from daaf.align import Rig
from daaf.io import read_gray, write_image
from daaf.models.registry import resolve_model_path, resolve_weights_path
from daaf.stream import Stream

SCENE = daaf.night_scene(320, 240)
SENSOR = cv2.resize(SCENE.clean_infrared, (80, 60), interpolation=cv2.INTER_AREA)
RIG = Rig.identity((80, 60)).resized((80, 60), (320, 240))
THERMOGRAM = {"style": "thermogram", "input_unit": "0.2C", "scale": False, "marks": False}


@pytest.fixture(scope="module")
def model_without_upscaler(tmp_path_factory):
    directory = tmp_path_factory.mktemp("models") / "exported"
    shutil.copytree(resolve_model_path("fine"), directory)
    (directory / "upscale.onnx").unlink()
    manifest = json.loads((directory / "model.json").read_text())
    del manifest["graphs"]["upscale"]
    (directory / "model.json").write_text(json.dumps(manifest))
    return directory


@pytest.mark.parametrize(
    ("model", "settings"), [("fine", {}), ("fast", THERMOGRAM | {"range": ("5C", "50C")})]
)
def test_the_result_is_closer_to_that_of_a_finer_sensor(model, settings):
    fuser = daaf.Fuser(model, **settings)
    expected = fuser(SCENE.clean_infrared, SCENE.visible).astype(float)
    upscaled_error, interpolated_error = (
        np.std(fuser.with_settings(rig=RIG, super_resolution=on)(SENSOR, SCENE.visible) - expected)
        for on in (True, False)
    )
    assert upscaled_error < 0.95 * interpolated_error


@pytest.mark.parametrize(
    ("model", "settings", "scale", "expected"),
    [
        ("fine", {}, 2, True),
        ("fine", {}, 1.9, False),
        ("fast", {}, 4, False),
        ("fast", THERMOGRAM, 2, True),
        ("fast", THERMOGRAM, 1.9, False),
    ],
)
def test_it_applies_from_a_twofold_enlargement(model, settings, scale, expected):
    sensor_size = 340, 40  # A thermogram enlarges a narrower image in any case.
    size = round(340 * scale), round(40 * scale)
    fuser = daaf.Fuser(model, rig=Rig.identity(sensor_size).resized(sensor_size, size), **settings)
    pair = cv2.resize(SCENE.infrared, sensor_size), cv2.resize(SCENE.visible, size)
    interpolated = fuser.with_settings(super_resolution=False)(*pair)
    assert np.array_equal(fuser(*pair), interpolated) != expected


def test_markers_and_the_scale_come_from_the_sensor():
    fusers = (daaf.Fuser(super_resolution=on, **THERMOGRAM) for on in (True, False))
    upscaled, interpolated = (fuser.create_renderer(fuser.load_pair(SENSOR)) for fuser in fusers)
    assert not np.array_equal(upscaled.render_window(), interpolated.render_window())
    assert upscaled.measurements == interpolated.measurements
    assert upscaled.scale == interpolated.scale


def test_video_does_not_use_it():
    streams = (Stream(daaf.Fuser("fine", rig=RIG, super_resolution=on)) for on in (True, False))
    assert np.array_equal(*(stream(SENSOR, SCENE.visible) for stream in streams))


def test_a_model_without_the_network_fuses_as_before_and_borrows_it(model_without_upscaler):
    assert np.array_equal(
        daaf.fuse(SENSOR, SCENE.visible, model=model_without_upscaler, rig=RIG),
        daaf.fuse(SENSOR, SCENE.visible, model="fine", rig=RIG, super_resolution=False),
    )
    borrowed = daaf.restore(SENSOR, model=model_without_upscaler, upscale=4)
    assert np.array_equal(borrowed.infrared, daaf.restore(SENSOR, upscale=4).infrared)


def test_pytorch_and_onnx_agree():
    actual, expected = (
        daaf.restore(SENSOR, model=model, upscale=4).infrared.astype(int)
        for model in ("fine", resolve_weights_path("fine"))
    )
    assert np.abs(actual - expected).max() <= 1 and np.abs(actual - expected).mean() < 0.01


def test_the_command_needs_no_visible_image(run_daaf, tmp_path):
    write_image(infrared_path := tmp_path / "ir.png", SENSOR)
    assert (
        run_daaf("restore", infrared_path, "--upscale", 4, "-o", tmp_path / "out").returncode == 0
    )
    [output_path] = (tmp_path / "out").iterdir()
    assert np.array_equal(read_gray(output_path), daaf.restore(SENSOR, upscale=4).infrared)


@pytest.mark.parametrize(
    ("infrared", "options", "code"),
    [
        (SENSOR, {"upscale": 2}, "invalid_choice"),
        (SENSOR, {"upscale": 4, "model": "paper"}, "upscaling_unsupported"),
        (SENSOR, {"figure": True}, "visible_required"),
        (np.zeros((1500, 1500), np.uint8), {"upscale": 4}, "too_large_to_upscale"),
    ],
)
def test_restore_rejects_invalid_arguments(infrared, options, code):
    with pytest.raises(daaf.InputError) as raised:
        daaf.restore(infrared, **options)
    assert raised.value.code == code
