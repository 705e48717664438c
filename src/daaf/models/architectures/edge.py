"""The network of `edge`, which restores and fuses with convolutions and element-wise operators.

It has three parts, so that only the last runs on every pixel:

1. `OffsetEstimator` finds column and row stripes in the thermal frame's band means.
2. `ContextEncoder` reads thumbnails of the whole pair, and predicts the thermal background and a
   few feature maps. It replaces the frame analysis of `fast`.
3. `LocalFusion` maps thermal contrast and tone-mapped luma to fused luma, given those features. Its
   receptive field is small, so it can run by tile, and after a rig's warp.
"""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from daaf.models.architectures.base import Graph, Network
from daaf.models.manifest import EDGE_CELL_SIZE as CELL_SIZE
from daaf.models.manifest import EDGE_CONTEXT_CHANNEL_COUNT, EDGE_CONTEXT_STRIDE

# The trained weights depend on these constants, so they are not configurable.
_CELL_AREA = CELL_SIZE**2
_DETAIL_UNIT, _MEAN_UNIT, _MID_LUMA = 16, 48, 110  # In levels. They scale features to about 1.
_GAUSSIAN_SIGMAS = 0.1, 1, 2.5, 6, 14, 28  # In lines. The first is the identity.
_GAUSSIAN_RADIUS = 64
_MIN_NOISE_ENERGY = 0.2  # In squared levels: about that of rounding.


@dataclass(frozen=True)
class EdgeConfig:
    """The `config` table of a recipe.

    Attributes:
        width: The channel count of `LocalFusion` on cells of 4x4 pixels.
        coarse_width: The same on cells of 8x8 pixels.
        context_widths: The channel count of each level of `ContextEncoder`, finest first.
    """

    width: int = 16
    coarse_width: int = 16
    context_widths: tuple[int, ...] = (16, 24, 32)


def _build_conv(
    in_channels: int, out_channels: int, kernel_size: int = 3, stride: int = 1, groups: int = 1
) -> nn.Conv2d:
    padding = (kernel_size - 1) // 2
    return nn.Conv2d(in_channels, out_channels, kernel_size, stride, padding, groups=groups)


def _build_line_conv(
    in_channels: int, out_channels: int, size: int, dilation: int = 1
) -> nn.Conv2d:
    padding = 0, size // 2 * dilation
    return nn.Conv2d(in_channels, out_channels, (1, size), padding=padding, dilation=(1, dilation))


def _add_broadcast(features: Tensor, pooled: Tensor) -> Tensor:
    """Add (N, C, 1, 1) to (N, C, H, W). OpenCV's DNN module cannot broadcast after a Conv."""
    if not torch.onnx.is_in_onnx_export():
        return features + pooled
    return features + F.interpolate(pooled, size=features.shape[2:])


def _convolve_cells(plane: Tensor, kernels: Tensor, bias: Tensor | None = None) -> Tensor:
    """Apply `kernels` (C, 16) to each 4x4 cell of `plane` (N, 1, H, W)."""
    if not torch.onnx.is_in_onnx_export():  # A strided convolution's gradients are slow.
        return F.conv2d(F.pixel_unshuffle(plane, CELL_SIZE), kernels[..., None, None], bias)
    # A strided convolution does space-to-depth faster than ONNX Runtime's Transpose.
    return F.conv2d(plane, kernels.view(-1, 1, CELL_SIZE, CELL_SIZE), bias, CELL_SIZE)


def _build_cosine_basis(size: int, frequencies: tuple[tuple[int, int], ...]) -> Tensor:
    """Return a (size, size) DCT-II basis function, divided by its area, for each (y, x)."""
    cosines = (torch.arange(size)[:, None] * (torch.arange(size) + 0.5) * torch.pi / size).cos()
    return torch.stack([cosines[y, :, None] * cosines[x] for y, x in frequencies]) / size**2


def _build_band_sums(*band_sizes: int) -> Tensor:
    """Return the weights of a 1x1 convolution that sums consecutive groups of channels."""
    return torch.block_diag(*(torch.ones(1, size) for size in band_sizes))[..., None, None]


