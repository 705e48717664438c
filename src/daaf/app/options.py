"""The validated options of one request, from the web UI or from `POST /fuse`."""

import math
from collections.abc import Mapping
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Any, Self

from daaf.errors import InputError, ModelError, Parameter
from daaf.models.registry import BUILTIN_MODELS
from daaf.settings import Settings
from daaf.thermography.thermal_only import is_thermal_only

DEFAULT_MODEL = BUILTIN_MODELS[0]
AUTOMATIC_ALIGNMENT, MANUAL_ALIGNMENT = "automatic", "by hand"
# The values of the `alignment` field, each with its value of `Settings.align`.
ALIGNMENT_MODES = {
    AUTOMATIC_ALIGNMENT: None,
    "search": True,
    "registered": False,
    MANUAL_ALIGNMENT: None,
}
FILE_FIELDS = "infrared", "visible", "rig"
# Settings with a form field of the same name. The other three come from the rig file,
# `alignment`, and `low` and `high`.
SETTING_FIELDS = {
    field.name: field for field in fields(Settings) if field.name not in ("rig", "align", "range")
}
MIN_GROW_PERCENT, MAX_GROW_PERCENT = -95, 1000


@dataclass(frozen=True)
class PairInputs:
    """Everything that loading and registration depend on, and therefore their cache key.

    Attributes:
        infrared: An uploaded image or clip. Without it, the demo scene is used.
        visible: An uploaded image or clip.
        rig: An uploaded rig file, which takes precedence over `alignment`.
        alignment: A key of `ALIGNMENT_MODES`.
        is_thermal_only: Whether `infrared` is accepted without any visible image.
    """

    infrared: Path | None = None
    visible: Path | None = None
    rig: Path | None = None
    alignment: str = AUTOMATIC_ALIGNMENT
    is_thermal_only: bool = False

    def __post_init__(self) -> None:
        if self.visible and not self.infrared:
            raise InputError(t"a visible image needs an infrared image", code="infrared_required")
        if self.alignment not in ALIGNMENT_MODES:
            choices, value = ", ".join(ALIGNMENT_MODES), self.alignment
            raise InputError(
                t"expected {Parameter('alignment')} to be one of {choices}; got {value!r}",
                code="invalid_choice",
            )

    def get_registration_settings(self) -> dict[str, Any]:
        """Return the keyword of `Settings` that these inputs determine."""
        return {"rig": self.rig} if self.rig else {"align": ALIGNMENT_MODES[self.alignment]}


@dataclass(frozen=True)
class ManualAdjustment:
    """A correction to the rig. It is falsy if it changes nothing.

    Attributes:
        right: Translation, in visible pixels.
        down: Translation, in visible pixels.
        grow: Change of scale, in percent.
        turn: Clockwise rotation, in degrees.
    """

    right: float = 0
    down: float = 0
    grow: float = 0
    turn: float = 0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not math.isfinite(value):
                raise InputError(
                    t"expected {Parameter(name)} to be finite; got {value}", code="out_of_range"
                )
        minimum, maximum, value = MIN_GROW_PERCENT, MAX_GROW_PERCENT, self.grow
        if not minimum <= value <= maximum:
            raise InputError(
                t"expected {Parameter('grow')} between {minimum} and {maximum}; got {value:g}",
                code="out_of_range",
            )

    def __bool__(self) -> bool:
        return any(astuple(self))


ADJUSTMENT_FIELDS = tuple(field.name for field in fields(ManualAdjustment))


@dataclass(frozen=True)
class FusionOptions:
    """One request. `settings` holds no geometry: `inputs` and `adjustment` determine it."""

    inputs: PairInputs
    adjustment: ManualAdjustment
    settings: Settings
    model_name: str

    def __post_init__(self) -> None:
        # `Fuser` would treat any other name as a path on the server.
        if self.model_name not in BUILTIN_MODELS:
            choices, value = ", ".join(BUILTIN_MODELS), self.model_name
            raise ModelError(
                t"expected {Parameter('model')} to be one of {choices}; got {value!r}",
                code="invalid_choice",
            )

    @classmethod
    def from_form(cls, form: Mapping[str, Any]) -> Self:
        """Validate a flat mapping of parsed form fields. An omitted field takes its default."""

        def select_fields(*names: str) -> dict[str, Any]:
            return {name: form[name] for name in names if name in form}

        limits = tuple(select_fields("low", "high").values())
        if len(limits) == 1:
            raise InputError(
                t"a range needs both {Parameter('low')} and {Parameter('high')}",
                code="invalid_range",
            )
        settings = Settings(range=limits or None, **select_fields(*SETTING_FIELDS))
        inputs = PairInputs(
            is_thermal_only="infrared" in form and is_thermal_only(form.get("visible"), settings),
            **select_fields(*FILE_FIELDS, "alignment"),
        )
        adjustment = ManualAdjustment(**select_fields(*ADJUSTMENT_FIELDS))
        return cls(inputs, adjustment, settings, form.get("model", DEFAULT_MODEL))
