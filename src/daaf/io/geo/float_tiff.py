"""Measurements as a single-band float32 TIFF, with their unit in GDAL's metadata."""

import re
from pathlib import Path

import imagecodecs
import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, SAMPLEFORMAT

from daaf.io.geo.georeference import (
    GDAL_METADATA,
    GDAL_NODATA,
    Georeference,
    build_geotiff_tags,
)
from daaf.io.ifd import ASCII, BYTE, LONG, SHORT, Directory, Entry, pack_directories
from daaf.io.metadata import XMP, Metadata
from daaf.radiometry.calibration import LinearCalibration

_UNIT_XML = (
    '<GDALMetadata><Item name="UNITTYPE" sample="0" role="unittype">{}</Item></GDALMetadata>'
)
_UNIT_PATTERN = re.compile(
    r'role="unittype">(?:°|deg(?:rees?)?[ _]?)?(C(?:elsius)?|F(?:ahrenheit)?|K(?:elvin)?)<', re.I
)
_RESCALING_PATTERN = re.compile(r'role="(?:scale">(?!1<)|offset">(?!0<))')
_SAMPLE_FORMAT = 339
_STRIP_BYTES = 1 << 18


def write_float_tiff(
    path: Path,
    values: np.ndarray,
    unit: str | None,
    georeference: Georeference | None,
    metadata: Metadata | None = None,
) -> None:
    """Write (H, W) `values` as float32, with NaN as nodata and `unit` as GDAL's unit type.

    The EXIF and XMP of `metadata` carry the GPS position and the pose that mapping tools read.
    """
    (height, width), metadata = values.shape, metadata or Metadata()
    rows_per_strip = max(1, _STRIP_BYTES // (4 * width))
    strips = [
        imagecodecs.deflate_encode(values[top : top + rows_per_strip].astype("<f4").tobytes(), 1)
        for top in range(0, height, rows_per_strip)
    ]
    strip_lengths = [len(strip) for strip in strips]
    tags = (
        metadata.tags
        | {
            256: Entry.from_numbers(LONG, width),  # ImageWidth
            257: Entry.from_numbers(LONG, height),  # ImageLength
            258: Entry.from_numbers(SHORT, 32),  # BitsPerSample
            259: Entry.from_numbers(SHORT, COMPRESSION.ADOBE_DEFLATE),
            262: Entry.from_numbers(SHORT, PHOTOMETRIC.MINISBLACK),
            273: Entry.from_numbers(LONG, np.cumsum([8, *strip_lengths[:-1]])),  # StripOffsets
            277: Entry.from_numbers(SHORT, 1),  # SamplesPerPixel
            278: Entry.from_numbers(LONG, rows_per_strip),
            279: Entry.from_numbers(LONG, strip_lengths),  # StripByteCounts
            _SAMPLE_FORMAT: Entry.from_numbers(SHORT, SAMPLEFORMAT.IEEEFP),
            GDAL_NODATA: Entry(ASCII, b"nan\0"),
        }
    )
    if unit:
        tags[GDAL_METADATA] = Entry(ASCII, _UNIT_XML.format(unit).encode() + b"\0")
    if metadata.xmp:
        tags[XMP] = Entry(BYTE, metadata.xmp)
    if georeference:
        tags |= build_geotiff_tags(georeference)
    directories = metadata.build_directories(width, height)
    path.write_bytes(pack_directories(tags, directories, b"".join(strips)))


def parse_unit_calibration(tags: Directory) -> LinearCalibration | None:
    """Return the calibration of a float TIFF whose `tags` state a temperature unit, or None."""
    is_float = _SAMPLE_FORMAT in tags and tags[_SAMPLE_FORMAT].numbers == [SAMPLEFORMAT.IEEEFP]
    text = tags[GDAL_METADATA].text if GDAL_METADATA in tags else ""
    match = _UNIT_PATTERN.search(text)
    if not (is_float and match) or _RESCALING_PATTERN.search(text):
        return None
    return LinearCalibration(unit=match[1][0].upper())
