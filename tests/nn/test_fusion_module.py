"""`daaf.nn.Fusion`. Its parity with `daaf.fuse` keeps the two implementations equal."""

import subprocess
import sys

import numpy as np
import pytest
import torch

import daaf
from daaf.nn import Fusion

# In levels. The worst pixel differs where the NumPy pipeline rounds to 8 bits between steps.
MAX_MEAN_ERROR, MAX_PIXEL_ERROR = 0.5, 8
every_model = pytest.mark.parametrize("name", ["fast", "fine", "paper", "version 1"])


def to_tensors(*pairs):
    infrared, visible = (
        torch.tensor(np.stack(images)) / 255 for images in zip(*pairs, strict=True)
    )
    return infrared[:, None], visible.permute(0, 3, 1, 2)


def crop_batch(pairs, *names):
    return to_tensors(*([image[-45:, :50] for image in pairs[name]] for name in names))


@torch.no_grad()
def run_module(module, *pairs):
    return (255 * module(*to_tensors(*pairs))).round().permute(0, 2, 3, 1).numpy()


def assert_parity(actual, expected, label):
    error = np.abs(actual - expected)
    assert error.mean() < MAX_MEAN_ERROR and error.max() <= MAX_PIXEL_ERROR, (label, error.max())


@pytest.mark.parametrize("name", ["fast", "paper"])
@pytest.mark.parametrize(
    "settings", [{"thermal": 0.4, "brighten": 1.7, "denoise": 0.5}, {"thermal": 2, "brighten": 0}]
)
def test_settings_act_as_in_daaf_fuse(name, settings, pairs):
    pair = [image[:64, :96] for image in pairs["night"]]
    actual = run_module(Fusion(name, **settings), pair)[0]
    assert_parity(actual, daaf.fuse(*pair, model=name, threads=1, **settings), name)


@every_model
def test_each_item_of_a_batch_is_the_output_of_daaf_fuse(name, models, pairs):
    if name == "paper":  # It is slow, and the other pairs differ only in steps that it lacks.
        pairs = {kind: pairs[kind] for kind in ("night", "day", "narrow", "degraded")}
    fuser = daaf.Fuser(models[name], threads=1)
    fused = run_module(Fusion(models[name]), *pairs.values())
    for (kind, pair), actual in zip(pairs.items(), fused, strict=True):
        assert_parity(actual, fuser(*pair), kind)


@pytest.mark.parametrize("name", ["fast", "fine", "version 1"])
def test_any_size(name, models, sized_pairs):
    fuser, module = daaf.Fuser(models[name], threads=1), Fusion(models[name])
    for kind, pair in sized_pairs.items():
        assert_parity(run_module(module, pair)[0], fuser(*pair), kind)


@every_model
def test_gradients_are_finite_for_both_images_and_every_weight(name, models, pairs):
    module = Fusion(models[name])
    images = [
        image.requires_grad_() for image in crop_batch(pairs, "night", "narrow", "black", "flat")
    ]
    fused = module(*images)
    assert fused.shape == images[1].shape and 0 <= fused.min() <= fused.max() <= 1
    fused.square().sum().backward()
    assert all(image.grad.isfinite().all() and image.grad[0].any() for image in images)
    weights = [weight for weight in module.parameters() if weight.requires_grad]
    assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in weights)
    assert sum(bool(weight.grad.any()) for weight in weights) > 0.9 * len(weights)


@every_model
@torch.no_grad()
def test_train_mode_changes_neither_the_output_nor_the_weights(name, models, pairs):
    module, images = Fusion(models[name]), crop_batch(pairs, "night", "day")
    expected = module(*images)
    assert (
        torch.equal(torch.nn.Sequential(module).train()[0](*images), expected) and module.training
    )
    assert torch.equal(module.eval()(*images), expected)


@every_model
@torch.no_grad()
def test_other_types_and_devices(name, models, pairs):
    module, images = Fusion(models[name]), crop_batch(pairs, "night", "day")
    single = module(*images)
    with torch.autocast("cpu"):
        assert torch.equal(module(*images), single)
    exact = module.double()(*images)
    assert exact.dtype == torch.float64 and (exact - single).abs().mean() < 0.1 / 255
    elsewhere = module.to("meta")(*(image.to("meta") for image in images))
    assert elsewhere.is_meta and elsewhere.shape == single.shape


def test_tuned_weights_do_better_and_can_be_saved_for_daaf_fuse(pairs, tmp_path):
    module, images, pair = Fusion(), crop_batch(pairs, "degraded"), pairs["night"]
    optimizer, losses = torch.optim.Adam(module.parameters(), 1e-3), []
    for _ in range(4):
        optimizer.zero_grad()
        losses.append(module(*images).mean())
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0]
    module.save(path := tmp_path / "tuned.safetensors")
    tuned = daaf.fuse(*pair, model=path).astype(float)
    assert (
        np.abs(run_module(module, pair)[0] - tuned).mean() < np.abs(daaf.fuse(*pair) - tuned).mean()
    )
    with pytest.raises(daaf.OutputError, match="exists"):
        module.save(path)


@pytest.mark.parametrize(
    ("infrared", "visible", "message"),
    [
        (torch.zeros(8, 8), torch.zeros(1, 3, 8, 8), r"infrared must be \(N, 1, H, W\)"),
        (torch.zeros(1, 1, 8, 8), torch.zeros(1, 8, 8, 3), r"visible must be \(N, 3, H, W\)"),
        (torch.zeros(1, 1, 0, 8), torch.zeros(1, 3, 0, 8), "infrared must be"),
        (torch.zeros(1, 1, 4, 4), torch.zeros(1, 3, 8, 8), "registered"),
        (torch.zeros(2, 1, 8, 8), torch.zeros(1, 3, 8, 8), "equal in N"),
        (
            torch.zeros(1, 1, 8, 8).byte(),
            torch.zeros(1, 3, 8, 8),
            "floats on 0..1, not torch.uint8",
        ),
        (
            torch.zeros(1, 1, 8, 8),
            torch.full((1, 3, 8, 8), 40.0),
            "visible on 0..1; its maximum is 40",
        ),
        (np.zeros((1, 1, 8, 8)), torch.zeros(1, 3, 8, 8), "not ndarray"),
        (torch.zeros(1, 1, 8, 8), torch.zeros(1, 3, 8, 8, device="meta"), "visible is on meta"),
    ],
)
def test_bad_input(infrared, visible, message):
    with pytest.raises(daaf.InputError, match=message):
        Fusion()(infrared, visible)


def test_half_precision_is_rejected(pairs):
    with pytest.raises(daaf.ModelError, match="float32 or float64"):
        Fusion().half()(*crop_batch(pairs, "night"))


def test_without_pytorch_it_names_the_extra():
    code = "import sys; sys.modules['torch'] = None; import daaf; daaf.nn"
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "MissingExtraError: torch is not installed; for DAAF's [train] extra" in process.stderr
