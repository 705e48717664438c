"""Mirrors `daaf.fusion.network_fusion`."""

import torch
from torch import Tensor
from torch.nn import functional as F

from daaf.core.color import YCRCB_TO_RGB
from daaf.fusion.network_fusion import DEFAULT_CONFIG as CONFIG
from daaf.nn.color import merge_ycrcb, to_gray
from daaf.nn.filters import downsample_2x, quantize_levels
from daaf.nn.tone_mapping import compute_luma_gain

_CR_TO_RED, _CB_TO_BLUE = YCRCB_TO_RGB[[0, 2], [1, 2]].tolist()


def split_quantized_ycrcb(rgb: Tensor) -> list[Tensor]:
    """Return Y, Cr and Cb as OpenCV does in 8 bits, with chroma relative to the rounded luma."""
    luma = quantize_levels(to_gray(rgb))
    red, _, blue = (rgb - luma).split(1, 1)
    return [luma, quantize_levels(red / _CR_TO_RED), quantize_levels(blue / _CB_TO_BLUE)]


def replace_luma(luma: Tensor, ycrcb: list[Tensor], tone_gain: Tensor) -> Tensor:
    """Return (N, 3, H, W) RGB from a new `luma` and the chroma of `ycrcb`."""
    luma, offset = quantize_levels(luma.clamp(0.0, 255.0)), CONFIG.luma_offset
    new_luma, old_luma, cr, cb = (
        quantize_levels(downsample_2x(quantize_levels(downsample_2x(plane))))
        for plane in (luma, *ycrcb)
    )
    new_luma = new_luma + offset
    tone_mapped = old_luma * compute_luma_gain(old_luma, tone_gain) + offset
    gain = new_luma.maximum(tone_mapped).minimum(CONFIG.max_thermal_gain * tone_mapped)
    gain = gain / (old_luma + offset)
    offsets = merge_ycrcb(torch.zeros_like(cr), cr, cb)
    above_luma = offsets.amax(1, keepdim=True) + 1e-3
    below_luma = 1e-3 - offsets.amin(1, keepdim=True)
    max_gain = ((255 + 2 * offset - new_luma) / above_luma).minimum(new_luma / below_luma)
    change = quantize_levels(torch.cat([cr, cb], 1) * (gain.minimum(max_gain) - 1))
    change = quantize_levels(F.interpolate(change, scale_factor=4.0, mode="bilinear"))
    return merge_ycrcb(luma, *(torch.cat(ycrcb[1:], 1) + change).split(1, 1))
