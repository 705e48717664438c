"""Zero-DCE++ (Li et al., arXiv 2103.00860): low-light enhancement by per-pixel tone curves."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

DOWNSAMPLE_FACTOR = 12  # From the image to the grid on which the curves are estimated.
CHANNEL_COUNT = 32
CURVE_ITERATIONS = 8


def _create_separable_conv(in_channels: int, out_channels: int) -> nn.Sequential:
    depthwise = nn.Conv2d(
        in_channels, in_channels, 3, padding=1, groups=in_channels, padding_mode="replicate"
    )
    pointwise = nn.Conv2d(in_channels, out_channels, 1)
    nn.init.kaiming_normal_(depthwise.weight, nonlinearity="linear")
    nn.init.kaiming_normal_(pointwise.weight, nonlinearity="linear")
    return nn.Sequential(depthwise, pointwise)


def apply_curve(image: Tensor, alpha: Tensor) -> Tensor:
    """Iterate LE(x) = x + alpha * x * (1 - x) on `image` in [0, 1], with `alpha` in [-1, 1]."""
    for _ in range(CURVE_ITERATIONS):
        image = image + alpha * image * (1 - image)
    return image


class ZeroDCE(nn.Module):
    """Maps RGB (N, 3, H, W) in [0, 1] to the enhanced image, of the same shape and range."""

    def __init__(self) -> None:
        super().__init__()
        width = CHANNEL_COUNT
        self.down = nn.ModuleList(
            _create_separable_conv(in_channels, width) for in_channels in (3, width, width, width)
        )
        self.up = nn.ModuleList(
            _create_separable_conv(2 * width, out_channels) for out_channels in (width, width, 3)
        )

    def estimate_curve(self, image: Tensor) -> Tensor:
        """Return the curve parameter alpha in [-1, 1], for each pixel and channel of `image`."""
        features, skip_connections = image, []
        for layer in self.down:
            features = F.relu(layer(features))
            skip_connections.append(features)
        for layer, skip in zip(self.up, skip_connections[2::-1], strict=True):
            features = layer(torch.cat([F.relu(features), skip], 1))
        return features.tanh()

    def forward(self, image: Tensor) -> Tensor:
        alpha = self.estimate_curve(F.avg_pool2d(image, DOWNSAMPLE_FACTOR, ceil_mode=True))
        return apply_curve(image, F.interpolate(alpha, image.shape[2:], mode="bilinear"))
