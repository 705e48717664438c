import numpy as np
import pytest
import scipy.fft
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from daaf.models.architectures.paper.attention import ITB, Swin
from daaf.models.architectures.paper.config import PaperConfig
from daaf.models.architectures.paper.decompose import (
    Retinex,
    build_dct_basis,
    compute_dct,
    compute_inverse_dct,
    extract_low_band,
    merge_bands,
)
from daaf.models.architectures.paper.filgf import LIA, RDSCB
from daaf.models.architectures.paper.statistics import CBAM, GroupNormActivation
from daaf.models.architectures.zero_dce import apply_curve

CONFIG = PaperConfig(channels=4, window=4, heads=2, statistics=48)


@pytest.fixture(autouse=True)
def seed_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def randomize_parameters(module):
    for parameter in module.parameters():
        parameter.normal_(0, 0.5)
    return module


def test_dct_matches_scipy_and_inverts():
    x = torch.rand(1, 1, 24, 40, dtype=torch.float64)
    bases = build_dct_basis(24, x), build_dct_basis(40, x)
    coefficients = compute_dct(x, *bases)
    np.testing.assert_allclose(
        coefficients[0, 0], scipy.fft.dctn(x[0, 0], norm="ortho"), atol=1e-12
    )
    assert_close(compute_inverse_dct(coefficients, *bases), x)


@pytest.mark.parametrize("shape", [(32, 48), (96, 64)])
def test_the_cutoff_is_in_cycles_per_pixel_and_the_low_band_contains_column_stripes(shape):
    a, b = torch.rand(2, 1, 1, *shape, dtype=torch.float64)
    vertical, horizontal = np.ix_(*(np.arange(n) / (2 * n) for n in shape))
    low = ((vertical < 0.125) & (horizontal < 0.125)) | (vertical == 0)
    dct_a, dct_b = (scipy.fft.dctn(x[0, 0].numpy()) for x in (a, b))
    np.testing.assert_allclose(
        extract_low_band(a, 0.125)[0, 0], scipy.fft.idctn(dct_a * low), atol=1e-12
    )
    expected = scipy.fft.idctn(np.where(low, dct_a, dct_b))
    np.testing.assert_allclose(merge_bands(a, b, 0.125)[0, 0], expected, atol=1e-12)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_dct_runs_in_float32_under_mixed_precision(dtype):
    features = torch.rand(2, 4, 128, 128).to(dtype)
    with torch.autocast("cpu", torch.bfloat16):
        actual = extract_low_band(features, 0.125)
    assert_close(actual, extract_low_band(features.double(), 0.125).float(), atol=1e-4, rtol=0)


def test_retinex_components_multiply_to_the_image_and_illumination_is_smooth():
    image = torch.rand(1, 1, 32, 32)
    reflectance, illumination = Retinex()(image)
    assert_close(reflectance * illumination, image)
    assert illumination.diff().abs().mean() < image.diff().abs().mean() / 20


def apply_layer_per_pixel(layer, x, shift=0, other_query=0):
    """One transformer layer, pixel by pixel, on (H, W, C)."""
    size, normalized = CONFIG.window, layer.norm(x)
    query, key, value = (
        layer.query(normalized) + other_query,
        layer.key(normalized),
        layer.value(normalized),
    )
    pixels = list(np.ndindex(x.shape[:2]))
    attended = torch.zeros_like(x)
    for pixel in pixels:
        window_pixels = [
            other
            for other in pixels
            if all((other[i] + shift) // size == (pixel[i] + shift) // size for i in (0, 1))
        ]
        for head, channels in enumerate([slice(0, 2), slice(2, 4)]):
            table = layer.position_bias[head].view(2 * size - 1, -1)
            scores = [
                query[pixel][channels] @ key[other][channels] / 2**0.5
                + table[pixel[0] - other[0] + size - 1, pixel[1] - other[1] + size - 1]
                for other in window_pixels
            ]
            weights = torch.stack(scores).softmax(0)
            attended[pixel][channels] = sum(
                w * value[other][channels] for w, other in zip(weights, window_pixels, strict=True)
            )
    x = x + layer.merge(attended)
    return x + layer.ffn(x)


def to_nchw(x):
    return x.permute(2, 0, 1)[None]


def test_swin_matches_a_per_pixel_loop():
    swin, x = randomize_parameters(Swin(CONFIG)), torch.randn(8, 12, 4)
    expected = apply_layer_per_pixel(swin.shifted, apply_layer_per_pixel(swin.plain, x), shift=2)
    assert_close(swin(to_nchw(x)), to_nchw(expected), atol=1e-4, rtol=1e-4)


def test_itb_matches_a_per_pixel_loop_with_the_shared_query():
    itb, (a, b) = randomize_parameters(ITB(CONFIG)), torch.randn(2, 4, 8, 4)
    first = apply_layer_per_pixel(itb.first, a, other_query=itb.second.query(itb.second.norm(b)))
    second = apply_layer_per_pixel(itb.second, b, other_query=itb.first.query(itb.first.norm(a)))
    assert_close(
        itb(to_nchw(a), to_nchw(b)), (to_nchw(first), to_nchw(second)), atol=1e-4, rtol=1e-4
    )


def test_each_itb_output_depends_on_the_other_input():
    itb, (a, b, c) = randomize_parameters(ITB(CONFIG)), torch.randn(3, 1, 4, 8, 8)
    assert (itb(a, b)[0] - itb(a, c)[0]).abs().max() > 0.01
    assert (itb(a, b)[1] - itb(c, b)[1]).abs().max() > 0.01


def test_rdscb_with_zero_weights_normalizes_its_input():
    block, x = RDSCB(CONFIG, 5), torch.randn(1, 4, 16, 16)
    for parameter in block.body.parameters():
        parameter.zero_()
    assert_close(
        block(x), F.leaky_relu((x - x.mean()) / x.std(correction=0), 0.2), atol=1e-4, rtol=1e-4
    )


def test_lia_follows_equation_9():
    lia, (a, b) = randomize_parameters(LIA(CONFIG, 3)), torch.randn(2, 1, 4, 16, 16)
    concatenated = torch.cat([a, b], 1)
    std, mean = torch.std_mean(concatenated, (2, 3), correction=0, keepdim=True)
    gate = torch.sigmoid(lia.alpha * lia.mlp(mean) + lia.beta * lia.mlp(std))
    assert_close(lia(a, b), lia.merge(gate * concatenated), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("layer", [GroupNormActivation, CBAM])
def test_sliding_statistics_equal_global_ones_if_the_window_covers_the_image(layer):
    module, x = randomize_parameters(layer(4, 48)), torch.randn(1, 4, 32, 32)
    assert_close(module.train()(x), module.eval()(x), atol=1e-4, rtol=1e-4)


def test_the_enhancement_curve_matches_its_closed_form():
    # With alpha = 1 each pass squares the distance to white.
    assert_close(
        apply_curve(torch.tensor([0, 0.01, 1]), torch.ones(3)), torch.tensor([0, 1 - 0.99**256, 1])
    )
