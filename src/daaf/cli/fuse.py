"""`daaf fuse`: selects the job for the given inputs and output, and prints its report."""

import logging
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click import argument

from daaf.cli.errors import format_error
from daaf.cli.options import (
    PATH_TYPE,
    GroupedCommand,
    add_flag,
    add_option,
    add_settings_options,
    check_inputs_exist,
    check_same_input_kind,
)
from daaf.cli.terminal import print_line, show_progress_bar
from daaf.errors import InputError, Parameter

if TYPE_CHECKING:
    from daaf.jobs.batch import BatchReport


@click.command(cls=GroupedCommand)
@argument(
    "infrared",
    type=PATH_TYPE,
    metavar="IR",
    help="Thermal image, clip or directory; or a FLIR file or a drone's directory.",
)
@argument(
    "visible",
    type=PATH_TYPE,
    required=False,
    metavar="[VI]",
    help="Visible image, clip or directory.",
)
@add_option(
    "--output",
    "-o",
    type=PATH_TYPE,
    required=True,
    metavar="OUT",
    help="The image, .mp4 file or directory to write.",
    group="Output",
)
@add_option(
    "--format",
    metavar="SUFFIX",
    help="File type in an output directory: png (default), jpg, tif, webp, bmp or mp4.",
    group="Output",
)
@add_flag("--compare", "Write the thermal, visible and fused images side by side.", group="Output")
@add_flag(
    "--strip-metadata", "Omit EXIF (with GPS), XMP, color profile and georeference.", group="Output"
)
@add_flag("--overwrite", "Replace existing outputs.", group="Output")
@add_settings_options()
@add_flag("--recursive", "Include subdirectories.", group="Directories")
@add_flag("--resume", "Fuse only what is missing or out of date.", group="Directories")
@add_option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.", group="Directories")
@add_option(
    "--offset",
    type=float,
    metavar="SECONDS",
    help="How much later the thermal clip starts.",
    group="Video",
)
@add_option(
    "--fps",
    type=float,
    metavar="RATE",
    help="The frame rate of image sequences and TIFF stacks.",
    group="Video",
)
@add_option(
    "--split",
    metavar="SIDE",
    help="IR contains both videos, with the thermal one at the left, right, top or bottom.",
    group="Video",
)
@add_option(
    "--model",
    default="fast",
    metavar="NAME",
    help="fast, fine, edge, paper or a path.",
    group="Model",
)
@add_option("--device", default="auto", metavar="NAME", help="auto, cpu or cuda.", group="Model")
def command(infrared: Path, visible: Path | None, output: Path, **options: Any) -> None:
    """Fuse two images, directories or clips. A FLIR file or a thermogram needs only IR."""
    from daaf.io.video import is_video

    check_inputs_exist(infrared, visible)
    if is_video(output):
        _reject_options(
            options, "an output directory", "format", "recursive", "resume", "scheduler"
        )
        _fuse_clip(infrared, visible, output, **options)
    elif infrared.is_dir() and _is_clip_job(
        infrared, output, options["format"], options["recursive"]
    ):
        _reject_options(options, "directories of images", "scheduler")
        _reject_options(options, "image sequences", "fps")
        _fuse_clip_directories(infrared, visible, output, **options)
    else:
        _reject_options(options, "a video output (-o OUT.mp4)", "offset", "fps", "split")
        check_same_input_kind(infrared, visible)
        if infrared.is_dir():
            _fuse_image_directories(infrared, visible, output, **options)
        else:
            _reject_options(options, "directories", "recursive", "resume", "scheduler")
            _fuse_image(infrared, visible, output, **options)


def _reject_options(options: dict[str, Any], purpose: str, *names: str) -> None:
    """Remove `names` from `options`, and raise `InputError` if the user passed one of them."""
    for name in names:
        value = options.pop(name)
        if value is not None and value is not False:
            raise InputError(
                t"{Parameter(name)} is only for {purpose}", code="option_not_applicable"
            )


def _is_clip_job(directory: Path, output: Path, format: str | None, recursive: bool) -> bool:
    from daaf.io.video import contains_only_clips

    if format:
        return format.lower().lstrip(".") == "mp4"
    return contains_only_clips(directory, recursive, output)


