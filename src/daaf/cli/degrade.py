"""`daaf degrade`: writes a degraded copy of a directory."""

from pathlib import Path

import click
from click import argument, option

from daaf.cli.options import PATH_TYPE, add_flag
from daaf.cli.terminal import print_line


@click.command
@argument(
    "input_directory",
    type=PATH_TYPE,
    metavar="DIR",
    help="Infrared images, or visible images for visible faults.",
)
@option("--out", "-o", type=PATH_TYPE, required=True, help="The directory to write.")
@option(
    "--fault",
    "faults",
    multiple=True,
    help="NAME or NAME=LEVEL, such as row-stripes or gaussian=15; may be repeated."
    " [default: the paper's mix of gaussian and stripes]",
)
@option("--seed", type=click.IntRange(0), default=0, metavar="N", help="The random seed.")
@add_flag("--overwrite", "Replace existing outputs.")
def command(
    input_directory: Path, out: Path, faults: tuple[str, ...], seed: int, overwrite: bool
) -> None:
    """Add seeded noise, stripes or other camera faults to a directory of images."""
    from daaf.jobs.degrade import RECORD_FILENAME, degrade_folder

    severities = degrade_folder(input_directory, out, faults, seed, overwrite)
    print_line(f"wrote {len(severities)} images and {out / RECORD_FILENAME}")
