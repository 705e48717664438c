"""Where the visible image is degraded: dark, or without the edges that the thermal image has.

The second test covers smoke, fog and glare alike, and needs no sky detection.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from daaf.core.arrays import add_product, keep_positive, linear_step
from daaf.core.pyramid import downsample_2x
from daaf.fusion.thermal_background import ThermalBackground

# The variance of the Sobel gradient magnitude, over that of white noise.
SOBEL_NOISE_GAIN = 0.375


@dataclass(frozen=True)
class VisibilityConfig:
    """Parameters of `estimate_visibility`. Lengths are in cells, and luma is on 0..255.

    Attributes:
        surround_sigma: Of the Gaussian that averages the luma around an object.
        object_contrast: The thermal contrast from which a cell is left out of that average.
        max_thermal_gradient: In levels per sample. A visible edge that strong is always clear.
        local_sigma: Of the Gaussian over which edges are compared around an object.
        local_ratios: The visible over the thermal gradient magnitude there, when the visible image
            is fully degraded and when it is clear.
        local_prior: The cubed thermal gradient magnitude below which it counts as clear.
        regional_sigma: As `local_sigma`, for haze that covers much of the image.
        regional_ratios: As `local_ratios`.
        regional_prior: As `local_prior`.
        correlation_sigma: Of the Gaussian over which the two images' gradients are correlated.
        inverse_correlations: Those at which the images start to count, and count fully, as inverse.
        night_weights: Those at which darkness starts to count, and counts fully, as degradation.
        lit_lumas: The surrounds at which a night scene counts as dark, and as lit.
        glare_luma: Above this surround, haze is dimmed so that warm objects can be brighter.
        glare_compression: The fraction of the excess that is removed.
        headroom_limits: Bound the distance to white, in units of `glare_luma`, that divides
            visible gradients.
    """

    surround_sigma: float = 3
    object_contrast: float = 20
    max_thermal_gradient: float = 45
    local_sigma: float = 2.5
    local_ratios: tuple[float, float] = 0.5, 1.1
    local_prior: float = 0.3
    regional_sigma: float = 8
    regional_ratios: tuple[float, float] = 0.3, 0.7
    regional_prior: float = 500
    correlation_sigma: float = 1.5
    inverse_correlations: tuple[float, float] = -0.4, -0.65
    night_weights: tuple[float, float] = 0.3, 0.7
    lit_lumas: tuple[float, float] = 120, 170
    glare_luma: float = 150
    glare_compression: float = 0.6
    headroom_limits: tuple[float, float] = 0.05, 1.2


DEFAULT_CONFIG = VisibilityConfig()


class Visibility(NamedTuple):
    """Float32 maps of the visible image's condition.

    Attributes:
        surround: The tone-mapped luma nearby, without that of warm or cold objects; 0..255.
        local_degradation: 0 where the visible image shows nearby objects, and 1 where it does not.
        regional_degradation: The same for whole regions: night, or widespread haze. None for 0.
        dimming: The fraction by which luma is reduced in bright haze. None for 0.
        inversion: 1 where both images show the same edges with opposite signs, as at a skyline,
            so that added contrast would only cancel them.
        night_weight: 0 by day, and 1 from dusk on.
    """

    surround: np.ndarray
    local_degradation: np.ndarray
    regional_degradation: np.ndarray | None
    dimming: np.ndarray | None
    inversion: np.ndarray
    night_weight: float


def estimate_visibility(
    luma: np.ndarray,
    background: ThermalBackground,
    thermal_noise: float,
    night_weight: float,
    fade: np.ndarray,
    config: VisibilityConfig = DEFAULT_CONFIG,
) -> Visibility:
    """Compare the two images' edges, and return maps on the thermal image's cells.

    Args:
        luma: The tone-mapped visible luma at each of `background.samples`.
        background: Of the thermal image.
        thermal_noise: The standard deviation of a thermal pixel, in intensity levels.
        night_weight: 0 by day, and 1 from dusk on.
        fade: Each cell's weight in the two maps of whole regions.
        config: The parameters.
    """
    cells = downsample_2x(background.samples)
    contrast = cells - np.minimum(np.maximum(cells, background.lower_bound), background.upper_bound)
    squared_contrast: np.ndarray = (contrast / config.object_contrast) ** 2
    weight = 1 / (1 + squared_contrast**2)
    surround = _average_gaussian(weight * downsample_2x(luma), config.surround_sigma)
    surround /= _average_gaussian(weight, config.surround_sigma)

    thermal_gradients, visible_gradients = _compute_sobel(background.samples), _compute_sobel(luma)
    thermal_energy = _compute_dot_product(thermal_gradients, thermal_gradients)
    visible_energy = _compute_dot_product(visible_gradients, visible_gradients)
    covariance, thermal_variance, visible_variance = (
        _average_gaussian(downsample_2x(x), config.correlation_sigma)
        for x in (
            _compute_dot_product(thermal_gradients, visible_gradients),
            thermal_energy,
            visible_energy,
        )
    )
    correlation = covariance / cv2.sqrt(thermal_variance * visible_variance + 1)
    inversion = linear_step(correlation, *config.inverse_correlations)

    noise_energy = SOBEL_NOISE_GAIN * (2 * thermal_noise / background.cell_size) ** 2
    thermal_energy = keep_positive(thermal_energy - noise_energy)
    # Dilation tolerates a misregistration of one sample.
    visible_magnitude = cv2.dilate(cv2.sqrt(visible_energy), np.ones((3, 3), np.uint8))
    # Near white, even a faint edge shows as much as added contrast could.
    headroom = ((255 - surround) / config.glare_luma).clip(*config.headroom_limits)
    # Both are weighted by thermal energy, so that the ratio is that at the strongest edges.
    visible_edges = downsample_2x(thermal_energy * visible_magnitude) / headroom
    # Partial thermal contrast turns a dark, warm silhouette gray, so its edges count double.
    visible_edges = visible_edges * (1 + inversion)
    thermal_magnitude = np.minimum(cv2.sqrt(thermal_energy), config.max_thermal_gradient)
    thermal_edges = downsample_2x(thermal_energy * thermal_magnitude)
    edges = cv2.merge([x * background.border_weight for x in (visible_edges, thermal_edges)])

    def compute_clarity(sigma: float, ratios: tuple[float, float], prior: float) -> np.ndarray:
        visible, thermal = cv2.split(_average_gaussian(edges, sigma))
        return linear_step((visible + prior * ratios[1]) / (thermal + prior), *ratios)

    local = compute_clarity(config.local_sigma, config.local_ratios, config.local_prior)
    darkness = float(np.interp(night_weight, config.night_weights, (0, 1)))
    if darkness:
        local *= 1 - darkness * (1 - linear_step(surround, *config.lit_lumas))
    regional_degradation, dimming = fade, None
    if night_weight < 1:
        haze = 1 - compute_clarity(
            config.regional_sigma, config.regional_ratios, config.regional_prior
        )
        haze *= 1 - night_weight
        glare = keep_positive(surround - config.glare_luma) / np.maximum(surround, 1)
        regional_degradation = (haze + night_weight) * fade
        dimming = config.glare_compression * haze * glare * fade
    return Visibility(
        surround,
        1 - local,
        regional_degradation if regional_degradation.any() else None,
        dimming if dimming is not None and dimming.any() else None,
        inversion,
        night_weight,
    )


def get_kernel_size(sigma: float) -> int:
    return 2 * round(3 * sigma) + 1


def _average_gaussian(plane: np.ndarray, sigma: float) -> np.ndarray:
    size = get_kernel_size(sigma)
    return cv2.GaussianBlur(plane, (size, size), sigma, borderType=cv2.BORDER_REFLECT)


def _compute_sobel(plane: np.ndarray) -> list[np.ndarray]:
    """Return dx and dy, in levels per sample."""
    return [cv2.Sobel(plane, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1))]


def _compute_dot_product(first: list[np.ndarray], second: list[np.ndarray]) -> np.ndarray:
    return add_product(first[0] * second[0], first[1], second[1])
