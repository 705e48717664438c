"""Properties that every built-in model has."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import cv2
import numpy as np
import pytest

import daaf
from daaf.models.registry import BUILTIN_MODELS, resolve_weights_path
from daaf.synthetic.demo import night_scene

SCENE = night_scene(320, 240)
load_fuser = cache(daaf.Fuser)
# `edge` restores as it fuses, and `tests/fusion/test_edge_fusion.py` checks what it rejects.
restoring_models = pytest.mark.parametrize("model", ["fast", "fine", "paper"])


@pytest.fixture(params=BUILTIN_MODELS)
def model(request):
    return request.param


def compute_luma(rgb):
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(float)


@pytest.mark.parametrize("size", [(1, 1), (1, 4), (3, 1), (2, 70), (17, 15), (33, 47)])
def test_any_size_gives_rgb_of_that_size(model, size):
    window = np.s_[: size[0], : size[1]]
    fused = load_fuser(model)(SCENE.infrared[window], SCENE.visible[window])
    assert fused.shape == (*size, 3) and fused.dtype == np.uint8 and fused.flags.c_contiguous


def test_pytorch_and_onnx_agree(model):
    pair = SCENE.infrared[:201, :277], SCENE.visible[:201, :277]
    difference = np.abs(
        compute_luma(load_fuser(model)(*pair))
        - compute_luma(daaf.fuse(*pair, model=resolve_weights_path(model)))
    )
    assert difference.max() <= 1 and difference.mean() < 0.01


def test_noise_and_stripes_are_removed_and_low_light_is_brightened(model):
    clean, noisy = (
        compute_luma(load_fuser(model)(ir, SCENE.visible))
        for ir in (SCENE.clean_infrared, SCENE.infrared)
    )
    input_noise, residual = SCENE.infrared.astype(float) - SCENE.clean_infrared, noisy - clean
    assert residual.std() < input_noise.std() / (2 if model == "edge" else 3)
    assert np.diff(residual.mean(0)).std() < np.diff(input_noise.mean(0)).std() / 8
    assert clean.mean() > 1.7 * compute_luma(SCENE.visible).mean()


def test_a_warm_body_in_the_dark_has_high_contrast(model):
    infrared = np.full((128, 128), 50, np.uint8)
    infrared[34:94, 52:76] = 220
    fused = compute_luma(
        load_fuser(model)(cv2.blur(infrared, (3, 3)), np.full((128, 128), 15, np.uint8))
    )
    assert fused[40:88, 56:72].mean() > fused[:, :30].mean() + 50


@restoring_models
def test_restore_denoises_and_brightens_images_of_different_sizes(model):
    restored = daaf.restore(SCENE.infrared, SCENE.visible[:200], model)
    ground_truth = SCENE.clean_infrared.astype(float)
    from_clean = daaf.restore(SCENE.clean_infrared, SCENE.visible[:16], model).infrared.astype(
        float
    )
    input_noise = np.std(SCENE.infrared - ground_truth)
    assert np.std(restored.infrared - from_clean) < input_noise / 2
    # The paper's variation loss flattens contrast, which counts as error too.
    assert np.std(restored.infrared - ground_truth) < input_noise * (
        0.75 if model == "paper" else 0.5
    )
    assert compute_luma(restored.visible).mean() > 1.7 * compute_luma(SCENE.visible[:200]).mean()


def test_a_fuser_is_thread_safe(model):
    pairs = [(SCENE.infrared[: 40 + 9 * i], SCENE.visible[: 40 + 9 * i]) for i in range(6)]
    with ThreadPoolExecutor(3) as pool:
        concurrent_results = list(pool.map(lambda pair: load_fuser(model)(*pair), pairs))
    assert all(
        np.array_equal(x, load_fuser(model)(*pair))
        for x, pair in zip(concurrent_results, pairs, strict=True)
    )


def test_each_setting_has_its_documented_effect(model):
    def fuse_scene(**settings):
        return load_fuser(model).with_settings(**settings)(SCENE.clean_infrared, SCENE.visible)

    hot = SCENE.clean_infrared > 190
    disabled, default, doubled = (
        compute_luma(fuse_scene(thermal=t))[hot].mean() for t in (0, 1, 2)
    )
    assert disabled + 20 < default < doubled
    disabled, default, doubled = (
        compute_luma(fuse_scene(brighten=b))[~hot].mean() for b in (0, 1, 2)
    )
    assert disabled + 10 < default < doubled - 5
    tinted, cold = fuse_scene(style="iron").astype(int), SCENE.clean_infrared < 70
    assert (tinted[hot, 0] - tinted[hot, 2]).mean() > 100
    assert np.abs(tinted - fuse_scene())[cold].mean() < 0.5


@restoring_models
def test_with_every_effect_off_the_visible_image_is_returned(model):
    fuser = load_fuser(model).with_settings(thermal=0, brighten=0, denoise=0)
    assert (
        np.abs(fuser(SCENE.clean_infrared, SCENE.visible).astype(int) - SCENE.visible).mean() < 0.7
    )


def test_fusing_imports_no_torch_and_disables_telemetry(model):
    code = (
        "import os; os.environ.pop('ORT_DISABLE_TELEMETRY', None);"
        "import daaf, numpy, sys; a = numpy.zeros((40, 40), 'u1');"
        f"daaf.fuse(a, a, model={model!r});"
        "print('torch' in sys.modules, os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [
        "False",
        "1",
    ]
