"""The Feature Interactive Local-Global Fusion network, FILGF (eqs. 2 and 8-12)."""

import torch
from torch import Tensor, nn

from daaf.models.architectures.paper.attention import ITB, Swin
from daaf.models.architectures.paper.config import PaperConfig
from daaf.models.architectures.paper.layers import create_conv, create_conv_block
from daaf.models.architectures.paper.statistics import (
    GroupNormActivation,
    SpatialPooling,
    create_channel_mlp,
)


class RDSCB(nn.Module):
    """Eq. 8: the residual depthwise separable convolution block."""

    def __init__(self, config: PaperConfig, kernel_size: int) -> None:
        super().__init__()
        channels = config.channels
        self.body = nn.Sequential()
        for _ in range(config.repeats):
            self.body.extend(
                [
                    create_conv_block(channels, channels, kernel_size, groups=channels),
                    create_conv_block(channels, channels, 1),
                ]
            )
        self.norm = GroupNormActivation(channels, config.statistics)

    def forward(self, features: Tensor) -> Tensor:
        return self.norm(self.body(features) + features)


class LIA(nn.Module):
    """Eq. 9: local interaction attention, which merges two feature maps under channel attention."""

    def __init__(self, config: PaperConfig, kernel_size: int) -> None:
        super().__init__()
        self.pool = SpatialPooling(config.statistics)
        self.mlp = create_channel_mlp(2 * config.channels)
        self.alpha, self.beta = nn.Parameter(torch.ones(1)), nn.Parameter(torch.ones(1))
        self.merge = create_conv(2 * config.channels, config.channels, kernel_size)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        concatenated = torch.cat([first, second], 1)
        mean, std = self.pool.compute_mean_and_std(concatenated)
        attention = self.alpha * self.mlp(mean) + self.beta * self.mlp(std)
        return self.merge(self.pool.upsample_statistic(attention.sigmoid()) * concatenated)


class LocalFusion(nn.Module):
    """Eq. 10 at one kernel size."""

    def __init__(self, config: PaperConfig, kernel_size: int) -> None:
        super().__init__()
        self.visible, self.infrared, self.fused = (RDSCB(config, kernel_size) for _ in range(3))
        self.lia = LIA(config, kernel_size)

    def forward(self, infrared: Tensor, visible: Tensor) -> Tensor:
        return self.fused(self.lia(self.visible(visible), self.infrared(infrared)))


class FILGF(nn.Module):
    """Eqs. 10-12: fuses two feature maps by multi-scale convolutions and window attention."""

    def __init__(self, config: PaperConfig) -> None:
        super().__init__()
        channels = config.channels
        self.scales = nn.ModuleList(LocalFusion(config, kernel_size) for kernel_size in (3, 5, 7))
        self.merge_scales = create_conv(3 * channels, channels, 1)
        self.itb = ITB(config)
        self.merge = create_conv_block(3 * channels, channels)
        self.swin = Swin(config)
        self.norm = GroupNormActivation(channels, config.statistics)

    def forward(self, infrared: Tensor, visible: Tensor) -> Tensor:
        scale_outputs = [scale(infrared, visible) for scale in self.scales]
        local_features = self.merge_scales(torch.cat(scale_outputs, 1))
        global_features = self.itb(visible, infrared)
        fused = self.merge(torch.cat([*global_features, local_features], 1))
        return self.norm(self.swin(fused) + fused)


class PlainFusion(nn.Module):
    """Table II's "w/o FILGF": concatenation and one convolution."""

    def __init__(self, config: PaperConfig) -> None:
        super().__init__()
        self.plain = create_conv_block(2 * config.channels, config.channels)

    def forward(self, infrared: Tensor, visible: Tensor) -> Tensor:
        return self.plain(torch.cat([visible, infrared], 1))
