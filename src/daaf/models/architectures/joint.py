"""The network of `fast` and `fine` in format version 1, kept so that those files still open.

It denoises and fuses luma in one pass. A fixed rule mixes the two low bands; a U-Net gates the
four detail bands and adds a correction.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from daaf.models.architectures.base import Graph, Network, round_up
from daaf.models.architectures.filter_bank import FILTER_RADIUS, FilterBank, pad_replicate
from daaf.models.architectures.layers import GatedBandSum, UNet, UNetConfig
from daaf.models.architectures.stripe_estimator import StripeEstimator

# The gains of a fully open gate.
_MAX_THERMAL_GAIN = 1.6
_MAX_VISIBLE_GAIN = 4.0
_CORRECTION_GAIN = 12  # In 8-bit levels.


class _WhitenedConv(nn.Module):
    """A strided convolution of one plane, with 92% of its weights' DC component removed.

    Images have most of their energy at DC, which would slow the learning of detail. The
    reparameterization is folded into the weights on export.
    """

    def __init__(self, out_channels: int, kernel_size: int, stride: int, gain: float) -> None:
        super().__init__()
        self.stride, self.gain = stride, gain / kernel_size
        self.weight = nn.Parameter(torch.randn(out_channels, 1, kernel_size, kernel_size) / 10)

    def forward(self, plane: Tensor) -> Tensor:
        weight = self.weight - 0.92 * self.weight.mean((2, 3), keepdim=True)
        return F.conv2d(plane, self.gain * weight, stride=self.stride)


class JointNet(Network):
    architecture_id = "joint"
    tile_size = 1280

    def __init__(self, config: UNetConfig) -> None:
        super().__init__()
        self.config = config
        cell_size, width = config.cell, config.widths[0]
        padded_size = cell_size + 2 * FILTER_RADIUS
        self.halo_size = round_up(config.receptive_radius, 16)
        self.stripes = StripeEstimator()
        self.filter_bank = FilterBank(cell_size)
        self.wide = nn.ModuleList(
            _WhitenedConv(width, padded_size, cell_size, gain=0.5) for _ in range(2)
        )
        self.narrow = nn.ModuleList(
            _WhitenedConv(width, cell_size, cell_size, gain=0.15) for _ in range(2)
        )
        self.activity = nn.Conv2d(2, width, 1)
        self.body = UNet(config.widths, config.depths)
        self.fusion = GatedBandSum(width, cell_size, 4, _CORRECTION_GAIN)
        self.restoration = GatedBandSum(width, cell_size, 2, _CORRECTION_GAIN)

    def forward(
        self, infrared: Tensor, raw: Tensor, visible: Tensor, lit: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the fused luma and the restored infrared. Planes are (N, 1, H, W) on 0..255.

        Args:
            infrared: The destriped thermal image.
            raw: The thermal image before destriping, which shows where the sensor clipped.
            visible: The visible luma.
            lit: The visible luma after the tone curve.
        """
        bank = self.filter_bank
        thermal_means, *thermal_bands = bank(infrared, _MAX_THERMAL_GAIN)
        # The tone curve compresses highlights, so the detail bands come from the original luma.
        visible_means = bank.compute_means(pad_replicate(lit))
        _, *visible_bands = bank(visible, _MAX_VISIBLE_GAIN)
        # The high band's energy separates noise from signal, but is slow to learn.
        energies = [bank.average_cells(high * high) for _, high in (thermal_bands, visible_bands)]
        features = self.activity(torch.log(torch.cat(energies, 1) + 0.3) / 3 - 1)
        planes = pad_replicate(infrared), pad_replicate(visible), raw, lit
        for convolution, plane in zip([*self.wide, *self.narrow], planes, strict=True):
            features = convolution(plane) + features
        features = self.body(F.relu(features))

        thermal_excess = F.relu(thermal_means - visible_means)
        fused_means = 0.75 * visible_means + 0.25 * thermal_means + 0.5 * thermal_excess
        fused_detail = self.fusion(features, *thermal_bands, *visible_bands)
        fused = bank.upsample_means(fused_means) + fused_detail
        restored = bank.upsample_means(thermal_means) + self.restoration(features, *thermal_bands)
        return F.pixel_shuffle(fused, self.config.cell), F.pixel_shuffle(restored, self.config.cell)

    def fuse(self, infrared: Tensor, raw: Tensor, visible: Tensor, lit: Tensor) -> Tensor:
        return self(infrared, raw, visible, lit)[0]

    def restore(self, infrared: Tensor, raw: Tensor) -> Tensor:
        black = torch.zeros_like(raw)
        return self(infrared, raw, black, black)[1]

    def get_graphs(self) -> dict[str, Graph]:
        return {"stripes": self.stripes.forward, "fuse": self.fuse, "restore": self.restore}
