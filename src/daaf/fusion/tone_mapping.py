"""The global tone curve for dark images: `gain * v / (1 + (gain - 1) * v)`, for v on 0..1.

A curve that varied across the image would draw halos around lamps.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class ToneConfig:
    """Parameters of the tone curve.

    Attributes:
        target_mean: The mean luma, on 0..1, below which an image is brightened.
        mean_offset: Added to the mean luma, so that the gain stays finite for a black image.
        max_gain: The largest slope at black.
        dusk_gains: The gains at which daylight ends and at which low light is complete.
        daylight_highlights: The 90th percentile of luma, on 0..255, from which a dark image starts
            to count, and counts fully, as daylight: a forest under a bright sky, for example.
    """

    target_mean: float = 0.48
    mean_offset: float = 0.02
    max_gain: float = 4.5
    dusk_gains: tuple[float, float] = 1.15, 1.8
    daylight_highlights: tuple[float, float] = 140, 200


DEFAULT_CONFIG = ToneConfig()


def compute_tone_gain(
    mean_luma: float, brighten: float = 1.0, config: ToneConfig = DEFAULT_CONFIG
) -> float:
    """Return the curve's slope at black, for `mean_luma` on 0..255. It is 1 in daylight."""
    gain = config.target_mean / (mean_luma / 255 + config.mean_offset)
    return 1 + (min(max(gain, 1.0), config.max_gain) - 1) * brighten


def compute_luma_gain(luma: np.ndarray, gain: float) -> np.ndarray:
    """Return the curve's factor for each `luma` on 0..255: `gain` at black, and 1 at white."""
    divisor = (gain - 1) / 255 * luma
    divisor += 1
    return np.divide(gain, divisor, out=divisor)


def build_tone_curve(gain: float) -> np.ndarray:
    """Return the curve as a lookup table of 256 float32 values."""
    luma = np.arange(256, dtype=np.float32)
    return luma * compute_luma_gain(luma, gain)


def compute_low_light_weight(gain: float, config: ToneConfig = DEFAULT_CONFIG) -> float:
    """Return 0 for the tone `gain` of daylight, rising to 1 for that of dusk."""
    return float(np.interp(gain, config.dusk_gains, (0, 1)))


def compute_night_weight(
    mean_luma: float, highlight_luma: float, config: ToneConfig = DEFAULT_CONFIG
) -> float:
    """Return the low-light weight, reduced to 0 for an image with daylight highlights."""
    weight = compute_low_light_weight(compute_tone_gain(mean_luma, config=config), config)
    return weight * float(np.interp(highlight_luma, config.daylight_highlights, (1, 0)))
