"""A small non-blind denoiser for each modality, conditioned on the frame's measured noise.

A plane is divided by its noise level, and split into a low, a mid and a high band (see
`filter_bank`). A U-Net predicts a gate for each pixel of the last two, and a smooth correction:

    denoised = plane + noise_level * (correction - sum(gate * band))

The network only attenuates bands and synthesizes no detail, which is why it can be so small. After
the normalization, a point target on a low-noise sensor has a high amplitude, and is preserved.
"""

from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from daaf.models.architectures.filter_bank import FilterBank, pad_replicate, shuffle_cells
from daaf.models.architectures.layers import GatedBandSum, UNet, UNetConfig
from daaf.models.manifest import THERMAL_NOISE_FEATURE_COUNT, VISIBLE_NOISE_FEATURE_COUNT

# The trained weights depend on these constants, so they are not configurable.
_MIN_NOISE_LEVEL = 0.4  # In 8-bit levels. Quantization alone contributes 0.3.
_JPEG_NOISE_LEVEL = 4.0  # In 8-bit levels, at a blockiness of 1.
_MAX_GATE = 1.1  # Above 1, so that a gate can remove a whole band before its sigmoid saturates.
_MAX_ACTIVATION = 6.0  # A larger input feature is certainly signal.
_MID_GRAY = 128


def _compute_noise_level(deviations: Tensor) -> Tensor:
    """Return the floored RMS (N, 1, 1, 1) of standard deviations at three scales (N, 3, 1, 1)."""
    return (deviations.square().mean(1, keepdim=True) + _MIN_NOISE_LEVEL**2).sqrt()


class _ZeroMeanConv(nn.Conv2d):
    """A 3x3 convolution whose weights sum to zero, so that it is invariant to an offset."""

    def __init__(self, out_channels: int) -> None:
        super().__init__(1, out_channels, 3, bias=False)

    def forward(self, means: Tensor) -> Tensor:
        weight = self.weight - self.weight.mean((2, 3), keepdim=True)
        return F.conv2d(pad_replicate(means, 1), weight)


class _EncodedPlane(NamedTuple):
    features: Tensor  # (N, width, h, w)
    means: Tensor  # (N, 1, h, w)
    bands: list[Tensor]  # Each (N, cell_size², h, w), coarsest first, times -_MAX_GATE.


class _PlaneCodec(nn.Module):
    """One plane's input and output layers. With `band_count` 1, mid and high band are merged."""

    def __init__(self, width: int, cell_size: int, band_count: int) -> None:
        super().__init__()
        self.cell_size, self.band_count = cell_size, band_count
        self.filter_bank = FilterBank(cell_size)
        self.coarse = _ZeroMeanConv(width)
        self.detail = nn.ModuleList(
            nn.Conv2d(cell_size**2, width, 1, bias=False) for _ in range(band_count)
        )
        self.remix = GatedBandSum(width, cell_size, band_count, correction_gain=1)

    def encode_plane(self, plane: Tensor) -> _EncodedPlane:
        """Decompose and embed `plane` (N, 1, H, W), which is divided by its noise level."""
        split = self.filter_bank if self.band_count == 2 else self.filter_bank.split_two_bands
        means, *bands = split(plane, -_MAX_GATE)
        features = self.coarse(means)
        for layer, band in zip(self.detail, bands, strict=True):
            features = layer(band) + features
        return _EncodedPlane(features, means, bands)

    def decode_residual(self, features: Tensor, bands: list[Tensor]) -> Tensor:
        """Return the residual (N, 1, H, W) to add to the normalized plane."""
        return shuffle_cells(self.remix(features, *bands), self.cell_size)

    def compute_energy(self, band: Tensor) -> Tensor:
        """Return each cell's mean square: it separates noise from signal, but is slow to learn."""
        return self.filter_bank.average_cells(band * band) + 0.02