class LineOffsetEstimator(nn.Module):
    """Estimates the stripes of one direction: a smaller `stripe_estimator.LineEstimator`.

    Attention over the bands estimates the difference between adjacent lines. Fixed filters turn the
    differences into difference-of-Gaussians scales of their cumulative sum, and a gate keeps each
    scale to the extent that it resembles stripes.
    """

    scale_filters: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.attention = nn.Sequential(_build_line_conv(2, 8, 3), nn.ReLU(), nn.Conv2d(8, 1, 1))
        self.encoder = nn.Sequential(
            _build_line_conv(4, 16, 5), nn.ReLU(), _build_line_conv(16, 16, 3, 2), nn.ReLU()
        )
        self.global_mixer = nn.Sequential(nn.Conv2d(16, 16, 1), nn.ReLU(), nn.Conv2d(16, 16, 1))
        self.decoder = nn.Sequential(_build_line_conv(16, 16, 3, 6), nn.ReLU())
        self.gates = nn.Conv2d(16, len(_GAUSSIAN_SIGMAS), 1)
        distance = torch.arange(-_GAUSSIAN_RADIUS, _GAUSSIAN_RADIUS + 1)
        gaussians = (-0.5 * (distance / torch.tensor(_GAUSSIAN_SIGMAS)[:, None]) ** 2).softmax(1)
        filters = (gaussians[:-1] - gaussians[1:]).flip(1).cumsum(1).flip(1)
        filters = filters * (filters.abs() > 1e-6)  # Denormal numbers are very slow.
        self.register_buffer("scale_filters", filters[:, None, None], persistent=False)

    def forward(self, band_means: Tensor) -> Tensor:
        """Map `band_means` (N, 16, L) on 0..255 to each line's offset (N, 1, L)."""
        means = band_means[:, None]
        differences = means - torch.cat([means[..., :1], means[..., :-1]], 3)
        outlier_score = ((differences - differences.mean(2, keepdim=True)).abs() + 0.3).log()
        weights = self.attention(torch.cat([outlier_score, means / 64 - 2], 1)).softmax(2)
        difference = (weights * differences).sum(2, keepdim=True)
        uncertainty = (weights * (differences - difference).abs()).sum(2, keepdim=True)

        log_magnitudes = (torch.cat([difference.abs(), uncertainty], 1) + 0.1).log()
        # Stripes alternate in sign from line to line, and a scene's edge does not.
        signed = difference / (difference.abs() + uncertainty + 0.3)
        intensity = means.mean(2, keepdim=True) / 64 - 2
        features = self.encoder(torch.cat([log_magnitudes, signed, intensity], 1))
        features = _add_broadcast(features, self.global_mixer(features.mean(3, keepdim=True)))
        gates = 1.1 * self.gates(self.decoder(features.relu())).sigmoid()
        difference = difference * (0.3 + gates[:, :1])
        scales = F.conv2d(difference, self.scale_filters, padding=(0, _GAUSSIAN_RADIUS))
        return (gates[:, 1:] * scales).sum(1)


class OffsetEstimator(nn.Module):
    """A `LineOffsetEstimator` per direction, because horizons are common and row stripes rare."""

    def __init__(self) -> None:
        super().__init__()
        self.columns = LineOffsetEstimator()
        self.rows = LineOffsetEstimator()

    def forward(self, column_bands: Tensor, row_bands: Tensor) -> tuple[Tensor, Tensor]:
        """Map band means (N, 16, W) and (N, 16, H) to offsets (N, 1, W) and (N, 1, H)."""
        return self.columns(column_bands), self.rows(row_bands)


