"""Composites a tile by rule-based fusion, for the models whose networks only restore."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from daaf.core.geometry import Window, get_image_size
from daaf.core.parallel import memoize_thread_safe, run_parallel
from daaf.core.pyramid import apply_half_size_change, downsample_2x
from daaf.core.tiling import (
    crop_window,
    expand_window,
    make_relative,
    pad_to_multiple,
    scale_window,
)
from daaf.fusion.cell_maps import CellMaps
from daaf.fusion.execution_plan import ExecutionPlan
from daaf.fusion.luma_fusion import ALIGNMENT, HALO_SIZE, fuse_luma
from daaf.fusion.palette_overlay import TINTED_STYLES, overlay_palette
from daaf.fusion.thermal_contrast import ThermalContrast
from daaf.fusion.thermal_source import ThermalSource, ThermalTile, UpscaledThermal
from daaf.fusion.tone_mapping import compute_low_light_weight, compute_tone_gain
from daaf.fusion.visibility import Visibility
from daaf.restoration.denoising import DenoisedVisible, denoise_visible
from daaf.restoration.visible_planes import VisiblePlanes

type _RestoredThermal = tuple[ThermalTile, np.ndarray | UpscaledThermal]
type _WarpedThermal = tuple[ThermalContrast, Visibility]


@dataclass(frozen=True)
class Compositor:
    """Runs both denoisers concurrently, and then fuses the tile in bands."""

    plan: ExecutionPlan
    get_thermal_source: Callable[[], ThermalSource]
    cell_maps: CellMaps
    get_upscaled_thermal: Callable[[], UpscaledThermal | None]

    def composite_tile(
        self, visible: VisiblePlanes, context: Window, window: Window, output: np.ndarray
    ) -> None:
        """Render one tile.

        Args:
            visible: The visible image in `context`.
            context: The tile with its halo, on the visible grid.
            window: The tile, relative to `context`.
            output: Receives the result; uint8 RGB of the size of `window`.
        """
        plan, factor, threads = self.plan, self.plan.downsample_factor, self.plan.model.threads

        get_thermal = memoize_thread_safe(partial(self._restore_thermal, context))
        get_denoised = memoize_thread_safe(partial(self._denoise_visible, visible))

        def add_halo(band: Window) -> Window:
            return expand_window(band, factor * HALO_SIZE, visible.padded_size, factor * ALIGNMENT)

        def warp_thermal(band: Window) -> _WarpedThermal:
            x, y, width, height = add_halo(band)
            absolute_area = context[0] + x, context[1] + y, width, height
            return self._warp_thermal(get_thermal, scale_window(absolute_area, factor))

        bands = plan.split_into_bands(window, context)
        warps = {
            band: memoize_thread_safe(partial(warp_thermal, band))
            for band, has_thermal in bands
            if has_thermal
        }

        def prepare_band(band: Window) -> None:
            if warp := warps.get(band):
                warp()

        def composite_band(band: Window) -> None:
            thermal = warps.pop(band)() if band in warps else None  # Freed when the band is done.
            area, destination = add_halo(band), crop_window(output, make_relative(band, window))
            if factor > 1:
                rgb = pad_to_multiple(crop_window(visible.rgb, area), factor * ALIGNMENT)
                fused = self._composite_at_half_size(rgb, thermal)
                destination[:] = crop_window(fused, make_relative(band, area))
                return
            if denoised := get_denoised():
                source = denoised.crop_to(area)
            else:
                source = DenoisedVisible.from_noiseless(visible, area)
            self._apply_style(source, thermal, make_relative(band, area), destination)

        tasks: list[Callable[[], object]] = [get_denoised]
        if warps:
            tasks += get_thermal, self.cell_maps.get_visibility
        outside_bands = [band for band, has_thermal in bands if not has_thermal]
        if outside_bands and not plan.denoises_visible:  # It need not wait for the thermal image.
            tasks.append(partial(composite_band, outside_bands.pop()))
        else:  # While one thread denoises the visible image, the others warp the first bands.
            tasks += [partial(prepare_band, band) for band in warps][:threads]
        # The other bands without thermal data are short tasks, so as the last they level the load.
        tasks += (partial(composite_band, band) for band in (*warps, *outside_bands))
        run_parallel(tasks, threads)

    def _composite_at_half_size(
        self, rgb: np.ndarray, thermal: _WarpedThermal | None
    ) -> np.ndarray:
        half_rgb = downsample_2x(rgb)
        window, fused = (0, 0, *get_image_size(half_rgb)), np.empty_like(half_rgb)
        source = DenoisedVisible.from_noiseless(VisiblePlanes(half_rgb, lambda: ALIGNMENT), window)
        self._apply_style(source, thermal, window, fused)
        return apply_half_size_change(rgb, half_rgb, fused)

    def _apply_style(
        self,
        visible: DenoisedVisible,
        thermal: _WarpedThermal | None,
        window: Window,
        output: np.ndarray,
    ) -> None:
        """Render a `window` of the area that `visible` and `thermal` cover into `output`."""
        plan, style = self.plan, self.plan.settings.style
        tone_gain = compute_tone_gain(plan.statistics.visible.mean_luma, plan.settings.brighten)
        fuse = partial(fuse_luma, visible, tone_gain, thermal, plan.model.full_resolution_gradients)
        if not (thermal and style in TINTED_STYLES):
            fuse(window, output)
            return
        fused = np.empty((*visible.channels[0].shape, 3), np.uint8)  # The overlay needs the halo.
        fuse((0, 0, *get_image_size(fused)), fused)
        output[:] = crop_window(overlay_palette(fused, thermal[0], style), window)

    def _denoise_visible(self, visible: VisiblePlanes) -> DenoisedVisible | None:
        plan = self.plan
        if not plan.denoises_visible:
            return None
        statistics = plan.statistics.visible
        low_light_weight = compute_low_light_weight(compute_tone_gain(statistics.mean_luma))
        return denoise_visible(
            plan.model, visible, statistics.noise, plan.settings.denoise, low_light_weight
        )

    def _restore_thermal(self, context: Window) -> _RestoredThermal:
        tile = self.get_thermal_source().read_footprint(context)
        if upscaled := self.get_upscaled_thermal():
            return tile, upscaled
        return tile, tile.run_denoiser() if self.plan.denoises_thermal else tile.planes["infrared"]

    def _warp_thermal(
        self, get_thermal: Callable[[], _RestoredThermal], window: Window
    ) -> _WarpedThermal:
        factor, to_half_grid = self.plan.downsample_factor, self.plan.warps_to_half_grid
        tile, restored = get_thermal()
        contrast = tile.compute_contrast(restored, self.cell_maps, window, factor, to_half_grid)
        return contrast, self.cell_maps.warp_visibility(window, factor)
