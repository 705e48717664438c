"""`daaf export`: exports a model to ONNX."""

import re
from pathlib import Path
from typing import Any

import click
from click import argument, option

from daaf.cli.options import PATH_TYPE, add_flag
from daaf.cli.terminal import print_line


def _parse_size(context: object, parameter: object, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d{1,9})[xX](\d{1,9})", text)):
        raise click.BadParameter(f"expected WIDTHxHEIGHT, as in 640x480; got {text!r}")
    return int(match[1]), int(match[2])


@click.command
@argument("model", help="A built-in name, a training run's directory or a safetensors file.")
@option(
    "--out",
    "-o",
    type=PATH_TYPE,
    required=True,
    help="The model directory to write, or with --whole the file.",
)
@add_flag("--whole", "Write one end-to-end graph, which runs without DAAF.")
@option("--size", metavar="WxH", callback=_parse_size, help="For edge: the frames' fixed size.")
@option("--rig", type=PATH_TYPE, metavar="RIG.json", help="For edge: a rig from daaf align.")
@option(
    "--range",
    type=(float, float),
    metavar="LOW HIGH",
    help="For edge: take 16-bit counts, and show these as coldest and hottest.",
)
@option("--recipe", help="The TOML recipe, for a custom network.")
@add_flag("--overwrite", "Replace an existing export.")
def command(model: str, out: Path, overwrite: bool, **options: Any) -> None:
    """Export trained weights to ONNX, for --model PATH or for your own program."""
    from daaf.jobs.export import export

    print_line(f"wrote {export(model, out, overwrite, **options)}")
