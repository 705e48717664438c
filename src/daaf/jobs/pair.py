"""Fuses one pair of still images, from input files to an output file."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Unpack

from daaf.core.contact_sheet import build_comparison
from daaf.core.parallel import run_pair
from daaf.errors import InputError, Parameter
from daaf.fuser import Fuser
from daaf.fusion.registered_pair import RegisteredPair, read_whole
from daaf.io import Photo, atomic_write, check_output
from daaf.io.write import encode_image, get_output_format, write_sidecar
from daaf.jobs.mosaic import check_mosaic_suffix, fuse_mosaic, is_mosaic
from daaf.jobs.provenance import append_provenance_digest
from daaf.settings import SettingsKeywords

ProgressCallback = Callable[[int, int], None]  # Receives the completed count and the total.


@dataclass(frozen=True)
class OutputOptions:
    """Options that change the output file but not the fusion. They enter the provenance digest."""

    compare: bool = False
    strip_metadata: bool = False


@dataclass(frozen=True)
class PairReport:
    """The result of `fuse_file`.

    Attributes:
        output: The path that was written.
        alignment: A short description of how the images were registered.
    """

    output: Path
    alignment: str


def fuse_file(
    infrared: str | PathLike[str],
    visible: str | PathLike[str] | None,
    output: str | PathLike[str],
    *,
    model: str | PathLike[str] = "fast",
    device: str = "auto",
    compare: bool = False,
    strip_metadata: bool = False,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
    **settings: Unpack[SettingsKeywords],
) -> PairReport:
    """Fuse two images or two mosaics, and write the result atomically.

    Args:
        infrared: The thermal file.
        visible: The visible file, or None if `infrared` embeds one or the style needs none.
        output: The file to write. Its suffix selects the format.
        model: A built-in model's name, or a path.
        device: "auto", "cpu" or "cuda".
        compare: Write the infrared, visible and fused images side by side.
        strip_metadata: Omit the visible file's EXIF, XMP, color profile and georeference.
        overwrite: Replace `output` if it exists. An input is never replaced.
        progress: For a mosaic, called with the completed and total row counts.
        **settings: Fields of `Settings`.

    Raises:
        InputError: If an input or a setting is invalid.
        AlignmentError: If the images cannot be registered.
        OutputError: If `output` exists without `overwrite`, or cannot be written.
    """
    output = Path(output)
    check_output(output, [infrared, visible, settings.get("rig")], overwrite)
    get_output_format(output)  # Rejects an unsupported suffix before the model is loaded.
    alignment = write_fused_pair(
        Fuser(model, device, **settings),
        Path(infrared),
        None if visible is None else Path(visible),
        output,
        OutputOptions(compare, strip_metadata),
        progress=progress,
    )
    return PairReport(output, alignment)


def write_fused_pair(
    fuser: Fuser,
    infrared: Path,
    visible: Path | None,
    output: Path,
    options: OutputOptions,
    digest: str | None = None,
    progress: ProgressCallback | None = None,
    must_register: bool = False,
) -> str:
    """Fuse a pair into `output`, which the caller has validated with `check_output`.

    `must_register` is as for `Fuser.load_pair`.

    Returns:
        The description of the registration. If `digest` is given, the file ends with it.
    """
    if visible and is_mosaic(infrared, visible):
        return _write_mosaic_pair(fuser, infrared, visible, output, options, digest, progress)
    load_pair = partial(fuser.load_pair, infrared, visible, must_register=must_register)
    pair, _ = run_pair(load_pair, fuser.model.warm_up)
    result = _render_output(fuser, pair, options)
    encoded = encode_image(output, result.rgb, result)
    with atomic_write(output) as partial_path:
        partial_path.write_bytes(encoded)
        if digest:
            append_provenance_digest(partial_path, digest)
        write_sidecar(output, result)
    return str(pair.alignment)


def _render_output(fuser: Fuser, pair: RegisteredPair, options: OutputOptions) -> Photo:
    result = fuser.render_pair(pair)
    if options.compare:
        thermal_image = fuser.create_renderer(pair).read_normalized_thermal()
        visible_image, _ = read_whole(pair.visible)
        result = Photo(build_comparison(thermal_image, visible_image, result.rgb), result.metadata)
    return Photo(result.rgb, valid=result.valid) if options.strip_metadata else result


def _write_mosaic_pair(
    fuser: Fuser,
    infrared: Path,
    visible: Path,
    output: Path,
    options: OutputOptions,
    digest: str | None,
    progress: ProgressCallback | None,
) -> str:
    if options.compare:
        raise InputError(
            t"{visible} is a mosaic, which is too large for {Parameter('compare')}",
            code="mosaic_comparison",
        )
    check_mosaic_suffix(output)
    # `fuse_mosaic` is atomic by itself; a digest must be appended before the final rename.
    with atomic_write(output) if digest else nullcontext(output) as path:
        alignment = fuse_mosaic(
            fuser,
            infrared,
            visible,
            path,
            strip_metadata=options.strip_metadata,
            overwrite=True,
            progress=progress,
        )
        if digest:
            append_provenance_digest(path, digest)
    return alignment
