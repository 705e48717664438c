"""`daaf layers`: writes thermal values as float TIFFs."""

from pathlib import Path
from typing import Any

import click
from click import argument, option

from daaf.cli.errors import format_error
from daaf.cli.options import PATH_TYPE, add_flag, add_settings_options
from daaf.cli.terminal import print_line
from daaf.errors import DaafError


@click.command
@argument("infrared", type=PATH_TYPE, metavar="IR", help="Thermal image, or a directory of them.")
@option(
    "--output",
    "-o",
    type=PATH_TYPE,
    required=True,
    metavar="DIR",
    help="The directory for infrared.tif and visible.png, or for NAME.tif.",
)
@argument("visible", type=PATH_TYPE, required=False, metavar="[VI]", help="Visible image.")
@add_flag("--overwrite", "Replace existing outputs.")
@add_settings_options(
    "rig", "align", "crop", "mend", "unit", "emissivity", "reflected", "input_unit"
)
def command(
    infrared: Path, output: Path, visible: Path | None, overwrite: bool, **settings: Any
) -> None:
    """Write temperatures as a float TIFF, and any photo on the same grid."""
    from daaf.jobs.layers import write_layers

    errors: list[DaafError] = []
    for path in write_layers(
        infrared, visible, output, overwrite=overwrite, on_error=errors.append, **settings
    ):
        print_line(path)
    for error in errors:
        print_line(f"failed: {format_error(error)}", to_stderr=True)
    if errors:
        raise SystemExit(1)
