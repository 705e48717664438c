"""User settings: the single source of keywords, flags, HTTP fields and the provenance digest."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from enum import StrEnum
from os import PathLike
from typing import TYPE_CHECKING, Any, TypedDict

from daaf.core.regions import Region, RegionLike, parse_regions
from daaf.core.units import parse_celsius, parse_input_unit, validate_temperature, validate_unit
from daaf.errors import InputError, Parameter

if TYPE_CHECKING:
    from daaf.align import Rig

_OVERLAY_STYLES = "iron", "inferno", "rainbow"
STYLES = ("natural", "highlight", *_OVERLAY_STYLES, "thermogram")
_FUSION_SETTINGS = "thermal", "denoise", "crop"
_THERMOGRAM_SETTINGS = "palette", "scale", "marks", "edges", "spots", "boxes"


class SettingGroup(StrEnum):
    """The heading under which a command's help lists a setting."""

    APPEARANCE = "Appearance"
    ALIGNMENT = "Alignment"
    THERMAL_INPUT = "Thermal input"
    TEMPERATURES = "Temperatures"
    THERMOGRAM = "Thermogram"


def _define_setting(
    default: Any,
    help: str,
    *,
    group: SettingGroup = SettingGroup.APPEARANCE,
    maximum: float | None = None,
    metavar: str | None = None,
    kind: type | None = None,
) -> Any:
    """Create a dataclass field whose metadata describes the setting to the CLI and the web UI.

    Args:
        default: The default value.
        help: One sentence for the user.
        group: The heading in the command's help.
        maximum: If given, the setting is a number in [0, maximum].
        metavar: The placeholder for the value in the command's help.
        kind: The type that a flag or an HTTP field is parsed as. Inferred by default.
    """
    if maximum:
        kind, metavar = float, f"0..{maximum}"
    kind = kind or (str if default is None else type(default))
    metadata = {"help": help, "group": group, "maximum": maximum, "metavar": metavar, "kind": kind}
    return field(default=default, metadata=metadata | {"most": maximum})


