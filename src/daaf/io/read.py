"""Reading of paths, arrays and Pillow images as upright thermal or visible images."""

import os
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from daaf.core.sampling import subsample_pixels, subsample_valid
from daaf.errors import InputError
from daaf.io import formats
from daaf.io.byte_order import is_byte_swapped
from daaf.io.formats.recording import RecordingFrame
from daaf.io.formats.vendor_jpeg import PREVIEW_ONLY_FORMATS
from daaf.io.images import DecodedImage, DecodedRgb, Photo, Source, Thermal, validate_image_array
from daaf.io.masks import compute_valid_mask, find_nonzero_pixels, intersect_masks
from daaf.io.orientation import orient_pixels, orient_regions, orient_tags
from daaf.io.sensor_frames import decode_sensor_frame
from daaf.radiometry.calibration import select_calibration
from daaf.radiometry.channels import scale_to_uint8, split_alpha, to_gray, to_rgb
from daaf.radiometry.normalization import scale_range
from daaf.radiometry.palettes import invert_palette, is_gray, require_palette
from daaf.radiometry.white_level import (
    WHITE_LEVEL_SAMPLE_COUNT,
    estimate_visible_white_level,
    estimate_white_level,
)


def read_pair(
    infrared: Source | Thermal, visible: Source | Photo | None = None
) -> tuple[Thermal, Photo]:
    """Read a thermal and a visible image, from two sources or from one file that holds both.

    Args:
        infrared: A path, an array, a Pillow image or a `Thermal`.
        visible: The same, or a `Photo`. None selects the visible image embedded in `infrared`.

    Raises:
        InputError: A source is unreadable, no visible image is available, or both are one file
            that holds a single image.
    """
    if visible is None:
        if isinstance(infrared, Thermal):
            return _require_embedded_visible(infrared, "the infrared image")
        return read_camera_file(infrared)
    if not isinstance(infrared, Thermal) and _is_same_file(infrared, visible):
        image = decode_source(infrared)
        if image.embedded_visible is not None:
            return _convert_to_pair(image, _get_source_name(infrared, "infrared"))
    check_distinct(infrared, visible)
    return (
        infrared if isinstance(infrared, Thermal) else read_thermal(infrared),
        visible if isinstance(visible, Photo) else read_photo(visible),
    )


def read_thermal(source: Source, input_unit: str | None = None) -> Thermal:
    """Read a thermal image in its own units. False color is converted back to intensities.

    Args:
        source: A path, an array or a Pillow image.
        input_unit: The temperature encoding of a source without a calibration, such as "C" or
            "0.01K".

    Raises:
        InputError: `source` is unreadable, has no valid pixel, or is in an unknown palette.
    """
    thermal = convert_to_thermal(decode_source(source), _get_source_name(source, "infrared"))
    if input_unit is None:
        return thermal
    return replace(thermal, calibration=select_calibration(thermal.calibration, input_unit))


def read_photo(source: Source) -> Photo:
    """Read a visible image as 8-bit RGB. For a thermal file, that is its embedded visible image.

    Raises:
        InputError: `source` is unreadable, has no valid pixel, or holds only thermal data.
    """
    image, name = decode_source(source), _get_source_name(source, "visible")
    if image.embedded_visible is not None:
        return _convert_to_pair(image, name)[1]
    return _convert_to_visible(_reject_radiometric(image, name), name)


def read_camera_file(source: Source) -> tuple[Thermal, Photo]:
    """Read both images of a file that holds them, such as a FLIR radiometric JPEG."""
    return _convert_to_pair(decode_source(source), _get_source_name(source, "infrared"))


def read_gray(source: Source) -> np.ndarray:
    """Read any image as (H, W) uint8: its luma, or a deeper plane normalized as thermal data."""
    image = decode_source(source)
    color = split_alpha(image.pixels)[0]
    if color.ndim == 2 and color.dtype != np.uint8:
        thermal = convert_to_thermal(image, _get_source_name(source, "gray"))
        return scale_to_uint8(scale_range(thermal), 255)
    color = scale_to_uint8(color, image.white_level)
    return orient_pixels(color if color.ndim == 2 else to_gray(color), image)


def decode_source(source: Source) -> DecodedImage:
    """Decode a source to its stored samples, in native byte order.

    Bool becomes uint8, and float16 becomes float32. A USB module's raw frame is reduced to its
    thermal plane.
    """
    if isinstance(source, RecordingFrame):
        image = formats.decode_frame(source)
    elif isinstance(source, str | PathLike):
        image = formats.decode_file(Path(source))
    elif hasattr(source, "getexif"):  # A Pillow image.
        image = formats.decode_pillow(source)
    elif hasattr(source, "__array__") or hasattr(source, "__array_interface__"):
        is_known_rgb = isinstance(source, DecodedRgb)
        image = DecodedImage("array", np.asarray(source), maybe_bgr=not is_known_rgb)
    else:
        type_name = type(source).__name__
        raise InputError(
            t"expected an image as a path or an array; got {type_name}", code="invalid_source"
        )
    with formats.translate_errors(_get_source_name(source, "input")):
        pixels = validate_image_array(image.pixels)
    # The first test spares a path the slow import of `np.ma`.
    if isinstance(source, np.ndarray) and isinstance(source, np.ma.MaskedArray):
        is_masked = find_nonzero_pixels(validate_image_array(np.ma.getmaskarray(source)))
        image = replace(image, mask=~is_masked, maybe_bgr=True)
    if pixels.dtype == bool:
        pixels = scale_to_uint8(pixels)
    elif pixels.dtype == np.float16:
        pixels = pixels.astype(np.float32)
    image = replace(image, pixels=pixels.astype(pixels.dtype.newbyteorder("="), copy=False))
    if image.format == "PNG" and is_byte_swapped(image.pixels):
        image = replace(image, format="byte-swapped PNG", pixels=image.pixels.byteswap())
    with formats.translate_errors(_get_source_name(source, "input")):
        return decode_sensor_frame(image)


