"""The description of a file that `daaf info` prints."""

from collections.abc import Callable
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from daaf.errors import DaafError
from daaf.io.formats import is_recording, read_timeline
from daaf.io.formats.vendor_jpeg import PREVIEW_ONLY_FORMATS
from daaf.io.geo.georeference import Georeference
from daaf.io.images import DecodedImage
from daaf.io.read import convert_to_thermal, decode_source, find_valid_pixels, is_blank
from daaf.radiometry.approximation import get_caveat
from daaf.radiometry.calibration import (
    NoTemperatureError,
    SurfaceProperties,
    find_reached_limits,
    get_effective_surface,
    select_calibration,
)
from daaf.radiometry.channels import scale_to_uint8, split_alpha, to_rgb
from daaf.radiometry.palettes import detect_palette, is_gray

FORMAT_VERSION = 1
_UNREAD_DESCRIPTION = "the maker's own data, with any temperatures or photo in it"


def describe_file(
    path: str | PathLike[str],
    input_unit: str | None = None,
    surface: SurfaceProperties | None = None,
    format_error: Callable[[DaafError], str] = str,
) -> dict[str, Any]:
    """Describe a file's samples as stored. Statistics exclude nodata pixels.

    Args:
        path: An image file. A recording is described by its first frame and its length.
        input_unit: The temperature encoding of a file without a calibration.
        surface: Overrides of the file's emissivity and reflected temperature.
        format_error: Formats the reason why the file has no temperatures.

    Returns:
        A JSON-serializable dict, whose keys are listed in docs/cameras.md.
    """
    image, surface = decode_source(path), surface or SurfaceProperties()
    pixels, valid = split_alpha(image.pixels)[0], find_valid_pixels(image)
    values = pixels if valid is None else pixels[valid]
    visible = image.embedded_visible
    return {
        "version": FORMAT_VERSION,
        "format": image.format,
        "camera": image.metadata.camera or None,
        "unread": _UNREAD_DESCRIPTION if image.format in PREVIEW_ONLY_FORMATS else None,
        "clip": _describe_recording(Path(path)),
        "width": pixels.shape[1],
        "height": pixels.shape[0],
        "dtype": pixels.dtype.name,
        "min": values.min().item() if values.size else None,
        "max": values.max().item() if values.size else None,
        "mean": values.mean(dtype=np.float64).item() if values.size else None,
        **_describe_temperatures(image, Path(path), input_unit, surface, format_error),
        "approximate": get_caveat(image.calibration),
        "no_data_pixels": 0 if valid is None else int(valid.size - np.count_nonzero(valid)),
        "colours": _describe_colors(pixels if valid is None else values[None]),
        "orientation": image.metadata.orientation,
        "photo": None if visible is None else _describe_visible(visible),
        "alignment": image.tags and asdict(image.tags),
        "georeference": image.georeference and _describe_georeference(image.georeference),
    }


def _describe_recording(path: Path) -> dict[str, Any] | None:
    if not is_recording(path) or (timeline := read_timeline(path)).frame_count == 1:
        return None
    timing = {"rate": timeline.rate, "seconds": timeline.seconds}
    rounded = {key: value and round(float(value), 4) for key, value in timing.items()}
    return {"frames": timeline.frame_count, **rounded}


def _describe_temperatures(
    image: DecodedImage,
    path: Path,
    input_unit: str | None,
    surface: SurfaceProperties,
    format_error: Callable[[DaafError], str],
) -> dict[str, Any]:
    fields: dict[str, Any] = dict.fromkeys(
        ("celsius", "limits", "no_celsius", "emissivity", "reflected")
    )
    try:
        if (format_name := image.format) in PREVIEW_ONLY_FORMATS and input_unit is None:
            raise NoTemperatureError(
                t"only the preview of this format ({format_name}) is read",
                code="unsupported_vendor_data",
            )
        calibration = select_calibration(image.calibration, input_unit)
        thermal = convert_to_thermal(image, path)
        celsius = calibration.to_celsius(thermal.plane, surface)
        celsius = celsius[np.isfinite(celsius) & (thermal.valid is None or thermal.valid)]
        if not celsius.size:
            raise NoTemperatureError(
                t"{path}: its calibration gives no pixel a temperature", code="invalid_calibration"
            )
    except NoTemperatureError as error:
        if surface != SurfaceProperties():
            raise
        return fields | {"no_celsius": format_error(error)}
    statistics = {"min": celsius.min(), "max": celsius.max(), "mean": celsius.mean(dtype=float)}
    fields["celsius"] = {key: round(float(value), 2) for key, value in statistics.items()}
    low, high = find_reached_limits(calibration, surface, thermal.plane)
    limits = {"min": (low, celsius.min() <= low), "max": (high, celsius.max() >= high)}
    fields["limits"] = {key: round(limit, 2) for key, (limit, is_hit) in limits.items() if is_hit}
    effective_surface = asdict(get_effective_surface(calibration, surface))
    return fields | {key: value and round(value, 3) for key, value in effective_surface.items()}


def _describe_colors(pixels: np.ndarray) -> str:
    if pixels.ndim == 2 or not pixels.size or is_gray(pixels):
        return "gray"
    return detect_palette(scale_to_uint8(pixels)) or "colour"


def _describe_visible(pixels: np.ndarray) -> dict[str, Any]:
    return {"width": pixels.shape[1], "height": pixels.shape[0], "blank": is_blank(to_rgb(pixels))}


def _describe_georeference(georeference: Georeference) -> dict[str, Any]:
    return {"crs": str(georeference.crs), "pixel_to_world": georeference.pixel_to_world.tolist()}
