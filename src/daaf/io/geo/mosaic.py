"""Windowed reading and streamed writing of GeoTIFFs that do not fit in memory."""

import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
import rasterio
import rasterio.windows
import tifffile
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from daaf.core.geometry import Size, Window
from daaf.core.sampling import select_sample_lines
from daaf.errors import InputError
from daaf.io.atomic import atomic_write
from daaf.io.formats import translate_errors
from daaf.io.geo.float_tiff import parse_unit_calibration
from daaf.io.geo.georeference import Georeference, build_geotiff_tags, read_georeference
from daaf.io.ifd import BYTE, UNDEFINED, Entry, read_directories, to_tifffile_tags
from daaf.io.masks import compute_valid_mask, intersect_masks
from daaf.io.metadata import ICC, XMP, Metadata
from daaf.radiometry.white_level import WHITE_LEVEL_SAMPLE_COUNT, estimate_visible_white_level

TILE_SIZE = 256  # The side of a written tile, in pixels.
MAX_SIDE = 200_000

_READ_PIXELS = 1 << 22  # The default number of pixels in a strip.
_READ_CACHE_BYTES = 384 << 20  # GDAL's default grows with the machine's memory.
_MAX_CLASSIC_TIFF_BYTES = 3 << 30  # Leaves a margin below 4 GB for data that deflate enlarges.
# GDAL's flags for a mask per band, a mask per dataset, and a nodata value per band.
_EXPLICIT_MASK_FLAGS: tuple[list[MaskFlags], ...] = (
    [],
    [MaskFlags.per_dataset],
    [MaskFlags.per_dataset, MaskFlags.nodata],
)


