"""Measures the frame, spots and boxes of files, directories and recordings."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Unpack

from daaf.errors import InputError
from daaf.fusion.registered_pair import ArrayRaster
from daaf.fusion.temperature import create_temperature_raster
from daaf.io import Source, Thermal, read_thermal
from daaf.io.formats import count_pages, decode_pages, is_recording, iter_recording_frames
from daaf.io.read import convert_to_thermal
from daaf.io.text_files import write_csv_rows
from daaf.io.video import is_video
from daaf.jobs.shots import list_shots
from daaf.settings import Settings, SettingsKeywords
from daaf.thermography.measurement import RECORD_KEYS, Measurement, measure_image
from daaf.thermography.sensor_image import SensorImage

_CSV_DECIMALS = 3


def measure_regions(
    source: Source | Thermal,
    *,
    recursive: bool = False,
    on_error: Callable[[InputError], None] | None = None,
    **settings: Unpack[SettingsKeywords],
) -> list[Measurement]:
    """Measure temperatures. The statistics equal NumPy's on `read_thermal(source).celsius`.

    Args:
        source: A file, a recording, a directory, an array or a `Thermal`.
        recursive: Include the subdirectories of a directory.
        on_error: Receives the error of each file that fails, which is then skipped.
        **settings: `spots`, `boxes`, `unit`, `emissivity`, `reflected` and `input_unit`. With
            `mend=True`, dead pixels are excluded, as on a thermogram.

    Returns:
        For each file and frame: the whole frame, the regions saved in the file, the spots and
        the boxes.

    Raises:
        InputError: A setting is invalid; or, without `on_error`, a file is unreadable, has no
            temperatures or does not contain a region.
    """
    if isinstance(source, str | PathLike):
        return list(iter_measurements([source], recursive, on_error, **settings))
    thermal = source if isinstance(source, Thermal) else read_thermal(source)
    return _measure_thermal(thermal, _build_settings(settings))


def iter_measurements(
    paths: Iterable[str | PathLike[str]],
    recursive: bool = False,
    on_error: Callable[[InputError], None] | None = None,
    **settings: Unpack[SettingsKeywords],
) -> Iterator[Measurement]:
    """Like `measure_regions`, for several paths, and lazily."""
    measure_settings = _build_settings(settings)
    for shot in list_shots(paths, recursive):
        try:
            for index, thermal in enumerate(iter_thermal_frames(shot.infrared)):
                for measurement in _measure_thermal(thermal, measure_settings):
                    yield replace(measurement, file=str(shot.infrared), frame=index)
        except InputError as error:
            named_error = name_file_in_error(error, shot.infrared)
            if on_error is None:
                raise named_error from None
            on_error(named_error)


def write_measurements(path: str | PathLike[str], measurements: Iterable[Measurement]) -> None:
    """Write a CSV row for each measurement, with the keys of `Measurement.to_record` as columns."""
    rows = [
        [round(cell, _CSV_DECIMALS) if isinstance(cell, float) else cell for cell in cells]
        for cells in (measurement.to_record().values() for measurement in measurements)
    ]
    is_ascii = all(str(row).isascii() for row in rows)  # Then no reader has to skip a mark.
    write_csv_rows(path, [RECORD_KEYS, *rows], byte_order_mark=not is_ascii)


def iter_thermal_frames(path: Path) -> Iterator[Thermal]:
    """Yield each frame of a recording, a video or a TIFF stack, or the one image of a file."""
    if is_recording(path):
        yield from map(read_thermal, iter_recording_frames(path))
    elif is_video(path) and path.is_file():
        from daaf.io.video.clips import VideoClip  # PyAV is slow to import.

        for frame in VideoClip(path, is_thermal=True).iter_frames():
            yield read_thermal(frame.load())
    elif count_pages(path) > 1:
        yield from (convert_to_thermal(page, path) for page in decode_pages(path))
    else:
        yield read_thermal(path)


def name_file_in_error(error: InputError, path: Path) -> InputError:
    """Return a copy of `error` without a traceback, whose message names `path`."""
    template = error.template if str(path) in str(error) else t"{path}: " + error.template
    return type(error)(template, code=error.code)


def _build_settings(overrides: SettingsKeywords) -> Settings:
    return Settings(mend=False).with_overrides(overrides)


def _measure_thermal(thermal: Thermal, settings: Settings) -> list[Measurement]:
    counts = ArrayRaster(thermal.plane, thermal.valid)
    raster = create_temperature_raster(counts, thermal.calibration, settings)
    return measure_image(SensorImage.from_raster(raster, settings.mend), thermal.regions, settings)
