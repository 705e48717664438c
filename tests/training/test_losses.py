import numpy as np
import pytest
import torch
from pytest import approx

from daaf.training.tasks import paper_losses
from daaf.training.tasks.zero_dce import (
    compute_color_constancy_loss,
    compute_exposure_loss,
    compute_spatial_consistency_loss,
)


def create_image(rows):
    return torch.tensor(np.array(rows), dtype=torch.float32)[None, None]


def test_charbonnier_loss():
    assert paper_losses.compute_charbonnier_loss(
        create_image([[0.5, 0.2]]), create_image([[0.2, 0.2]])
    ) == approx((0.3 + 1e-3) / 2, abs=1e-5)


def test_illumination_loss_uses_only_patch_means():
    checkerboard = create_image(np.indices((16, 32)).sum(0) % 2)
    target = create_image(np.tile(np.repeat([0.5, 0.1], 16), (16, 1)))
    assert paper_losses.compute_illumination_loss(checkerboard, target) == approx(
        (1e-3 + 0.4) / 2, abs=1e-5
    )


def test_total_variation():
    assert paper_losses.compute_total_variation(create_image([[0, 1, 3], [2, 1, 0]])) == approx(
        13 / 3 + 7 / 4
    )


def test_perceptual_loss_compares_features_of_normalized_rgb():
    value = paper_losses.compute_perceptual_loss(
        create_image([[0.6]]), create_image([[0.5]]), lambda x: 2 * x
    )
    assert value == approx(np.mean((0.2 / np.array([0.229, 0.224, 0.225])) ** 2), rel=1e-4)


@pytest.mark.parametrize(("fused", "expected"), [(0.3, 0.6), (0.7, 0.6), (1.0, 1.0)])
def test_intensity_loss_is_constant_between_the_sources(fused, expected):
    assert paper_losses.compute_intensity_loss(
        create_image([[fused]]), create_image([[0.2]]), create_image([[0.8]])
    ) == approx(expected)


def test_texture_loss():
    ramp = create_image([[0, 0.1, 0.2]] * 3)  # The horizontal Sobel response is 0.8.
    assert paper_losses.compute_texture_loss(ramp, -2 * ramp, ramp.mT / 2) == approx(
        abs(0.8 - 1.6) + abs(0 - 0.4)
    )


def test_zero_dce_losses():
    flat = torch.tensor([0.2, 0.3, 0.7]).view(1, 3, 1, 1).expand(1, 3, 16, 16)
    assert compute_exposure_loss(flat) == approx((0.5 - 0.4) ** 2, rel=1e-4)
    assert compute_color_constancy_loss(flat) == approx(0.1**2 + 0.4**2 + 0.5**2, rel=1e-4)
    stepped = flat + 0.3 * (torch.arange(16) >= 8)
    assert compute_spatial_consistency_loss(stepped, flat) == approx(2 * 0.3**2 / 3, rel=1e-4)
