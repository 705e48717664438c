"""`daaf info`: prints the properties of an image file."""

import json
from pathlib import Path
from typing import Any

import click
from click import argument

from daaf.cli.errors import format_error
from daaf.cli.options import PATH_TYPE, add_flag, add_settings_options
from daaf.cli.terminal import print_line
from daaf.core.units import UNIT_SYMBOLS, from_celsius
from daaf.settings import Settings

# Keys of the JSON output that the text output omits or merges into "temperature".
_JSON_ONLY_KEYS = ("version", "celsius", "no_celsius", "limits")
_LEADING_KEYS = ("temperature", "emissivity", "reflected")
_LABELS = {"min": "raw min", "max": "raw max", "mean": "raw mean", "colours": "colors"}


@click.command
@argument("file", type=PATH_TYPE, metavar="FILE", help="A thermal or visible image.")
@add_flag("--json", "Print one JSON object.", "as_json")
@add_settings_options("unit", "emissivity", "reflected", "input_unit")
def command(file: Path, as_json: bool, **overrides: Any) -> None:
    """Show a file's temperatures, raw values, embedded photo and tags."""
    from daaf.fusion.temperature import build_surface
    from daaf.io.describe import describe_file

    settings = Settings(**overrides)
    properties = describe_file(file, settings.input_unit, build_surface(settings), format_error)
    if as_json:
        click.echo(json.dumps(properties, indent=2))
        return
    formatted = _format_temperatures(properties, settings.display_unit)
    for name, value in (dict.fromkeys(_LEADING_KEYS) | formatted).items():
        if name not in _JSON_ONLY_KEYS and value is not None:
            print_line(f"{_LABELS.get(name, name).replace('_', ' '):16}{_format_value(value)}")


def _format_temperatures(properties: dict[str, Any], unit: str) -> dict[str, Any]:
    """Return a copy of `properties` whose "temperature" and "reflected" are text in `unit`."""

    def format_celsius(celsius: float) -> str:
        return f"{from_celsius(celsius, unit):.1f} {UNIT_SYMBOLS[unit]}"

    formatted = dict(properties)
    if statistics := properties["celsius"]:
        texts = {name: format_celsius(value) for name, value in statistics.items()}
        for name, limit in properties["limits"].items():
            texts[name] = {"min": "<", "max": ">"}[name] + format_celsius(limit)
            texts["mean"] = "~" + texts["mean"].lstrip("~")
        formatted["temperature"] = texts
    elif properties["colours"] != "colour":  # A visible image has no temperatures to explain.
        formatted["temperature"] = f"unknown: {properties['no_celsius']}"
    if properties["reflected"] is not None:
        formatted["reflected"] = format_celsius(properties["reflected"])
    return formatted


def _format_value(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_format_value(item)}" for name, item in value.items())
    return f"{value:.7g}" if isinstance(value, float) else str(value)
