"""Batch fusion of directories of video files."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Unpack, override

from daaf.errors import InputError, Parameter
from daaf.fuser import Fuser
from daaf.io import Pair, Pairing, atomic_write, list_images, pair_folders
from daaf.io.pairing.listing import list_unused_files
from daaf.io.video import VIDEO_SUFFIXES
from daaf.io.video.split import check_split_side
from daaf.jobs.batch import BatchReport, check_directories, run_batch
from daaf.jobs.pair import OutputOptions, ProgressCallback
from daaf.jobs.task import Job, Task, TaskResults, run_task
from daaf.jobs.video import fuse_video
from daaf.settings import Settings, SettingsKeywords
from daaf.thermography.thermal_only import is_thermal_only

_MP4_BOX_HEADER_SIZE = 8


@dataclass(frozen=True)
class _ClipJob(Job):
    offset: float
    split: str | None
    on_note: Callable[[str], None] = field(compare=False)

    @property
    @override
    def digest_parameters(self) -> str:
        return f"{super().digest_parameters} {self.offset} {self.split}"

    @override
    def write_output(self, fuser: Fuser, task: Task, visible: Path | None, digest: str, /) -> str:
        # `fuse_video` keeps an interrupted clip, which would look complete among the others.
        with atomic_write(task.output) as temporary_path:
            report = fuse_video(
                fuser,
                task.pair.infrared,
                visible,
                temporary_path,
                offset=self.offset,
                split=self.split,
                compare=self.output_options.compare,
            )
            _append_free_box(temporary_path, digest.encode())
        for note in report.notes:
            self.on_note(f"{task.pair.name}: {note}")
        return report.alignment


def fuse_clips(
    infrared: str | PathLike[str],
    visible: str | PathLike[str] | None,
    output: str | PathLike[str],
    *,
    model: str | PathLike[str] = "fast",
    device: str = "auto",
    offset: float = 0.0,
    split: str | None = None,
    compare: bool = False,
    recursive: bool = False,
    resume: bool = False,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
    note: Callable[[str], None] = lambda _: None,
    **settings: Unpack[SettingsKeywords],
) -> BatchReport:
    """Fuse each pair of video files into one MP4. A clip that fails does not stop the others.

    The arguments that are not listed are those of `fuse_folders`.

    Args:
        infrared: The directory of thermal clips.
        visible: The directory of visible clips. Pass None if the filenames in `infrared` identify
            both modalities, with `split`, or for thermograms.
        output: The output directory.
        offset: As for `fuse_video`. It applies to every pair.
        split: As for `fuse_video`.
        note: Called with each of `fuse_video`'s notes, prefixed with the pair's name.
    """
    job_settings, output_directory = Settings().with_overrides(settings), Path(output)
    directories = [Path(directory) for directory in (infrared, visible) if directory is not None]
    check_directories(directories, output_directory)
    if split is not None:
        check_split_side(split)
        if visible is not None or offset:
            raise InputError(
                t"{Parameter('split')} takes one directory of clips, and no {Parameter('offset')}",
                code="split_conflict",
            )

    pairing = pair_folders(
        directories[0], directories[-1], recursive, [output_directory], VIDEO_SUFFIXES
    )
    if split or (is_thermal_only(visible, job_settings) and not pairing.pairs):
        pairing = _pair_each_clip_with_itself(directories[0], recursive, output_directory)
    if not pairing.pairs and not pairing.unpaired:
        directory_names = " or ".join(map(str, directories))
        raise InputError(t"no clips in {directory_names}", code="no_clips")
    pairing.spare += list_unused_files(directories, recursive, [output_directory], VIDEO_SUFFIXES)

    tasks = [Task(pair, output_directory / f"{pair.name}.mp4") for pair in pairing.pairs]
    job = _ClipJob(
        model=model if isinstance(model, str) else Path(model),
        device=device,
        settings=job_settings,
        output_options=OutputOptions(compare, strip_metadata=False),
        resume=resume,
        overwrite=overwrite,
        offset=offset,
        split=split,
        on_note=note,
    )
    return run_batch(job, tasks, pairing, _run_sequentially(job, tasks), progress)


def _pair_each_clip_with_itself(
    directory: Path, recursive: bool, output_directory: Path
) -> Pairing:
    """Clips that differ only in their suffix would share an output, so they are ambiguous."""
    paths_by_name: dict[str, list[Path]] = defaultdict(list)
    for path in list_images(directory, recursive, [output_directory], VIDEO_SUFFIXES):
        paths_by_name[path.relative_to(directory).with_suffix("").as_posix()].append(path)
    pairs = [
        Pair(name, path, path) for name, (path, *others) in paths_by_name.items() if not others
    ]
    collisions = [paths for paths in paths_by_name.values() if len(paths) > 1]
    return Pairing(pairs, [path for paths in collisions for path in paths], collisions)


def _run_sequentially(job: Job, tasks: list[Task]) -> TaskResults:
    """One clip already uses all cores, and only the main thread receives SIGINT."""
    fuser = job.load_fuser(threads=None)
    for task in tasks:
        yield task, run_task(job, fuser, task)


def _append_free_box(path: Path, payload: bytes) -> None:
    """Append `payload` to an MP4 file in a `free` box, which players ignore."""
    box_size = _MP4_BOX_HEADER_SIZE + len(payload)
    with path.open("ab") as file:
        file.write(box_size.to_bytes(4, "big") + b"free" + payload)
