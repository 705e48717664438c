"""Denoising of the visible image, on a half-size grid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from daaf.core.arrays import add_weighted
from daaf.core.color import convert_to_ycrcb
from daaf.core.geometry import Window
from daaf.core.pyramid import upsample_2x
from daaf.core.tiling import crop_window, scale_window
from daaf.models.model import Model
from daaf.restoration.visible_planes import YCRCB_INPUT_NAMES, Channels, VisiblePlanes


@dataclass(frozen=True)
class DenoisingConfig:
    """How much luma noise is removed. Some remains, because surfaces look waxy without any.

    Attributes:
        luma_strengths: The fraction removed of faint noise, and of strong or brightened noise.
        noise_limits: The standard deviation, at a scale of two pixels, of faint and strong noise.
    """

    luma_strengths: tuple[float, float] = 0.5, 0.8
    noise_limits: tuple[float, float] = 1.5, 3


DEFAULT_CONFIG = DenoisingConfig()


@dataclass(frozen=True, eq=False)
class DenoisedVisible:
    """A visible image and its denoised half-size planes, on 0..255.

    Attributes:
        channels: The input's R, G and B, each (H, W) uint8. The sides are multiples of 4.
        half_channels: The same, downsampled.
        denoised_planes: Y, Cr and Cb of `half_channels`, without noise.
        low_pass: `half_channels` upsampled, or None if they have not been yet.
        detail_gain: (H/2, W/2). The fraction of the high frequencies that is signal; None for all.
    """

    channels: Channels
    half_channels: Channels
    denoised_planes: Sequence[np.ndarray]
    low_pass: Channels | None = None
    detail_gain: np.ndarray | None = None

    @classmethod
    def from_noiseless(cls, planes: VisiblePlanes, window: Window) -> DenoisedVisible:
        """Return a `window` of an image as it is. Its coordinates are even."""
        cropped = cls(*planes.get_pyramid(), ()).crop_to(window)
        return replace(cropped, denoised_planes=convert_to_ycrcb(cropped.half_channels))

    def crop_to(self, window: Window) -> DenoisedVisible:
        """Return views of a full-size `window`, whose coordinates are even."""
        half_window = scale_window(window, 2)
        return DenoisedVisible(
            [crop_window(plane, window) for plane in self.channels],
            [crop_window(plane, half_window) for plane in self.half_channels],
            [crop_window(plane, half_window) for plane in self.denoised_planes],
            self.low_pass and [crop_window(plane, window) for plane in self.low_pass],
            None if self.detail_gain is None else crop_window(self.detail_gain, half_window),
        )

    def compute_low_pass(self) -> Channels:
        """Return `half_channels` upsampled, as (H, W) uint8."""
        return self.low_pass or [upsample_2x(channel) for channel in self.half_channels]


def denoise_visible(
    model: Model,
    planes: VisiblePlanes,
    noise: np.ndarray,
    strength: float,
    low_light_weight: float,
    config: DenoisingConfig = DEFAULT_CONFIG,
) -> DenoisedVisible:
    """Run the visible denoiser, and blend its result with its input.

    Args:
        model: A model without a fusion network.
        planes: The image, padded to the network's stride.
        noise: From `estimate_visible_noise`.
        strength: 0..1, the `denoise` setting.
        low_light_weight: 0..1. Tone mapping will amplify the noise of a dark image.
        config: The thresholds.
    """
    inputs, low_pass = planes.get_denoiser_inputs()
    *outputs, detail_gain = model.denoise(inputs | {"noise": noise})
    severity = max(low_light_weight, np.interp(noise[1], config.noise_limits, (0, 1)))
    luma_strength = strength * float(np.interp(severity, (0, 1), config.luma_strengths))
    input_planes = [inputs[name] for name in YCRCB_INPUT_NAMES]
    weights = luma_strength, strength, strength
    luma, cr, cb = (
        denoised if weight == 1 else add_weighted(1 - weight, noisy, weight, denoised)
        for noisy, denoised, weight in zip(input_planes, outputs, weights, strict=True)
    )
    detail_gain = add_weighted(luma_strength, detail_gain, 0, detail_gain, 1 - luma_strength)
    denoised_planes = luma.clip(0, 255, out=luma), cr, cb
    return DenoisedVisible(*planes.get_pyramid(), denoised_planes, low_pass, detail_gain)
