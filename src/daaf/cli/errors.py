"""Formats library errors for the terminal: parameters become flags, and codes get a remedy."""

import warnings
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from string.templatelib import Template
from typing import Any

import click

from daaf.cli.terminal import print_line
from daaf.errors import DaafError, DaafWarning, Parameter, format_template

_OVERWRITE, _RESUME = Parameter("overwrite"), Parameter("resume")
_POINTS, _RIG = Parameter("points"), Parameter("rig")

_REGISTRATION_REMEDIES = [
    t"if they are a pair, try a clearer pair, directories of pairs, or {_POINTS}",
    t"if they are a pair, create a rig with `daaf align` from a clearer pair, from directories "
    t"of pairs or from --points, and pass it with {_RIG}",
]

# Candidate remedies by error code. The first whose parameters the command accepts is printed.
_REMEDIES: dict[str, list[Template]] = {
    "camera_is_file": [t"use `daaf fuse` for recordings"],
    "certificate_untrusted": [t"pass the camera's own with {Parameter('certificate')}"],
    "mosaic_output_format": [t"for directories, use {Parameter('format')} tif"],
    "no_images_at_top_level": [t"use {Parameter('recursive')} to search subdirectories"],
    "no_workers": [t"then continue with {_RESUME}"],
    "not_a_still_image": [t"fuse clips with `daaf fuse -o OUT.mp4`"],
    "output_exists": [t"use {_OVERWRITE} to replace it"],
    "output_storage_error": [t"once there is space, continue with {_RESUME}"],
    "outputs_exist": [t"use {_RESUME} to continue or {_OVERWRITE} to replace all"],
    "registration_ambiguous": _REGISTRATION_REMEDIES,
    "registration_uncertain": _REGISTRATION_REMEDIES,
    "registration_unsupported_size": [t"create a rig with `daaf align --points`"],
    "registration_weak": _REGISTRATION_REMEDIES,
    "rig_size_mismatch": [t"create a rig for these sizes with `daaf align`"],
    "scheduler_lost": [t"continue with {_RESUME}"],
}


def format_error(error: DaafError, command: click.Command | None = None) -> str:
    """Format an error as one line, followed by the remedy for its code.

    Args:
        error: The error. If its code has no remedy, that of an error nested in it is used.
        command: The command whose flags replace each `Parameter`. Defaults to the running one.
    """
    labels = _get_parameter_labels(command or click.get_current_context().command)

    def format_parameter(value: object) -> str | None:
        return labels.get(value) if isinstance(value, Parameter) else None

    message = format_template(error.template, format_parameter)
    for remedy in _iter_remedies(error):
        if all(parameter in labels for parameter in remedy.values):
            return f"{message}; {format_template(remedy, format_parameter)}"
    return message


@contextmanager
def report_warnings_once(command: click.Command) -> Generator[None]:
    """Print each distinct DAAF warning once, as one line without its source location."""
    original_showwarning = warnings.showwarning
    printed_lines: set[str] = set()

    def show_warning(message: Any, category: type[Warning], *args: Any, **kwargs: Any) -> None:
        if not isinstance(message, DaafWarning):
            original_showwarning(message, category, *args, **kwargs)
            return
        line = format_error(DaafError(message.template, code="warning"), command)
        if line not in printed_lines:
            printed_lines.add(line)
            print_line(f"daaf: {line}", to_stderr=True)

    warnings.showwarning = show_warning
    try:
        yield
    finally:
        warnings.showwarning = original_showwarning


def _get_parameter_labels(command: click.Command) -> dict[str | None, str]:
    """Map each parameter name to its long flag or, for a positional argument, its metavar."""
    return {
        parameter.name: max(parameter.opts, key=len)
        if isinstance(parameter, click.Option)
        else parameter.human_readable_name.strip("[].")
        for parameter in command.params
    }


def _iter_remedies(error: DaafError) -> Iterator[Template]:
    """Yield the candidate remedies of `error`, then those of the errors nested in it."""
    yield from _REMEDIES.get(error.code, ())
    for value in error.template.values:
        if isinstance(value, DaafError):
            yield from _iter_remedies(value)
