"""`daaf align`: estimates a rig from one pair, from point correspondences or from directories."""

from pathlib import Path
from typing import TYPE_CHECKING

import click
from click import argument, option

from daaf.cli.options import PATH_TYPE, add_flag, check_inputs_exist, check_same_input_kind
from daaf.cli.terminal import print_line
from daaf.errors import InputError, OutputError, Parameter

if TYPE_CHECKING:
    from daaf.align import Alignment, Rig
    from daaf.align.sources import ImagePair
    from daaf.io import Pair


@click.command
@argument(
    "infrared",
    type=PATH_TYPE,
    metavar="IR",
    help="Thermal image or directory; or a FLIR file or a drone's directory.",
)
@argument(
    "visible", type=PATH_TYPE, required=False, metavar="[VI]", help="Visible image or directory."
)
@option(
    "--output", "-o", type=PATH_TYPE, required=True, metavar="RIG.json", help="The rig to write."
)
@option(
    "--points",
    type=PATH_TYPE,
    metavar="FILE",
    help="Fit matching points: lines of infrared x, y and visible x, y, in pixels.",
)
@option(
    "--overlay",
    type=PATH_TYPE,
    metavar="IMAGE",
    help="Also draw the thermal edges on the visible image.",
)
@add_flag("--overwrite", "Replace existing outputs.")
def command(
    infrared: Path,
    visible: Path | None,
    output: Path,
    points: Path | None,
    overlay: Path | None,
    overwrite: bool,
) -> None:
    """Align two cameras, and save the result for daaf fuse --rig."""
    from daaf import align
    from daaf.align.sources import ImagePair
    from daaf.core.geometry import get_image_size
    from daaf.io import write_image

    _check_inputs(infrared, visible)
    pairs = _find_pairs(infrared, visible) if infrared.is_dir() else []
    pair_paths = [path for pair in pairs for path in (pair.infrared, pair.visible)]
    _check_outputs(output, overlay, [infrared, visible, points, *pair_paths], overwrite)
    if not pairs:
        images = ImagePair.read(infrared, visible)
        alignment = _register_by_points(images, points) if points else _register_by_search(images)
    elif points:
        raise InputError(
            t"{Parameter('points')} applies to one pair; got the directory {infrared}",
            code="option_not_applicable",
        )
    else:
        alignment, example_pair = _register_directory_pairs(pairs)
        if overlay:
            images = ImagePair.read(example_pair.infrared, example_pair.visible)
    rig = alignment.rig or align.Rig.identity(get_image_size(images.infrared))
    if overlay:
        write_image(overlay, align.overlay(rig, images.infrared, images.visible.rgb))
    rig.save(output)
    print_line(f"{output}: {alignment}; {_describe_rig(rig)}")


def _describe_rig(rig: Rig) -> str:
    x, y = rig.center
    parts = [
        f"scale {rig.scale:.4g}",
        f"rotation {rig.rotation_degrees:+.2f} degrees",
        f"center ({x:.1f}, {y:.1f})",
    ]
    if rig.lens:
        parts.append(f"lens distortion {rig.lens:+.3f}")
    return ", ".join(parts)


def _check_inputs(infrared: Path, visible: Path | None) -> None:
    from daaf.io.video import is_video

    check_inputs_exist(infrared, visible)
    for path in filter(None, (infrared, visible)):
        if is_video(path):
            raise InputError(
                t"{path} is a clip; save some frames of both clips, and align those",
                code="clip_not_supported",
            )
    check_same_input_kind(infrared, visible)


def _find_pairs(infrared: Path, visible: Path | None) -> list[Pair]:
    from daaf.io import pair_camera_folder, pair_folders

    pairing = pair_folders(infrared, visible) if visible else pair_camera_folder(infrared)
    if not pairing.pairs:
        raise InputError(
            t"no image in {infrared} has a partner; images are paired by filename", code="no_pairs"
        )
    return pairing.pairs


def _check_outputs(
    output: Path, overlay: Path | None, inputs: list[Path | None], overwrite: bool
) -> None:
    from daaf.io import check_output
    from daaf.io.pairing.listing import IMAGE_SUFFIXES
    from daaf.io.write import get_output_format

    check_output(output, inputs, overwrite)
    if output.suffix.lower() in IMAGE_SUFFIXES:
        raise OutputError(
            t"expected a JSON file for the rig; got {output}; "
            t"{Parameter('overlay')} writes an image",
            code="invalid_rig_suffix",
        )
    if overlay:
        get_output_format(overlay)  # Rejects an unsupported suffix before the search.
        check_output(overlay, inputs, overwrite)


def _register_by_points(images: ImagePair, points_path: Path) -> Alignment:
    from daaf.align import Alignment, RegistrationMethod, rig_from_points
    from daaf.align.points_file import read_points
    from daaf.core.geometry import get_image_size

    sizes = get_image_size(images.infrared), get_image_size(images.visible.rgb)
    return Alignment(rig_from_points(read_points(points_path), *sizes), RegistrationMethod.POINTS)


def _register_by_search(images: ImagePair) -> Alignment:
    from daaf.align import RegistrationMethod, align_pair

    alignment = align_pair(images.thermal, images.visible, search=True)
    if alignment.how is RegistrationMethod.TAGS:
        print_line("too few edges in common to refine the camera's tags; kept them", to_stderr=True)
    return alignment


def _register_directory_pairs(pairs: list[Pair]) -> tuple[Alignment, Pair]:
    """Estimate one rig from many pairs. Also returns a pair to draw the overlay on."""
    from daaf.align import Alignment, RegistrationMethod
    from daaf.align.sources import register_pairs

    result = register_pairs(pairs)
    for reason in result.unreadable:
        print_line(f"skipped: {reason}", to_stderr=True)
    for pair in result.unconfirmed:
        print_line(f"does not confirm the rig: {pair.name}", to_stderr=True)
    used_pairs = result.confirmed + result.unconfirmed
    print_line(
        f"used {len(used_pairs)} of {len(pairs)} pairs; {len(result.confirmed)} confirm the rig"
    )
    method = RegistrationMethod.SEARCH if result.confirmed else RegistrationMethod.TAGS
    return Alignment(result.rig, method), used_pairs[0]
