"""Options that the commands share, and help output in sections.

The options of `Settings` are generated from its fields, so a new setting needs no code here.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, override

import click

from daaf.errors import InputError
from daaf.settings import SettingGroup, Settings, parse_range_bound

type Callback = Callable[..., None]
type Decorator = Callable[[Callback], Callback]

# Not validated by Click, because the library reports a bad path more precisely.
PATH_TYPE = click.Path(readable=False, path_type=Path)

_SETTING_PARSERS: dict[str, dict[str, Any]] = {
    "range": {"type": parse_range_bound, "nargs": 2},
    "rig": {"type": PATH_TYPE},
    "spots": {"multiple": True},
    "boxes": {"multiple": True},
}
_SINGULAR_FLAGS = {"spots": "spot", "boxes": "box"}  # Each use of the flag adds one.
_DEFAULT_GROUP = "Options"
_GROUP_ORDER = ("Output", *SettingGroup, "Directories", "Video", "Model", _DEFAULT_GROUP)


class _GroupedOption(click.Option):
    def __init__(self, *args: Any, group: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.group = group


class GroupedCommand(click.Command):
    """A command whose help lists each option under the heading of its group."""

    @override
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records_by_group = defaultdict(list)
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                records_by_group[getattr(parameter, "group", _DEFAULT_GROUP)].append(record)
        for group in sorted(records_by_group, key=_GROUP_ORDER.index):
            with formatter.section(group):
                formatter.write_dl(records_by_group[group])


def add_option(*declarations: str, group: str = _DEFAULT_GROUP, **attributes: Any) -> Decorator:
    """Like `click.option`, with the heading under which a `GroupedCommand` lists the option."""
    return click.option(*declarations, cls=_GroupedOption, group=group, **attributes)


def add_flag(
    flag: str, help: str, name: str | None = None, *, group: str = _DEFAULT_GROUP
) -> Decorator:
    """Add a boolean flag. `name` overrides the callback's parameter name."""
    declarations = [flag, name] if name else [flag]
    return add_option(*declarations, is_flag=True, help=help, group=group)


def add_settings_options(*names: str) -> Decorator:
    """Add an option for each named field of `Settings`, or for every field if none is named."""

    def decorate_callback(callback: Callback) -> Callback:
        for setting in reversed(fields(Settings)):  # Click lists the last applied option first.
            if setting.name in names or not names:
                callback = _add_setting_option(setting)(callback)
        return callback

    return decorate_callback


def check_inputs_exist(*paths: Path | None) -> None:
    """Raise `InputError` for the first of `paths` that does not exist. None is skipped."""
    for path in filter(None, paths):
        if not path.exists():
            raise InputError(t"{path}: no such file or directory", code="input_not_found")


def check_same_input_kind(infrared: Path, visible: Path | None) -> None:
    """Raise `InputError` if one input is a directory and the other is a file."""
    if visible and infrared.is_dir() != visible.is_dir():
        raise InputError(
            t"expected two files or two directories; got one of each: {infrared}, {visible}",
            code="mixed_input_kinds",
        )


def _add_setting_option(setting: Field[Any]) -> Decorator:
    name = _SINGULAR_FLAGS.get(setting.name, setting.name.replace("_", "-"))
    metadata = setting.metadata
    if setting.default is False:
        return add_flag(f"--{name}", metadata["help"], group=metadata["group"])
    return add_option(
        f"--{name}/--no-{name}" if metadata["kind"] is bool else f"--{name}",
        setting.name,
        group=metadata["group"],
        default=setting.default,
        help=metadata["help"],
        metavar=metadata["metavar"],
        **_SETTING_PARSERS.get(setting.name, {"type": metadata["kind"]}),
    )
