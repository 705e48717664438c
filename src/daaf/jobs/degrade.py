"""Writes a reproducibly degraded copy of a directory, with a record of the severities."""

import json
import os
import zlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from os import PathLike
from pathlib import Path

import numpy as np

from daaf.errors import DaafError, InputError, Parameter
from daaf.io import atomic_write, check_output, list_images, read_photo, read_thermal, write_image
from daaf.radiometry.normalization import normalize_unless_uint8
from daaf.synthetic.degradations import (
    DEGRADATIONS,
    degrade_image,
    sample_paper_severities,
    sample_severities,
)

RECORD_FILENAME = "degradations.json"
FORMAT_VERSION = 1


def degrade_folder(
    folder: str | PathLike[str],
    out: str | PathLike[str],
    faults: Sequence[str] = (),
    seed: int = 0,
    overwrite: bool = False,
) -> dict[str, dict[str, float]]:
    """Write `out/<stem>.png` for each image of a directory, and `out/degradations.json`.

    Args:
        folder: The input directory.
        out: The output directory.
        faults: Degradations of one modality. "NAME" samples a severity for each image, and
            "NAME=LEVEL" fixes it. By default, the paper's mix of noise and stripes is applied.
        seed: The random seed, which is combined with each image's stem.
        overwrite: Replace existing outputs. An input is never replaced.

    Returns:
        The severity of each degradation, by output filename.

    Raises:
        InputError: If an argument is invalid or, after the others are written, an image failed.
        OutputError: If an output exists without `overwrite`.
    """
    requested_severities = dict(map(_parse_degradation, faults))
    if len({DEGRADATIONS[name].modality for name in requested_severities}) > 1:
        names = ", ".join(requested_severities)
        raise InputError(
            t"expected {Parameter('faults')} for either infrared or visible images; got {names}",
            code="mixed_modalities",
        )
    output_paths = _plan_outputs(Path(folder), Path(out), overwrite)
    record_path = Path(out, RECORD_FILENAME)
    check_output(record_path, [], overwrite)

    severities_by_filename, error_messages = {}, []
    pool = ThreadPoolExecutor(os.process_cpu_count())
    try:
        futures = {
            output.name: pool.submit(_degrade_file, source, output, requested_severities, seed)
            for source, output in output_paths.items()
        }
        for filename, future in futures.items():
            try:
                severities_by_filename[filename] = future.result()
            except DaafError as error:
                error_messages.append(str(error))
    finally:
        pool.shutdown(cancel_futures=True)

    record = {"format_version": FORMAT_VERSION, "seed": seed, "levels": severities_by_filename}
    with atomic_write(record_path) as partial_path:
        partial_path.write_text(json.dumps(record, indent=1) + "\n")
    if error_messages:
        failure_count, image_count = len(error_messages), len(output_paths)
        reasons = "; ".join(error_messages)
        raise InputError(
            t"{failure_count} of {image_count} images failed: {reasons}", code="images_failed"
        )
    return severities_by_filename


def _parse_degradation(specification: str) -> tuple[str, float | None]:
    """Parse "NAME" or "NAME=LEVEL" into the name and the severity, which is None if omitted."""
    name, _, text = specification.partition("=")
    if name not in DEGRADATIONS:
        choices = ", ".join(DEGRADATIONS)
        raise InputError(
            t"expected {Parameter('faults')} to be one of {choices}; got {name!r}",
            code="invalid_choice",
        )
    if not text:
        return name, None
    minimum, maximum = DEGRADATIONS[name].severity_limits
    with suppress(ValueError):
        if minimum <= (severity := float(text)) <= maximum:
            return name, severity
    raise InputError(
        t"expected the level of {Parameter('faults')} {name} to be a number between {minimum} and "
        t"{maximum}; got {text!r}",
        code="out_of_range",
    )


def _plan_outputs(
    input_directory: Path, output_directory: Path, overwrite: bool
) -> dict[Path, Path]:
    """Map each input image to its output path, and check that every output may be written."""
    sources = list_images(input_directory)
    if not sources:
        raise InputError(t"no images in {input_directory}", code="no_images")
    if output_directory.exists() and output_directory.samefile(input_directory):
        raise InputError(
            t"{output_directory} is the input directory; expected a separate output directory",
            code="output_is_input",
        )
    output_paths: dict[Path, Path] = {}
    sources_by_stem: dict[str, Path] = {}
    for source in sources:
        # Case-folded, because the output file system may ignore case.
        first_source = sources_by_stem.setdefault(source.stem.casefold(), source)
        if first_source != source:
            output = output_paths[first_source]
            raise InputError(
                t"{first_source} and {source} would both be written to {output}",
                code="output_name_collision",
            )
        output_paths[source] = output_directory / f"{source.stem}.png"
        check_output(output_paths[source], [source], overwrite)
    return output_paths


def _degrade_file(
    source: Path, output: Path, requested_severities: Mapping[str, float | None], seed: int
) -> dict[str, float]:
    """Degrade one image, and return the severities that were applied."""
    # Seeding by stem makes an image's degradation independent of the directory's other files.
    rng = np.random.default_rng([seed, zlib.crc32(os.fsencode(source.stem))])
    names = sorted(requested_severities)
    severities = sample_severities(names, rng) if names else sample_paper_severities(rng)
    severities |= {name: value for name, value in requested_severities.items() if value is not None}
    if any(DEGRADATIONS[name].modality == "visible" for name in names):
        image = read_photo(source).rgb
    else:
        image = normalize_unless_uint8(read_thermal(source))
    write_image(output, degrade_image(image, rng, severities))
    return severities
