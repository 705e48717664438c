"""A blind 4x super-resolution network for the thermal image.

It reads only gradients and has no biases, so it commutes with an offset and, nearly, with a gain:
its result does not depend on the range that maps temperatures to intensities. Blur and noise are
estimated from feature statistics in a sliding window, which gate the decoder. Unlike a global
average, a window lets tiles join without seams.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from daaf.models.architectures.filter_bank import pad_replicate
from daaf.models.manifest import UPSCALE_FACTOR

# The trained weights depend on these constants, so they are not configurable.
_STATISTICS_CELL_SIZE = 4  # In pixels of the half-size level.
_STATISTICS_WINDOW_SIZE = 11  # In cells.
_MIN_ACTIVATION = 0.02  # Keeps the logarithm finite.


@dataclass(frozen=True)
class UpscalerConfig:
    """The size of the U-Net.

    Attributes:
        widths: The channel counts at full, half and quarter size.
        encoder_depths: The residual convolutions of each level, before the next one.
        decoder_depths: Those at full and half size, after the next level.
    """

    widths: tuple[int, int, int] = (32, 48, 48)
    encoder_depths: tuple[int, int, int] = (1, 1, 1)
    decoder_depths: tuple[int, int] = (2, 1)


def _build_conv(in_channels: int, out_channels: int, size: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(in_channels, out_channels, size, stride, (size - stride) // 2, bias=False)


class _ResidualStack(nn.ModuleList):
    def __init__(self, width: int, depth: int) -> None:
        super().__init__(_build_conv(width, width, 3) for _ in range(depth))

    def forward(self, features: Tensor) -> Tensor:
        for layer in self:
            features = F.relu(features + layer(features))
        return features


def _build_stacks(widths: tuple[int, ...], depths: tuple[int, ...]) -> nn.ModuleList:
    return nn.ModuleList(_ResidualStack(*level) for level in zip(widths, depths, strict=True))


class _DegradationEstimator(nn.Module):
    """Maps features (N, width, h, w) to gates on 0..2 (N, gate_count, h / 4, w / 4)."""

    def __init__(self, width: int, gate_count: int) -> None:
        super().__init__()
        self.hidden = nn.Conv2d(2 * width, width, 1)
        self.gates = nn.Conv2d(width, gate_count, 1)

    def forward(self, features: Tensor) -> Tensor:
        cells = F.avg_pool2d(features, _STATISTICS_CELL_SIZE).float().contiguous() + _MIN_ACTIVATION
        # Edges dominate the arithmetic mean and show the blur. The geometric mean shows the noise.
        statistics = torch.cat([_average_window(cells).log(), _average_window(cells.log())], 1)
        contrast_invariant = statistics - statistics.mean(1, keepdim=True)
        return 2 * self.gates(F.relu(self.hidden(contrast_invariant))).sigmoid()


def _average_window(cells: Tensor) -> Tensor:
    """Apply a separable box filter, which averages only the cells inside the image."""
    size, radius = _STATISTICS_WINDOW_SIZE, _STATISTICS_WINDOW_SIZE // 2
    rows = F.avg_pool2d(cells, (1, size), 1, (0, radius), count_include_pad=False)
    return F.avg_pool2d(rows, (size, 1), 1, (radius, 0), count_include_pad=False)


def _upsample_bilinear(features: Tensor, factor: int) -> Tensor:
    with torch.autocast("cuda", enabled=False):  # It would convert to float32.
        return F.interpolate(features, scale_factor=factor, mode="bilinear")


def _build_bicubic_kernel() -> Tensor:
    """Return (16, 1, 5, 5) weights that interpolate bicubically, before a pixel shuffle."""
    impulses = torch.eye(25).view(25, 1, 5, 5)
    responses = F.interpolate(impulses, scale_factor=UPSCALE_FACTOR, mode="bicubic")
    return F.pixel_unshuffle(responses, UPSCALE_FACTOR)[:, :, 2, 2].T.reshape(-1, 1, 5, 5)


class ThermalUpscaler(nn.Module):
    """A three-level U-Net on the sensor's grid, which predicts the residual of a bicubic zoom."""

    bicubic_kernel: Tensor

    def __init__(self, config: UpscalerConfig) -> None:
        super().__init__()
        full, half, quarter = self.widths = config.widths
        self.embedding = nn.Conv2d(2, full, 4, bias=False)
        self.encoders = _build_stacks(config.widths, config.encoder_depths)
        self.decoders = _build_stacks((full, half), config.decoder_depths)
        self.downsamplers = nn.ModuleList(
            [_build_conv(full, half, 2, stride=2), _build_conv(half, quarter, 2, stride=2)]
        )
        self.projections = nn.ModuleList(
            [_build_conv(half, full, 1), _build_conv(quarter, half, 1)]
        )
        self.estimator = _DegradationEstimator(half, full + half)
        self.head = _build_conv(full, UPSCALE_FACTOR**2, 3)
        self.head.weight.data *= 0.1
        self.register_buffer("bicubic_kernel", _build_bicubic_kernel(), persistent=False)

    def forward(self, infrared: Tensor) -> Tensor:
        """Map `infrared` (N, 1, H, W) on 0..255 to (N, 1, 4H, 4W), unclipped and denoised.

        H and W must be multiples of 16. The border is replicated.
        """
        padded = pad_replicate(infrared, 2)
        origin = padded[..., :-1, :-1]
        gradients = torch.cat([padded[..., :-1, 1:] - origin, padded[..., 1:, :-1] - origin], 1)
        full = self.encoders[0](self.embedding(gradients))
        half = self.encoders[1](F.relu(self.downsamplers[0](full)))
        quarter = self.encoders[2](F.relu(self.downsamplers[1](half)))

        full_gates, half_gates = self.estimator(half).split(self.widths[:2], 1)
        half = half + _upsample_bilinear(self.projections[1](quarter), 2)
        half = self.decoders[1](half * _upsample_bilinear(half_gates, _STATISTICS_CELL_SIZE))
        full = full + _upsample_bilinear(self.projections[0](half), 2)
        full_gates = F.interpolate(_upsample_bilinear(full_gates, 4), scale_factor=2)
        residual = self.head(self.decoders[0](full * full_gates.to(full.dtype)))

        with torch.autocast("cuda", enabled=False):
            return F.pixel_shuffle(F.conv2d(padded, self.bicubic_kernel) + residual, UPSCALE_FACTOR)
