"""Adapts two mosaics to a `RegisteredPair`, and renders it in horizontal bands."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from daaf.align.registration import Alignment, RegistrationMethod, get_known_rig
from daaf.core.geometry import Size, Window
from daaf.errors import AlignmentError, Parameter
from daaf.fusion.registered_pair import MaskedPixels, RegisteredPair
from daaf.fusion.renderer import Renderer
from daaf.io import require_palette
from daaf.io.geo.mosaic import TILE_SIZE, Mosaic
from daaf.jobs.mosaic.config import MosaicConfig
from daaf.radiometry.channels import to_gray, to_rgb
from daaf.radiometry.palettes import invert_palette, is_gray
from daaf.settings import Settings

type PixelConverter = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class _MosaicRaster:
    """A `Raster` that reads a mosaic on demand, and applies `converter` to the stored samples."""

    mosaic: Mosaic
    converter: PixelConverter

    @property
    def size(self) -> Size:
        return self.mosaic.size

    def read(self, window: Window) -> MaskedPixels:
        return self._convert_pixels(*self.mosaic.read(window))

    def read_lines(self, rows: np.ndarray, columns: np.ndarray) -> MaskedPixels:
        return self._convert_pixels(*self.mosaic.read_lines(rows, columns))

    def iter_strips(self) -> Iterator[Window]:
        return self.mosaic.iter_strips()

    def _convert_pixels(self, pixels: np.ndarray, valid_mask: np.ndarray) -> MaskedPixels:
        return self.converter(pixels), None if valid_mask.all() else valid_mask


def register_mosaics(
    settings: Settings, infrared: Mosaic, visible: Mosaic, config: MosaicConfig
) -> RegisteredPair:
    """Register two mosaics by `settings.rig`, else by their georeferences, else by equal size.

    Raises:
        AlignmentError: If the pair would need a search, which mosaics do not support.
    """
    infrared_size, visible_size = infrared.size, visible.size
    georeferences = infrared.georeference, visible.georeference
    rig = get_known_rig(settings.rig, georeferences, (infrared_size, visible_size))
    if settings.rig:
        method = RegistrationMethod.GIVEN
    elif rig:
        method = RegistrationMethod.GEOREFERENCES
    elif infrared_size == visible_size and not settings.align:
        method = RegistrationMethod.ASSUMED
    else:
        raise AlignmentError(
            t"mosaics ({infrared_size:size} and {visible_size:size}) cannot be aligned by search; "
            t"georeference both, or pass {Parameter('rig')}",
            code="mosaic_not_registered",
        )
    alignment = Alignment(None if rig is None or rig.is_identity else rig, method)
    visible_raster = _MosaicRaster(visible, partial(to_rgb, white=visible.estimate_white_level()))
    thermal_raster = _MosaicRaster(infrared, _select_thermal_converter(infrared, config))
    return RegisteredPair(
        thermal_raster,
        visible_raster,
        alignment.rig,
        calibration=infrared.calibration,
        alignment=alignment,
    )


def iter_output_bands(
    renderer: Renderer,
    channel_count: int,
    progress: Callable[[int, int], None] | None,
    config: MosaicConfig,
) -> Iterator[np.ndarray]:
    """Render `renderer.extent` from top to bottom.

    Args:
        renderer: The renderer of the mosaic pair.
        channel_count: 3 for RGB, or 4 for RGBA with alpha 0 at the visible mosaic's nodata.
        progress: Called with the completed and total row counts.
        config: Window and buffer sizes.

    Yields:
        Full-width uint8 bands. All but the last have a multiple of `TILE_SIZE` rows.
    """
    x, y, width, height = renderer.extent
    max_row_count = min(config.window_side, config.max_band_pixels // width)
    band_height = max(max_row_count // TILE_SIZE, 1) * TILE_SIZE
    for top in range(0, height, band_height):
        band = np.empty((min(band_height, height - top), width, channel_count), np.uint8)
        for left in range(0, width, config.window_side):
            pixels = band[:, left : left + config.window_side]
            window = x + left, y + top, pixels.shape[1], pixels.shape[0]
            pixels[..., :3] = renderer.render_window(window)
            if channel_count == 4:
                _, valid_mask = renderer.pair.visible.read(window)
                pixels[..., 3] = 255 if valid_mask is None else valid_mask * np.uint8(255)
        if progress:
            progress(top + len(band), height)
        yield band


def _select_thermal_converter(mosaic: Mosaic, config: MosaicConfig) -> PixelConverter:
    """Choose the conversion to one thermal channel from a sample, so that all windows agree."""
    sample = mosaic.read_valid_sample(config.palette_sample_count)
    if sample.ndim == 2:
        return np.asarray
    if is_gray(sample):
        return to_gray
    palette = require_palette(to_rgb(sample), str(mosaic.path))
    return lambda pixels: invert_palette(to_rgb(pixels), palette)
