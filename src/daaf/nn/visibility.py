"""Mirrors `daaf.fusion.visibility`."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from daaf.fusion.visibility import DEFAULT_CONFIG as CONFIG
from daaf.fusion.visibility import SOBEL_NOISE_GAIN, get_kernel_size
from daaf.nn.filters import downsample_2x, filter_gaussian, filter_maximum, linear_step
from daaf.nn.sizes import pad_by_reflection
from daaf.nn.thermal_background import ThermalBackground


class Visibility(NamedTuple):
    surround: Tensor
    local_degradation: Tensor
    regional_degradation: Tensor
    dimming: Tensor
    inversion: Tensor


def estimate_visibility(
    luma: Tensor, background: ThermalBackground, thermal_noise: Tensor, night_weight: Tensor
) -> Visibility:
    cells = downsample_2x(background.samples)
    contrast = cells - cells.maximum(background.lower_bound).minimum(background.upper_bound)
    weight = 1 / (1 + (contrast / CONFIG.object_contrast).square().square())
    surround = _average_gaussian(weight * downsample_2x(luma), CONFIG.surround_sigma)
    surround = surround / _average_gaussian(weight, CONFIG.surround_sigma)

    thermal_gradients, visible_gradients = _compute_sobel(background.samples), _compute_sobel(luma)
    thermal_energy = _compute_dot_product(thermal_gradients, thermal_gradients)
    visible_energy = _compute_dot_product(visible_gradients, visible_gradients)
    covariance, thermal_variance, visible_variance = (
        _average_gaussian(downsample_2x(x), CONFIG.correlation_sigma)
        for x in (
            _compute_dot_product(thermal_gradients, visible_gradients),
            thermal_energy,
            visible_energy,
        )
    )
    correlation = covariance / (thermal_variance * visible_variance + 1).sqrt()
    inversion = linear_step(correlation, *CONFIG.inverse_correlations)

    noise_energy = SOBEL_NOISE_GAIN * (thermal_noise / background.sample_size).square()
    thermal_energy = (thermal_energy - noise_energy).relu()
    visible_magnitude = filter_maximum(visible_energy.sqrt(), 3)
    headroom = ((255 - surround) / CONFIG.glare_luma).clamp(*CONFIG.headroom_limits)
    visible_edges = downsample_2x(thermal_energy * visible_magnitude) / headroom
    visible_edges = visible_edges * (1 + inversion)
    thermal_magnitude = thermal_energy.sqrt().clamp(max=CONFIG.max_thermal_gradient)
    thermal_edges = downsample_2x(thermal_energy * thermal_magnitude)
    edges = [x * background.border_weight for x in (visible_edges, thermal_edges)]

    def compute_clarity(sigma: float, ratios: tuple[float, float], prior: float) -> Tensor:
        visible, thermal = (_average_gaussian(x, sigma) for x in edges)
        return linear_step((visible + prior * ratios[1]) / (thermal + prior), *ratios)

    local = compute_clarity(CONFIG.local_sigma, CONFIG.local_ratios, CONFIG.local_prior)
    regional = compute_clarity(CONFIG.regional_sigma, CONFIG.regional_ratios, CONFIG.regional_prior)
    darkness = linear_step(night_weight, *CONFIG.night_weights)
    dark_weight = darkness * (1 - linear_step(surround, *CONFIG.lit_lumas))
    glare = (surround - CONFIG.glare_luma).relu() / surround.clamp(min=1.0)
    return Visibility(
        surround,
        1 - local * (1 - dark_weight),
        1 - regional * (1 - night_weight),
        (1 - night_weight) * CONFIG.glare_compression * (1 - regional) * glare,
        inversion,
    )


def _average_gaussian(plane: Tensor, sigma: float) -> Tensor:
    return filter_gaussian(plane, get_kernel_size(sigma), sigma)


def _compute_sobel(plane: Tensor) -> Tensor:
    kernel = plane.new_tensor([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]]) / 8
    padded = pad_by_reflection(plane, 1, repeat_edge=False)
    return F.conv2d(padded, torch.stack([kernel, kernel.T])[:, None])


def _compute_dot_product(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(1, keepdim=True)
