"""The residual U-Net and the gated output head of the small networks."""

from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn import functional as F

from daaf.models.architectures.filter_bank import build_bilinear_upsampling_kernel, pad_replicate


@dataclass(frozen=True)
class UNetConfig:
    """The size of a U-Net.

    Attributes:
        cell: The space-to-depth factor of its input, in pixels.
        widths: The channel count of each level, finest first.
        depths: The number of residual convolutions of each level.
    """

    cell: int = 4
    widths: tuple[int, ...] = (16, 32, 48)
    depths: tuple[int, ...] = (1, 1, 1)

    @property
    def receptive_radius(self) -> int:
        """In pixels. Each level adds one of its cells per convolution, and one for resampling."""
        return sum((depth + 1) * self.cell * 2**level for level, depth in enumerate(self.depths))


def _build_conv_norm(
    in_channels: int, out_channels: int, kernel_size: int = 3, stride: int = 1
) -> nn.Sequential:
    """Batch norm speeds up training, and is folded into the convolution on export."""
    padding = (kernel_size - stride) // 2
    convolution = nn.Conv2d(in_channels, out_channels, kernel_size, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(out_channels))


class UNet(nn.Module):
    """A recursive U-Net with additive skips, from (N, widths[0], h, w) to the same shape."""

    def __init__(self, widths: tuple[int, ...], depths: tuple[int, ...]) -> None:
        super().__init__()
        width, encoder_depth = widths[0], depths[0] // 2
        decoder_depth = depths[0] - encoder_depth
        self.before = nn.ModuleList(_build_conv_norm(width, width) for _ in range(encoder_depth))
        self.after = nn.ModuleList(_build_conv_norm(width, width) for _ in range(decoder_depth))
        self.coarser = None
        if len(widths) > 1:
            self.coarser = nn.Sequential(
                _build_conv_norm(width, widths[1], kernel_size=2, stride=2),
                nn.ReLU(),
                UNet(widths[1:], depths[1:]),
                _build_conv_norm(widths[1], width, kernel_size=1),
                nn.Upsample(scale_factor=2, mode="bilinear"),
            )

    def forward(self, features: Tensor) -> Tensor:
        for layer in self.before:
            features = F.relu(features + layer(features))
        if self.coarser is not None:
            features = features + self.coarser(features)
        for layer in self.after:
            features = F.relu(features + layer(features))
        return features


class GatedBandSum(nn.Module):
    """Sums frequency bands with a sigmoid gate per pixel, and adds a smooth correction.

    Args:
        width: The channel count of the features that predict the gates and the correction.
        cell_size: The space-to-depth factor of the bands.
        band_count: The number of bands.
        correction_gain: The typical magnitude of the correction, in the unit of the bands.
    """

    upsampling_kernel: Tensor

    def __init__(self, width: int, cell_size: int, band_count: int, correction_gain: float) -> None:
        super().__init__()
        self.gates = nn.ModuleList(nn.Conv2d(width, cell_size**2, 1) for _ in range(band_count))
        self.correction = nn.Conv2d(width, 4, 1)
        for parameter in self.parameters():
            parameter.data *= 0.05
        kernel = correction_gain * build_bilinear_upsampling_kernel(cell_size)
        self.register_buffer("upsampling_kernel", kernel, persistent=False)

    def forward(self, features: Tensor, *bands: Tensor) -> Tensor:
        """Map features (N, width, h, w) and bands (N, cell_size², h, w) to one such band."""
        total = F.conv2d(pad_replicate(self.correction(features), 1), self.upsampling_kernel)
        for gate, band in zip(self.gates, bands, strict=True):
            total = total + gate(features).sigmoid() * band
        return total
