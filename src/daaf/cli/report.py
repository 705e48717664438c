"""`daaf report`: writes an inspection report as a PDF."""

from pathlib import Path
from typing import Any

import click
from click import argument

from daaf.cli.errors import format_error
from daaf.cli.options import PATH_TYPE, GroupedCommand, add_flag, add_option, add_settings_options
from daaf.cli.terminal import print_line, show_progress_bar


@click.command(cls=GroupedCommand)
@argument(
    "paths",
    type=PATH_TYPE,
    nargs=-1,
    required=True,
    metavar="PATH...",
    help="Thermal files, or directories such as a camera's card.",
)
@add_option(
    "--output",
    "-o",
    type=PATH_TYPE,
    required=True,
    metavar="FILE.pdf",
    help="The report to write.",
    group="Output",
)
@add_option(
    "--annotations",
    type=PATH_TYPE,
    metavar="FILE.csv",
    help="Regions, emissivity and notes for each file.",
    group="Output",
)
@add_option("--title", metavar="TEXT", help="The heading of the first page.", group="Output")
@add_option(
    "--logo", type=PATH_TYPE, metavar="FILE", help="A PNG, JPEG or SVG logo.", group="Output"
)
@add_flag("--overwrite", "Replace an existing report.", group="Output")
@add_settings_options(
    *("range", "mend", "input_unit", "rig", "align", "unit", "above", "below", "emissivity"),
    *("reflected", "palette", "edges", "spots", "boxes", "super_resolution"),
)
@add_flag("--recursive", "Include subdirectories.", group="Directories")
def command(paths: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Write a PDF with the thermogram, photo and measurements of each shot."""
    from daaf.jobs.report import write_report
    from daaf.jobs.shots import list_omitted_files

    with show_progress_bar("shots") as progress:
        result = write_report(paths, output, progress=progress, **options)
    for path in list_omitted_files(paths, options["recursive"]):
        print_line(f"not used: {path}", to_stderr=True)
    for error in result.errors.values():
        print_line(f"failed: {format_error(error)}", to_stderr=True)
    print_line(output)
    if result.errors:
        raise SystemExit(1)
