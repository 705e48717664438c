import numpy as np
import pytest
import torch

import daaf
from daaf.io import read_photo, write_image
from daaf.synthetic.demo import night_scene

SCENE = night_scene(160, 120)


@pytest.mark.parametrize("name", daaf.__all__)
def test_every_public_name_loads(name):
    assert getattr(daaf, name).__name__ == name


@pytest.mark.parametrize("dtype", [np.uint16, np.float32, np.float64])
def test_visible_bit_depth_does_not_change_the_result(dtype):
    if dtype is np.uint16:
        visible = SCENE.visible.astype(dtype) * 257
    else:
        visible = (SCENE.visible / 255).astype(dtype)
    assert np.array_equal(
        daaf.fuse(SCENE.infrared, visible), daaf.fuse(SCENE.infrared, SCENE.visible)
    )


def test_inputs_are_not_modified():
    infrared, visible = SCENE.infrared.astype(np.float32), SCENE.visible.copy()
    daaf.fuse(infrared, visible, style="iron", range=(0, 255))
    assert np.array_equal(infrared, SCENE.infrared) and np.array_equal(visible, SCENE.visible)


@pytest.mark.parametrize(
    "options",
    [
        {"thermal": 3},
        {"brighten": float("nan")},
        {"style": "x"},
        {"range": (5, 1)},
        {"model": "x"},
        {"device": "x"},
    ],
)
def test_invalid_options_raise_daaf_errors(options):
    with pytest.raises(daaf.DaafError):
        daaf.Fuser(**options)


def test_cuda_matches_the_cpu_or_is_reported_missing():
    if not torch.cuda.is_available():
        with pytest.raises(daaf.ModelError, match="no CUDA device"):
            daaf.Fuser(device="cuda")
        return
    cpu, cuda = (daaf.fuse(SCENE.infrared, SCENE.visible, device=name) for name in ("cpu", "cuda"))
    assert np.abs(cpu.astype(int) - cuda).mean() < 0.5


def test_fingerprint_depends_on_model_and_settings():
    fuser = daaf.Fuser()
    variants = fuser.with_settings(thermal=0.5), daaf.Fuser("fine")
    assert fuser.fingerprint == daaf.Fuser().fingerprint
    assert len({variant.fingerprint for variant in (fuser, *variants)}) == 3


def test_restore_command_writes_both_images_and_the_figure(tmp_path, run_daaf):
    pair = tmp_path / "ir.png", tmp_path / "vi.png"
    write_image(pair[0], SCENE.infrared)
    write_image(pair[1], SCENE.visible)
    assert run_daaf("restore", *pair, "-o", tmp_path, "--figure").returncode == 0
    restored = daaf.restore(*pair, figure=True)
    assert np.array_equal(read_photo(tmp_path / "visible.png").rgb, restored.visible)
    assert np.array_equal(read_photo(tmp_path / "figure.png").rgb, restored.figure)
    assert "exists" in run_daaf("restore", *pair, "-o", tmp_path).stderr