@dataclass(frozen=True)
class Settings:
    """Everything but the model that affects the fused image. Every fusing call accepts the fields.

    Values are validated and normalized, so `thermal=1` equals `thermal=1.0`, and "20c" equals
    "20C". An invalid value raises `InputError`.
    """

    thermal: float = _define_setting(1.0, "Strength of the thermal detail.", maximum=2)
    brighten: float = _define_setting(1.0, "How much a dark photo is brightened.", maximum=2)
    denoise: float = _define_setting(1.0, "How much of the photo's noise is removed.", maximum=1)
    style: str = _define_setting(
        "natural",
        "natural; highlight, which outlines warm targets; thermogram; "
        f"or a color overlay on warm areas: {', '.join(_OVERLAY_STYLES)}.",
        metavar="NAME",
    )
    range: tuple[float, float] | tuple[str, str] | None = _define_setting(
        None,
        "The values shown as coldest and hottest: temperatures, as in 20C 60C, or raw values.",
        group=SettingGroup.THERMAL_INPUT,
        metavar="LOW HIGH",
    )
    black_hot: bool = _define_setting(
        False, "The thermal image shows hot as black.", group=SettingGroup.THERMAL_INPUT
    )
    mend: bool = _define_setting(
        True, "Correct dead and stuck thermal pixels.", group=SettingGroup.THERMAL_INPUT
    )
    super_resolution: bool = _define_setting(
        True,
        "Super-resolve a thermal still that a thermogram or the fine model enlarges 2x or more.",
        group=SettingGroup.THERMAL_INPUT,
    )
    rig: Rig | None = _define_setting(  # noqa: RUF009
        None,
        "A saved alignment of the two cameras, from daaf align.",
        group=SettingGroup.ALIGNMENT,
        metavar="RIG.json",
    )
    align: bool | None = _define_setting(
        None,
        "Always search for the alignment, or assume that images of equal size are aligned.",
        group=SettingGroup.ALIGNMENT,
        kind=bool,
    )
    crop: bool = _define_setting(
        False, "Crop to the area that both cameras see.", group=SettingGroup.ALIGNMENT
    )
    palette: str = _define_setting(
        "iron",
        "The thermogram's colors: iron, rainbow, gray and others.",
        group=SettingGroup.THERMOGRAM,
        metavar="NAME",
    )
    unit: str | None = _define_setting(
        None, "Show temperatures in this unit.", group=SettingGroup.TEMPERATURES, metavar="C|F|K"
    )
    scale: bool = _define_setting(
        True, "Draw the thermogram's color scale.", group=SettingGroup.THERMOGRAM
    )
    marks: bool = _define_setting(
        True,
        "Mark the hottest and coldest spots, and saved regions.",
        group=SettingGroup.THERMOGRAM,
    )
    edges: float = _define_setting(
        0.7, "Strength of the photo's edges.", group=SettingGroup.THERMOGRAM, maximum=1
    )
    spots: tuple[Region, ...] = _define_setting(
        (),
        "Measure this pixel of the thermal image. Repeatable; a label may follow.",
        group=SettingGroup.THERMOGRAM,
        metavar="X,Y",
        kind=str,
    )
    boxes: tuple[Region, ...] = _define_setting(
        (),
        "Measure this rectangle of the thermal image. Repeatable; a label may follow.",
        group=SettingGroup.THERMOGRAM,
        metavar="X,Y,W,H",
        kind=str,
    )
    above: str | None = _define_setting(
        None,
        "Color everything warmer than this, as in 40C.",
        group=SettingGroup.TEMPERATURES,
        metavar="T",
    )
    below: str | None = _define_setting(
        None,
        "Color everything colder than this, as in 12C.",
        group=SettingGroup.TEMPERATURES,
        metavar="T",
    )
    emissivity: float | None = _define_setting(
        None, "Override the file's emissivity.", group=SettingGroup.TEMPERATURES, maximum=1
    )
    reflected: str | None = _define_setting(
        None,
        "Override the file's reflected temperature.",
        group=SettingGroup.TEMPERATURES,
        metavar="T",
    )
    input_unit: str | None = _define_setting(
        None,
        "The unit of uncalibrated pixel values: C, F, K, or a step such as 0.01K.",
        group=SettingGroup.THERMAL_INPUT,
        metavar="UNIT",
    )

    def __post_init__(self) -> None:
        for setting in fields(self):
            name, value = setting.name, getattr(self, setting.name)
            if value is setting.default:
                continue
            if maximum := setting.metadata["maximum"]:
                value = _validate_number(name, value, maximum)
            elif setting.metadata["kind"] is bool:
                value = _validate_boolean(name, value)
            elif name in _VALIDATORS:
                value = _VALIDATORS[name](name, value)
            object.__setattr__(self, name, value)
        if self.emissivity == 0:
            raise InputError(
                t"expected {Parameter('emissivity')} above 0; got 0", code="out_of_range"
            )
        self._check_isotherms()

    def _check_isotherms(self) -> None:
        style, above, below = self.style, self.above, self.below
        if (above or below) and style not in ("natural", "thermogram"):
            raise InputError(
                t"{Parameter('above' if above else 'below')} requires the natural style "
                t"or a thermogram; "
                t"got {Parameter('style')} {style}",
                code="conflicting_settings",
            )
        if above and below and parse_celsius(below) > parse_celsius(above):
            raise InputError(
                t"every temperature is either above {above} or below {below}; "
                t"swap {Parameter('above')} and {Parameter('below')}",
                code="conflicting_settings",
            )

    @property
    def is_thermogram(self) -> bool:
        return self.style == "thermogram"

    @property
    def temperature_range(self) -> tuple[float, float] | None:
        """`range` in degrees Celsius, or None unless it was given as temperatures."""
        match self.range:
            case str(low), str(high):
                return parse_celsius(low), parse_celsius(high)
        return None

    @property
    def display_unit(self) -> str:
        """The unit of displayed temperatures: `unit`, else that of `range`, else "C"."""
        low = self.range[0] if self.range else None
        return self.unit or (low[-1] if isinstance(low, str) else "C")

    @property
    def requires_temperatures(self) -> bool:
        """Whether any setting is meaningless for uncalibrated sensor counts."""
        values = self.unit, self.above, self.below, self.emissivity, self.reflected, self.input_unit
        return bool(self.temperature_range or any(values))

    def list_ignored(self) -> list[str]:
        """Return the names of the settings that are not at their default, but have no effect."""
        ignored_names = _FUSION_SETTINGS if self.is_thermogram else _THERMOGRAM_SETTINGS
        return [name for name in self.get_non_defaults() if name in ignored_names]

    def with_overrides(self, overrides: Mapping[str, Any]) -> Settings:
        """Return a copy with `overrides` applied.

        Raises:
            InputError: If a name is not a setting, or a value is invalid.
        """
        names = list(vars(self))
        if unknown_names := overrides.keys() - names:
            name = min(unknown_names)
            matches = get_close_matches(name, names, n=1)
            hint = f"did you mean {matches[0]!r}?" if matches else f"expected {', '.join(names)}"
            raise InputError(t"no setting {name!r}; {hint}", code="unknown_setting")
        return replace(self, **overrides)

    def get_non_defaults(self) -> dict[str, Any]:
        """Return the settings that differ from their defaults, by name."""
        defaults = {setting.name: setting.default for setting in fields(self)}
        return {name: value for name, value in vars(self).items() if value != defaults[name]}


