"""Layers that pool spatial statistics: group normalization, CBAM and the pooling of LIA.

In training they pool over the crop, as published. A whole frame has different statistics, so at
inference they pool over a sliding window. That also bounds the receptive field, for tiling.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from daaf.models.architectures.paper.layers import LEAKY_RELU_SLOPE

CELL_SIZE = 16  # The stride of the sliding window, in pixels.
VARIANCE_EPSILON = 1e-5


class SpatialPooling(nn.Module):
    """Pools (N, C, H, W) to (N, C, 1, 1) in training, and to (N, C, H / 16, W / 16) otherwise.

    Args:
        window_size: The side of the sliding window in pixels, rounded to an odd number of cells.
            At the border, the window is truncated.
    """

    def __init__(self, window_size: int) -> None:
        super().__init__()
        self.radius = window_size // CELL_SIZE // 2  # In cells.

    def compute_mean(self, features: Tensor) -> Tensor:
        if self.training:
            return features.mean((2, 3), keepdim=True)
        cells = F.avg_pool2d(features, CELL_SIZE)
        return F.avg_pool2d(cells, 2 * self.radius + 1, 1, self.radius, count_include_pad=False)

    def compute_max(self, features: Tensor) -> Tensor:
        if self.training:
            return features.amax((2, 3), keepdim=True)
        cells = F.max_pool2d(features, CELL_SIZE)
        return F.max_pool2d(cells, 2 * self.radius + 1, 1, self.radius)

    def compute_mean_and_std(self, features: Tensor) -> tuple[Tensor, Tensor]:
        mean = self.compute_mean(features)
        variance = F.relu(self.compute_mean(features * features) - mean * mean)
        return mean, (variance + VARIANCE_EPSILON).sqrt()

    def upsample_statistic(self, pooled: Tensor) -> Tensor:
        """Return `pooled` in a shape that broadcasts against the features."""
        if self.training:
            return pooled
        return F.interpolate(pooled, scale_factor=CELL_SIZE, mode="bilinear")


class GroupNormActivation(nn.Module):
    """LReLU(GN(x)) of eqs. 6-8 and 12, with one group."""

    def __init__(self, channels: int, window_size: int) -> None:
        super().__init__()
        self.pool = SpatialPooling(window_size)
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, features: Tensor) -> Tensor:
        if self.training:
            return F.leaky_relu(F.group_norm(features, 1, self.weight, self.bias), LEAKY_RELU_SLOPE)
        mean = self.pool.compute_mean(features).mean(1, keepdim=True)
        mean_square = self.pool.compute_mean(features * features).mean(1, keepdim=True)
        inverse_std = torch.rsqrt(F.relu(mean_square - mean * mean) + VARIANCE_EPSILON)
        centered = features - self.pool.upsample_statistic(mean)
        normalized = centered * self.pool.upsample_statistic(inverse_std)
        scaled = normalized * self.weight[:, None, None] + self.bias[:, None, None]
        return F.leaky_relu(scaled, LEAKY_RELU_SLOPE)


def create_channel_mlp(channels: int) -> nn.Sequential:
    """Return the bottleneck MLP of channel attention, as 1x1 convolutions."""
    hidden_channels = max(channels // 4, 2)
    return nn.Sequential(
        nn.Conv2d(channels, hidden_channels, 1), nn.ReLU(), nn.Conv2d(hidden_channels, channels, 1)
    )


class CBAM(nn.Module):
    """Channel attention, then spatial attention (Woo et al., 2018), as in eqs. 6 and 7."""

    def __init__(self, channels: int, window_size: int) -> None:
        super().__init__()
        self.pool = SpatialPooling(window_size)
        self.mlp = create_channel_mlp(channels)
        self.spatial = nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, features: Tensor) -> Tensor:
        mean, maximum = self.pool.compute_mean(features), self.pool.compute_max(features)
        channel_attention = (self.mlp(mean) + self.mlp(maximum)).sigmoid()
        features = features * self.pool.upsample_statistic(channel_attention)
        descriptor = torch.cat([features.mean(1, keepdim=True), features.amax(1, keepdim=True)], 1)
        return features * self.spatial(descriptor).sigmoid()
