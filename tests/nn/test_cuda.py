"""Inference and training on a GPU agree with the CPU. Skipped without a CUDA device."""

import numpy as np
import pytest
import torch

import daaf
from daaf.align import Rig
from daaf.models.registry import BUILTIN_MODELS
from daaf.nn import FrameFusion, Fusion
from daaf.synthetic.dead_leaves import generate_pair

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def create_pair(seed):
    infrared, visible = generate_pair(seed)
    return infrared[:240, :320].copy(), visible[:240, :320] // 2


def assert_images_agree(actual, expected):
    """Convolutions on a GPU use TF32, which has 10 bits of mantissa."""
    difference = np.abs(np.asarray(actual, float) - np.asarray(expected, float))
    assert difference.mean() < 0.7
    assert np.quantile(difference, 0.999) <= 5


@pytest.mark.parametrize("model", BUILTIN_MODELS)
def test_a_fuser_gives_the_same_image(model):
    pair = create_pair(0)
    assert_images_agree(*(daaf.Fuser(model, x, align=False)(*pair) for x in ("cuda", "cpu")))


@pytest.mark.parametrize("model", BUILTIN_MODELS)
def test_the_module_gives_the_same_image_and_finite_gradients(model):
    fusion = Fusion(model)
    inputs = [torch.tensor(np.atleast_3d(x) / 255).permute(2, 0, 1)[None] for x in create_pair(1)]
    expected = fusion(*inputs).detach()
    actual = fusion.cuda()(*(tensor.cuda() for tensor in inputs))
    actual.mean().backward()
    assert_images_agree(255 * actual.detach().cpu(), 255 * expected)
    gradients = [weight.grad for weight in fusion.parameters() if weight.grad is not None]
    assert gradients and all(gradient.isfinite().all() for gradient in gradients)


def test_a_captured_graph_follows_its_inputs_and_their_shape(edge_weights):
    reference, fusion = FrameFusion(edge_weights), FrameFusion(edge_weights).cuda()
    results = []
    for seeds in ((0, 1), (2, 3), (1,)):
        frames = [torch.tensor(np.stack(x)) for x in zip(*map(create_pair, seeds), strict=True)]
        results.append((fusion(*(tensor.cuda() for tensor in frames)), reference(*frames)))
    for actual, expected in results:
        assert actual.is_cuda
        assert_images_agree(actual.cpu(), expected)


def test_an_edge_stream_under_a_rig_gives_the_same_frames(edge_weights):
    infrared, visible = create_pair(2)
    rig = Rig(np.array([[1.5, 0, 40], [0, 1.5, 30], [0, 0, 1]]), (160, 120), (320, 240))
    fusers = (daaf.Fuser(edge_weights, device, rig=rig, align=False) for device in ("cuda", "cpu"))
    streams = [daaf.Stream(fuser) for fuser in fusers]
    for shift in range(3):
        frames = infrared[:120, shift : shift + 160], visible
        assert_images_agree(*(stream(*frames) for stream in streams))
