"""Numeric readings for the web UI. They come from sensor values, never from a rendered image."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from daaf.app.loading import LoadedPair
from daaf.app.options import FusionOptions
from daaf.core.units import UNIT_SYMBOLS, from_celsius
from daaf.fusion.registered_pair import ArrayRaster, Raster, RegisteredPair
from daaf.fusion.renderer import Renderer
from daaf.fusion.temperature import TemperatureRaster, convert_to_temperature
from daaf.radiometry.calibration import NoTemperatureError
from daaf.settings import Settings
from daaf.thermography.layers import warp_sensor_values
from daaf.thermography.measurement import STATISTICS, Measurement, measure_image
from daaf.thermography.sensor_image import SensorImage
from daaf.thermography.thermogram import ThermogramRenderer


def format_reading(loaded: LoadedPair, options: FusionOptions, x: int, y: int) -> str:
    """Format the value that `daaf layers` has at the visible pixel (x, y), such as "21.5 °C".

    On a thermogram, (x, y) is a pixel of the sensor instead.

    Returns:
        An empty string where there is no thermal data.
    """
    values, has_temperatures = _compute_sensor_values(loaded, options.settings)
    pair = replace(loaded.apply_adjustment(options.adjustment), thermal=values)
    if options.settings.is_thermogram:
        pair = RegisteredPair(values, values)
    width, height = pair.visible.size
    if not (0 <= x < width and 0 <= y < height):
        return ""
    value = float(warp_sensor_values(pair, (x, y, 1, 1), mend=False)[0, 0])
    if math.isnan(value):
        return ""
    if not has_temperatures:
        return f"{value:.5g} raw"
    unit = options.settings.display_unit
    return f"{from_celsius(value, unit):z.1f} {UNIT_SYMBOLS[unit]}"


def measure_pair(pair: RegisteredPair, settings: Settings) -> list[Measurement]:
    """Measure the frame, the saved regions and those of `settings`, as a thermogram does."""
    image = SensorImage.from_raster(_convert_if_calibrated(pair, settings), settings.mend)
    return measure_image(image, pair.regions if settings.marks else (), settings)


def describe_measurements(pair: RegisteredPair, settings: Settings) -> dict[str, Any]:
    """Describe `measure_pair` as JSON: the unit's symbol, and a row of text for each region."""
    measurements = measure_pair(pair, settings)
    rows = [
        {"label": item.label, "isAdded": item.region in settings.spots + settings.boxes}
        | {statistic: item.format_statistic(statistic) for statistic in STATISTICS}
        for item in measurements
    ]
    return {"unit": measurements[0].unit_symbol, "rows": rows}


def describe_range(renderer: Renderer) -> dict[str, Any]:
    """Describe the displayed range as JSON.

    Returns:
        "limits", in the syntax of the `low` and `high` fields; "unit", which is None for raw
        values; and "isLocked".
    """
    settings, statistics = renderer.settings, renderer.statistics.thermal
    assert statistics
    thermal = _convert_if_calibrated(renderer.pair, settings)
    unit = settings.display_unit if isinstance(thermal, TemperatureRaster) else None
    limits = np.array([statistics.span.low, statistics.span.high])
    if isinstance(renderer, ThermogramRenderer) and renderer.scale:
        limits = np.array(renderer.scale.values)[[0, -1]]
        if settings.black_hot:
            limits = np.sort(-limits)
    elif isinstance(thermal, TemperatureRaster):
        is_span_in_celsius = thermal is renderer.pair.thermal
        celsius = limits if is_span_in_celsius else thermal.convert(limits)
        limits = from_celsius(celsius, settings.display_unit)
    texts = [f"{limit:z.1f}{unit}" if unit else f"{limit:.6g}" for limit in limits.tolist()]
    return {"limits": texts, "unit": unit, "isLocked": settings.range is not None}


def find_calibration_error(pair: RegisteredPair, settings: Settings) -> NoTemperatureError | None:
    """Return the reason why a radiometric file gives no temperatures, if there is one."""
    if pair.calibration:
        try:  # Setting a unit makes the conversion mandatory.
            convert_to_temperature(
                pair, replace(settings, unit=settings.display_unit, black_hot=False)
            )
        except NoTemperatureError as error:
            return error
    return None


@lru_cache(maxsize=1)
def _compute_sensor_values(loaded: LoadedPair, settings: Settings) -> tuple[ArrayRaster, bool]:
    """Return the values on the thermal grid, and whether they are degrees Celsius."""
    thermal = _convert_if_calibrated(loaded.pair, settings)
    unwarped_pair = RegisteredPair(thermal, thermal)
    plane = warp_sensor_values(unwarped_pair, (0, 0, *thermal.size), settings.mend)
    return ArrayRaster(plane), isinstance(thermal, TemperatureRaster)


def _convert_if_calibrated(pair: RegisteredPair, settings: Settings) -> Raster:
    thermal = convert_to_temperature(pair, settings, if_calibrated=True).thermal
    assert thermal
    return thermal
