"""Writing of 8-bit images, in the format that the path's suffix selects."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from daaf.errors import OutputError, Parameter
from daaf.io.atomic import atomic_write
from daaf.io.geo.georeference import Georeference, build_sidecar_xml
from daaf.io.geo.sidecars import get_sidecar_path
from daaf.io.images import Photo
from daaf.io.metadata import Metadata
from daaf.radiometry.channels import scale_to_uint8

_FORMAT_BY_SUFFIX = {
    ".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".tif": "TIFF", ".tiff": "TIFF",
    ".webp": "WEBP", ".bmp": "BMP",
}  # fmt: skip
_ALPHA_FORMATS = ("PNG", "TIFF", "WEBP")
_MAX_SIDE_BY_FORMAT = {"JPEG": 65500, "WEBP": 16383}


def get_output_format(path: Path) -> str:
    """Return the format, such as "JPEG", that the suffix of `path` selects."""
    if path.suffix.lower() not in _FORMAT_BY_SUFFIX:
        suffixes = " ".join(_FORMAT_BY_SUFFIX)
        raise OutputError(
            t"cannot write {path}: its name must end in one of {suffixes}",
            code="unsupported_output_format",
        )
    return _FORMAT_BY_SUFFIX[path.suffix.lower()]


def get_format_suffix(name: str) -> str:
    """Return the file suffix for a format `name` such as "jpg" or ".PNG"."""
    suffix = "." + name.lower().lstrip(".")
    if suffix not in _FORMAT_BY_SUFFIX:
        choices = ", ".join(choice.removeprefix(".") for choice in _FORMAT_BY_SUFFIX)
        raise OutputError(
            t"unknown format {name!r}; choose from: {choices}", code="unsupported_output_format"
        )
    return suffix


def write_image(path: str | os.PathLike, pixels: np.ndarray, like: Photo | None = None) -> None:
    """Write an image atomically, replacing any existing file.

    Args:
        path: The output file, whose suffix selects the format.
        pixels: (H, W) gray or (H, W, 3) RGB, on 0..255.
        like: The image whose metadata, georeference and validity mask the output inherits.

    Raises:
        OutputError: The file cannot be written, or its format cannot hold the image.
    """
    path = Path(path)
    with atomic_write(path) as partial_path:
        partial_path.write_bytes(encode_image(path, pixels, like))
        write_sidecar(path, like)


def encode_image(path: Path, pixels: np.ndarray, like: Photo | None = None) -> bytes:
    """Return the bytes that `write_image` would write to `path`."""
    format_name, shape = get_output_format(path), pixels.shape
    if pixels.ndim < 2 or shape[2:] not in ((), (3,)) or not pixels.size:
        raise OutputError(
            t"cannot write {path}: expected an HxW or HxWx3 image; got shape {shape}",
            code="invalid_shape",
        )
    if max(shape) > (max_side := _MAX_SIDE_BY_FORMAT.get(format_name, np.inf)):
        raise OutputError(
            t"cannot write {path}: too large for {format_name}, whose sides are limited to "
            t"{max_side} pixels; write PNG or TIFF",
            code="output_too_large",
        )
    pixels = scale_to_uint8(pixels, 255)
    metadata = like.metadata if like and like.metadata else Metadata()
    if pixels.ndim == 2:
        metadata = replace(metadata, icc=b"")  # An RGB profile is invalid in a gray file.
    if like and like.valid is not None and like.valid.shape == shape[:2]:
        pixels = _clear_nodata(pixels, like.valid, has_alpha=format_name in _ALPHA_FORMATS)
    return _encode_pixels(format_name, pixels, metadata, like.georeference if like else None)


def write_sidecar(path: Path, like: Photo | None) -> None:
    """Write the `.aux.xml` of a georeferenced non-TIFF output, or else remove a stale one."""
    sidecar_path = get_sidecar_path(path)
    if like and like.georeference and get_output_format(path) != "TIFF":
        crs_name = str(like.georeference.crs)
        if crs_name and not crs_name.startswith("EPSG:"):
            raise OutputError(
                t"cannot write {path}: only TIFF keeps a coordinate system without an EPSG code; "
                t"write .tif or set {Parameter('strip_metadata')}",
                code="crs_not_writable",
            )
        with atomic_write(sidecar_path) as partial_path:
            partial_path.write_text(build_sidecar_xml(like.georeference))
    elif os.path.lexists(sidecar_path):
        sidecar_path.unlink()


def _clear_nodata(pixels: np.ndarray, valid: np.ndarray, has_alpha: bool) -> np.ndarray:
    """Make nodata pixels black, and also transparent if the format `has_alpha`."""
    if has_alpha:
        pixels = np.dstack([pixels, np.full(valid.shape, 255, np.uint8)])
    return np.where(valid if pixels.ndim == 2 else valid[..., None], pixels, 0)


def _encode_pixels(
    format_name: str, pixels: np.ndarray, metadata: Metadata, georeference: Georeference | None
) -> bytes:
    # Each codec is imported on first use, to keep startup short.
    match format_name:
        case "PNG":
            from daaf.io.formats import png

            return png.encode_image(pixels, metadata)
        case "JPEG":
            from daaf.io.formats import jpeg

            return jpeg.encode_image(pixels, metadata)
        case "TIFF":
            from daaf.io.formats import tiff

            return tiff.encode_image(pixels, metadata, georeference)
        case _:
            from daaf.io.formats import pillow

            return pillow.encode_image(pixels, metadata, format_name)
