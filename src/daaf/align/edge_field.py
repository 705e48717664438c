"""Edge orientation fields, the feature that both modalities share, and their correlation."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from daaf.align.config import EdgeFieldConfig


class NullCorrelation(NamedTuple):
    """The correlation of two fields at wrong shifts."""

    sigma: float
    """The RMS over all shifts. A correlation divided by it is a z-score."""
    max_sidelobe: float
    """The highest correlation outside the main lobe."""


def compute_edge_field(
    image: np.ndarray, noise_sigma: float, config: EdgeFieldConfig
) -> np.ndarray:
    """Compute the contrast-normalized gradient in double-angle form (Granlund, 1978).

    Doubling the angle makes an edge independent of which side is brighter. Normalization gives
    faint and strong edges about the same weight, except those that the noise can explain.

    Args:
        image: HxW float32 on 0..255.
        noise_sigma: The standard deviation of its noise.
        config: Filter sizes and normalization weights.

    Returns:
        2xHxW float32, proportional to (cos 2a, sin 2a) for the gradient angle a. The outermost
        pixels are zero.
    """
    sigma = min(
        math.hypot(config.min_sigma, config.sigma_per_noise * noise_sigma), config.max_sigma
    )
    smoothed = cv2.GaussianBlur(image, (2 * round(2.5 * sigma) + 1,) * 2, sigma)
    gradient_noise = noise_sigma / (0.6 + sigma**2)  # Approximately, after that smoothing.
    dx = cv2.Scharr(smoothed, cv2.CV_32F, 1, 0, scale=1 / 32)
    dy = cv2.Scharr(smoothed, cv2.CV_32F, 0, 1, scale=1 / 32)

    dx_squared, dy_squared = dx * dx, dy * dy
    energy = dx_squared + dy_squared
    mean_magnitude = cv2.mean(np.sqrt(energy))[0]
    energy_floor = config.energy_floor_weight * (mean_magnitude**2 + gradient_noise**2) + 0.01
    local_energy = cv2.blur(energy, (config.normalization_window,) * 2)
    weight = 1 / (0.5 * energy + local_energy + energy_floor)
    field = np.stack([(dx_squared - dy_squared) * weight, 2 * dx * dy * weight])

    # Without this high-pass, a region of parallel edges, such as a fence, matches at any shift.
    for channel in field:
        channel -= cv2.blur(channel, (config.high_pass_window,) * 2)
    field[:, [0, -1]] = field[:, :, [0, -1]] = 0
    return field


def compute_spectra(
    field: np.ndarray, shape: tuple[int, ...], origin: tuple[int, int] = (0, 0)
) -> list[np.ndarray]:
    """Return each channel's DFT, with the CxHxW field at (x, y) `origin` in zeros of `shape`."""
    padded = np.zeros((len(field), *shape), np.float32)
    (x, y), (height, width) = origin, field.shape[1:]
    padded[:, y : y + height, x : x + width] = field
    return [cv2.dft(channel, nonzeroRows=y + height) for channel in padded]


def correlate_spectra(
    target: list[np.ndarray], template: list[np.ndarray], row_count: int = 0
) -> np.ndarray:
    """Return the circular cross-correlation, summed over channels, of two `compute_spectra`.

    A nonzero `row_count` computes only that many rows.
    """
    cross_spectrum = np.zeros_like(target[0])
    for target_channel, template_channel in zip(target, template, strict=True):
        cross_spectrum += cv2.mulSpectrums(target_channel, template_channel, 0, conjB=True)
    flags = cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE
    return cv2.idft(cross_spectrum, flags=flags, nonzeroRows=row_count)[: row_count or None]


def estimate_null_correlation(
    template: np.ndarray, target: np.ndarray, main_lobe_radius: int
) -> NullCorrelation:
    """Measure how two CxHxW fields correlate by chance, from all their circular shifts.

    Shifts of up to `main_lobe_radius` pixels on both axes do not count as sidelobes.
    """
    shape = tuple(cv2.getOptimalDFTSize(length) for length in template.shape[1:])
    correlation = correlate_spectra(
        compute_spectra(target, shape), compute_spectra(template, shape)
    )
    sigma = cv2.norm(correlation) / correlation.size**0.5
    main_lobe = np.arange(-main_lobe_radius, main_lobe_radius + 1)
    correlation[np.ix_(main_lobe, main_lobe)] = 0
    return NullCorrelation(sigma + 1e-3, float(correlation.max()))
