"""Conversion of sensor counts to temperatures, and validation of the user's locked range.

The conversion precedes all other processing, so that a locked range keeps its meaning when the
sensor's counts drift.
"""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from string.templatelib import Template

import numpy as np

from daaf.core.geometry import Size, Window
from daaf.core.units import UNIT_SYMBOLS, from_celsius, parse_celsius
from daaf.errors import InputError, NoDegreesWarning, Parameter
from daaf.fusion.registered_pair import (
    ArrayRaster,
    MaskedPixels,
    Raster,
    RegisteredPair,
    sample_pixels,
)
from daaf.io.masks import intersect_masks
from daaf.radiometry.calibration import (
    Calibration,
    LinearCalibration,
    NoTemperatureError,
    SurfaceProperties,
    select_calibration,
)
from daaf.radiometry.normalization import RANGE_SAMPLE_COUNT
from daaf.settings import Settings


@dataclass(frozen=True, eq=False)
class TemperatureRaster:
    """A `Raster` in degrees Celsius. Counts that map to no temperature are marked invalid.

    Attributes:
        counts: The raster of raw sensor values.
        calibration: Their conversion.
        surface: The user's overrides of its parameters.
    """

    counts: Raster
    calibration: Calibration
    surface: SurfaceProperties

    @property
    def size(self) -> Size:
        return self.counts.size

    def read(self, window: Window) -> MaskedPixels:
        if self._cached_raster:
            return self._cached_raster.read(window)
        return self._convert_pixels(*self.counts.read(window))

    def read_lines(self, rows: np.ndarray, columns: np.ndarray) -> MaskedPixels:
        if self._cached_raster:
            return self._cached_raster.read_lines(rows, columns)
        return self._convert_pixels(*self.counts.read_lines(rows, columns))

    def iter_strips(self) -> Iterator[Window]:
        return self.counts.iter_strips()

    def convert(self, counts: np.ndarray) -> np.ndarray:
        """Map an array of counts to degrees Celsius, or to NaN."""
        return self.calibration.to_celsius(counts, self.surface)

    @cached_property
    def _cached_raster(self) -> ArrayRaster | None:
        """An in-memory raster is converted once. A file-backed one is converted on each read."""
        if not isinstance(self.counts, ArrayRaster):
            return None
        raster = ArrayRaster(*self._convert_pixels(self.counts.pixels, self.counts.valid))
        if raster.valid is not None and not raster.valid.any():
            suspects = t"{Parameter('emissivity')} and {Parameter('reflected')}"
            if isinstance(self.calibration, LinearCalibration):
                suspects = t"{Parameter('input_unit')}"
            raise InputError(
                t"no pixel has a valid temperature above absolute zero; check " + suspects,
                code="no_valid_temperature",
            )
        return raster

    def _convert_pixels(self, counts: np.ndarray, valid: np.ndarray | None) -> MaskedPixels:
        celsius = self.convert(counts)
        return celsius, intersect_masks(valid, np.isfinite(celsius))


def build_surface(settings: Settings) -> SurfaceProperties:
    """Collect the user's overrides of emissivity and reflected temperature."""
    reflected_celsius = None if settings.reflected is None else parse_celsius(settings.reflected)
    return SurfaceProperties(settings.emissivity, reflected_celsius)


def create_temperature_raster(
    counts: Raster, embedded: Calibration | None, settings: Settings
) -> TemperatureRaster:
    """Calibrate `counts` by the file's `embedded` calibration or by `settings.input_unit`.

    Raises:
        NoTemperatureError: If neither gives temperatures.
    """
    calibration = select_calibration(embedded, settings.input_unit)
    raster = TemperatureRaster(counts, calibration, build_surface(settings))
    raster.convert(np.zeros(1))  # Raises now, instead of while a later window is rendered.
    return raster


