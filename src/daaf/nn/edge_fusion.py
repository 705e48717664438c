"""Mirrors `daaf.fusion.edge_fusion`, with operators that TensorRT and NPU compilers accept.

No step sorts, scatters or reads a tensor's value, so the module can also be captured on a GPU.
"""

import math

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from daaf.align import Rig
from daaf.align.warping import compute_antialias_sigma, warp_window
from daaf.core.geometry import Size
from daaf.fusion.edge_geometry import DEFAULT_CONFIG as CONFIG
from daaf.fusion.edge_geometry import FEATURE_STEP, compute_coverage
from daaf.fusion.execution_plan import ExecutionConfig, compute_thermal_footprint
from daaf.fusion.frame_statistics import LUMA_SAMPLE_COUNT
from daaf.fusion.luma_fusion import DEFAULT_CONFIG as LUMA_CONFIG
from daaf.fusion.thermal_background import choose_sample_size
from daaf.models.architectures.edge import EdgeNet
from daaf.models.manifest import EDGE_CELL_SIZE, EDGE_CONTEXT_STRIDE
from daaf.models.model import MIN_DESTRIPING_LENGTH
from daaf.nn.bad_pixels import correct_bad_pixels
from daaf.nn.color import merge_ycrcb, split_ycrcb
from daaf.nn.destriping import compute_band_means
from daaf.nn.filters import reduce_mean
from daaf.nn.tone_mapping import compute_default_gain, compute_low_light_weight, compute_luma_gain
from daaf.settings import Settings


class _Resampler(nn.Module):
    """Samples planes of `source_size` at fixed (H, W, 2) `positions`, with a replicated border."""

    grid: Tensor
    blur_taps: Tensor

    def __init__(
        self, positions: np.ndarray, source_size: Size, mode: str = "bilinear", sigma: float = 0
    ) -> None:
        super().__init__()
        self.mode, self.blur_radius = mode, math.ceil(3 * sigma)
        grid = (2 * positions + 1) / source_size - 1
        taps = cv2.getGaussianKernel(2 * self.blur_radius + 1, sigma)
        self.register_buffer("grid", torch.tensor(grid[None]).float(), persistent=False)
        self.register_buffer("blur_taps", torch.tensor(taps).float(), persistent=False)

    @classmethod
    def from_rig(cls, rig: Rig, mode: str) -> _Resampler:
        """Mirror `warp_window` for the whole visible grid."""
        columns, rows = np.meshgrid(*(np.arange(n, dtype=np.float32) for n in rig.infrared_size))
        positions = warp_window(
            rig, np.dstack([columns, rows]), (0, 0, *rig.visible_size), smooth=True
        )
        return cls(positions, rig.infrared_size, mode, compute_antialias_sigma(rig))

    def forward(self, planes: Tensor) -> Tensor:
        if self.blur_radius:
            count = planes.shape[1]
            kernel = (self.blur_taps * self.blur_taps.T).expand(count, 1, -1, -1)
            planes = F.pad(planes, [self.blur_radius] * 4, "replicate")
            planes = F.conv2d(planes, kernel, groups=count)
        grid = self.grid.expand(len(planes), -1, -1, -1)
        return F.grid_sample(planes, grid, self.mode, "border", align_corners=False)


