"""Fusion by a model whose network outputs luma. The visible image's chroma is added back."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from daaf.core.arrays import to_uint8
from daaf.core.color import compute_channel_offsets
from daaf.core.pyramid import downsample_2x
from daaf.fusion.tone_mapping import build_tone_curve, compute_tone_gain
from daaf.models.model import Model, Planes

_CHROMA_ZERO = np.float32(128)


@dataclass(frozen=True)
class ChromaConfig:
    """How chroma follows a new luma.

    Attributes:
        max_thermal_gain: Brightening beyond the tone curve's by more than this factor adds no
            saturation, because the chroma there is mostly noise.
        luma_offset: Levels added before a ratio of lumas is taken, to damp noise near black.
    """

    max_thermal_gain: float = 1.5
    luma_offset: float = 3


DEFAULT_CONFIG = ChromaConfig()


def fuse_with_network(
    model: Model,
    rgb: np.ndarray,
    mean_luma: float,
    brighten: float,
    thermal: Planes,
    coverage: np.ndarray,
) -> np.ndarray:
    """Run the fusion network, and return (H, W, 3) uint8 RGB.

    Args:
        model: A model with a fusion network.
        rgb: (H, W, 3) uint8, padded to the network's stride.
        mean_luma: Of the whole visible image.
        brighten: The setting, on 0..2.
        thermal: The network's thermal inputs, on the grid of `rgb`.
        coverage: (H, W). The weight of the network's result against the visible image alone.
    """
    ycrcb, curve = _split_ycrcb(rgb), build_tone_curve(compute_tone_gain(mean_luma, brighten))
    luma = ycrcb[0]
    tone_mapped = cv2.LUT(luma, curve)
    fused = model.fuse({**thermal, "visible": luma, "lit": tone_mapped})
    if model.has_low_light_enhancement and brighten != 1:
        # The network chooses its own brightness, so only the setting's effect is added to it.
        curve_change = curve - build_tone_curve(compute_tone_gain(mean_luma))
        fused += cv2.LUT(luma, curve_change) * (1 - fused / 255).clip(0, 1)
    return _replace_luma(tone_mapped + coverage * (fused - tone_mapped), ycrcb, curve)


def brighten_visible(
    model: Model, rgb: np.ndarray, mean_luma: float, brighten: float
) -> np.ndarray:
    """As `fuse_with_network`, without a thermal image."""
    ycrcb, curve = _split_ycrcb(rgb), build_tone_curve(compute_tone_gain(mean_luma, brighten))
    luma, enhanced = ycrcb[0], model.brighten(ycrcb[0])
    new_luma = cv2.LUT(luma, curve) if enhanced is None else luma + brighten * (enhanced - luma)
    return _replace_luma(new_luma, ycrcb, curve)


def _split_ycrcb(rgb: np.ndarray) -> Sequence[np.ndarray]:
    return cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb))


def _replace_luma(
    luma: np.ndarray,
    ycrcb: Sequence[np.ndarray],
    tone_curve: np.ndarray,
    config: ChromaConfig = DEFAULT_CONFIG,
) -> np.ndarray:
    """Return RGB from a new `luma` and the uint8 planes `ycrcb`, whose sides are multiples of 4.

    Chroma grows with the luma, or brightened areas would turn gray, and shrinks where it would
    leave the gamut. The change is computed at quarter size, so chroma noise is not amplified.
    """
    luma, offset = to_uint8(luma), np.float32(config.luma_offset)
    new_luma, old_luma, cr, cb = (downsample_2x(downsample_2x(x)) for x in (luma, *ycrcb))
    cr, cb, new_luma = cr - _CHROMA_ZERO, cb - _CHROMA_ZERO, new_luma + offset
    tone_mapped = cv2.LUT(old_luma, tone_curve + offset)
    gain = np.clip(new_luma, tone_mapped, config.max_thermal_gain * tone_mapped)
    gain /= old_luma + offset
    offsets = compute_channel_offsets(cr, cb)
    above_luma, below_luma = np.maximum.reduce(offsets) + 1e-3, 1e-3 - np.minimum.reduce(offsets)
    max_gain = np.minimum((255 + 2 * offset - new_luma) / above_luma, new_luma / below_luma)
    extra_gain = np.minimum(gain, max_gain) - 1
    chroma = []
    for plane, coarse_plane in zip(ycrcb[1:], (cr, cb), strict=True):
        change = cv2.resize(to_uint8(coarse_plane * extra_gain + _CHROMA_ZERO), luma.shape[::-1])
        chroma.append(cv2.addWeighted(plane, 1, change, 1, -128))
    return cv2.cvtColor(cv2.merge([luma, *chroma]), cv2.COLOR_YCrCb2RGB)