class Mosaic:
    """An open gray or RGB TIFF. Create one with `open_mosaic`.

    Attributes:
        path: The file.
        size: (width, height).
        may_have_nodata: False if every pixel is known to be valid without reading it.
        georeference: The position on the map, or None.
        metadata: EXIF, XMP and the color profile.
    """

    def __init__(self, path: Path, dataset: rasterio.DatasetReader, strip_pixel_count: int) -> None:
        self.path, self._dataset, self._strip_pixel_count = path, dataset, strip_pixel_count
        self.size: Size = dataset.width, dataset.height
        if max(size := self.size) > MAX_SIDE:
            raise InputError(
                t"{path}: a mosaic's side is limited to {MAX_SIDE:,} pixels; got {size:size}",
                code="image_too_large",
            )
        self._alpha_bands = [
            band
            for band, interpretation in enumerate(dataset.colorinterp, 1)
            if interpretation == ColorInterp.alpha and band > 1
        ][-1:]
        color_bands = [band for band in dataset.indexes if band not in self._alpha_bands]
        if (band_count := len(color_bands)) not in (1, 3, 4):
            raise InputError(
                t"{path}: it has {band_count} bands; save one, or three as RGB",
                code="unsupported_band_count",
            )
        if "complex" in (dtype := dataset.dtypes[0]):
            raise InputError(
                t"{path}: pixels must be integers or floats; got {dtype}", code="invalid_dtype"
            )
        self._color_bands = color_bands[:3]
        self._colormap = None
        if dataset.colorinterp[0] == ColorInterp.palette:
            self._colormap = np.array(list(dataset.colormap(1).values()), np.uint8)[:, :3]
        # GDAL's derived mask uses only one of mask, nodata and alpha, and ignores a float alpha.
        self._has_mask = dataset.mask_flag_enums[0] in _EXPLICIT_MASK_FLAGS
        declares_nodata = self._has_mask or bool(self._alpha_bands) or dataset.nodata is not None
        self.may_have_nodata = declares_nodata or "float" in dtype
        with translate_errors(path), path.open("rb") as file:
            tags, children = read_directories(file)
            self.georeference = read_georeference(tags, path)
        self.calibration = parse_unit_calibration(tags)
        self.metadata = Metadata.from_directories(tags, children)

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Return the (H, W) or (H, W, 3) stored samples of `window`, and their bool validity."""
        planes = self._read_bands(self._dataset.read, self._color_bands, window)
        pixels = planes[0] if len(planes) == 1 else np.stack(list(planes), axis=-1)
        masks = [compute_valid_mask(pixels, self._dataset.nodata)]
        if self._has_mask:
            band_masks = self._read_bands(self._dataset.read_masks, self._color_bands, window)
            masks.append(np.logical_or.reduce(band_masks > 0))
        if self._has_alpha:
            masks.append(self._read_alpha_mask(window))
        valid = intersect_masks(*masks)
        return (
            pixels if self._colormap is None else self._colormap[pixels],
            np.ones(planes.shape[1:], bool) if valid is None else valid,
        )

    def iter_strips(self) -> Iterator[Window]:
        """Yield full-width windows that cover the image from top to bottom."""
        width, height = self.size
        row_count = max(self._strip_pixel_count // width, 1)
        return ((0, y, width, min(row_count, height - y)) for y in range(0, height, row_count))

    def read_lines(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Like `read`, for the pixels at the intersections of `rows` and `columns`."""
        lines = [
            [array.take(columns, axis=1) for array in self.read((0, y, self.size[0], 1))]
            for y in rows.tolist()
        ]
        pixels, valid = (np.concatenate(arrays) for arrays in zip(*lines, strict=True))
        return pixels, valid

    def read_sample(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Like `read`, for a regular subsample of about `count` pixels."""
        return self.read_lines(*select_sample_lines(self.size, count))

    def read_valid_sample(self, count: int) -> np.ndarray:
        """Return about `count` valid pixels as a single row, like `subsample_valid`."""
        # The strips are a fallback for data that lies entirely between the sampled lines.
        for pixels, valid in chain([self.read_sample(count)], map(self.read, self.iter_strips())):
            if valid.any():
                return pixels[valid][None]
        source = self.path
        raise InputError(t"{source} holds only NaN or no-data pixels", code="no_valid_pixels")

    def estimate_white_level(self) -> float:
        """Estimate the white level, with the result and the errors of `read_photo`."""
        if self._dataset.dtypes[0] == "uint8":
            return 255
        sample = self.read_valid_sample(WHITE_LEVEL_SAMPLE_COUNT)
        return estimate_visible_white_level(sample, self.path)

    @cached_property
    def _has_alpha(self) -> bool:
        """An alpha that is 0 everywhere is padding, which a single window cannot establish."""
        return bool(self._alpha_bands) and any(
            self._read_alpha_mask(strip).any() for strip in self.iter_strips()
        )

    def _read_alpha_mask(self, window: Window) -> np.ndarray:
        return self._read_bands(self._dataset.read, self._alpha_bands, window)[0] > 0

    def _read_bands(self, read: Callable, bands: list[int], window: Window) -> np.ndarray:
        try:
            return read(bands, window=rasterio.windows.Window(*window))
        except RasterioError as error:
            path, row = self.path, window[1]
            raise InputError(
                t"{path} is damaged or cut short, near row {row}", code="corrupt_file"
            ) from error


@contextmanager
def open_mosaic(path: Path, strip_pixel_count: int | None = None) -> Generator[Mosaic]:
    """Open a TIFF for windowed reading.

    Args:
        path: The file.
        strip_pixel_count: The approximate size of the windows of `Mosaic.iter_strips`.

    Raises:
        InputError: The file is not a TIFF, or its size, bands or georeference are unsupported.
    """
    with rasterio.Env(GDAL_CACHEMAX=_READ_CACHE_BYTES):
        try:
            with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
                # Some other GDAL drivers open further files and URLs that a file names.
                dataset = rasterio.open(path.absolute(), driver="GTiff")
        except RasterioError as error:
            raise InputError(
                t"{path} is not a readable TIFF, as both files of a mosaic pair must be",
                code="unsupported_format",
            ) from error
        with dataset:
            yield Mosaic(path, dataset, strip_pixel_count or _READ_PIXELS)


def write_mosaic(
    path: Path,
    strips: Iterable[np.ndarray],
    shape: tuple[int, int, int],
    georeference: Georeference | None,
    metadata: Metadata,
) -> None:
    """Write a tiled RGB or RGBA GeoTIFF atomically, holding one strip in memory at a time.

    Args:
        path: The output file.
        strips: Full-width uint8 strips, top to bottom. The height of each but the last is a
            multiple of `TILE_SIZE`.
        shape: The (height, width, channel count) of the whole image.
        georeference: The position on the map.
        metadata: Supplies the XMP packet and the color profile.
    """
    tiles = (
        strip[y : y + TILE_SIZE, x : x + TILE_SIZE].copy()
        for strip in strips
        for y in range(0, len(strip), TILE_SIZE)
        for x in range(0, shape[1], TILE_SIZE)
    )
    tags = build_geotiff_tags(georeference) if georeference else {}
    tags |= {XMP: Entry(BYTE, metadata.xmp), ICC: Entry(UNDEFINED, metadata.icc)}
    # Unlike tifffile, rasterio does not raise if the disk fills while it closes a file.
    with atomic_write(path) as partial_path:
        tifffile.imwrite(
            partial_path,
            tiles,
            shape=shape,
            dtype=np.uint8,
            byteorder="<",
            bigtiff=bool(np.prod(shape) > _MAX_CLASSIC_TIFF_BYTES),
            photometric="rgb",
            extrasamples=["unassalpha"] * (shape[2] - 3),
            tile=(TILE_SIZE, TILE_SIZE),
            compression="zlib",
            compressionargs={"level": 1},
            predictor=True,
            buffersize=16 << 20,
            metadata=None,
            software=False,
            extratags=to_tifffile_tags(tags),
        )