def _resolve_output_path(output: Path, source: Path, format: str | None) -> Path:
    """Return `output` if it names a file, or else the file in it with the stem of `source`."""
    from daaf.io.write import get_format_suffix, get_output_format

    if output.is_dir() or not output.suffix:
        return output / (source.stem + get_format_suffix(format or "png"))
    output_format = get_output_format(output)
    if format and get_output_format(output.with_suffix(get_format_suffix(format))) != output_format:
        raise InputError(
            t"{Parameter('format')} {format} does not match the suffix of {output}",
            code="format_mismatch",
        )
    return output


def _fuse_image(
    infrared: Path, visible: Path | None, output: Path, format: str | None, **options: Any
) -> None:
    from daaf.jobs.pair import fuse_file

    output = _resolve_output_path(output, visible or infrared, format)
    with show_progress_bar("rows") as progress:  # Only a mosaic reports progress.
        report = fuse_file(infrared, visible, output, progress=progress, **options)
    print_line(report.alignment, to_stderr=True)
    print_line(output)  # Standard output contains only the path, for scripts.


def _fuse_image_directories(
    infrared: Path, visible: Path | None, output: Path, format: str | None, **options: Any
) -> None:
    from daaf.jobs.folders import fuse_folders

    if options["scheduler"]:
        logging.disable(logging.ERROR)  # Dask logs a traceback for each error that we report.
    with show_progress_bar("pairs") as progress:
        report = fuse_folders(
            infrared, visible, output, format=format or "png", progress=progress, **options
        )
    _print_directory_report(report, output)


def _fuse_clip_directories(
    infrared: Path, visible: Path | None, output: Path, offset: float | None, **options: Any
) -> None:
    from daaf.jobs.clips import fuse_clips

    del options["format"], options["strip_metadata"]  # Outputs are MP4, and inherit no metadata.
    notes: list[str] = []
    with show_progress_bar("clips") as progress:
        report = fuse_clips(
            infrared,
            visible,
            output,
            offset=offset or 0.0,
            progress=progress,
            note=notes.append,
            **options,
        )
    for note in notes:
        print_line(note, to_stderr=True)
    _print_directory_report(report, output)


def _fuse_clip(
    infrared: Path,
    visible: Path | None,
    output: Path,
    *,
    offset: float | None,
    fps: float | None,
    split: str | None,
    compare: bool,
    overwrite: bool,
    **fuser_options: Any,
) -> None:
    from daaf.fuser import Fuser
    from daaf.io import check_output
    from daaf.jobs.video import Interrupted, fuse_video

    del fuser_options["strip_metadata"]  # A video inherits no metadata.
    check_output(output, [infrared, visible, fuser_options["rig"]], overwrite)
    fuser = Fuser(**fuser_options)
    try:
        with show_progress_bar("frames") as progress:
            report = fuse_video(
                fuser,
                infrared,
                visible,
                output,
                offset=offset or 0.0,
                fps=fps,
                split=split,
                compare=compare,
                overwrite=overwrite,
                progress=progress,
            )
    except Interrupted as interruption:
        print_line(interruption, to_stderr=True)
        raise
    for note in report.notes:
        print_line(note, to_stderr=True)
    print_line(f"{report.frames} frames written to {output}, {report.alignment}")


def _print_directory_report(report: BatchReport, output_directory: Path) -> None:
    """Print the problems to stderr and a summary to stdout. Exit with 1 unless `report.ok`."""
    for name, error in report.errors.items():
        print_line(f"failed: {name}: {format_error(error)}", to_stderr=True)
    for path in report.unpaired:
        print_line(f"no partner: {path}", to_stderr=True)
    for path in report.unused:
        print_line(f"not used: {path}", to_stderr=True)
    if report.aligned:
        # The most common registration is summarized, and only the exceptions are listed.
        [(common_alignment, pair_count)] = Counter(report.aligned.values()).most_common(1)
        for name, alignment in report.aligned.items():
            if alignment != common_alignment:
                print_line(f"{name}: {alignment}")
        print_line(f"{pair_count} {common_alignment}")
    groups = {"up to date": report.skipped, "failed": report.errors, "unpaired": report.unpaired}
    counts = [f"{len(items)} {label}" for label, items in groups.items() if items]
    print_line(", ".join([f"{len(report.written)} written to {output_directory}", *counts]))
    if not report.ok:
        raise SystemExit(1)
