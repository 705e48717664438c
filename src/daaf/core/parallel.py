"""Runs independent tasks on shared worker threads. NumPy, OpenCV and ONNX Runtime release the GIL.

The calling thread runs tasks too, including any that no worker has started. So calls may nest, and
concurrent callers share the workers without deadlock or oversubscription.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from threading import Lock
from typing import Any

import cv2


@cache
def _get_executor() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(cv2.getNumberOfCPUs() - 1, 1), "daaf")


if hasattr(os, "register_at_fork"):  # A forked child inherits the executor but not its threads.
    os.register_at_fork(after_in_child=_get_executor.cache_clear)


def run_parallel[T](tasks: Sequence[Callable[[], T]], threads: int | None = None) -> list[T]:
    """Run `tasks` concurrently and return their results in order.

    Tasks start in order, so one may wait for an earlier one through `memoize_thread_safe`. The
    first always runs on the calling thread, where Ctrl-C reaches it. If a task raises, those that
    have not started are skipped.

    Args:
        tasks: Functions without parameters.
        threads: The maximum number of threads, the caller's included. The default is OpenCV's.
    """
    threads = threads or cv2.getNumThreads()
    results: list[Any] = [None] * len(tasks)
    sentinels = [None] * threads  # Each thread stops at one.
    queue = deque([*enumerate(tasks), *sentinels])

    def drain_queue(item: tuple[int, Callable[[], T]] | None) -> None:
        try:
            while item:
                index, task = item
                results[index] = task()
                item = queue.popleft()
        except BaseException:
            queue.extendleft(sentinels)
            raise

    first_item, futures = queue.popleft(), []
    with suppress(RuntimeError):  # Python starts no threads during shutdown.
        for _ in range(min(threads, len(tasks)) - 1):
            futures.append(_get_executor().submit(lambda: drain_queue(queue.popleft())))
    try:
        drain_queue(first_item)
    finally:
        for future in futures:
            if not future.cancel():
                future.result()
    return results


def map_parallel[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Apply `function` to each item concurrently; see `run_parallel`."""
    return run_parallel([partial(function, item) for item in items])


def run_pair[A, B](
    first: Callable[[], A], second: Callable[[], B], threads: int | None = None
) -> tuple[A, B]:
    """`run_parallel` for two tasks with different result types."""
    results: list[Any] = run_parallel([first, second], threads)
    return results[0], results[1]


def memoize_thread_safe[T](function: Callable[[], T]) -> Callable[[], T]:
    """Cache the result of `function`. Concurrent callers block until the first call returns."""
    lock = Lock()
    results: list[T] = []

    def get_result() -> T:
        with lock:
            if not results:
                results.append(function())
            return results[0]

    return get_result


def memoize_tasks[T](tasks: Sequence[Callable[[], T]]) -> Callable[[], list[T]]:
    """Return a function that gives the results of `tasks`. Concurrent callers divide the work."""
    memoized = [memoize_thread_safe(task) for task in tasks]
    pending = deque(memoized)

    def get_results() -> list[T]:
        for _ in memoized:
            try:
                task = pending.popleft()
            except IndexError:
                break
            task()
        return [task() for task in memoized]

    return get_results
