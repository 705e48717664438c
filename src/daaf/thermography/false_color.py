"""The palette index of each thermal pixel: denoised, but true to the sensor's readings."""

from dataclasses import astuple, dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING

import cv2
import numpy as np

from daaf.align import Rig
from daaf.core.geometry import Window, get_image_size
from daaf.core.sampling import subsample_pixels
from daaf.core.tiling import compute_tiled, crop_window, expand_window, make_relative
from daaf.fusion.upscaling import upscale_for_rig
from daaf.io import Thermal, scale_range
from daaf.restoration.destriping import restore_local_means

if TYPE_CHECKING:
    from daaf.thermography.thermogram import ThermogramRenderer

_SIGMAS_PER_MAD = 1.4826  # For normally distributed noise.


@dataclass(frozen=True)
class FalseColorConfig:
    """Parameters of the thermogram's colors.

    Attributes:
        steps_per_intensity: Lookup table entries per step of the 0..255 normalized image. Under a
            cold sky the subject spans few whole steps, and would show banding.
        curve_sample_count: Points per segment at which the normalization curve is inverted.
        mean_cell_size: Side of the cells whose mean the denoiser must preserve, in thermal pixels.
        max_residual_sigmas: A pixel that denoising changes by more than this many standard
            deviations is not noise, and keeps the sensor's reading.
        min_residual: The same on 0..255, for an image without noise.
        residual_sample_count: Pixels from which that standard deviation is estimated.
    """

    steps_per_intensity: int = 16
    curve_sample_count: int = 512
    mean_cell_size: int = 16
    max_residual_sigmas: float = 6.0
    min_residual: float = 4.0
    residual_sample_count: int = 10_000


def compute_palette_indices(renderer: ThermogramRenderer, config: FalseColorConfig) -> np.ndarray:
    """Return uint8 palette indices on the sensor's grid, or on its super-resolved multiple."""
    source, view = renderer.thermal_source, renderer.view
    output_rig = Rig.identity(view.sensor_size).resized(view.sensor_size, view.size)
    upscaled = upscale_for_rig(replace(source, rig=output_rig), config.mean_cell_size)
    intensities = upscaled.intensities if upscaled else _denoise_frame(renderer, config)

    # Restoration takes a hot pixel for a defect, and a level wire for a stripe.
    restored = cv2.resize(intensities, view.sensor_size, interpolation=cv2.INTER_AREA)
    signal = _extract_removed_signal(renderer.read_normalized_thermal(), restored, config)
    signal[np.isnan(renderer.sensor_image.values)] = 0
    # No upscaled pixel is at a sensor pixel's center, so interpolation would miss the reading.
    signal = cv2.resize(signal, get_image_size(intensities), interpolation=cv2.INTER_NEAREST)

    gain = config.steps_per_intensity  # OpenCV adds, scales, rounds and saturates in one pass.
    steps: np.ndarray = cv2.addWeighted(intensities, gain, signal, gain, 0, dtype=cv2.CV_16U)
    return _build_index_table(renderer, config).take(steps, mode="clip")


def _denoise_frame(renderer: ThermogramRenderer, config: FalseColorConfig) -> np.ndarray:
    """Return HxW float32 on 0..255, with the local means of the sensor's readings."""
    size = renderer.view.sensor_size

    def denoise_tile(window: Window) -> np.ndarray:
        context = expand_window(window, renderer.model.halo_size, size)
        tile = renderer.thermal_source.read(context)
        denoised = restore_local_means(
            tile.run_denoiser(), tile.planes["raw"], config.mean_cell_size
        )
        return crop_window(denoised, make_relative(window, context))

    return compute_tiled(denoise_tile, (0, 0, *size), renderer.tile_size)


def _build_index_table(renderer: ThermogramRenderer, config: FalseColorConfig) -> np.ndarray:
    """Tabulate the palette index for each fractional step of the 0..255 normalized image.

    The denoiser works on normalized intensities, so the table inverts the normalization and then
    applies the color scale.
    """
    span, black_hot = renderer.thermal_source.statistics.span, renderer.settings.black_hot
    segments = [
        np.linspace(start, stop, config.curve_sample_count)
        for start, stop in pairwise(astuple(span))
    ]
    values = np.concatenate(segments)[:: -1 if black_hot else 1]
    intensities = scale_range(Thermal(values[None]), span, black_hot)[0]
    steps = np.arange(255 * config.steps_per_intensity + 1) / config.steps_per_intensity
    step_values = renderer.to_scale_values(np.interp(steps, intensities, values))
    assert renderer.scale
    return (255 * renderer.scale.to_position(step_values)).round().astype(np.uint8)


def _extract_removed_signal(
    raw: np.ndarray, restored: np.ndarray, config: FalseColorConfig
) -> np.ndarray:
    """Return `raw - restored` where restoration removed more contrast than noise has, else 0."""
    raw = raw.astype(np.float32, copy=False)
    residual = raw - restored
    deviations = np.abs(subsample_pixels(residual, config.residual_sample_count))
    sigma = _SIGMAS_PER_MAD * float(np.median(deviations))
    is_outlier = np.abs(residual) > max(config.max_residual_sigmas * sigma, config.min_residual)
    has_lost_contrast = residual * (raw - cv2.blur(raw, (5, 5))) > 0  # Not so if it was sharpened.
    return residual * (is_outlier & has_lost_contrast)
