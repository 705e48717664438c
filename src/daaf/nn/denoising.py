"""Mirrors `daaf.restoration.denoising`."""

from typing import NamedTuple

from torch import Tensor

from daaf.models.architectures.denoisers import VisibleDenoiser
from daaf.nn.color import split_ycrcb, to_gray
from daaf.nn.filters import (
    downsample_2x,
    interpolate_linear,
    linear_step,
    quantize_levels,
    upsample_2x,
)
from daaf.restoration.denoising import DEFAULT_CONFIG as CONFIG


class DenoisedVisible(NamedTuple):
    """`rgb` is the input, and the other planes have half its size."""

    rgb: Tensor
    half_rgb: Tensor
    luma: Tensor
    cr: Tensor
    cb: Tensor
    detail_gain: Tensor


def denoise_visible(
    denoiser: VisibleDenoiser, rgb: Tensor, noise: Tensor, strength: float, low_light_weight: Tensor
) -> DenoisedVisible:
    half_rgb = quantize_levels(downsample_2x(rgb))
    luma, cr, cb = split_ycrcb(half_rgb)
    detail = (rgb - quantize_levels(upsample_2x(half_rgb))).abs()
    high_frequency = quantize_levels(to_gray(quantize_levels(downsample_2x(detail))))
    new_luma, new_cr, new_cb, detail_gain = denoiser(luma, cr, cb, high_frequency, noise)
    severity = low_light_weight.maximum(linear_step(noise[:, 1:2], *CONFIG.noise_limits))
    luma_strength = strength * interpolate_linear(severity, (0, 1), CONFIG.luma_strengths)
    return DenoisedVisible(
        rgb,
        half_rgb,
        (luma + luma_strength * (new_luma - luma)).clamp(0.0, 255.0),
        cr + strength * (new_cr - cr),
        cb + strength * (new_cb - cb),
        1 - luma_strength + luma_strength * detail_gain,
    )