class SettingsKeywords(TypedDict, total=False):
    """The accepted type of each `Settings` field, for annotating `**settings`."""

    thermal: float
    brighten: float
    denoise: float
    style: str
    range: Iterable[float] | Iterable[str] | None
    black_hot: bool
    mend: bool
    super_resolution: bool
    rig: Rig | str | PathLike[str] | None
    align: bool | None
    crop: bool
    palette: str
    unit: str | None
    scale: bool
    marks: bool
    edges: float
    spots: Iterable[RegionLike]
    boxes: Iterable[RegionLike]
    above: str | None
    below: str | None
    emissivity: float | None
    reflected: str | None
    input_unit: str | None


def parse_range_bound(text: str) -> float | str:
    """Parse one bound of `range`: a raw value becomes a float, and a temperature stays text."""
    try:
        return float(text)
    except ValueError:
        return text


def _validate_number(name: str, value: Any, maximum: float) -> float:
    try:
        if 0 <= value <= maximum:
            return abs(float(value))  # -0.0 would give another digest than 0.0.
    except TypeError, ValueError:
        pass
    raise InputError(
        t"expected {Parameter(name)} between 0 and {maximum}; got {value!r}", code="out_of_range"
    )


def _validate_boolean(name: str, value: Any) -> bool:
    if value not in (True, False, None):  # The string "false" would be truthy.
        raise InputError(
            t"expected {Parameter(name)} to be True or False; got {value!r}", code="invalid_type"
        )
    return bool(value)


def _validate_choice(name: str, value: Any, options: Iterable[str]) -> str:
    if not (isinstance(value, str) and value in options):
        choices = ", ".join(options)
        raise InputError(
            t"expected {Parameter(name)} to be one of {choices}; got {value!r}",
            code="invalid_choice",
        )
    return value


def _validate_range(name: str, value: Any) -> tuple[float, float] | tuple[str, str]:
    try:
        low, high = value
        is_temperature = isinstance(low, str) and isinstance(high, str)
        if not is_temperature:
            low, high = float(low + 0), float(high + 0)  # `+ 0` rejects a numeric string.
    except TypeError, ValueError:
        raise InputError(
            t"expected {Parameter(name)} to be two numbers, or two temperatures such as 20C and "
            t"60C; got {value!r}",
            code="invalid_range",
        ) from None
    if is_temperature:
        low, high = validate_temperature(name, low), validate_temperature(name, high)
        is_increasing = parse_celsius(low) < parse_celsius(high)
    else:
        is_increasing = -math.inf < low < high < math.inf
    if not is_increasing:
        raise InputError(
            t"expected a finite {Parameter(name)} with LOW below HIGH; got {low} and {high}",
            code="invalid_range",
        )
    return low, high


def _load_rig(name: str, value: Any) -> Rig:
    from daaf.align import Rig  # Deferred, so that `daaf --help` does not import OpenCV.

    if not isinstance(value, Rig | str | PathLike):
        type_name = type(value).__name__
        raise InputError(
            t"expected {Parameter(name)} to be a Rig or the path of a rig file; got {type_name}",
            code="invalid_type",
        )
    return value if isinstance(value, Rig) else Rig.load(value)


def _validate_palette(name: str, value: Any) -> str:
    from daaf.radiometry.palettes import OUTPUT_PALETTES  # Deferred, because it imports OpenCV.

    return _validate_choice(name, value, OUTPUT_PALETTES)


def _validate_input_unit(_name: str, value: Any) -> str:
    parse_input_unit(value)
    return value.strip().upper()


# Each takes a setting's name and value, and returns the normalized value.
_VALIDATORS: dict[str, Callable[[str, Any], Any]] = {
    "style": lambda name, value: _validate_choice(name, value, STYLES),
    "range": _validate_range,
    "rig": _load_rig,
    "palette": _validate_palette,
    "spots": lambda name, value: parse_regions(name, value, "spot"),
    "boxes": lambda name, value: parse_regions(name, value, "box"),
    "unit": validate_unit,
    "input_unit": _validate_input_unit,
    "above": validate_temperature,
    "below": validate_temperature,
    "reflected": validate_temperature,
}
