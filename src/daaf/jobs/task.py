"""One pair of a directory job, as executed by a local thread or a cluster worker."""

import errno
import json
from collections.abc import Generator
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from daaf.align import Alignment, RegistrationMethod, Rig
from daaf.errors import DaafError, InputError, ModelError, OutputError
from daaf.fuser import Fuser
from daaf.io import Pair, check_output
from daaf.io.geo.sidecars import list_input_files
from daaf.jobs.pair import OutputOptions, write_fused_pair
from daaf.jobs.provenance import compute_provenance_digest, read_provenance_digest
from daaf.settings import Settings

_STORAGE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


class Task(NamedTuple):
    """One pair and its output path.

    Attributes:
        pair: The input files. Both paths are equal if one file is the whole input.
        output: The file to write.
        consensus_rig: The rig of the directory's other pairs, if this one failed to register.
        must_register: False once a thermogram has no other way to a rig, and omits its edges.
    """

    pair: Pair
    output: Path
    consensus_rig: Rig | None = None
    must_register: bool = True

    def to_absolute(self) -> Task:
        """Return a copy with absolute paths, for a worker in another working directory."""
        pair = Pair(self.pair.name, self.pair.infrared.absolute(), self.pair.visible.absolute())
        return self._replace(pair=pair, output=self.output.absolute())


@dataclass(frozen=True)
class TaskResult:
    """The result of one task.

    Attributes:
        is_skipped: Whether the output was already up to date.
        error: The cause of the failure, or None on success.
        alignment: How the pair was registered, if an output was written.
        digest: The provenance digest at the end of the output, on success.
    """

    is_skipped: bool = False
    error: DaafError | None = None
    alignment: str | None = field(default=None, compare=False)
    digest: str | None = field(default=None, compare=False)


type TaskResults = Generator[tuple[Task, TaskResult]]


@dataclass(frozen=True)
class Job:
    """The parameters that all tasks of a directory job share. It is pickled to cluster workers."""

    model: str | Path
    device: str
    settings: Settings
    output_options: OutputOptions
    resume: bool
    overwrite: bool

    def load_fuser(self, threads: int | None) -> Fuser:
        return Fuser(self.model, self.device, threads, **vars(self.settings))

    @property
    def digest_parameters(self) -> str:
        """The options that affect an output beyond the inputs and the fuser, as canonical JSON.

        Disabled options are omitted, so adding an option does not invalidate existing outputs.
        """
        enabled = {name: value for name, value in asdict(self.output_options).items() if value}
        return json.dumps(enabled, sort_keys=True)

    def write_output(self, fuser: Fuser, task: Task, visible: Path | None, digest: str, /) -> str:
        """Write `task.output`, ending with `digest`, and describe the registration."""
        if task.consensus_rig:
            fuser = fuser.with_settings(rig=task.consensus_rig, align=False)
        alignment = write_fused_pair(
            fuser,
            task.pair.infrared,
            visible,
            task.output,
            self.output_options,
            digest,
            must_register=task.must_register,
        )
        if task.consensus_rig:
            return str(Alignment(task.consensus_rig, RegistrationMethod.CONSENSUS))
        return alignment


def run_task(job: Job, fuser: Fuser, task: Task) -> TaskResult:
    """Bring `task.output` up to date. An error that affects only this pair is in the result.

    Raises:
        ModelError: If the model fails, as it would for every other pair.
        OutputError: If the output file system is full or read-only.
    """
    try:
        return _update_output(job, fuser, task)
    except ModelError:
        raise
    except DaafError as error:
        cause_errno = getattr(error.__cause__, "errno", None)
        if isinstance(error, OutputError) and cause_errno in _STORAGE_ERRNOS:
            raise OutputError(t"{error}", code="output_storage_error") from error
        # The copy has no traceback, whose frames would keep the pair's images in memory.
        return TaskResult(error=deepcopy(error))
    except OSError as error:
        reason = str(error)
        return TaskResult(error=DaafError(t"{reason}", code="os_error"))
    except Exception as error:  # A dependency's failure on one pair must not abort the job.
        reason = " ".join(f"{type(error).__name__}: {error}".split())
        return TaskResult(error=DaafError(t"{reason}", code="unexpected_error"))


def _update_output(job: Job, fuser: Fuser, task: Task) -> TaskResult:
    infrared, visible = task.pair.infrared, task.pair.visible
    for path in (infrared, visible):
        if not path.is_file():
            reason = (
                "a symbolic link that loops or is broken" if path.is_symlink() else "no such file"
            )
            raise InputError(t"{path}: {reason}", code="input_not_found")
    digest = compute_provenance_digest(
        f"{fuser.fingerprint} {job.digest_parameters}",
        list_input_files(infrared) + list_input_files(visible),
    )
    stored_digest = read_provenance_digest(task.output)
    if stored_digest == digest and (job.resume or not job.overwrite):
        # Without `resume`, the output is from a worker of this run that died before reporting.
        return TaskResult(is_skipped=job.resume, digest=digest)
    # `resume` replaces an outdated output, but never a file that no directory job wrote.
    is_replaceable = job.overwrite or (job.resume and stored_digest is not None)
    check_output(task.output, overwrite=is_replaceable)
    alignment = job.write_output(fuser, task, None if visible == infrared else visible, digest)
    return TaskResult(alignment=alignment, digest=digest)
