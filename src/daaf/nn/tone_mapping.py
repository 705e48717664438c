"""Mirrors `daaf.fusion.tone_mapping`."""

from typing import NamedTuple

from torch import Tensor

from daaf.fusion.frame_statistics import LUMA_SAMPLE_COUNT
from daaf.fusion.tone_mapping import DEFAULT_CONFIG as CONFIG
from daaf.nn.color import to_gray
from daaf.nn.filters import linear_step, quantize_levels, reduce_mean, select_rank, sort_pixels
from daaf.nn.sizes import subsample_pixels


class Exposure(NamedTuple):
    """Scalars per item.

    Attributes:
        mean_luma: On 0..255.
        default_gain: The tone curve's slope at black, for `brighten=1`.
        gain: The same for the actual setting.
        night_weight: 0 by day, and 1 from dusk on.
    """

    mean_luma: Tensor
    default_gain: Tensor
    gain: Tensor
    night_weight: Tensor


def measure_exposure(rgb: Tensor, brighten: float) -> Exposure:
    luma = sort_pixels(quantize_levels(to_gray(subsample_pixels(rgb.detach(), LUMA_SAMPLE_COUNT))))
    mean_luma, highlight_luma = reduce_mean(luma), select_rank(luma, luma.shape[3] * 9 // 10)
    gain = compute_default_gain(mean_luma)
    daylight = linear_step(highlight_luma, *CONFIG.daylight_highlights)
    night_weight = compute_low_light_weight(gain) * (1 - daylight)
    return Exposure(mean_luma, gain, 1 + (gain - 1) * brighten, night_weight)


def compute_default_gain(mean_luma: Tensor) -> Tensor:
    return (CONFIG.target_mean / (mean_luma / 255 + CONFIG.mean_offset)).clamp(1.0, CONFIG.max_gain)


def compute_luma_gain(luma: Tensor, gain: Tensor) -> Tensor:
    return gain / (1 + (gain - 1) / 255 * luma)


def compute_low_light_weight(gain: Tensor) -> Tensor:
    return linear_step(gain, *CONFIG.dusk_gains)
