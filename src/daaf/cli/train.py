"""`daaf train`: trains or fine-tunes a model."""

import shutil
import sys
from pathlib import Path

import click
from click import argument, echo, option

from daaf.cli.options import PATH_TYPE


class _StatusLine:
    """The terminal's last line, which is overwritten by each status and stays below the log."""

    def __init__(self) -> None:
        self._width = 0

    def show_status(self, line: str) -> None:
        line = line[: shutil.get_terminal_size().columns - 1]  # A wrapped line would scroll.
        if line or self._width:
            echo(f"\r{line:{self._width}}\r", nl=False)
        self._width = len(line)

    def print_log(self, line: str) -> None:
        self.show_status("")
        echo(line)


@click.command
@argument(
    "data",
    type=PATH_TYPE,
    required=False,
    help="Data sets, or an infrared directory. Without it, generated scenes.",
)
@argument(
    "visible", type=PATH_TYPE, required=False, help="The visible directory, if DATA is infrared."
)
@option("--out", "-o", type=PATH_TYPE, help="The run directory.  [default: runs/RECIPE]")
@option(
    "--recipe", help="fast, fine, edge, paper, or a TOML file.  [default: that of --from, or fast]"
)
@option("--from", "start", help="A model to fine-tune.")
@option(
    "--steps",
    type=click.IntRange(1),
    metavar="N",
    help="Steps in each stage. Raise it to extend a run.",
)
@option(
    "--learning-rate",
    type=click.FloatRange(0),
    metavar="RATE",
    help="The learning rate of every stage.",
)
@option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"]),
    default="auto",
    help="Where the model trains.",
)
@option(
    "--save-every",
    type=click.IntRange(1),
    default=500,
    metavar="N",
    help="Steps between checkpoints.",
)
@option(
    "--workers",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="Processes that prepare batches.",
)
def command(
    data: Path | None,
    visible: Path | None,
    out: Path | None,
    recipe: str | None,
    start: str | None,
    steps: int | None,
    learning_rate: float | None,
    device: str,
    save_every: int,
    workers: int,
) -> None:
    """Train or fine-tune a model. Run it again to resume."""
    from daaf.training.train import train

    status_line = _StatusLine()
    try:
        weights_path = train(
            data,
            visible,
            out=out,
            recipe=recipe,
            start=start,
            steps=steps,
            learning_rate=learning_rate,
            device=device,
            save_every=save_every,
            workers=workers,
            report=status_line.print_log,
            progress=status_line.show_status if sys.stdout.isatty() else None,
        )
    finally:
        status_line.show_status("")
    echo(f"wrote {weights_path}")
