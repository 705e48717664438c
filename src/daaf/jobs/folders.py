"""Fuses directories of still image pairs."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Unpack

from daaf.errors import InputError, require_extra
from daaf.io import Pairing, pair_camera_folder, pair_folders
from daaf.io.pairing.listing import IMAGE_SUFFIXES, list_unused_files
from daaf.io.video import VIDEO_SUFFIXES
from daaf.io.write import get_format_suffix
from daaf.jobs.batch import BatchReport, check_directories, run_batch
from daaf.jobs.config import DEFAULT_BATCH_CONFIG, BatchConfig
from daaf.jobs.consensus import run_with_consensus
from daaf.jobs.pair import OutputOptions, ProgressCallback
from daaf.jobs.task import Job, Task, TaskResults
from daaf.jobs.thread_pool import run_on_threads
from daaf.settings import Settings, SettingsKeywords
from daaf.thermography.thermal_only import (
    add_thermal_only_files,
    is_thermal_only,
    is_visible_filename,
)


def fuse_folders(
    infrared: str | PathLike[str],
    visible: str | PathLike[str] | None,
    output: str | PathLike[str],
    *,
    model: str | PathLike[str] = "fast",
    device: str = "auto",
    format: str = "png",
    compare: bool = False,
    strip_metadata: bool = False,
    recursive: bool = False,
    resume: bool = False,
    overwrite: bool = False,
    scheduler: str | None = None,
    progress: ProgressCallback | None = None,
    config: BatchConfig = DEFAULT_BATCH_CONFIG,
    **settings: Unpack[SettingsKeywords],
) -> BatchReport:
    """Pair the images of one or two directories by filename, and fuse each pair.

    Args:
        infrared: The directory of thermal images, or one camera's directory with both kinds.
        visible: The directory of visible images, or None for one camera's directory.
        output: The output directory. It must not be an input directory.
        model: A built-in model's name, or a path.
        device: "auto", "cpu" or "cuda".
        format: The suffix of the outputs: "png", "jpg", "tif", "webp" or "bmp".
        compare: Write the infrared, visible and fused images side by side.
        strip_metadata: Omit the visible file's EXIF, XMP, color profile and georeference.
        recursive: Include subdirectories, and mirror them under `output`.
        resume: Keep the outputs that are up to date, and replace the outdated ones.
        overwrite: Replace existing outputs.
        scheduler: The address of a Dask scheduler. By default, local threads are used.
        progress: Called with the completed and total pair counts.
        config: Memory limits and cluster timeouts.
        **settings: Fields of `Settings`.

    Returns:
        The status of every input. A pair that fails is recorded there, and the job continues.

    Raises:
        InputError: If a setting is invalid, or the directories contain no images.
        OutputError: If outputs exist without `resume` or `overwrite`, or the disk is full.
    """
    job = Job(
        model=model if isinstance(model, str) else Path(model),
        device=device,
        settings=Settings().with_overrides(settings),
        output_options=OutputOptions(bool(compare), bool(strip_metadata)),
        resume=resume,
        overwrite=overwrite,
    )
    output_directory, suffix = Path(output), get_format_suffix(format)
    input_directories = [Path(path) for path in (infrared, visible) if path is not None]
    check_directories(input_directories, output_directory)
    pairing = _find_pairs(input_directories, output_directory, recursive)
    if visible is None and job.settings.style == Settings.style and _has_only_thermal(pairing):
        job = replace(job, settings=replace(job.settings, style="thermogram"))
    if is_thermal_only(visible, job.settings):
        pairing = add_thermal_only_files(pairing, input_directories[0])

    def run_tasks(tasks: list[Task]) -> TaskResults:
        if scheduler is None:
            return run_on_threads(job, tasks, config)
        require_extra("cluster", "dask", "distributed")
        from daaf.jobs.cluster import run_on_cluster

        return run_on_cluster(job, tasks, scheduler, config)

    tasks = [Task(pair, output_directory / (pair.name + suffix)) for pair in pairing.pairs]
    results = run_with_consensus(tasks, run_tasks, config, job.settings.is_thermogram)
    return run_batch(job, tasks, pairing, results, progress)


def _has_only_thermal(pairing: Pairing) -> bool:
    """If any file has a partner, or is a visible image, then an unpaired file has lost its own."""
    return not (pairing.pairs or any(map(is_visible_filename, pairing.unpaired)))


def _find_pairs(input_directories: list[Path], output_directory: Path, recursive: bool) -> Pairing:
    """Pair the images. `output_directory` is excluded, as it may lie inside an input directory."""
    excluded = [output_directory]
    if len(input_directories) == 2:
        pairing = pair_folders(input_directories[0], input_directories[1], recursive, excluded)
    else:
        pairing = pair_camera_folder(input_directories[0], recursive, excluded)
    pairing.spare += list_unused_files(
        input_directories, recursive, excluded, IMAGE_SUFFIXES, VIDEO_SUFFIXES
    )
    if pairing.pairs or pairing.unpaired:
        return pairing
    directories = " or ".join(map(str, input_directories))
    message = t"no images in {directories}"
    if pairing.spare:
        path, file_count = pairing.spare[0], len(pairing.spare)
        message += t"; files in other formats: {file_count}, starting at {path}"
    raise InputError(message, code="no_images" if recursive else "no_images_at_top_level")
