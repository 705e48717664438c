"""Super-resolution in the pipeline: when it applies, and the whole frame on the upscaled grid."""

from dataclasses import replace

import numpy as np

from daaf.align import Rig
from daaf.core.geometry import Size, get_image_size
from daaf.core.tiling import crop_window
from daaf.fusion.thermal_source import ThermalSource, UpscaledThermal
from daaf.models.model import Model
from daaf.restoration.destriping import attenuate_stripes, restore_local_means
from daaf.restoration.super_resolution import (
    DEFAULT_CONFIG,
    interpolate_image,
    is_pixel_replicated,
    upscale_image,
)
from daaf.settings import Settings

_SCALE_ROUNDING = 1e-6  # A rig of exactly `min_scale` may be just below it in floating point.


def should_upscale(model: Model, settings: Settings, rig: Rig | None) -> bool:
    """Test whether a style that enlarges the thermal image through `rig` uses super-resolution.

    A thermogram borrows the network for a model that lacks it; fusion does not.
    """
    is_available = model.can_upscale if settings.is_thermogram else model.has_upscaler
    return (
        is_available
        and settings.super_resolution
        and rig is not None
        and rig.scale >= DEFAULT_CONFIG.min_scale - _SCALE_ROUNDING
        and is_upscalable_size(rig.infrared_size)
    )


def is_upscalable_size(size: Size) -> bool:
    return size[0] * size[1] <= DEFAULT_CONFIG.max_pixel_count


def upscale_for_rig(source: ThermalSource, mean_cell_size: int = 0) -> UpscaledThermal | None:
    """Return the result of `upscale_thermal` with its rig, or None unless `should_upscale`."""
    if source.rig is None or not should_upscale(source.model, source.settings, source.rig):
        return None
    intensities = upscale_thermal(source, mean_cell_size)
    rig = source.rig.resized(get_image_size(intensities), source.rig.visible_size)
    return UpscaledThermal(intensities, rig)


def upscale_thermal(source: ThermalSource, mean_cell_size: int = 0) -> np.ndarray:
    """Destripe, denoise and enlarge the whole frame.

    Args:
        source: The thermal image.
        mean_cell_size: If not 0, destriping preserves the means of cells of this side, in pixels.

    Returns:
        (4H, 4W) float32 on 0..255, unclipped.
    """
    window = 0, 0, *source.normalized.raster.size
    raw, statistics = source.normalized.read(window)[0], source.statistics
    interpolates = not source.settings.super_resolution or is_pixel_replicated(raw)
    if not interpolates:
        statistics = replace(statistics, stripes=attenuate_stripes(statistics.stripes, raw))
    tile = replace(source, statistics=statistics).read(window)
    corrected = tile.run_denoiser() if interpolates else tile.planes["infrared"]
    if mean_cell_size:
        corrected = restore_local_means(corrected, tile.planes["raw"], mean_cell_size)
    corrected = crop_window(corrected, window)
    if interpolates:
        return interpolate_image(corrected)
    return upscale_image(source.model, corrected, float(statistics.noise[0]))
