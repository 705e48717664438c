"""Fuses GeoTIFF pairs that are too large for memory, one window at a time."""

import os
from collections.abc import Callable
from os import PathLike
from pathlib import Path

from daaf.errors import InputError, OutputError, Parameter, require_extra
from daaf.fuser import Fuser
from daaf.io import check_distinct, check_output
from daaf.io.atomic import remove_partial_files
from daaf.io.geo.georeference import read_georeference
from daaf.io.ifd import read_directories
from daaf.io.metadata import Metadata
from daaf.jobs.mosaic.config import DEFAULT_MOSAIC_CONFIG, MosaicConfig

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_IMAGE_WIDTH_TAG, _IMAGE_LENGTH_TAG = 256, 257


def is_mosaic(
    infrared: str | PathLike[str],
    visible: str | PathLike[str],
    config: MosaicConfig = DEFAULT_MOSAIC_CONFIG,
) -> bool:
    """Whether, by their headers, both files are TIFFs and one is a GeoTIFF too large to load."""
    paths = Path(infrared), Path(visible)
    if not all(map(_is_readable_tiff, paths)):
        return False
    return max(map(_count_georeferenced_pixels, paths)) > config.max_in_memory_pixels


def fuse_mosaic(
    fuser: Fuser,
    infrared: str | PathLike[str],
    visible: str | PathLike[str],
    output: str | PathLike[str],
    *,
    strip_metadata: bool = False,
    overwrite: bool = False,
    progress: Callable[[int, int], None] | None = None,
    config: MosaicConfig = DEFAULT_MOSAIC_CONFIG,
) -> str:
    """Fuse two TIFFs of any size into a tiled 8-bit GeoTIFF on the visible file's grid.

    Args:
        fuser: The model and settings.
        infrared: The thermal TIFF.
        visible: The visible TIFF. If it may contain nodata, the output has an alpha band.
        output: The .tif file to write atomically.
        strip_metadata: Omit the visible file's georeference, XMP and color profile.
        overwrite: Replace `output` if it exists. An input is never replaced.
        progress: Called with the completed and total row counts.
        config: Window and buffer sizes.

    Returns:
        A short description of how the mosaics were registered.

    Raises:
        InputError: If an input is invalid, or the style is "thermogram".
        AlignmentError: If neither a rig nor georeferences register the mosaics.
        OutputError: If `output` exists without `overwrite`, or cannot be written.
    """
    if fuser.settings.is_thermogram:
        raise InputError(
            t"a mosaic is too large for a thermogram; use another {Parameter('style')}, "
            t"{Parameter('above')} or {Parameter('below')}",
            code="mosaic_thermogram",
        )
    require_extra("geo", "rasterio")
    from daaf.io.geo.mosaic import open_mosaic, write_mosaic
    from daaf.jobs.mosaic.windows import iter_output_bands, register_mosaics

    output = Path(output)
    check_mosaic_suffix(output)
    check_output(output, [infrared, visible], overwrite)
    check_distinct(infrared, visible)
    remove_partial_files([output])  # A killed run may have left gigabytes.
    with (
        open_mosaic(Path(infrared), config.strip_pixel_count) as thermal_mosaic,
        open_mosaic(Path(visible), config.strip_pixel_count) as visible_mosaic,
    ):
        pair = register_mosaics(fuser.settings, thermal_mosaic, visible_mosaic, config)
        renderer = fuser.create_renderer(pair)
        x, y, width, height = renderer.extent
        georeference, metadata = visible_mosaic.georeference, visible_mosaic.metadata
        if strip_metadata:
            georeference, metadata = None, Metadata()
        elif georeference:
            georeference = georeference.translate(x, y)
        channel_count = 4 if visible_mosaic.may_have_nodata else 3
        bands = iter_output_bands(renderer, channel_count, progress, config)
        write_mosaic(output, bands, (height, width, channel_count), georeference, metadata)
    return str(pair.alignment)


def check_mosaic_suffix(path: Path) -> None:
    """Raise `OutputError` unless `path` names a TIFF, the only format that is written by window."""
    if path.suffix.lower() not in (".tif", ".tiff"):
        raise OutputError(
            t"cannot write {path}: a mosaic's output is a GeoTIFF, so expected the suffix .tif",
            code="mosaic_output_format",
        )


def _is_readable_tiff(path: Path) -> bool:
    if not (path.is_file() and os.access(path, os.R_OK)):  # The image reader reports the cause.
        return False
    with path.open("rb") as file:
        return file.read(4) in _TIFF_SIGNATURES


def _count_georeferenced_pixels(path: Path) -> int:
    """Return the pixel count in a TIFF's header, or 0 if the file has no valid georeference."""
    with path.open("rb") as file:
        tags, _ = read_directories(file)
    try:
        if not read_georeference(tags):
            return 0
        return tags[_IMAGE_WIDTH_TAG].numbers[0] * tags[_IMAGE_LENGTH_TAG].numbers[0]
    except LookupError, TypeError, ValueError:  # The image reader reports corrupt tags.
        return 0