def convert_to_thermal(image: DecodedImage, source: object) -> Thermal:
    """Like `read_thermal`, for a decoded `image` that error messages call `source`."""
    plane, valid = split_alpha(image.pixels)[0], _require_valid_pixels(image, source)
    if plane.ndim == 3:
        plane = _convert_to_intensities(image, valid, source)
    visible = None
    if image.embedded_visible is not None:
        embedded = replace(image, pixels=image.embedded_visible, mask=None, nodata=None)
        visible = _convert_to_visible(embedded, source)
    return Thermal(
        plane=orient_pixels(plane, image),
        valid=None if valid is None else orient_pixels(valid, image),
        photo=visible,
        tags=orient_tags(image),
        georeference=image.georeference,
        calibration=image.calibration,
        metadata=image.metadata,
        regions=orient_regions(image),
    )


def check_distinct(infrared: object, visible: object) -> None:
    """Raise `InputError` if `infrared` and `visible` are paths of the same file."""
    if isinstance(infrared, str | PathLike) and _is_same_file(infrared, visible):
        path = Path(infrared)
        raise InputError(
            t"the same file, {path}, is given as both the infrared and the visible image",
            code="same_input_file",
        )


def find_valid_pixels(image: DecodedImage) -> np.ndarray | None:
    """Combine an image's nodata value, alpha and mask; return None if every pixel is valid."""
    color, alpha = split_alpha(image.pixels)
    return intersect_masks(compute_valid_mask(color, image.nodata, alpha), image.mask)


def get_embedded_visible(thermal: Thermal) -> Photo | None:
    """Return the embedded visible image, or None if it is missing or blank."""
    return None if thermal.photo is None or is_blank(thermal.photo.rgb) else thermal.photo


def is_blank(rgb: np.ndarray, max_luma_extent: float = 6) -> bool:
    """Return whether 8-bit `rgb` is uniform to `max_luma_extent` levels, as with a covered lens."""
    low, high = np.percentile(to_gray(subsample_pixels(rgb, 100_000)), [0.1, 99.9])
    return bool(high - low <= max_luma_extent)


def _get_source_name(source: Source, role: str) -> object:
    """Return what error messages interpolate for `source`."""
    if isinstance(source, RecordingFrame):
        return source.label
    return Path(source) if isinstance(source, str | PathLike) else f"the {role} array"


def _is_same_file(first: object, second: object) -> bool:
    if not (isinstance(first, str | PathLike) and isinstance(second, str | PathLike)):
        return False
    return all(map(os.path.isfile, (first, second))) and Path(first).samefile(second)


def _reject_radiometric(image: DecodedImage, source: object) -> DecodedImage:
    if image.is_radiometric:
        format_name = image.format
        raise InputError(
            t"{source} is a thermal file ({format_name}), given as the visible image; "
            t"are the arguments swapped? The infrared image comes first",
            code="inputs_swapped",
        )
    return image


def _require_valid_pixels(image: DecodedImage, source: object) -> np.ndarray | None:
    valid = find_valid_pixels(image)
    if valid is not None and not valid.any():
        raise InputError(t"{source} holds only NaN or no-data pixels", code="no_valid_pixels")
    return valid


def _convert_to_intensities(
    image: DecodedImage, valid: np.ndarray | None, source: object
) -> np.ndarray:
    """Reduce a gray or false-color RGB image to one plane. Only valid pixels decide which it is."""
    color = split_alpha(image.pixels)[0]
    sample = color if valid is None else subsample_valid(color, valid, WHITE_LEVEL_SAMPLE_COUNT)
    if is_gray(sample):
        return to_gray(color)
    white_level = image.white_level or estimate_white_level(sample)
    palette = require_palette(scale_to_uint8(sample, white_level), source, image.maybe_bgr)
    return invert_palette(scale_to_uint8(color, white_level), palette)


def _convert_to_visible(image: DecodedImage, source: object) -> Photo:
    color, valid = split_alpha(image.pixels)[0], _require_valid_pixels(image, source)
    white_level = image.white_level
    if white_level is None and color.dtype != np.uint8:
        sample = subsample_valid(color, valid, WHITE_LEVEL_SAMPLE_COUNT)
        white_level = estimate_visible_white_level(sample, source)
    rgb = to_rgb(image.pixels, white_level)
    if valid is not None:
        rgb, valid = rgb * valid[..., None], orient_pixels(valid, image)
    return Photo(orient_pixels(rgb, image), image.metadata, image.georeference, valid)


def _convert_to_pair(image: DecodedImage, source: object) -> tuple[Thermal, Photo]:
    if (format_name := image.format) in PREVIEW_ONLY_FORMATS:
        raise InputError(
            t"{source}: only the preview of this format ({format_name}) is read, not its embedded "
            t"photo or raw data; pass the infrared and the visible image, in that order",
            code="unsupported_vendor_data",
        )
    thermal = convert_to_thermal(image, source) if image.is_radiometric else None
    return _require_embedded_visible(thermal, source)


def _require_embedded_visible(thermal: Thermal | None, source: object) -> tuple[Thermal, Photo]:
    if thermal is None or thermal.photo is None:
        raise InputError(
            t"{source} has no embedded photo that DAAF can read; "
            t"pass the infrared and the visible image, in that order",
            code="no_embedded_visible",
        )
    if is_blank(thermal.photo.rgb):
        raise InputError(
            t"{source}: its embedded photo is blank; pass a visible image as the second argument",
            code="embedded_visible_blank",
        )
    return thermal, thermal.photo
