"""Parsing and conversion of temperatures written with a unit: "20C", "68F", "293.15K"."""

import re
from typing import Any

from daaf.errors import InputError, Parameter

ZERO_CELSIUS = 273.15  # In kelvin.
UNIT_SYMBOLS = {"C": "°C", "F": "°F", "K": "K"}

# A temperature in each unit is `gain * celsius + offset`.
_GAIN_AND_OFFSET = {"C": (1.0, 0.0), "F": (1.8, 32.0), "K": (1.0, ZERO_CELSIUS)}

_NUMBER = r"(?:\d{1,9}(?:\.\d*)?|\.\d+)"
_TEMPERATURE_PATTERN = re.compile(rf"([-+]?{_NUMBER}) ?°?([CFK])")
_INPUT_UNIT_PATTERN = re.compile(rf"({_NUMBER})?([CFK])([-+]{_NUMBER})?")


def from_celsius(celsius: Any, unit: str) -> Any:
    """Convert a number or array from degrees Celsius to `unit` ("C", "F" or "K")."""
    gain, offset = _GAIN_AND_OFFSET[unit]
    return celsius * gain + offset


def to_celsius(temperature: Any, unit: str) -> Any:
    """Convert a number or array from `unit` ("C", "F" or "K") to degrees Celsius."""
    gain, offset = _GAIN_AND_OFFSET[unit]
    return (temperature - offset) / gain


def parse_celsius(temperature: str) -> float:
    """Return the value in degrees Celsius of a result of `validate_temperature`."""
    return to_celsius(float(temperature[:-1]), temperature[-1])


def validate_temperature(name: str, text: object) -> str:
    """Return the temperature `text` in canonical form, such as "20C" for " 20.0 °c".

    Args:
        name: The parameter that error messages name.
        text: A number followed by its unit.

    Raises:
        InputError: `text` has no unit, or is below absolute zero.
    """
    match = _TEMPERATURE_PATTERN.fullmatch(text.strip().upper()) if isinstance(text, str) else None
    if not match:
        raise InputError(
            t"{Parameter(name)} needs a number with its unit, as in 20C, 68F or 293K; got {text!r}",
            code="invalid_temperature",
        )
    value = round(float(match[1]), 4) + 0.0  # Adding zero removes the sign of -0.0.
    temperature = f"{value:.13g}{match[2]}"
    if parse_celsius(temperature) < -ZERO_CELSIUS:
        raise InputError(
            t"{Parameter(name)} cannot be {temperature}, which is below absolute zero",
            code="below_absolute_zero",
        )
    return temperature


def validate_unit(name: str, text: object) -> str:
    """Return the unit `text` as "C", "F" or "K", or raise `InputError` for parameter `name`."""
    unit = text.upper() if isinstance(text, str) else None
    if unit is None or unit not in _GAIN_AND_OFFSET:
        raise InputError(t"{Parameter(name)} must be C, F or K; got {text!r}", code="invalid_unit")
    return unit


def parse_input_unit(text: object) -> tuple[float, str, float]:
    """Parse a linear temperature encoding, such as "C", "0.01K" or "0.1C-100".

    Returns:
        (scale, unit, offset), where a stored value means `scale * value + offset` in `unit`.

    Raises:
        InputError: `text` is malformed, or its scale is zero.
    """
    match = _INPUT_UNIT_PATTERN.fullmatch(text.strip().upper()) if isinstance(text, str) else None
    if not match or float(match[1] or 1) == 0:
        raise InputError(
            t"{Parameter('input_unit')} must be C, F or K, or the step of one count, "
            t"as in 0.01K or 0.1C-100; got {text!r}",
            code="invalid_input_unit",
        )
    return float(match[1] or 1), match[2], float(match[3] or 0)