class ThermalDenoiser(nn.Module):
    def __init__(self, config: UNetConfig) -> None:
        super().__init__()
        cell_size, width = config.cell, config.widths[0]
        self.plane = _PlaneCodec(width, cell_size, band_count=2)
        self.raw = nn.Conv2d(1, width, cell_size, cell_size, bias=False)
        self.activity = nn.Conv2d(1, width, 1, bias=False)
        self.noise = nn.Conv2d(THERMAL_NOISE_FEATURE_COUNT, width, 1)
        self.body = UNet(config.widths, config.depths)

    def forward(self, infrared: Tensor, raw: Tensor, noise: Tensor) -> Tensor:
        """Return the denoised `infrared`, unclipped. H and W must be multiples of 16.

        Args:
            infrared: The destriped image, (N, 1, H, W) on 0..255.
            raw: The image before destriping, which shows where the sensor clipped.
            noise: (N, 3, 1, 1); see `THERMAL_NOISE_FEATURE_COUNT`.
        """
        noise_level = _compute_noise_level(noise)
        features, _, bands = self.plane.encode_plane(infrared / noise_level)
        features = F.conv2d(raw, self.raw.weight / _MID_GRAY, stride=self.raw.stride) + features
        features = self.activity(self.plane.compute_energy(bands[0]).log()) + features
        # As a convolution, ONNX Runtime would broadcast it in a layout that is ten times as slow.
        log_noise = (noise + _MIN_NOISE_LEVEL).log().flatten(1)
        bias = F.linear(log_noise, self.noise.weight.flatten(1), self.noise.bias)
        features = features + bias[..., None, None]
        features = self.body(features.clamp(0.0, _MAX_ACTIVATION))
        return infrared + noise_level * self.plane.decode_residual(features, bands)


class VisibleDenoiser(nn.Module):
    """Denoises YCrCb at half resolution, and predicts a gain for the full-resolution detail."""

    def __init__(self, config: UNetConfig) -> None:
        super().__init__()
        self.cell_size, width = config.cell, config.widths[0]
        self.planes = nn.ModuleList(
            _PlaneCodec(width, self.cell_size, band_count) for band_count in (2, 1, 1)
        )
        self.finest = nn.Conv2d(1, width, self.cell_size, self.cell_size, bias=False)
        self.activity = nn.Conv2d(2, width, 1, bias=False)
        self.noise = nn.Conv2d(VISIBLE_NOISE_FEATURE_COUNT, width, 1)
        self.body = UNet(config.widths, config.depths)
        self.keep = nn.Conv2d(width, self.cell_size**2, 1)

    def forward(
        self, luma: Tensor, red: Tensor, blue: Tensor, finest: Tensor, noise: Tensor
    ) -> tuple[Tensor, ...]:
        """Denoise three planes, each (N, 1, H/2, W/2) on 0..255.

        Args:
            luma: Y.
            red: Cr.
            blue: Cb.
            finest: The mean magnitude of the luma detail that downsampling removed.
            noise: (N, 9, 1, 1); see `VISIBLE_NOISE_FEATURE_COUNT`.

        Returns:
            The denoised Y, Cr and Cb, and the gain on 0..1 for that detail.
        """
        jpeg_noise = _JPEG_NOISE_LEVEL * noise[:, 6:7]
        luma_noise = _compute_noise_level(noise[:, :3]) + jpeg_noise
        chroma_noise = _compute_noise_level(noise[:, 3:6]) + jpeg_noise
        codecs = cast(list[_PlaneCodec], list(self.planes))
        noise_levels = luma_noise, chroma_noise, chroma_noise
        channels = list(zip(codecs, (luma, red, blue), noise_levels, strict=True))
        encoded = [codec.encode_plane(plane / level) for codec, plane, level in channels]
        y, cr, cb = encoded

        features = y.features + cr.features + cb.features
        features = features + self.finest((finest / luma_noise + 0.1).log())
        # Shot noise grows with intensity, so the local luma is a feature too.
        local = codecs[0].compute_energy(y.bands[0]), y.means * luma_noise / 32 + 0.1
        features = self.activity(torch.cat(local, 1).log()) + features
        conditioning = torch.cat([noise[:, :6], jpeg_noise, noise[:, 7:] / 32], 1)
        features = features + self.noise((conditioning + 0.2).log())
        features = self.body(features.clamp(0.0, _MAX_ACTIVATION))

        denoised = (
            plane + level * codec.decode_residual(features, encoding.bands)
            for (codec, plane, level), encoding in zip(channels, encoded, strict=True)
        )
        return *denoised, shuffle_cells(self.keep(features).sigmoid(), self.cell_size)
