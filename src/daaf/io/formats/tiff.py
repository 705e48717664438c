"""TIFF and GeoTIFF: decoding of the first page or of every page of a stack, and encoding."""

import math
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, FILETYPE, PHOTOMETRIC, PREDICTOR

from daaf.core.geometry import Size
from daaf.errors import InputError
from daaf.io.formats import workswell
from daaf.io.geo.float_tiff import parse_unit_calibration
from daaf.io.geo.georeference import (
    GDAL_METADATA,
    GDAL_NODATA,
    Georeference,
    build_geotiff_tags,
    read_georeference,
)
from daaf.io.ifd import (
    BYTE,
    LONG,
    SHORT,
    UNDEFINED,
    Directory,
    Entry,
    pack_directories,
    read_directories,
)
from daaf.io.images import DecodedImage, check_size
from daaf.io.masks import NoData, compute_valid_mask, find_nonzero_pixels, intersect_masks
from daaf.io.metadata import ICC, XMP, Metadata
from daaf.radiometry.channels import split_alpha

_BAND_NODATA_PATTERN = re.compile(r'name="NODATA_VALUES">([^<]+)<')
_MAX_MASK_PAGE_INDEX = 64  # The mask may follow the overviews.
_ALPHA_TYPES = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_SUPPORTED_PHOTOMETRICS = (
    PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE,
)  # fmt: skip
# A header that implies a higher ratio is corrupt.
_MAX_COMPRESSION_RATIOS: dict[int, float] = {
    COMPRESSION.NONE: 1,
    COMPRESSION.PACKBITS: 64,
    COMPRESSION.ADOBE_DEFLATE: 1032,
    COMPRESSION.DEFLATE: 1032,
    COMPRESSION.LZW: 4096,
}
_STRIP_BYTES = 1 << 18


def read_size(path: Path) -> Size:
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        return int(page.imagewidth), int(page.imagelength)


def decode_file(path: Path) -> DecodedImage:
    """Decode the first page."""
    with tifffile.TiffFile(path) as file:
        return workswell.calibrate_tiff(_decode_page(file.pages.first, path))


def count_pages(path: Path) -> int:
    """Count the pages that are not overviews or masks."""
    with tifffile.TiffFile(path) as file:
        page_count = sum(1 for _ in _iter_image_pages(file))
        # tifffile stops without an error at a page that lies past the end of the file.
        file.filehandle.seek(file.pages.next_page_offset or 0)
        if file.filehandle.read(file.tiff.offsetsize) != bytes(file.tiff.offsetsize):
            raise ValueError(f"it ends after {page_count} pages")
        return page_count


def decode_pages(path: Path) -> Iterator[DecodedImage]:
    """Decode, lazily, the pages that are not overviews or masks."""
    with tifffile.TiffFile(path) as file:
        for page in _iter_image_pages(file):
            yield _decode_page(page, path)


def _iter_image_pages(file: tifffile.TiffFile) -> Iterator[tifffile.TiffPage]:
    pages = (page.aspage() for page in file.pages)
    return (page for page in pages if not (page.is_reduced or page.is_mask))


def _decode_page(page: tifffile.TiffPage, path: Path) -> DecodedImage:
    with path.open("rb") as stream:
        tags, children = read_directories(stream)
    nodata = _parse_nodata(tags)
    if "PhotometricInterpretation" not in page.tags:  # tifffile would assume that zero is white.
        page.photometric = PHOTOMETRIC.MINISBLACK
    _check_supported(page)
    pixels, mask = _read_pixels(page, nodata), _read_internal_mask(page.parent)
    # `nodata` refers to stored values, so it becomes a mask before they are converted.
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        indices, alpha = split_alpha(pixels)
        mask, nodata = intersect_masks(mask, compute_valid_mask(indices, nodata, alpha)), None
        colors = page.colormap.T
        pixels = (colors >> 8 if colors.max() > 255 else colors).astype(np.uint8)[indices]
    elif page.photometric == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind in "ub":
        gray = split_alpha(pixels)[0]
        mask, nodata = intersect_masks(mask, compute_valid_mask(gray, nodata)), None
        gray ^= pixels.dtype.type((1 << page.bitspersample) - 1)  # Inverts `pixels` in place.
    georeference = read_georeference(tags, path)
    return DecodedImage(
        "GeoTIFF" if georeference else "TIFF",
        pixels,
        Metadata.from_directories(tags, children),
        georeference,
        nodata,
        mask=mask,
        calibration=parse_unit_calibration(tags),
    )


def _parse_nodata(tags: Directory) -> NoData | None:
    if GDAL_METADATA in tags and (match := _BAND_NODATA_PATTERN.search(tags[GDAL_METADATA].text)):
        return tuple(map(float, match[1].split()))
    if GDAL_NODATA in tags:
        return float(tags[GDAL_NODATA].text.replace(",", ".") or "nan")
    return None


def _read_internal_mask(file: tifffile.TiffFile) -> np.ndarray | None:
    """Read GDAL's internal mask: a later page of the same size, flagged as a mask."""
    first_page = file.pages.first
    for page in (page.aspage() for page in islice(file.pages, 1, _MAX_MASK_PAGE_INDEX)):
        if page.subfiletype == FILETYPE.MASK and page.shaped[2:4] == first_page.shaped[2:4]:
            return find_nonzero_pixels(_read_pixels(page, 0))
        if not page.subfiletype:  # The next image of a stack.
            break
    return None


