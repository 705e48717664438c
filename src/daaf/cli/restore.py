"""`daaf restore`: restores the thermal and the visible image without fusing them."""

from pathlib import Path
from typing import Any

import click
from click import argument, option

from daaf.cli.options import PATH_TYPE, add_flag, add_settings_options
from daaf.cli.terminal import print_line


@click.command
@argument("infrared", type=PATH_TYPE, help="The thermal image.")
@argument("visible", type=PATH_TYPE, required=False, help="The visible image.")
@option(
    "--out",
    "-o",
    type=PATH_TYPE,
    required=True,
    help="The directory for infrared.png and visible.png.",
)
@add_flag("--figure", "Also draw the paper model's decomposition.")
@option(
    "--upscale",
    type=int,
    default=1,
    metavar="1|4",
    help="Enlarge the thermal image by super-resolution.",
)
@option(
    "--model", help="paper, fast, fine, or a path.", show_default="paper; fine with --upscale 4"
)
@option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"]),
    default="auto",
    help="Where the model runs.",
)
@add_flag("--overwrite", "Replace existing outputs.")
@add_settings_options("brighten", "denoise", "range", "black_hot", "mend")
def command(
    infrared: Path,
    visible: Path | None,
    out: Path,
    figure: bool,
    upscale: int,
    model: str | None,
    device: str,
    overwrite: bool,
    **settings: Any,
) -> None:
    """Denoise or upscale the thermal image, and brighten the visible one, without fusing."""
    from daaf.io import check_output, write_image
    from daaf.jobs.restore import restore

    names = ["infrared", *(["visible"] if visible else []), *(["figure"] if figure else [])]
    output_paths = {name: out / f"{name}.png" for name in names}
    for path in output_paths.values():
        check_output(path, [infrared, visible or infrared], overwrite)
    restored = restore(infrared, visible, model, figure, upscale=upscale, device=device, **settings)
    for name, path in output_paths.items():
        write_image(path, getattr(restored, name))
        print_line(f"wrote {path}")
