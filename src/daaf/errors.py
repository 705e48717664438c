"""Structured errors. Each has a code, named values and a one-line message.

A message is a template string, so the CLI and the web UI can format its values for their users,
and add a remedy for its code, without parsing text.
"""

import re
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from string.templatelib import Interpolation, Template, convert
from typing import Any


class Parameter(str):
    """The name of a keyword argument, which an interface may show as its flag or its control."""

    __slots__ = ()


type ValueFormatter = Callable[[Any], str | None]


def format_template(template: Template, format_value: ValueFormatter | None = None) -> str:
    """Format a message like an f-string, with the extra format `{size:size}` for `640x480`.

    Args:
        template: The message. An interpolated `DaafError` or template is formatted recursively.
        format_value: Returns an interface's own text for a value, or None for the default text.
    """

    def format_interpolation(interpolation: Interpolation) -> str:
        value, format_spec = interpolation.value, interpolation.format_spec
        if isinstance(value, DaafError):
            value = value.template
        if isinstance(value, Template):
            return format_template(value, format_value)
        if format_value and (text := format_value(value)) is not None:
            return text
        if format_spec == "size":
            return "x".join(map(str, value))
        return format(convert(value, interpolation.conversion), format_spec)

    return "".join(p if isinstance(p, str) else format_interpolation(p) for p in template)


class DaafError(Exception):
    """Base class of the errors that DAAF raises deliberately.

    Attributes:
        code: A stable snake_case identifier of the cause, such as "output_exists".
        template: The message, which names the parameter, its value and what was expected.
    """

    def __init__(self, template: Template, *, code: str) -> None:
        self.template, self.code = template, code
        super().__init__(format_template(self.template))

    @property
    def values(self) -> dict[str, Any]:
        """The message's values by name. A `Parameter` is under the key "parameter"."""
        return {
            "parameter" if isinstance(item.value, Parameter) else item.expression: item.value
            for item in reversed(self.template.interpolations)
        }

    def __reduce__(self) -> tuple[Any, ...]:
        """Worker processes return errors by pickling, and a library's exception may not survive."""
        parts = (
            str(part.value)
            if isinstance(part, Interpolation) and _is_foreign_error(part.value)
            else part
            for part in self.template
        )
        return partial(type(self), code=self.code), (Template(*parts),)


def _is_foreign_error(value: object) -> bool:
    return isinstance(value, BaseException) and not isinstance(value, DaafError)


class InputError(DaafError, ValueError):
    """A file, array or setting is invalid."""


class OutputError(DaafError):
    """A result cannot, or must not, be written."""


class AlignmentError(DaafError):
    """Two images could not be registered with confidence."""


class ModelError(DaafError):
    """A model or device cannot be loaded."""


class MissingExtraError(DaafError, ImportError):
    """An optional dependency is not installed."""


class DaafWarning(UserWarning):
    """Base class of DAAF's warnings. Like an error's, its message is a `template`."""

    def __init__(self, template: Template | str) -> None:
        self.template = Template(template) if isinstance(template, str) else template
        super().__init__(format_template(self.template))


class NoDegreesWarning(DaafWarning):
    """A result shows raw sensor values, because the input has no temperature calibration."""


def require_extra(extra: str, *modules: str) -> None:
    """Raise `MissingExtraError` unless all top-level `modules` of the `extra` are installed."""
    for module in modules:
        if find_spec(module) is None:
            instruction = _build_install_instruction(extra)
            raise MissingExtraError(
                t"{module} is not installed; for DAAF's [{extra}] extra, {instruction}",
                code="missing_extra",
            )


def _build_install_instruction(extra: str) -> str:
    """List the extra's requirements: DAAF is not on PyPI, so its name may be another project's."""
    from importlib.metadata import PackageNotFoundError, requires  # Slow to import.

    try:
        declared = [line.partition(";") for line in requires("daaf-fusion") or ()]
    except PackageNotFoundError:
        declared = []
    extra_marker = re.compile(rf"""extra *== *["']{re.escape(extra)}["']""")
    # Double quotes, because cmd.exe accepts no others.
    packages = [f'"{name.strip()}"' for name, _, marker in declared if extra_marker.search(marker)]
    if not packages:
        return f'run in its source directory: pip install ".[{extra}]"'
    return f"run: pip install {' '.join(packages)}"