def _check_supported(page: tifffile.TiffPage) -> None:
    check_size(page.imagewidth, page.imagelength)
    if page.is_dng or (page.is_reduced and page.subifds):
        raise InputError(
            t"it is a camera RAW file; develop it to JPEG, PNG or TIFF first",
            code="unsupported_format",
        )
    decodes_to_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    if page.photometric not in _SUPPORTED_PHOTOMETRICS and not decodes_to_rgb:
        color_space = getattr(page.photometric, "name", page.photometric)
        raise InputError(
            t"TIFF color space {color_space} is not supported; save it as gray or RGB",
            code="unsupported_color_space",
        )
    band_count = (page.samplesperpixel - len(_find_alpha_band(page))) * page.imagedepth
    if band_count not in (1, 3, 4) or page.imagedepth > 1:
        raise InputError(
            t"it has {band_count} bands; save one, or three as RGB", code="unsupported_band_count"
        )


def _find_alpha_band(page: tifffile.TiffPage) -> list[int]:
    """Return a list with the index of the last alpha band, or an empty list."""
    extra_bands = enumerate(page.extrasamples, page.samplesperpixel - len(page.extrasamples))
    return [band for band, sample_type in extra_bands if sample_type in _ALPHA_TYPES][-1:]


def _check_data_length(page: tifffile.TiffPage) -> None:
    """tifffile allocates the declared size, and fills missing strips with zeros."""
    if page.is_tiled:
        check_size(page.tilewidth, page.tilelength)
    offsets, lengths = page.dataoffsets, page.databytecounts
    if not len(offsets) == len(lengths) >= math.prod(page.chunked):
        raise ValueError("strips are missing")
    file_size = page.parent.filehandle.size
    if any(offset + length > file_size for offset, length in zip(offsets, lengths, strict=True)):
        raise ValueError("the TIFF ends within its image data")
    is_sparse = 0 in lengths
    declared_bytes = page.size * page.bitspersample // 8
    max_bytes = sum(lengths) * _MAX_COMPRESSION_RATIOS.get(page.compression, math.inf)
    if not is_sparse and declared_bytes > max_bytes:
        raise ValueError("the TIFF holds less data than its declared size needs")


def _read_pixels(page: tifffile.TiffPage, nodata: NoData | None) -> np.ndarray:
    """Read a page's single band or its first three, followed by any alpha band."""
    _check_data_length(page)
    # Set the fill value of a sparse file's missing blocks: tifffile uses 0 near a type's limits.
    if isinstance(nodata, float) and page.dtype is not None:
        if page.dtype.kind == "f":
            page.nodata = math.nan
        elif page.dtype.kind in "iu":
            limits = np.iinfo(page.dtype)
            page.nodata = int(nodata) if limits.min <= nodata <= limits.max else 0
    planes = page.asarray(squeeze=False)[:, 0]  # (planar samples, H, W, interleaved samples)
    pixels = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)
    all_bands, alpha_bands = list(range(pixels.shape[2])), _find_alpha_band(page)
    bands = [band for band in all_bands if band not in alpha_bands][:3] + alpha_bands
    if len(bands) == 1:
        return pixels[..., 0]
    return pixels if bands == all_bands else pixels[..., bands]


def encode_image(
    pixels: np.ndarray, metadata: Metadata, georeference: Georeference | None
) -> bytes:
    """Encode uint8 `pixels` with 1 to 4 channels as deflated strips, with EXIF and GeoTIFF tags."""
    height, width = pixels.shape[:2]
    channel_count = pixels.size // (height * width)
    rows_per_strip = max(1, _STRIP_BYTES // (width * channel_count))
    strips = [
        _compress_strip(pixels[top : top + rows_per_strip])
        for top in range(0, height, rows_per_strip)
    ]
    strip_lengths = [len(strip) for strip in strips]
    photometric = PHOTOMETRIC.RGB if channel_count >= 3 else PHOTOMETRIC.MINISBLACK
    tags = (
        metadata.tags
        | {
            256: Entry.from_numbers(LONG, width),  # ImageWidth
            257: Entry.from_numbers(LONG, height),  # ImageLength
            258: Entry.from_numbers(SHORT, [8] * channel_count),  # BitsPerSample
            259: Entry.from_numbers(SHORT, COMPRESSION.ADOBE_DEFLATE),
            262: Entry.from_numbers(SHORT, photometric),
            273: Entry.from_numbers(LONG, np.cumsum([8, *strip_lengths[:-1]])),  # StripOffsets
            277: Entry.from_numbers(SHORT, channel_count),  # SamplesPerPixel
            278: Entry.from_numbers(LONG, rows_per_strip),
            279: Entry.from_numbers(LONG, strip_lengths),  # StripByteCounts
            317: Entry.from_numbers(SHORT, PREDICTOR.HORIZONTAL),
        }
    )
    if channel_count in (2, 4):
        tags[338] = Entry.from_numbers(SHORT, EXTRASAMPLE.UNASSALPHA)
    if metadata.xmp:
        tags[XMP] = Entry(BYTE, metadata.xmp)
    if metadata.icc:
        tags[ICC] = Entry(UNDEFINED, metadata.icc)
    if georeference:
        tags |= build_geotiff_tags(georeference)
    return pack_directories(tags, metadata.build_directories(width, height), b"".join(strips))


def _compress_strip(strip: np.ndarray) -> bytes:
    """Apply the horizontal predictor, then deflate."""
    differences = strip.copy()
    differences[:, 1:] -= strip[:, :-1]
    return bytes(imagecodecs.deflate_encode(differences.tobytes(), level=1))
