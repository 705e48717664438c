"""Executes the tasks of a directory job on a Dask cluster.

Only paths are sent to the workers, which read and write a shared file system.
"""

import os
import threading
import time
import uuid
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from distributed import Client, KilledWorker, as_completed
from distributed.client import FutureCancelledError

from daaf.errors import DaafError, InputError, OutputError
from daaf.fuser import Fuser
from daaf.jobs.config import BatchConfig
from daaf.jobs.provenance import read_provenance_digest
from daaf.jobs.task import Job, Task, TaskResult, TaskResults, run_task
from daaf.models.registry import BUILTIN_MODELS

_MAX_CACHED_FUSERS = 4

# The state of a worker process. The key is the run and not the model's path, because the file
# may change between runs.
_fusers_by_run: dict[str, Fuser] = {}
_fusers_lock = threading.Lock()


def run_on_cluster(job: Job, tasks: list[Task], scheduler: str, config: BatchConfig) -> TaskResults:
    """Yield each task's result. A task succeeds only once its output is visible on the client.

    Raises:
        InputError: If the scheduler is unreachable.
        DaafError: If the scheduler is lost, or has no workers for `config.worker_timeout` seconds.
    """
    unconfirmed = []
    with closing(_submit_tasks(job, tasks, scheduler, config)) as results:
        for task, result in results:
            if result.error or _is_output_visible(task, result):
                yield task, result
            else:
                unconfirmed.append((task, result))
    deadline = time.monotonic() + config.visibility_timeout
    for task, result in unconfirmed:
        yield task, _wait_for_output(task, result, deadline, config.poll_interval)


def run_on_worker(run_id: str, job: Job, task: Task) -> TaskResult:
    """Execute one task in a worker process, which loads the model once for each `run_id`."""
    with _fusers_lock:
        if run_id not in _fusers_by_run:
            if len(_fusers_by_run) == _MAX_CACHED_FUSERS:
                del _fusers_by_run[next(iter(_fusers_by_run))]
            _fusers_by_run[run_id] = job.load_fuser(threads=1)
        fuser = _fusers_by_run[run_id]
    return run_task(job, fuser, task)


def _submit_tasks(job: Job, tasks: list[Task], scheduler: str, config: BatchConfig) -> TaskResults:
    """Yield results in completion order. Tasks are idempotent, so Dask may rerun them."""
    replace(job, device="cpu").load_fuser(threads=1)  # Rejects an invalid model on the client.
    model = job.model if job.model in BUILTIN_MODELS else Path(job.model).absolute()
    run_id = uuid.uuid4().hex
    tasks_by_key = {f"fuse-{run_id}-{index}": task for index, task in enumerate(tasks)}
    with _connect_client(scheduler, config.connect_timeout) as client:
        futures = client.map(
            partial(run_on_worker, run_id, replace(job, model=model)),
            [task.to_absolute() for task in tasks],
            key=list(tasks_by_key),
        )
        completed = as_completed(futures, loop=client.loop, with_results=True, raise_errors=False)
        del futures  # Dask would recompute a referenced result when its worker is lost.
        while not completed.is_empty():
            batch = completed.next_batch(block=False)
            for future, value in batch:
                yield tasks_by_key[future.key], _to_task_result(value, scheduler)
            if not batch:
                _wait_for_worker(client, scheduler, config.worker_timeout)
                time.sleep(config.poll_interval)


def _connect_client(scheduler: str, timeout: float) -> Client:
    try:
        return Client(scheduler, timeout=timeout, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            t"cannot reach a Dask scheduler at {scheduler}: {error}", code="scheduler_unreachable"
        ) from error


def _wait_for_worker(client: Client, scheduler: str, timeout: float) -> None:
    """Bound the wait, which Dask does not: a worker that cannot import DAAF exits silently."""
    try:
        client.wait_for_workers(1, timeout=timeout)
    except TimeoutError as error:
        raise DaafError(
            t"no workers for {timeout:g} s; run 'dask worker {scheduler}' where DAAF is installed",
            code="no_workers",
        ) from error
    except (OSError, AttributeError) as error:  # A closed client's `scheduler` is None.
        raise _build_scheduler_lost_error(scheduler) from error


def _build_scheduler_lost_error(scheduler: str) -> DaafError:
    return DaafError(t"lost the connection to the scheduler at {scheduler}", code="scheduler_lost")


def _to_task_result(value: object, scheduler: str) -> TaskResult:
    """Convert the value of a future: a result, an error, or a (type, error, traceback) tuple."""
    match value[1] if isinstance(value, tuple) else value:
        case TaskResult() as result:
            return result
        case KilledWorker():
            message = t"every worker that processed this pair died, possibly out of memory"
            return TaskResult(error=DaafError(message, code="worker_killed"))
        case DaafError() as job_error:
            raise job_error
        case FutureCancelledError():
            raise _build_scheduler_lost_error(scheduler)
        case error:
            reason = repr(error)
            raise DaafError(t"a worker failed: {reason}", code="worker_failed")


def _is_output_visible(task: Task, result: TaskResult) -> bool:
    """Compare digests, because an older output may exist at the same path."""
    try:
        return read_provenance_digest(task.output) == result.digest
    except OSError:
        return False


def _wait_for_output(
    task: Task, result: TaskResult, deadline: float, poll_interval: float
) -> TaskResult:
    """Return `result` once the output is visible, or a failure at the monotonic `deadline`."""
    path = task.output
    while not _is_output_visible(task, result):
        if time.monotonic() >= deadline:
            message = (
                t"a worker wrote {path}, but this machine cannot see that file; "
                t"the output directory must be on a file system that all machines share"
            )
            return TaskResult(error=OutputError(message, code="output_not_shared"))
        time.sleep(poll_interval)
        with suppress(OSError):
            os.scandir(path.parent).close()  # Invalidates NFS's negative lookup cache.
    return result
