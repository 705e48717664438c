"""`daaf measure`: prints the temperatures of frames, spots and boxes."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click import argument, option

from daaf.cli.errors import format_error
from daaf.cli.options import PATH_TYPE, add_flag, add_settings_options
from daaf.cli.table import print_table
from daaf.cli.terminal import print_line
from daaf.errors import DaafError

if TYPE_CHECKING:
    from daaf.thermography.measurement import Measurement


@click.command
@argument(
    "paths",
    type=PATH_TYPE,
    nargs=-1,
    required=True,
    metavar="PATH...",
    help="Thermal files, recordings or directories.",
)
@add_settings_options("spots", "boxes", "unit", "emissivity", "reflected", "input_unit")
@add_flag("--mend", "Exclude dead pixels, as thermograms and reports do.")
@add_flag("--recursive", "Include subdirectories.")
@option("--csv", "csv_path", type=PATH_TYPE, metavar="FILE", help="Write the rows to a CSV file.")
@add_flag("--json", "Print a JSON list instead of a table.", "as_json")
@add_flag("--overwrite", "Replace an existing CSV file.")
def command(
    paths: tuple[Path, ...],
    recursive: bool,
    csv_path: Path | None,
    as_json: bool,
    overwrite: bool,
    **settings: Any,
) -> None:
    """Measure the minimum, maximum and mean temperature of frames, spots and boxes."""
    from daaf.io import check_output
    from daaf.jobs.measure import iter_measurements, write_measurements
    from daaf.jobs.shots import list_omitted_files

    if csv_path:
        check_output(csv_path, paths, overwrite)
    errors: list[DaafError] = []
    measurements = list(iter_measurements(paths, recursive, errors.append, **settings))
    if measurements:
        if csv_path:
            write_measurements(csv_path, measurements)
        if as_json:
            click.echo(json.dumps([item.to_record() for item in measurements], indent=2))
        elif csv_path:
            print_line(csv_path)
        else:
            _print_measurements(measurements)
    for path in list_omitted_files(paths, recursive):
        print_line(f"not used: {path}", to_stderr=True)
    for error in errors:
        print_line(f"daaf: {format_error(error)}", to_stderr=True)
    if errors:
        raise SystemExit(1)


def _print_measurements(measurements: list[Measurement]) -> None:
    from daaf.thermography.measurement import STATISTICS

    symbol = measurements[0].unit_symbol
    rows = [["file", "frame", "region", *(f"{name} {symbol}" for name in STATISTICS)]]
    for item in measurements:
        values = map(item.format_statistic, STATISTICS)
        rows.append([str(item.file), str(item.frame), item.label, *values])
    if not any(item.frame for item in measurements):
        rows = [[row[0], *row[2:]] for row in rows]
    notes = []
    if any(item.is_saturated for item in measurements):
        notes.append("< and >: beyond the camera's range; ~: a mean that includes such pixels")
    print_table(rows, notes, errors=())