class ContextEncoder(nn.Module):
    """A U-Net on thumbnails, with a global average at its coarsest level."""

    cosine_kernels: Tensor
    band_sums: Tensor

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.stem = nn.Conv2d(2, widths[0], EDGE_CONTEXT_STRIDE, EDGE_CONTEXT_STRIDE)
        self.energy_stem = nn.Conv2d(4, widths[0], 1)
        self.exposure_stem = nn.Conv2d(3, widths[0], 1)
        self.input_block = _build_conv(widths[0], widths[0])
        steps = list(pairwise(widths))
        self.downsamplers = nn.ModuleList(_build_conv(*step, stride=2) for step in steps)
        self.projections = nn.ModuleList(_build_conv(b, a, 1) for a, b in steps)
        self.decoders = nn.ModuleList(_build_conv(a, a) for a, _ in steps)
        width = widths[-1]
        self.bottleneck = nn.ModuleList(_build_conv(width, width) for _ in range(2))
        self.global_mixer = nn.Sequential(
            nn.Conv2d(width, width, 1), nn.ReLU(), nn.Conv2d(width, width, 1)
        )
        self.background = nn.Conv2d(widths[0], 1, 1)
        self.features = nn.Conv2d(widths[0], EDGE_CONTEXT_CHANNEL_COUNT, 1)
        # Each image's energy in the 2 lowest and the next 6 DCT coefficients of a 6x6 window.
        frequencies = (0, 1), (1, 0), (1, 1), (0, 2), (2, 0), (1, 2), (2, 1), (2, 2)
        basis = _build_cosine_basis(EDGE_CONTEXT_STRIDE + 2, frequencies)
        kernels = torch.eye(2)[:, None, :, None, None] * basis[:, None]
        self.register_buffer("cosine_kernels", 4 * kernels.flatten(0, 1), persistent=False)
        self.register_buffer("band_sums", _build_band_sums(2, 6, 2, 6), persistent=False)

    def forward(self, thermal: Tensor, lit: Tensor, gains: Tensor) -> tuple[Tensor, Tensor]:
        """Analyze a pair.

        Args:
            thermal: (N, 1, H, W) on 0..255, the destriped thumbnail. H and W are multiples of 4.
            lit: The same of the tone-mapped luma.
            gains: (N, 2, 1, 1). The tone curve's gain, and its gain for `brighten=1`.

        Returns:
            The thermal background (N, 1, H / 4, W / 4) on 0..255, and the context features
            (N, `EDGE_CONTEXT_CHANNEL_COUNT`, H / 4, W / 4).
        """
        mean = thermal.mean((2, 3), keepdim=True)
        images = torch.cat([thermal - mean, lit - _MID_LUMA], 1)
        coefficients = F.conv2d(images, self.cosine_kernels, None, EDGE_CONTEXT_STRIDE, 1)
        log_energy = (F.conv2d(coefficients * coefficients, self.band_sums) + 0.5).log()
        features = self.stem(images / _MEAN_UNIT) + self.energy_stem(log_energy / 2 - 1)
        exposure = torch.cat([gains.log(), mean / 64 - 2], 1)
        features = _add_broadcast(features, self.exposure_stem(exposure)).relu()
        features = (features + self.input_block(features)).relu()

        skips = []
        for downsampler in self.downsamplers:
            skips.append(features)
            features = downsampler(features).relu()
        features = (features + self.bottleneck[0](features)).relu()
        features = _add_broadcast(features, self.global_mixer(features.mean((2, 3), keepdim=True)))
        features = (features + self.bottleneck[1](features)).relu()
        for level, skip in reversed(list(enumerate(skips))):
            projected = self.projections[level](features)
            features = skip + F.interpolate(projected, skip.shape[2:], mode="bilinear")
            features = (features + self.decoders[level](features)).relu()

        cell_means = F.avg_pool2d(thermal, EDGE_CONTEXT_STRIDE)
        return cell_means + _DETAIL_UNIT * self.background(features), self.features(features)


class CellProjection(nn.Module):
    """A strided convolution from a plane to its cells, with weights on their mean and detail.

    Detail is much weaker than the mean, so plain weights would be ill-conditioned.
    """

    basis: Tensor

    def __init__(self, out_channels: int, center: float) -> None:
        super().__init__()
        self.center = center  # The intensity for which the output is the bias.
        self.weight = nn.Parameter(torch.randn(out_channels, _CELL_AREA + 1) * 0.15)
        self.bias = nn.Parameter(torch.zeros(out_channels))
        mean = torch.full((1, _CELL_AREA), 4 / (_CELL_AREA * _MEAN_UNIT))
        basis = torch.cat([_build_detail_basis() / _DETAIL_UNIT, mean])
        self.register_buffer("basis", basis, persistent=False)

    def forward(self, plane: Tensor) -> Tensor:
        kernels = self.weight @ self.basis
        bias = self.bias - self.center * kernels.sum(1)
        return _convolve_cells(plane, kernels, bias)


def _build_detail_basis() -> Tensor:
    """Return the matrix that subtracts a cell's mean from each of its pixels."""
    return torch.eye(_CELL_AREA) - 1 / _CELL_AREA


