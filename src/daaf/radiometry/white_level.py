"""Estimation of the white level of images that do not state their bit depth."""

from dataclasses import dataclass

import numpy as np

from daaf.errors import InputError

# Still images and mosaics sample the same pixels, so that they get the same white level.
WHITE_LEVEL_SAMPLE_COUNT = 250_000

_SENSOR_WHITE_LEVELS = (255, 1023, 4095, 16383, 65535)  # 8, 10, 12, 14 and 16 bits.
_MEDIAN_SAMPLE_COUNT = 4096


@dataclass(frozen=True)
class WhiteLevelConfig:
    """Thresholds of the white level estimate.

    Attributes:
        max_overshoot: The largest float value, as a multiple of white, that resampling or noise
            explains.
        max_highlight: The largest specular highlight, as a multiple of white, in a float image
            whose median is within 0..1.
        outlier_fraction: The fraction of the brightest samples that may be outliers.
        outlier_ratio: The ratio between consecutive sorted samples above which the brighter ones
            are outliers.
        max_undershoot: How far below zero noise may take the 1st percentile, as a fraction of
            white. The median may be a quarter as far below.
        kelvin_limits: The range of values that suggests temperatures in kelvin.
    """

    max_overshoot: float = 1.5
    max_highlight: float = 16
    outlier_fraction: float = 0.001
    outlier_ratio: float = 1.25
    max_undershoot: float = 0.3
    kelvin_limits: tuple[float, float] = (200, 450)


DEFAULT_WHITE_LEVEL_CONFIG = WhiteLevelConfig()


def estimate_white_level(
    pixels: np.ndarray, config: WhiteLevelConfig = DEFAULT_WHITE_LEVEL_CONFIG
) -> float:
    """Estimate the value that represents white in `pixels`, an array of any shape.

    Returns:
        1 for floats on 0..1; otherwise the maximum of the smallest sensor bit depth that holds
        every sample except outliers.
    """
    if pixels.dtype == np.uint8:
        return 255
    if pixels.dtype.kind == "b":
        return 1
    values = pixels.ravel()
    if not values.max(initial=0) < 65535:  # NaN, a stuck pixel or a fill value.
        values = values[np.isfinite(values) & (values != 65535)]
    maximum = _find_robust_maximum(values, config)
    sample = values[:: 1 + values.size // _MEDIAN_SAMPLE_COUNT]
    if pixels.dtype.kind == "f":
        if maximum <= config.max_overshoot:
            return 1
        if maximum <= config.max_highlight and np.median(sample) <= 1:
            return 1
        if maximum <= 255 * config.max_overshoot:
            return 255
    if pixels.dtype == np.uint16 and 255 < maximum <= 16383 and _is_widened_8_bit(sample):
        return 65535  # A dark 8-bit image stored in 16 bits, not a bright 14-bit image.
    return next((level for level in _SENSOR_WHITE_LEVELS if maximum <= level), maximum)


def estimate_visible_white_level(
    pixels: np.ndarray, source: object, config: WhiteLevelConfig = DEFAULT_WHITE_LEVEL_CONFIG
) -> float:
    """Estimate the white level of a visible image, and check that its values are intensities.

    Args:
        pixels: (H, W) or (H, W, 3) valid pixels.
        source: The path or description that error messages name.
        config: Thresholds.

    Raises:
        InputError: The values are far below zero, or look like temperatures in kelvin.
    """
    white_level = estimate_white_level(pixels, config)
    if pixels.dtype.kind not in "fi":
        return white_level
    sample = pixels.reshape(pixels.shape[0] * pixels.shape[1], -1)
    sample = sample[:: 1 + len(sample) // _MEDIAN_SAMPLE_COUNT].astype(float)
    low, median, high = np.percentile(sample, [1, 50, 99])
    undershoot = config.max_undershoot * white_level
    if low < -undershoot or median < -undershoot / 4:
        raise InputError(
            t"{source} has values from {low:.4g} to {high:.4g}, but intensities cannot be "
            t"negative; scale it to 0..1 or 0..255",
            code="negative_intensities",
        )
    min_kelvin, max_kelvin = config.kelvin_limits
    if pixels.dtype.kind == "f" and min_kelvin <= low <= median <= max_kelvin:
        is_fractional_gray = low < high and (sample % 1).any() and (sample == sample[:, :1]).all()
        if median > 255 or is_fractional_gray:
            raise InputError(
                t"{source} has values from {low:.4g} to {high:.4g}, like temperatures in kelvin; "
                t"are the arguments swapped? If it is a visible image, scale it to 0..1",
                code="inputs_swapped",
            )
    return white_level


def _is_widened_8_bit(values: np.ndarray) -> bool:
    """Return whether 16-bit `values` are 8-bit values multiplied by 256 or 257."""
    return bool(values.any()) and any(not (values % factor).any() for factor in (256, 257))


def _find_robust_maximum(values: np.ndarray, config: WhiteLevelConfig) -> float:
    """Return the maximum without isolated outliers. True highlights fall off with no jump."""
    if not values.size:
        return 0
    max_outlier_count = max(int(values.size * config.outlier_fraction), min(3, values.size // 100))
    first_index = -1 - max_outlier_count
    brightest = np.sort(np.partition(values, first_index)[first_index:]).astype(float)
    lower, upper = brightest[:-1], brightest[1:]
    jump_indices = np.flatnonzero((lower > 0) & (upper / config.outlier_ratio > lower))
    return float(brightest[jump_indices[0] if jump_indices.size else -1])
