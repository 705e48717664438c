"""Detection of 16-bit samples in the wrong byte order, as in a PNG extracted from a FLIR file."""

from dataclasses import dataclass

import numpy as np

from daaf.core.sampling import subsample_pixels

_PADDING_BYTES = 0x00, 0x80, 0xFF  # The low byte of 8-bit data that was scaled to 16 bits.


@dataclass(frozen=True)
class ByteOrderConfig:
    """Parameters of `is_byte_swapped`.

    Attributes:
        sample_count: The number of pairs of adjacent pixels to compare.
        percentile: The percentile of their absolute differences that is an image's roughness.
        min_roughness_ratio: The factor by which swapping must reduce the roughness.
        max_padding_fraction: The largest fraction of low bytes that may be padding.
    """

    sample_count: int = 20_000
    percentile: float = 75
    min_roughness_ratio: float = 16
    max_padding_fraction: float = 0.9


DEFAULT_CONFIG = ByteOrderConfig()


def is_byte_swapped(pixels: np.ndarray, config: ByteOrderConfig = DEFAULT_CONFIG) -> bool:
    """Return whether `pixels` is a uint16 plane that is far smoother with its bytes swapped.

    Swapping moves the sensor noise into the high byte, which multiplies it by up to 256.
    """
    if pixels.dtype != np.uint16 or pixels.ndim != 2 or min(pixels.shape) < 8:
        return False
    left, right = (
        subsample_pixels(part, config.sample_count) for part in (pixels[:, :-1], pixels[:, 1:])
    )
    if np.isin(left & 0xFF, _PADDING_BYTES).mean() > config.max_padding_fraction:
        return False

    def compute_roughness(first: np.ndarray, second: np.ndarray) -> float:
        return float(np.percentile(np.abs(first.astype(np.int32) - second), config.percentile))

    swapped_roughness = max(compute_roughness(left.byteswap(), right.byteswap()), 1)
    return compute_roughness(left, right) > config.min_roughness_ratio * swapped_roughness