def convert_to_temperature(
    pair: RegisteredPair, settings: Settings, if_calibrated: bool = False
) -> RegisteredPair:
    """Replace the thermal raster of `pair` with a `TemperatureRaster`, if `settings` call for it.

    Args:
        pair: Returned unchanged if it has no thermal raster, or is already converted.
        settings: Settings that name a temperature or a unit require the conversion.
        if_calibrated: Also convert when `settings` do not require it, as a thermogram does. An
            uncalibrated input then keeps its counts, with a `NoDegreesWarning`.

    Raises:
        NoTemperatureError: If `settings` require temperatures and the input has no calibration.
        InputError: If `settings.black_hot` is set for an input that has temperatures.
    """
    should_convert = if_calibrated or settings.is_thermogram or settings.requires_temperatures
    if not should_convert or pair.thermal is None or isinstance(pair.thermal, TemperatureRaster):
        return pair
    try:
        raster = create_temperature_raster(pair.thermal, pair.calibration, settings)
    except NoTemperatureError as error:
        if settings.requires_temperatures:
            raise
        warning = NoDegreesWarning(t"showing raw values, not temperatures: {error}")
        warnings.warn(warning, stacklevel=1)
        return pair
    if settings.black_hot:
        raise InputError(
            t"{Parameter('black_hot')} does not apply to an infrared image with temperatures",
            code="black_hot_with_temperatures",
        )
    return replace(pair, thermal=raster)


def get_locked_range(settings: Settings, thermal: Raster) -> tuple[float, float] | None:
    """Return `settings.range` as (low, high) in the units of `thermal`, or None if it is unset.

    Raises:
        InputError: If a range of raw values maps to no interval of temperatures.
    """
    if settings.range is None or settings.temperature_range:
        return settings.temperature_range
    low, high = map(float, settings.range)
    if not isinstance(thermal, TemperatureRaster):
        return low, high
    low_celsius, high_celsius = thermal.convert(np.array([low, high])).tolist()
    if not low_celsius < high_celsius:
        raise InputError(
            t"the raw values {low:g} to {high:g} map to no temperatures; "
            + _suggest_unit(low, high),
            code="raw_range_without_temperatures",
        )
    return low_celsius, high_celsius


def validate_range(settings: Settings, pairs: Iterable[RegisteredPair]) -> None:
    """Reject a locked range that lies entirely above or below the data, and so gives a flat image.

    Args:
        settings: Nothing is checked if `settings.range` is None.
        pairs: One pair, or the frames of a clip. They are read until one overlaps the range.

    Raises:
        InputError: If no pair overlaps the range. The message gives the range of the data.
    """
    if settings.range is None:
        return
    low, high = settings.temperature_range or map(float, settings.range)
    data_min, data_max, is_calibrated = np.inf, -np.inf, False
    for pair in pairs:
        thermal, is_calibrated = pair.thermal, pair.calibration is not None
        if isinstance(thermal, TemperatureRaster) and not settings.temperature_range:
            thermal = thermal.counts
        if thermal is None:
            continue
        values, valid = sample_pixels(thermal, RANGE_SAMPLE_COUNT)
        if ((values >= low) & (values <= high)).any(where=True if valid is None else valid):
            return
        # The sample can miss a small target, so scan every pixel before rejecting.
        for strip in thermal.iter_strips():
            values, valid = thermal.read(strip)
            if (values := values if valid is None else values[valid]).size:
                data_min = min(data_min, float(values.min()))
                data_max = max(data_max, float(values.max()))
        if low <= data_max and data_min <= high:
            return
    if settings.temperature_range:
        low_text, high_text = map(str, settings.range)
        unit = low_text[-1]
        data_min, data_max = from_celsius(data_min, unit), from_celsius(data_max, unit)
        symbol = UNIT_SYMBOLS[unit]
        raise InputError(
            t"the range {low_text} to {high_text} misses the data, "
            t"which spans {data_min:.1f} to {data_max:.1f} {symbol}",
            code="range_outside_data",
        )
    message = (
        t"the range {low:g} to {high:g} misses the data, "
        t"whose raw values span {data_min:g} to {data_max:g}"
    )
    if is_calibrated:
        raise InputError(message + t"; " + _suggest_unit(low, high), code="raw_range_outside_data")
    raise InputError(message, code="range_outside_data")


def _suggest_unit(low: float, high: float) -> Template:
    return t"for temperatures, add the unit: {Parameter('range')} {low:g}C {high:g}C"
