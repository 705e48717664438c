"""All local steps: from a registered pair and its statistics to any window of the fused image.

Each tile is read with a halo that covers its receptive field, so tiles join without seams.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from daaf.core.arrays import to_uint8
from daaf.core.geometry import Window, get_image_size
from daaf.core.pyramid import upsample_2x
from daaf.core.tiling import (
    compute_tiled,
    crop_window,
    expand_window,
    make_relative,
    pad_to_multiple,
    split_into_tiles,
)
from daaf.fusion.cell_maps import CellMaps
from daaf.fusion.compositor import Compositor
from daaf.fusion.edge_fusion import EdgeCompositor
from daaf.fusion.execution_plan import DEFAULT_CONFIG, ExecutionConfig, ExecutionPlan
from daaf.fusion.frame_statistics import FrameStatistics, NormalizedRaster
from daaf.fusion.luma_fusion import HALO_SIZE
from daaf.fusion.network_fusion import brighten_visible, fuse_with_network
from daaf.fusion.palette_overlay import TINTED_STYLES, overlay_palette
from daaf.fusion.registered_pair import RegisteredPair
from daaf.fusion.thermal_source import ThermalSource, UpscaledThermal
from daaf.fusion.upscaling import upscale_for_rig
from daaf.models.model import Model
from daaf.restoration.visible_planes import VisiblePlanes
from daaf.settings import Settings

_MIN_TILE_SIZE = 64


@dataclass(frozen=True)
class Renderer:
    """Renders the natural and the tinted styles. Other styles subclass it."""

    model: Model
    settings: Settings
    pair: RegisteredPair
    statistics: FrameStatistics
    execution_config: ExecutionConfig = field(default=DEFAULT_CONFIG, kw_only=True)
    visible_planes: VisiblePlanes | None = field(default=None, kw_only=True)

    @property
    def extent(self) -> Window:
        """The window of the visible grid that the result covers."""
        return self.pair.get_extent(self.settings.crop)

    @property
    def execution_plan(self) -> ExecutionPlan:
        return ExecutionPlan(
            self.model, self.settings, self.pair, self.statistics, self.execution_config
        )

    @cached_property
    def thermal_source(self) -> ThermalSource:
        raster, statistics = self.pair.thermal, self.statistics.thermal
        assert raster and statistics
        normalized = NormalizedRaster(raster, statistics.span, self.settings.black_hot)
        return ThermalSource(self.model, self.settings, normalized, statistics, self.pair.rig)

    @property
    def tile_size(self) -> int:
        """The side of a tile without its halo, in pixels."""
        return self.model.tile_size - 2 * max(self._halo_size, self.model.halo_size)

    def render_window(self, window: Window | None = None) -> np.ndarray:
        """Return (H, W, 3) uint8 RGB for a window of the visible grid; by default, for `extent`."""
        window = window or self.extent
        output, tiles = np.empty((window[3], window[2], 3), np.uint8), [window]
        if self._is_tiled:
            self.statistics.compute_all(self.model.threads)
            tile_size = max(int(self.tile_size * self._tile_scale), _MIN_TILE_SIZE)
            tiles = split_into_tiles(window, tile_size)
        for tile in tiles:
            self._render_tile(tile, crop_window(output, make_relative(tile, window)))
        return output

    def attach_planes(self) -> Self:
        """Return a renderer with `visible_planes` that the caller can share, if it will use them.

        It does if rule-based fusion renders all of an unmasked image as one tile.
        """
        window = 0, 0, *self.pair.visible.size
        if self.model.has_fusion_network or self._is_tiled or self.extent != window:
            return self
        rgb, valid = self.pair.visible.read(window)
        if valid is not None:
            return self
        return replace(self, visible_planes=self.execution_plan.create_visible_planes(rgb))

    def read_normalized_thermal(self) -> np.ndarray:
        """Return the unrestored thermal image on 0..255, on the sensor's grid."""
        normalized = self.thermal_source.normalized
        return normalized.read((0, 0, *normalized.raster.size))[0]

    def restore_thermal(self) -> np.ndarray:
        """Return the uint8 thermal image without stripes and noise, on the sensor's grid."""
        size = self.thermal_source.normalized.raster.size

        def restore_tile(window: Window) -> np.ndarray:
            context = expand_window(window, self.model.halo_size, size)
            restored = self.thermal_source.read(context).run_denoiser()
            return crop_window(restored, make_relative(window, context))

        return to_uint8(compute_tiled(restore_tile, (0, 0, *size), self.tile_size))

    @property
    def _tile_scale(self) -> float:
        """A thermal grid that is finer than the visible one has more pixels in each tile."""
        return min(self.pair.rig.scale, 1) if self.pair.rig else 1

    @property
    def _is_tiled(self) -> bool:
        return max(self.pair.visible.size) > self.model.tile_size * self._tile_scale

    @property
    def _halo_size(self) -> int:
        if self.model.has_fusion_network:
            return self.model.halo_size
        # Under a rig, the thermal network takes its halo from the sensor's grid.
        has_network_halo = not (self.pair.rig and self.statistics.visible.skip_denoising)
        fusion_halo = self.execution_plan.downsample_factor * HALO_SIZE
        return fusion_halo + (self.model.halo_size if has_network_halo else 0)

    @cached_property
    def _upscaled_thermal(self) -> UpscaledThermal | None:
        return upscale_for_rig(self.thermal_source)

    @cached_property
    def _cell_maps(self) -> CellMaps:
        return CellMaps(self.settings, self.pair, self.statistics, self.extent, self.visible_planes)

    @cached_property
    def _edge_compositor(self) -> EdgeCompositor:
        return EdgeCompositor.from_plan(self.execution_plan)

    def _render_tile(self, tile: Window, output: np.ndarray) -> None:
        context = 0, 0, *self.pair.visible.size
        if tile != context:
            context = expand_window(tile, self._halo_size, self.pair.visible.size)
        window = make_relative(tile, context)
        rgb, valid = self.pair.visible.read(context)
        if valid is not None:
            if not crop_window(valid, window).any():
                output[:] = 0
                return
            rgb = rgb.copy()
            rgb[~valid] = round(self.statistics.visible.mean_luma)  # Black would be a sharp edge.
        if self.model.has_context_encoder:
            self._composite_edge(rgb, context, window, output)
        elif self.model.has_fusion_network:
            output[:] = crop_window(self._run_fusion_network(pad_to_multiple(rgb), context), window)
        else:
            compositor = Compositor(
                self.execution_plan,
                lambda: self.thermal_source,
                self._cell_maps,
                lambda: self._upscaled_thermal,
            )
            planes = self.visible_planes if tile[2:] == self.pair.visible.size else None
            planes = planes or self.execution_plan.create_visible_planes(rgb)
            compositor.composite_tile(planes, context, window, output)
        if valid is not None:
            output[~crop_window(valid, window)] = 0

    def _composite_edge(
        self, rgb: np.ndarray, context: Window, window: Window, output: np.ndarray
    ) -> None:
        if not (self.pair.thermal and self.settings.style in TINTED_STYLES):
            self._edge_compositor.composite_tile(rgb, context, window, output)
            return
        fused = np.empty(rgb.shape, np.uint8)
        self._edge_compositor.composite_tile(rgb, context, (0, 0, *context[2:]), fused)
        fused, tile = pad_to_multiple(fused), self.thermal_source.read_footprint(context)
        padded_window = *context[:2], *get_image_size(fused)
        contrast = tile.compute_contrast(tile.planes["infrared"], self._cell_maps, padded_window)
        output[:] = crop_window(overlay_palette(fused, contrast, self.settings.style), window)

    def _run_fusion_network(self, rgb: np.ndarray, context: Window) -> np.ndarray:
        """`rgb` is the visible image in `context`, padded to the network's stride."""
        mean_luma, brighten = self.statistics.visible.mean_luma, self.settings.brighten
        if self.pair.thermal is None:
            return brighten_visible(self.model, rgb, mean_luma, brighten)
        window = *context[:2], *get_image_size(rgb)
        tile = self.thermal_source.read_footprint(context)
        inputs, restored = tile.planes, tile.planes["raw"]
        if self.pair.rig or self.settings.style in TINTED_STYLES:
            restored = tile.run_denoiser().clip(0, 255)
        if self.pair.rig:
            inputs = dict.fromkeys(("raw", "infrared"), tile.warp_to_visible(restored, window))
        contrast = tile.compute_contrast(restored, self._cell_maps, window)
        coverage = upsample_2x(contrast.coverage)
        fused = fuse_with_network(self.model, rgb, mean_luma, brighten, inputs, coverage)
        return overlay_palette(fused, contrast, self.settings.style)
