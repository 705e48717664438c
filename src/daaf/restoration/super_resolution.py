"""4x super-resolution of a destriped thermal image, constrained so that it cannot invent heat.

The network's output is projected alternately onto two convex sets. Iterative back-projection
(Irani and Peleg, 1991) keeps each 4x4 block's mean within the noise of its sensor pixel, and an
envelope keeps each value between those of the neighboring sensor pixels.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from daaf.core.geometry import Window, get_image_size
from daaf.core.tiling import (
    compute_tiled,
    crop_window,
    expand_window,
    make_relative,
    pad_to_multiple,
)
from daaf.models.manifest import UPSCALE_FACTOR
from daaf.models.model import Model

_NEIGHBORHOOD = np.ones((3, 3), np.uint8)
_NETWORK_STRIDE = 16


@dataclass(frozen=True)
class SuperResolutionConfig:
    """Parameters of super-resolution. Lengths are in sensor pixels.

    Attributes:
        min_scale: Fusion and thermograms use it from this many output pixels per sensor pixel.
        max_pixel_count: A larger image is a mosaic, whose enlargement would not fit in memory.
        min_noise_sigma: In intensity levels. Covers quantization.
        mean_tolerance: How far a block's mean may be from its sensor pixel, in noise sigmas.
        peak_threshold: The prominence from which a peak or a pit is not noise, in noise sigmas.
        peak_gain: A source smaller than a pixel is hotter than that pixel. It may exceed it by this
            multiple of its prominence above `peak_threshold`.
        iteration_count: Of the alternating projections.
        min_replicated_runs: Evenly spaced runs of equal lines that prove pixel replication.
        tile_size: The side of a tile without its halo.
        halo_size: Covers the network's receptive field and the projections.
    """

    min_scale: float = 2
    max_pixel_count: int = 2048 * 1024
    min_noise_sigma: float = 0.3
    mean_tolerance: float = 2.5
    peak_threshold: float = 3
    peak_gain: float = 1
    iteration_count: int = 3
    min_replicated_runs: int = 16
    tile_size: int = 640
    halo_size: int = 96


DEFAULT_CONFIG = SuperResolutionConfig()


def upscale_image(
    model: Model,
    infrared: np.ndarray,
    noise_sigma: float,
    config: SuperResolutionConfig = DEFAULT_CONFIG,
) -> np.ndarray:
    """Denoise and enlarge a thermal image.

    Args:
        model: Runs the network.
        infrared: (H, W) float32 on 0..255, without stripes and bad pixels.
        noise_sigma: The standard deviation of its noise, in levels.
        config: Parameters.

    Returns:
        (4H, 4W) float32, which exceeds 0..255 only at sub-pixel peaks.
    """
    size = get_image_size(infrared)

    def upscale_tile(output_window: Window) -> np.ndarray:
        x, y, width, height = (value // UPSCALE_FACTOR for value in output_window)
        context = expand_window((x, y, width, height), config.halo_size, size)
        sensor = crop_window(infrared, context)
        estimate = model.upscale({"infrared": pad_to_multiple(sensor, _NETWORK_STRIDE)})
        output_context = magnify_window(context)
        estimate = crop_window(estimate, (0, 0, *output_context[2:]))
        constrained = constrain_to_sensor(estimate, sensor, noise_sigma, config)
        return crop_window(constrained, make_relative(output_window, output_context))

    output_window = magnify_window((0, 0, *size))
    return compute_tiled(upscale_tile, output_window, UPSCALE_FACTOR * config.tile_size)


def magnify_window(window: Window) -> Window:
    """Return a window of the sensor's grid on the upscaled grid."""
    x, y, width, height = (UPSCALE_FACTOR * value for value in window)
    return x, y, width, height


def constrain_to_sensor(
    estimate: np.ndarray,
    sensor: np.ndarray,
    noise_sigma: float,
    config: SuperResolutionConfig = DEFAULT_CONFIG,
) -> np.ndarray:
    """Return a copy of `estimate` (4H, 4W) that the float32 `sensor` image (H, W) supports."""
    noise_sigma = max(noise_sigma, config.min_noise_sigma)
    upper_bound = _compute_upper_envelope(sensor, noise_sigma, config)
    lower_bound = -_compute_upper_envelope(-sensor, noise_sigma, config)
    tolerance = config.mean_tolerance * noise_sigma
    result = np.clip(estimate, lower_bound, upper_bound)
    for _ in range(config.iteration_count):
        error = sensor - cv2.resize(result, get_image_size(sensor), interpolation=cv2.INTER_AREA)
        result += interpolate_image(error - error.clip(-tolerance, tolerance))
        np.clip(result, lower_bound, upper_bound, out=result)
    return result


def _compute_upper_envelope(
    sensor: np.ndarray, noise_sigma: float, config: SuperResolutionConfig
) -> np.ndarray:
    """Return the 3x3 maximum on the upscaled grid, raised at peaks. An edge has no top-hat."""
    padded = np.pad(sensor, 1, "edge")  # Otherwise a slope would end in a peak at the border.
    prominence = cv2.morphologyEx(padded, cv2.MORPH_TOPHAT, _NEIGHBORHOOD)[1:-1, 1:-1]
    headroom = config.peak_gain * np.maximum(prominence - config.peak_threshold * noise_sigma, 0)
    return interpolate_image(cv2.dilate(sensor + headroom, _NEIGHBORHOOD), cv2.INTER_LINEAR)


def interpolate_image(image: np.ndarray, interpolation: int = cv2.INTER_CUBIC) -> np.ndarray:
    """Resize (H, W) to (4H, 4W), with a replicated border."""
    return cv2.resize(image, None, None, UPSCALE_FACTOR, UPSCALE_FACTOR, interpolation)


def is_pixel_replicated(image: np.ndarray, config: SuperResolutionConfig = DEFAULT_CONFIG) -> bool:
    """Test whether a camera enlarged `image` by repeating pixels, whose blocks are not edges."""

    def has_repeated_rows(rows: np.ndarray) -> bool:
        run_lengths = np.diff(np.flatnonzero((rows[1:] != rows[:-1]).any(1)))
        if len(run_lengths) < config.min_replicated_runs:
            return False
        # A fractional factor alternates between two lengths.
        shortest, longest = np.quantile(run_lengths, [0.1, 0.9], method="nearest")
        return bool(longest > 1 and longest - shortest <= 1)

    return has_repeated_rows(image) and has_repeated_rows(image.T)
