"""The form of the web UI and of `POST /fuse`: parsers and controls for its text fields."""

from collections.abc import Callable
from typing import Any

from starlette.datastructures import UploadFile

from daaf.app.options import (
    ADJUSTMENT_FIELDS,
    ALIGNMENT_MODES,
    AUTOMATIC_ALIGNMENT,
    DEFAULT_MODEL,
    FILE_FIELDS,
    SETTING_FIELDS,
)
from daaf.core.units import UNIT_SYMBOLS
from daaf.errors import InputError, Parameter
from daaf.models.registry import BUILTIN_MODELS
from daaf.radiometry.palettes import OUTPUT_PALETTES
from daaf.settings import STYLES, parse_range_bound

FIELD_PARSERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("model", "alignment"), str),
    **{name: field.metadata["kind"] for name, field in SETTING_FIELDS.items()},
    **dict.fromkeys(("low", "high"), parse_range_bound),
    **dict.fromkeys(ADJUSTMENT_FIELDS, float),
}
_BOOLEANS = {"true": True, "false": False}
_LABELS = {
    "alignment": "Start from",
    "black_hot": "Black-hot",
    "mend": "Correct bad pixels",
    "edges": "Edge strength",
    "super_resolution": "Super-resolution",
}
_MODEL_DESCRIPTIONS = {
    "fast": "for video and everyday use",
    "fine": "for stills, with more accurate edges",
    "edge": "for slow computers",
    "paper": "slow, for non-commercial research",
}
# For each drop-down menu, the text of each value.
_MENUS = {
    "model": {
        name: f"{name}: {_MODEL_DESCRIPTIONS.get(name, 'built in')}" for name in BUILTIN_MODELS
    },
    "alignment": {name: name for name in ALIGNMENT_MODES},
    "style": {name: name for name in STYLES},
    "palette": {name: name for name in OUTPUT_PALETTES},
    "unit": UNIT_SYMBOLS,
}


def get_label(name: str) -> str:
    """Return the label of the control for the field `name`."""
    return _LABELS.get(name) or name.replace("_", " ").capitalize()


def parse_field(name: str, value: str | UploadFile) -> Any:
    """Convert the text of the field `name` to its type.

    Raises:
        InputError: If the field is unknown, is a file, or cannot be parsed.
    """
    if name not in FIELD_PARSERS:
        choices = ", ".join([*FILE_FIELDS, *FIELD_PARSERS])
        raise InputError(t"unknown field {name!r}; expected one of {choices}", code="unknown_field")
    if not isinstance(value, str):
        raise InputError(t"expected {Parameter(name)} to be text; got a file", code="invalid_type")
    parser = FIELD_PARSERS[name]
    try:
        return _BOOLEANS[value.lower()] if parser is bool else parser(value)
    except KeyError, ValueError:
        expected = "true or false" if parser is bool else "a number"
        actual = repr(value) if value else "an empty field"
        raise InputError(
            t"expected {Parameter(name)} to be {expected}; got {actual}", code="invalid_type"
        ) from None


def describe_controls() -> list[dict[str, Any]]:
    """Describe each control as JSON. The client builds its form from this list."""
    properties_by_name: dict[str, dict[str, Any]] = {
        name: {
            "default": field.default,
            "help": field.metadata["help"],
            "maximum": field.metadata["maximum"],
        }
        for name, field in SETTING_FIELDS.items()
    }
    properties_by_name["model"] = {"default": DEFAULT_MODEL}
    properties_by_name["alignment"] = {"default": AUTOMATIC_ALIGNMENT}
    return [
        {"name": name, "label": get_label(name), "menu": _MENUS.get(name), **properties}
        for name, properties in properties_by_name.items()
    ]
