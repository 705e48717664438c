"""Every decision that exists only for speed.

`benchmarks/execution_plan.py` measures what each one saves, and how far it changes the output.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from daaf.align import Rig
from daaf.align.geometry import get_corners, project_points
from daaf.core.geometry import Size, Window
from daaf.core.tiling import (
    NETWORK_STRIDE,
    expand_window,
    make_relative,
    pad_to_multiple,
    partition_window,
)
from daaf.fusion.luma_fusion import ALIGNMENT, HALO_SIZE
from daaf.fusion.registered_pair import RegisteredPair
from daaf.fusion.tone_mapping import compute_tone_gain
from daaf.models.model import Model
from daaf.restoration.destriping import Stripes
from daaf.restoration.noise_estimation import select_block_lines
from daaf.restoration.visible_planes import YCRCB_INPUT_NAMES, VisiblePlanes
from daaf.settings import Settings

if TYPE_CHECKING:
    from daaf.fusion.frame_statistics import FrameStatistics


@dataclass(frozen=True)
class ExecutionConfig:
    """Thresholds of the shortcuts. An RMS of 0, an infinite scale or False turns one off.

    Attributes:
        visible_skip_rms: The visible denoiser is skipped if it changes a sample by fewer levels.
        visible_skip_min_pixels: For smaller images that test costs more than it saves.
        visible_skip_max_gain: From this tone gain on, the noise is amplified and always removed.
        thermal_skip_rms: The same threshold for the thermal denoiser. Many cameras denoise.
        thermal_skip_min_pixels: As for the visible image.
        half_grid_min_scale: From this many visible pixels across a thermal pixel, the thermal
            image is warped straight to the half-size grid.
        half_size_min_scale: From this many, the thermal image fits a quarter-size grid, so a
            noiseless visible image is composited at half size.
        restrict_to_footprint: Whether bands outside the thermal field of view skip fusion.
        skip_unused_analysis: Whether `edge` measures only what its natural style reads.
        max_band_pixels: Fusion's many element-wise steps are fastest within the CPU cache.
        min_band_pixels: On smaller bands, threads mostly wait for the GIL.
    """

    visible_skip_rms: float = 0.5
    visible_skip_min_pixels: int = 1_500_000
    visible_skip_max_gain: float = 1.5
    thermal_skip_rms: float = 1.0
    thermal_skip_min_pixels: int = 150_000
    half_grid_min_scale: float = 1.5
    half_size_min_scale: float = 4
    restrict_to_footprint: bool = True
    skip_unused_analysis: bool = True
    max_band_pixels: int = 800_000
    min_band_pixels: int = 120_000


DEFAULT_CONFIG = ExecutionConfig()


def should_skip_analysis(model: Model, settings: Settings, config: ExecutionConfig) -> bool:
    """Whether nothing reads the noise levels or the rule-based thermal background."""
    is_unused = model.has_context_encoder and settings.style == "natural"
    return config.skip_unused_analysis and is_unused


def should_skip_visible_denoiser(
    model: Model,
    size: Size,
    blocks: np.ndarray,
    mean_luma: float,
    noise: np.ndarray,
    config: ExecutionConfig,
) -> bool:
    """Denoise the RGB sample `blocks` of an image of `size`, and test the RMS change."""
    if (
        model.has_fusion_network
        or not blocks.size
        or size[0] * size[1] < config.visible_skip_min_pixels
        or compute_tone_gain(mean_luma) >= config.visible_skip_max_gain
    ):
        return False
    inputs, _ = VisiblePlanes(blocks, lambda: NETWORK_STRIDE).get_denoiser_inputs()
    *outputs, detail_gain = model.denoise(inputs | {"noise": noise})
    changes = [plane - inputs[name] for name, plane in zip(YCRCB_INPUT_NAMES, outputs, strict=True)]
    changes.append((1 - detail_gain) * inputs["finest"])
    return float(np.sqrt(np.square(changes).sum(0).mean())) < config.visible_skip_rms


def should_skip_thermal_denoiser(
    model: Model,
    size: Size,
    blocks: np.ndarray,
    stripes: Stripes,
    noise: np.ndarray,
    config: ExecutionConfig,
) -> bool:
    """The same test for the thermal denoiser. Only `fast` skips it, and only for fusion."""
    if (
        model.has_fusion_network
        or model.full_resolution_gradients
        or not blocks.size
        or size[0] * size[1] < config.thermal_skip_min_pixels
        or noise[0] >= config.thermal_skip_rms
    ):
        return False
    destriped = stripes.select_lines(*map(select_block_lines, size)).remove_from(blocks)
    inputs = {"raw": pad_to_multiple(blocks), "infrared": pad_to_multiple(destriped)}
    change = model.restore(inputs | {"noise": noise}) - inputs["infrared"]
    return float(np.sqrt(np.square(change).mean())) < config.thermal_skip_rms


@dataclass(frozen=True)
class ExecutionPlan:
    """The shortcuts that apply to one pair. Each reads only the statistics that it needs."""

    model: Model
    settings: Settings
    pair: RegisteredPair
    statistics: FrameStatistics
    config: ExecutionConfig

    @property
    def denoises_thermal(self) -> bool:
        return not (self.statistics.thermal and self.statistics.thermal.skip_denoising)

    @property
    def denoises_visible(self) -> bool:
        return bool(self.settings.denoise) and not self.statistics.visible.skip_denoising

    @property
    def downsample_factor(self) -> int:
        """2 if the visible image is composited at half size and the change upsampled, or else 1."""
        is_oversampled = self._rig_scale >= self.config.half_size_min_scale
        may_downsample = is_oversampled and not self.model.full_resolution_gradients
        return 2 if may_downsample and self.statistics.visible.skip_denoising else 1

    @property
    def warps_to_half_grid(self) -> bool:
        """Whether the warped thermal image has no frequencies above the half-size grid's."""
        return self._rig_scale / self.downsample_factor >= self.config.half_grid_min_scale

    @property
    def _rig_scale(self) -> float:
        return self.pair.rig.scale if self.pair.rig else 1

    def create_visible_planes(self, rgb: np.ndarray) -> VisiblePlanes:
        """Return the lazily computed planes of a tile, padded for the steps that it needs."""
        return VisiblePlanes(
            rgb,
            lambda: NETWORK_STRIDE if self.denoises_visible else self.downsample_factor * ALIGNMENT,
        )

    def split_into_bands(self, window: Window, context: Window) -> list[tuple[Window, bool]]:
        """Divide a tile among the threads.

        Args:
            window: The part to render, relative to `context`.
            context: The tile with its halo, on the visible grid.

        Returns:
            Bands that cover `window`, each with whether it has thermal data. Those without are
            first, because they need not wait for the thermal denoiser.
        """
        thermal_window, others = None, [window]
        if self.pair.thermal and self.settings.thermal:
            thermal_window, others = window, []
            if self.pair.rig and self.config.restrict_to_footprint:
                footprint = compute_thermal_footprint(self.pair.rig, self.downsample_factor)
                thermal_window, others = partition_window(window, make_relative(footprint, context))
        threads = self.model.threads
        if thermal_window is None:
            return [(band, False) for part in others for band in self._split_rows(part, threads)]
        return [
            *((band, False) for part in others for band in self._split_rows(part, 1)),
            *((band, True) for band in self._split_rows(thermal_window, threads)),
        ]

    def _split_rows(self, window: Window, threads: int) -> list[Window]:
        x, y, width, height = window
        pixel_count = width * height // self.downsample_factor**2
        min_height = 4 * HALO_SIZE * self.downsample_factor
        count = threads * -(-pixel_count // (threads * self.config.max_band_pixels))
        count = max(min(count, pixel_count // self.config.min_band_pixels, height // min_height), 1)
        edges = [y + height * index // count for index in range(count + 1)]
        return [(x, top, width, bottom - top) for top, bottom in pairwise(edges)]


@lru_cache(maxsize=4)
def compute_thermal_footprint(rig: Rig, downsample_factor: int = 1) -> Window:
    """Return the window of the visible grid that the thermal image can change."""
    displacement = float(np.abs(rig.displacement.shifts).max()) if rig.displacement else 0
    outward = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    corners = get_corners(rig.infrared_size) + displacement * outward
    outline = project_points(rig.infrared_to_visible, corners)
    (left, top), (right, bottom) = np.floor(outline.min(0)), np.ceil(outline.max(0))
    window = int(left), int(top), int(right - left), int(bottom - top)
    return expand_window(window, downsample_factor * HALO_SIZE, rig.visible_size, 1)
