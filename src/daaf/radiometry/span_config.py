"""The thresholds of the automatic infrared range."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SpanConfig:
    """Parameters of `estimate_span`. A pair of limits bounds a linear transition.

    Attributes:
        tail_fraction: The fraction of the pixels in each compressed tail of raw data.
        min_unpadded_fraction: The fraction of the pixels that must remain for zeros and saturated
            counts to be ignored as padding.
        narrow_extents: Two extents (maximum - minimum) of an 8-bit image, in levels.
        stretched_extents: The extents that those two are stretched to.
        fractional_limits: The fractions of non-integer pixels up to which an image is fully 8-bit,
            and from which it is fully raw.
        max_overshoot: How far values must exceed 0..255 for an image to be fully raw, as a
            fraction of its extent.
        quantization_sigma: The noise that rounding to integers adds, in input units.
        block_size: The side, in sampled pixels, of the blocks whose means measure scene contrast.
        flat_contrast_limits: The contrast between blocks, in noise sigmas, up to which a scene is
            flat, and from which it is not.
        flat_span_sigmas: The minimum span of a flat scene, in noise sigmas. At 100, its noise has
            a sigma of 2.5 output levels.
        edge_width: The distance, in sampled pixels, over which an edge's height is measured.
        edge_ratio_limits: The height of the strongest edge, as a fraction of the extent, up to
            which a scene is only sensor drift, and from which it has objects.
        drift_span_sigmas: The minimum span of a drifting scene, in sigmas of the drift. At 50, the
            drift has a sigma of 5 output levels.
        max_drift_sigmas: The upper bound of that span, in sigmas of the per-pixel noise. A smooth
            scene that spans more is not drift.
    """

    tail_fraction: float = 0.001
    min_unpadded_fraction: float = 0.05
    narrow_extents: tuple[float, float] = (64, 176)
    stretched_extents: tuple[float, float] = (255, 176)
    fractional_limits: tuple[float, float] = (0.02, 0.2)
    max_overshoot: float = 0.25
    quantization_sigma: float = 0.3
    block_size: int = 8
    flat_contrast_limits: tuple[float, float] = (2.5, 4)
    flat_span_sigmas: float = 100
    edge_width: int = 4
    edge_ratio_limits: tuple[float, float] = (0.18, 0.25)
    drift_span_sigmas: float = 50
    max_drift_sigmas: float = 1000


DEFAULT_SPAN_CONFIG = SpanConfig()
