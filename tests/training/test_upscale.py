import numpy as np
import pytest
import torch
from support.training_runs import are_weights_equal, create_interrupter, write_recipe
from torch.nn import functional as F

import daaf
from daaf.models.registry import resolve_weights_path
from daaf.models.serialization import read_header
from daaf.training.recipe import load_recipe
from daaf.training.sensor_simulation import CameraDistribution, CameraParameters, simulate_sensor

TINY_RECIPE = """base = "upscale"
config.upscaler = { widths = [8, 8, 8] }
stages.upscale = { steps = 4, batch = 1, crop = 64 }"""


@pytest.mark.parametrize("uses_real_data", [False, True])
def test_a_run_resumes_exactly_and_keeps_the_other_networks(
    data_directory, tmp_path, uses_real_data
):
    data = data_directory if uses_real_data else None
    options = {"recipe": write_recipe(tmp_path, TINY_RECIPE), "start": "fine", "save_every": 2}
    uninterrupted = daaf.train(data, out=tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        daaf.train(data, out=tmp_path / "run", report=create_interrupter("upscale 4"), **options)
    assert not are_weights_equal(uninterrupted, tmp_path / "run/checkpoint.safetensors", "upscaler")
    assert are_weights_equal(uninterrupted, daaf.train(data, out=tmp_path / "run", **options))
    for component in ("stripes", "thermal", "photo"):
        assert are_weights_equal(uninterrupted, resolve_weights_path("fine"), component)


def test_the_recipe_describes_the_shipped_model():
    assert load_recipe("upscale").config == read_header(resolve_weights_path("fine"))["config"]


def test_a_crop_that_the_network_cannot_take_is_rejected(tmp_path):
    recipe = write_recipe(tmp_path, TINY_RECIPE.replace("crop = 64", "crop = 80"))
    with pytest.raises(daaf.InputError, match="multiple of 64; got 80"):
        daaf.train(out=tmp_path / "run", recipe=recipe, start="fine")


@pytest.mark.parametrize("seed", range(8))
def test_no_sensor_kernel_shifts_or_scales_the_image(seed):
    cameras = CameraDistribution(noise_probability=0, stripe_probability=0, jpeg_probability=0)
    camera = cameras.sample_parameters(np.random.default_rng(seed), 0.2)
    values = torch.tensor(camera._replace(quantization_step=1e-3), dtype=torch.float32)
    positions = torch.arange(128.0)
    ramp = (positions + positions[:, None] / 2)[None, None]
    frame = simulate_sensor(ramp, CameraParameters(*values.view(-1, 1, 1, 1, 1)))
    assert (frame - F.avg_pool2d(ramp, 4))[..., 4:-4, 4:-4].abs().max() < 0.02
