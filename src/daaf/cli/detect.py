"""`daaf detect`: runs an object detector, and reports average precision."""

from pathlib import Path

import click
from click import argument, option

from daaf.cli.options import PATH_TYPE, add_flag
from daaf.cli.table import print_table
from daaf.cli.terminal import show_progress_bar
from daaf.errors import InputError


@click.command
@argument(
    "sources",
    type=PATH_TYPE,
    nargs=-1,
    required=True,
    metavar="IMAGES...",
    help="Directories, or single images, to compare.",
)
@option(
    "--labels",
    type=PATH_TYPE,
    metavar="PATH",
    help="COCO .json, or a directory of VOC .xml: report AP against it.",
)
@option(
    "--output",
    "-o",
    type=PATH_TYPE,
    metavar="DIR",
    help="Write the images with their boxes to this directory.",
)
@option(
    "--csv", type=PATH_TYPE, metavar="FILE", help="Write a row for each box above the threshold."
)
@option(
    "--coco",
    type=PATH_TYPE,
    metavar="FILE.json",
    help="Write every box as COCO predictions; one file per directory.",
)
@option(
    "--model",
    default="facebook/detr-resnet-50",
    metavar="NAME",
    help="A Hugging Face detector's name or directory.",
)
@option("--device", default="auto", metavar="NAME", help="auto, cpu or cuda.")
@option(
    "--threshold",
    type=click.FloatRange(0, 1),
    default=0.5,
    metavar="0..1",
    help="The minimum confidence of a box that is drawn, listed and counted.",
)
@add_flag("--overwrite", "Replace existing outputs.")
def command(
    sources: tuple[Path, ...],
    labels: Path | None,
    output: Path | None,
    csv: Path | None,
    coco: Path | None,
    model: str,
    device: str,
    threshold: float,
    overwrite: bool,
) -> None:
    """Find objects in images, draw them, and compare directories by average precision."""
    if not (labels or output or csv or coco):
        raise InputError(
            t"give -o DIR to draw boxes, --labels to score them, or --csv or --coco to export them",
            code="output_required",
        )
    from daaf.evaluation.detection import detect_folders
    from daaf.evaluation.scores import format_score

    with show_progress_bar("images") as progress:
        result = detect_folders(
            *sources,
            labels=labels,
            output=output,
            csv=csv,
            coco=coco,
            model=model,
            device=device,
            threshold=threshold,
            overwrite=overwrite,
            progress=progress,
        )
    rows = [["folder", "images", "found", *(("AP", "AP50", "AP75") if labels else ())]]
    for name, boxes_by_image in result.boxes.items():
        precisions = map(format_score, result.precision.get(name, ()))
        rows.append([name, str(len(boxes_by_image)), str(result.found[name]), *precisions])
    print_table(rows, result.notes, result.errors)
