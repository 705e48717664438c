"""Size limits of windowed mosaic processing."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MosaicConfig:
    """Limits that bound the memory of a mosaic job.

    Attributes:
        max_in_memory_pixels: A GeoTIFF with more pixels than this is processed as a mosaic.
        window_side: The side of one rendered window, in pixels.
        max_band_pixels: The number of output pixels buffered before they are written.
        strip_pixel_count: The number of input pixels read at once while scanning a mosaic, or
            None for the reader's default.
        palette_sample_count: The number of pixels sampled to detect a false-color palette.
    """

    max_in_memory_pixels: int = 50_000_000
    window_side: int = 2048
    max_band_pixels: int = 24 << 20
    strip_pixel_count: int | None = None
    palette_sample_count: int = 100_000


DEFAULT_MOSAIC_CONFIG = MosaicConfig()
