"""Writes thermal values as float TIFFs, for a GIS, a mapping tool or a training set."""

from collections import Counter
from collections.abc import Callable
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Unpack

import numpy as np

from daaf.core.geometry import Window
from daaf.core.units import UNIT_SYMBOLS, from_celsius
from daaf.errors import InputError
from daaf.fusion.registered_pair import RegisteredPair
from daaf.fusion.temperature import TemperatureRaster, convert_to_temperature
from daaf.io import Photo, Thermal, atomic_write, check_output, read_thermal, write_image
from daaf.io.geo.float_tiff import write_float_tiff
from daaf.io.pairing.listing import normalize_filename
from daaf.jobs.measure import name_file_in_error
from daaf.jobs.mosaic import is_mosaic
from daaf.jobs.shots import list_shots
from daaf.settings import Settings, SettingsKeywords
from daaf.thermography.layers import warp_sensor_values
from daaf.thermography.thermal_only import create_thermal_only_pair, read_images

_THERMAL_FILENAME = "infrared.tif"


def write_layers(
    infrared: str | PathLike[str],
    visible: str | PathLike[str] | None,
    output_directory: str | PathLike[str],
    *,
    overwrite: bool = False,
    on_error: Callable[[InputError], None] | None = None,
    **settings: Unpack[SettingsKeywords],
) -> list[Path]:
    """Write `infrared.tif` and `visible.png` on the visible image's grid, with its metadata.

    `infrared.tif` is float32: temperatures if the input is calibrated and raw values otherwise,
    with NaN where there is no thermal data. The visible layer is `visible.tif` if its coordinate
    system has no EPSG code. Without a visible image, `infrared.tif` is on the sensor's grid and has
    the thermal file's metadata. Each thermal file of a directory becomes such a `NAME.tif`.

    Args:
        infrared: The thermal file, or a directory.
        visible: The visible file, or None for the one that `infrared` embeds, if it has one.
        output_directory: The directory for the files.
        overwrite: Replace existing layers. An input is never replaced.
        on_error: Receives the error of each file of a directory that fails, which is then skipped.
        **settings: Fields of `Settings`.

    Returns:
        The paths that were written, a thermal layer first.

    Raises:
        InputError: If an input is invalid, or the pair is a mosaic.
        OutputError: If a layer exists without `overwrite`, or cannot be written.
    """
    layer_settings, directory = Settings().with_overrides(settings), Path(output_directory)
    if visible is None and Path(infrared).is_dir():
        return _convert_directory(Path(infrared), directory, layer_settings, overwrite, on_error)
    if visible and is_mosaic(infrared, visible):
        path = Path(visible)
        raise InputError(
            t"{path} is a mosaic, too large for layers; use gdalwarp", code="mosaic_layers"
        )
    thermal_image, visible_image = read_images(infrared, visible, layer_settings)
    inputs, thermal_path = [infrared, visible, settings.get("rig")], directory / _THERMAL_FILENAME
    check_output(thermal_path, inputs, overwrite)
    if visible_image is None:
        _write_sensor_layer(thermal_path, thermal_image, layer_settings)
        return [thermal_path]

    visible_path = directory / _select_visible_filename(visible_image)
    check_output(visible_path, inputs, overwrite)
    pair = RegisteredPair.from_registration(thermal_image, visible_image, layer_settings)
    extent = pair.get_extent(layer_settings.crop)
    values, unit_symbol = _compute_values(pair, extent, layer_settings)
    georeference = pair.georeference and pair.georeference.translate(*extent[:2])
    rgb, valid_mask = pair.visible.read(extent)
    # Nested, so that the thermal layer appears only after the visible layer is written.
    with atomic_write(thermal_path) as partial_path:
        write_float_tiff(partial_path, values, unit_symbol, georeference, pair.metadata)
        write_image(visible_path, rgb, Photo(rgb, pair.metadata, georeference, valid_mask))
    return [thermal_path, visible_path]


def _convert_directory(
    directory: Path,
    output_directory: Path,
    settings: Settings,
    overwrite: bool,
    on_error: Callable[[InputError], None] | None,
) -> list[Path]:
    shots = list_shots(directory)
    names = [PurePosixPath(shot.name).with_suffix(".tif").name for shot in shots]
    [(name, file_count)] = Counter(map(normalize_filename, names)).most_common(1)
    if file_count > 1:
        raise InputError(
            t"{file_count} files in {directory} would be written to {name}", code="duplicate_output"
        )
    inputs, written = [shot.infrared for shot in shots], []
    for name in names:
        check_output(output_directory / name, inputs, overwrite)
    for path, name in zip(inputs, names, strict=True):
        try:
            _write_sensor_layer(output_directory / name, read_thermal(path), settings)
            written.append(output_directory / name)
        except InputError as error:
            if on_error is None:
                raise name_file_in_error(error, path) from None
            on_error(name_file_in_error(error, path))
    return written


def _write_sensor_layer(path: Path, thermal: Thermal, settings: Settings) -> None:
    pair = create_thermal_only_pair(thermal)
    values, unit_symbol = _compute_values(pair, pair.get_extent(crop=False), settings)
    with atomic_write(path) as partial_path:
        write_float_tiff(partial_path, values, unit_symbol, thermal.georeference, thermal.metadata)


def _compute_values(
    pair: RegisteredPair, extent: Window, settings: Settings
) -> tuple[np.ndarray, str | None]:
    """Return the thermal layer, and the symbol of its unit unless its values are raw."""
    pair = convert_to_temperature(pair, settings, if_calibrated=True)
    values, unit = warp_sensor_values(pair, extent, settings.mend), settings.display_unit
    if isinstance(pair.thermal, TemperatureRaster):
        return from_celsius(values, unit), UNIT_SYMBOLS[unit]
    return values, None


def _select_visible_filename(image: Photo) -> str:
    """A PNG's sidecar can only name a coordinate system that has an EPSG code."""
    crs = str(image.georeference.crs) if image.georeference else ""
    return "visible.tif" if crs and not crs.startswith("EPSG:") else "visible.png"
