"""Output validation and reporting, shared by jobs on directories of images and of clips."""

from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from daaf.errors import DaafError, InputError, OutputError
from daaf.io import Pairing
from daaf.io.atomic import reject_stdout_path, remove_partial_files
from daaf.io.geo.sidecars import get_sidecar_path
from daaf.jobs.pair import ProgressCallback
from daaf.jobs.task import Job, Task, TaskResult, TaskResults


@dataclass
class BatchReport:
    """The status of every input of a directory job.

    Attributes:
        written: The outputs that were written.
        skipped: The outputs that were already up to date.
        errors: The error of each failed pair, by pair name.
        unpaired: The inputs that have no partner.
        unused: A capture's additional files, and files in formats that the job does not read.
        aligned: How each written pair was registered, by pair name.
    """

    written: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    errors: dict[str, DaafError] = field(default_factory=dict)
    unpaired: list[Path] = field(default_factory=list)
    unused: list[Path] = field(default_factory=list)
    aligned: dict[str, str] = field(default_factory=dict)

    @property
    def failed(self) -> dict[str, str]:
        """The message of each of `errors`."""
        return {name: str(error) for name, error in self.errors.items()}

    @property
    def ok(self) -> bool:
        """Whether no pair failed and no input is unpaired."""
        return not self.errors and not self.unpaired


def check_directories(input_directories: list[Path], output_directory: Path) -> None:
    """Check that the inputs are directories, and that the output can be a separate directory."""
    reject_stdout_path(output_directory)
    for path in input_directories:
        if not path.is_dir():
            raise InputError(t"{path} is not a directory", code="not_a_directory")
        if output_directory.exists() and output_directory.samefile(path):
            raise OutputError(
                t"{output_directory} is an input directory; expected a separate output directory",
                code="output_is_input",
            )
    ancestors = output_directory, *output_directory.absolute().parents
    ancestor = next(path for path in ancestors if path.exists())
    if not ancestor.is_dir():
        raise OutputError(
            t"cannot write into {output_directory}: {ancestor} is not a directory",
            code="not_a_directory",
        )


def run_batch(
    job: Job,
    tasks: list[Task],
    pairing: Pairing,
    results: TaskResults,
    progress: ProgressCallback | None,
) -> BatchReport:
    """Validate the output paths, execute the tasks and build the report.

    Args:
        job: The shared parameters.
        tasks: One task for each of `pairing.pairs`. The report follows their order.
        pairing: The input files, including those without a task.
        results: A generator that has not started, and yields each task's result in any order.
        progress: Called with the completed and total task counts.

    Raises:
        OutputError: If an output is an input, or exists without `job.resume` or `job.overwrite`.
    """
    _check_outputs(tasks, pairing, may_exist=job.resume or job.overwrite)
    output_paths = [path for task in tasks for path in (task.output, get_sidecar_path(task.output))]
    remove_partial_files(output_paths)  # Those of a killed run may be what fills the disk.
    results_by_task: dict[Task, TaskResult] = {}
    with closing(results):
        for task, result in results:
            results_by_task[task] = result
            if progress:
                progress(len(results_by_task), len(tasks))
    remove_partial_files(output_paths)  # Those of a worker that was lost during this run.

    report = _report_pairing_problems(pairing)
    for task in tasks:
        result = results_by_task[task]
        if result.error:
            report.errors[task.pair.name] = result.error
        elif result.is_skipped:
            report.skipped.append(task.output)
        else:
            report.written.append(task.output)
        if result.alignment:
            report.aligned[task.pair.name] = result.alignment
    return report


def _check_outputs(tasks: list[Task], pairing: Pairing, may_exist: bool) -> None:
    existing_outputs = [task.output for task in tasks if task.output.exists()]
    if not existing_outputs:
        return
    paired_paths = [path for pair in pairing.pairs for path in (pair.infrared, pair.visible)]
    input_ids = {_get_file_id(path) for path in paired_paths + pairing.unpaired if path.exists()}
    for path in existing_outputs:
        if _get_file_id(path) in input_ids:
            raise OutputError(
                t"{path} is an input, and inputs are never overwritten", code="output_is_input"
            )
    if may_exist:
        return
    path, other_count = existing_outputs[0], len(existing_outputs) - 1
    message = (
        t"output file {path} and {other_count} more already exist"
        if other_count
        else t"output file {path} already exists"
    )
    raise OutputError(message, code="outputs_exist")


def _get_file_id(path: Path) -> tuple[int, int]:
    """Return the device and inode numbers, which are equal for all links to a file."""
    status = path.stat()
    return status.st_dev, status.st_ino


def _report_pairing_problems(pairing: Pairing) -> BatchReport:
    report = BatchReport(unused=pairing.spare)
    for group in pairing.ambiguous:
        paths = ", ".join(map(str, group))
        report.errors[str(group[-1])] = InputError(
            t"{paths} would have the same output name; rename all but one",
            code="output_name_collision",
        )
    ambiguous_paths = {path for group in pairing.ambiguous for path in group}
    report.unpaired = [path for path in pairing.unpaired if path not in ambiguous_paths]
    return report