class NoiseFeatures(nn.Module):
    """The logarithm of two planes' diagonal energy at high and middle frequencies, per 8x8 pixels.

    Noise has both, and faint texture only the latter. A few rectified channels cannot tell them
    apart, so without these features the network blurs clean images and lets noise through.
    """

    kernels: Tensor
    band_sums: Tensor

    def __init__(self, out_channels: int) -> None:
        super().__init__()
        frequencies = (3, 3), (2, 3), (3, 2), (2, 2), (1, 3), (1, 1), (1, 2), (2, 1)
        kernels = 4 * _build_cosine_basis(CELL_SIZE, frequencies)[:, None]
        self.register_buffer("kernels", kernels, persistent=False)
        self.register_buffer("band_sums", _build_band_sums(5, 3, 5, 3), persistent=False)
        self.projection = nn.Conv2d(4, out_channels, 1)

    def forward(self, *planes: Tensor) -> Tensor:
        bands = [F.conv2d(plane.detach(), self.kernels, stride=2 * CELL_SIZE) for plane in planes]
        coefficients = torch.cat(bands, 1)
        energy = F.conv2d(coefficients * coefficients, self.band_sums)
        return self.projection((energy + _MIN_NOISE_ENERGY).log() / 2)


class LocalFusion(nn.Module):
    """Predicts, for each pixel, an offset and a gain on each image's detail."""

    detail_kernels: Tensor

    def __init__(self, width: int, coarse_width: int) -> None:
        super().__init__()
        self.thermal_stem = CellProjection(width, center=0)
        self.luma_stem = CellProjection(width, center=_MID_LUMA)
        self.downsampler = _build_conv(width, coarse_width, 2, 2)
        self.context_stem = nn.Conv2d(EDGE_CONTEXT_CHANNEL_COUNT + 2, coarse_width, 1)
        self.chroma_stem = nn.Conv2d(2, coarse_width, 2, 2, bias=False)
        self.noise_stem = NoiseFeatures(coarse_width)
        self.coarse_block = _build_conv(coarse_width, coarse_width)
        self.projection = _build_conv(coarse_width, width, 1)
        self.refinement = nn.Sequential(
            _build_conv(width, width, 1),
            nn.ReLU(),
            _build_conv(width, width, groups=width),
        )
        self.thermal_gain, self.luma_gain, self.offset = (
            nn.Conv2d(width, _CELL_AREA, 1) for _ in range(3)
        )
        for head in (self.thermal_gain, self.luma_gain, self.offset):
            head.weight.data *= 0.1
            assert head.bias is not None
            nn.init.zeros_(head.bias)
        self.register_buffer("detail_kernels", _build_detail_basis(), persistent=False)

    def forward(self, contrast: Tensor, lit: Tensor, chroma: Tensor, context: Tensor) -> Tensor:
        """Return the change of luma (N, 1, H, W), in levels. H and W are multiples of 8.

        Args:
            contrast: (N, 1, H, W). The destriped thermal image minus its background, in levels,
                times the coverage: 0 outside its field of view, and inside the `thermal` setting.
            lit: (N, 1, H, W), the tone-mapped luma on 0..255.
            chroma: (N, 2, H / 4, W / 4), Cr and Cb centered on 0.
            context: (N, C + 2, H / 8, W / 8). The context features times the coverage up to 1;
                the coverage; and the logarithm of the tone curve's gain.
        """
        features = (self.thermal_stem(contrast) + self.luma_stem(lit)).relu()
        coarse = self.downsampler(features) + self.context_stem(context)
        coarse = coarse + self.noise_stem(contrast, lit)
        coarse = (coarse + self.chroma_stem(chroma / _MEAN_UNIT)).relu()
        coarse = (coarse + self.coarse_block(coarse)).relu()
        features = features + F.interpolate(self.projection(coarse), None, 2.0, "bilinear")
        features = (features + self.refinement(features)).relu()
        weight, bias = (_DETAIL_UNIT * parameter for parameter in self.offset.parameters())
        thermal_detail, luma_detail = (
            _convolve_cells(plane, self.detail_kernels) for plane in (contrast, lit)
        )
        change = F.conv2d(features, weight, bias) + self.thermal_gain(features) * thermal_detail
        return F.pixel_shuffle(change + self.luma_gain(features) * luma_detail, CELL_SIZE)


class EdgeNet(Network):
    architecture_id = "edge"
    tile_size = 2048
    halo_size = 16

    def __init__(self, config: EdgeConfig) -> None:
        super().__init__()
        self.config = config
        self.stripes = OffsetEstimator()
        self.context = ContextEncoder(config.context_widths)
        self.fusion = LocalFusion(config.width, config.coarse_width)

    def get_graphs(self) -> dict[str, Graph]:
        return {
            "stripes": self.stripes.forward,
            "context": self.context.forward,
            "fuse": self.fusion.forward,
        }
