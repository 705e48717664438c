"""`daaf demo`: writes the demo images."""

from pathlib import Path

import click
from click import option

from daaf.cli.options import PATH_TYPE, add_flag
from daaf.cli.terminal import print_line


@click.command
@option(
    "--output",
    "-o",
    type=PATH_TYPE,
    default=Path("demo"),
    metavar="DIR",
    help="The directory to write.",
)
@add_flag("--overwrite", "Replace files that differ from the demo's.")
def command(output: Path, overwrite: bool) -> None:
    """Fuse a generated night and day scene, and write before/after sheets."""
    from daaf.jobs.demo import write_demo

    for path in write_demo(output, overwrite):
        print_line(path)
