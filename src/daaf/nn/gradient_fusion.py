"""Mirrors `daaf.fusion.gradient_fusion`. Gradients are (N, 2, H, W): dx and dy."""

import torch
from torch import Tensor
from torch.nn import functional as F

from daaf.fusion.gradient_fusion import DEFAULT_CONFIG as CONFIG
from daaf.fusion.gradient_fusion import EPSILON, POISSON_KERNELS
from daaf.nn.filters import filter_gaussian

_SQRT_EPSILON = 1e-6  # The derivative of a square root is infinite at 0, as in any flat area.


def fuse_gradients(
    fused: Tensor, visible: Tensor, sharpening: Tensor, thermal: Tensor, thermal_weight: Tensor
) -> tuple[Tensor, Tensor]:
    """Return what to add to `fused`, and the factor that the visible gradients got."""
    visible_gradients, thermal_gradients = compute_gradients(visible), compute_gradients(thermal)
    visible_energy = _compute_energy(visible_gradients)
    magnitude = (visible_energy + _SQRT_EPSILON).sqrt()
    visible_gain = 1 + sharpening * CONFIG.faint_gradient / (CONFIG.faint_gradient + magnitude)
    thermal_odds = _compute_energy(thermal_gradients).square()
    total_odds = thermal_odds + CONFIG.visible_preference * visible_energy.square() + EPSILON
    selection = thermal_odds / total_odds * thermal_weight
    target = visible_gain * (1 - selection) * visible_gradients
    error = compute_gradients(fused) - target - CONFIG.thermal_gain * selection * thermal_gradients

    previous = F.pad(error, (1, 0, 1, 0))
    divergence = error.sum(1, keepdim=True) - previous[:, :1, 1:, :-1] - previous[:, 1:, :-1, 1:]
    narrow, wide = (
        weight * filter_gaussian(divergence, size, sigma) for size, sigma, weight in POISSON_KERNELS
    )
    wide_weight = sharpening.clamp(CONFIG.clear_wide_weight, 1.0)
    return narrow + wide * (wide_weight + (1 - wide_weight) * thermal_weight), visible_gain


def compute_gradients(plane: Tensor) -> Tensor:
    padded = F.pad(plane, (0, 1, 0, 1), mode="replicate")
    return torch.cat([padded[:, :, :-1, 1:], padded[:, :, 1:, :-1]], 1) - plane


def _compute_energy(gradients: Tensor) -> Tensor:
    return filter_gaussian(gradients.square().sum(1, keepdim=True), 3, 0, repeat_edge=False)
