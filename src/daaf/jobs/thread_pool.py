"""Executes the tasks of a directory job on local threads."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import cv2

from daaf.errors import InputError
from daaf.io.formats import read_image_size
from daaf.jobs.config import BatchConfig
from daaf.jobs.task import Job, Task, TaskResults, run_task


def run_on_threads(job: Job, tasks: list[Task], config: BatchConfig) -> TaskResults:
    """Yield each task's result, in order. Closing the generator cancels the pending tasks.

    Each thread processes whole pairs. The codecs and the model release the GIL, so one thread
    decodes while another fuses, and no core waits for a slower pipeline stage.
    """
    core_count = cv2.getNumberOfCPUs()
    max_pair_count = config.max_pixels_in_flight // _estimate_max_pixel_count(tasks)
    worker_count = max(1, min(core_count, len(tasks), max_pair_count))
    fuser = job.load_fuser(threads=core_count // worker_count)
    pool = ThreadPoolExecutor(worker_count)
    try:
        yield from zip(tasks, pool.map(partial(run_task, job, fuser), tasks), strict=True)
    finally:
        pool.shutdown(cancel_futures=True)


def _estimate_max_pixel_count(tasks: list[Task]) -> int:
    """Return the pixel count of the readable visible file that has the most bytes."""
    paths = [task.pair.visible for task in tasks if task.pair.visible.is_file()]
    for path in sorted(paths, key=lambda path: path.stat().st_size, reverse=True):
        with suppress(InputError):
            width, height = read_image_size(path)
            return max(1, width * height)
    return 1