class _RigWarps(nn.Module):
    """The constant geometry of a rig."""

    coverage: Tensor

    def __init__(self, rig: Rig) -> None:
        super().__init__()
        sample_size = choose_sample_size(rig.infrared_size)
        cell_size = EDGE_CONTEXT_STRIDE * sample_size
        coverage = torch.tensor(compute_coverage(rig, (0, 0, *rig.visible_size), cell_size))
        self.register_buffer("coverage", coverage[None, None], persistent=False)
        self.factor = 2 if rig.scale >= ExecutionConfig.half_grid_min_scale else 1
        self.contrast = _Resampler.from_rig(rig.downsample(1, self.factor), "bicubic")
        self.context = _Resampler.from_rig(rig.downsample(cell_size, FEATURE_STEP), "bilinear")

        self.footprint = compute_thermal_footprint(rig)
        self.luma_step = step = max(round(sample_size * rig.scale), 1)
        xs, ys = (np.arange(0, n, sample_size) + (sample_size - 1) / 2 for n in rig.infrared_size)
        centers = np.dstack(np.meshgrid(xs, ys))
        positions = rig.map_to_visible(centers.reshape(-1, 2)).reshape(centers.shape)
        left, top, width, height = self.footprint
        averaged_size = -(-width // step), -(-height // step)
        self.luma = _Resampler((positions - (left, top) + 0.5) / step - 0.5, averaged_size)

    def sample_luma(self, luma: Tensor) -> Tensor:
        """Return the mean visible `luma` over each sample of the thermal image."""
        left, top, width, height = self.footprint
        footprint = luma[..., top : top + height, left : left + width]
        return self.luma(_average_cells(footprint, self.luma_step))


class EdgeFusion(nn.Module):
    """All of `edge` after the thermal image's normalization.

    Args:
        network: The weights.
        settings: Its `thermal`, `brighten`, `mend` and `rig` apply. `mend` needs a TopK operator.
    """

    def __init__(self, network: EdgeNet, settings: Settings) -> None:
        super().__init__()
        self.network, self.settings, self.warps = network, settings, None
        if rig := settings.rig:
            self.warps = _RigWarps(rig)

    def forward(self, thermal: Tensor, rgb: Tensor, mean_luma: Tensor | None = None) -> Tensor:
        """Return (N, 3, H, W) RGB on 0..255.

        Args:
            thermal: (N, 1, h, w) on 0..255, white-hot. Without a rig, its size is that of `rgb`.
            rgb: (N, 3, H, W) on 0..255.
            mean_luma: (N, 1, 1, 1), to replace the measured one, as a stream's smoothed value does.
        """
        luma, cr, cb = split_ycrcb(rgb)
        height, width = luma.shape[2:]
        if mean_luma is None:
            step = math.ceil(math.sqrt(height * width / LUMA_SAMPLE_COUNT))
            mean_luma = reduce_mean(luma.detach()[..., ::step, ::step])
        default_gain = compute_default_gain(mean_luma)
        gain = 1 + (default_gain - 1) * self.settings.brighten
        contrast, context = self._analyze_pair(thermal, luma, torch.cat([gain, default_gain], 1))

        luma, chroma = (_pad_edges(x, FEATURE_STEP) for x in (luma, torch.cat([cr, cb], 1)))
        lit, cell_chroma = (
            luma * compute_luma_gain(luma, gain),
            F.avg_pool2d(chroma, EDGE_CELL_SIZE),
        )
        context = context[..., : luma.shape[2] // FEATURE_STEP, : luma.shape[3] // FEATURE_STEP]
        context = torch.cat([context, F.interpolate(gain.log(), context.shape[2:])], 1)
        change = self.network.fusion(_pad_edges(contrast, FEATURE_STEP), lit, cell_chroma, context)
        fused = (lit + change).clamp(0.0, 255.0)

        detail_gain = 1 - CONFIG.chroma_denoising * compute_low_light_weight(default_gain)
        cell_luma, cell_fused = (F.avg_pool2d(x, EDGE_CELL_SIZE) for x in (luma, fused))
        adapted_chroma = _adapt_chroma(cell_chroma, cell_luma, cell_fused, gain)
        chroma_change = adapted_chroma - detail_gain * cell_chroma
        chroma = detail_gain * chroma + _upsample_planes(chroma_change, EDGE_CELL_SIZE)
        return merge_ycrcb(fused, *chroma.split(1, 1))[..., :height, :width].clamp(0.0, 255.0)

    def _analyze_pair(self, thermal: Tensor, luma: Tensor, gains: Tensor) -> tuple[Tensor, Tensor]:
        """Return the thermal contrast and the context, both on the visible image's grid."""
        height, width = thermal.shape[2:]
        if min(height, width) >= MIN_DESTRIPING_LENGTH:
            band_means = compute_band_means(thermal), compute_band_means(thermal.transpose(2, 3))
            columns, rows = self.network.stripes(*band_means)
            thermal = thermal - columns[:, :, None] - rows[..., None]
        sample_size, warps = choose_sample_size((width, height)), self.warps
        luma = warps.sample_luma(luma) if warps else _average_cells(luma, sample_size)
        thumbnails = (
            _average_cells(thermal, sample_size),
            luma * compute_luma_gain(luma, gains[:, :1]),
        )
        background, features = self.network.context(
            *(_pad_edges(x, EDGE_CONTEXT_STRIDE) for x in thumbnails), gains
        )

        cell_size = EDGE_CONTEXT_STRIDE * sample_size
        if self.settings.mend:
            thermal = correct_bad_pixels(thermal)
        contrast = thermal - _upsample_planes(background, cell_size)[..., :height, :width]
        coverage = self.settings.thermal * (
            warps.coverage if warps else torch.ones_like(background)
        )
        coverage = coverage.expand_as(background)
        context = torch.cat([features * coverage.clamp(max=1.0), coverage], 1)
        if warps:
            contrast = contrast * _upsample_planes(coverage, cell_size)[..., :height, :width]
            contrast = warps.contrast(contrast)
            return _upsample_planes(contrast, 2) if warps.factor == 2 else contrast, warps.context(
                context
            )
        context = _upsample_planes(
            F.pad(context, (0, 2, 0, 2), "replicate"), cell_size / FEATURE_STEP
        )
        return self.settings.thermal * contrast, context


def _adapt_chroma(chroma: Tensor, luma: Tensor, fused: Tensor, tone_gain: Tensor) -> Tensor:
    luma_gain = compute_luma_gain(luma, tone_gain)
    lift = F.pad(LUMA_CONFIG.chroma_lift * (luma_gain - 1) * chroma, (1, 1, 1, 1), "replicate")
    chroma = chroma + F.avg_pool2d(lift, 3, 1)
    red, green, blue = merge_ycrcb(torch.zeros_like(luma), *chroma.split(1, 1)).split(1, 1)
    peak, trough = red.maximum(green).maximum(blue), red.minimum(green).minimum(blue)
    overflow = (fused - (luma * luma_gain).maximum(255 - peak)) / (1 + peak)
    underflow = ((luma * luma_gain).minimum(0 - trough) - fused) / (1 - trough)
    return chroma * (1 - overflow.maximum(underflow).relu()).relu()


def _pad_edges(planes: Tensor, multiple: int) -> Tensor:
    bottom, right = (-side % multiple for side in planes.shape[2:])
    return F.pad(planes, (0, right, 0, bottom), "replicate") if bottom or right else planes


def _average_cells(planes: Tensor, cell_size: int) -> Tensor:
    return F.avg_pool2d(_pad_edges(planes, cell_size), cell_size)


def _upsample_planes(planes: Tensor, factor: float) -> Tensor:
    return F.interpolate(planes, scale_factor=float(factor), mode="bilinear")
