"""Tasks on shared worker threads."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import daaf
from daaf.core.parallel import memoize_tasks, memoize_thread_safe, run_parallel


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_nested_tasks_of_concurrent_callers_run_once_and_keep_their_order(threads):
    def run_nested_tasks(caller):
        calls = []
        get_caller = memoize_thread_safe(lambda: time.sleep(0.01) or calls.append(1) or caller)

        def add_caller(n):
            return sum(run_parallel([get_caller, lambda: n], threads))

        return run_parallel([lambda n=n: add_caller(n) for n in range(6)], threads), calls

    with ThreadPoolExecutor(4) as executor:
        actual = list(executor.map(run_nested_tasks, range(4), timeout=20))
    assert actual == [(list(range(n, n + 6)), [1]) for n in range(4)]


@pytest.mark.parametrize("failing_index", [0, 1])
def test_a_failed_task_is_raised_and_cancels_the_rest(failing_index):
    started = []

    def run_task(index):
        started.append(index)
        if index == failing_index:
            raise daaf.InputError(t"task {index} failed", code="test")
        time.sleep(0.02)

    with pytest.raises(daaf.InputError):
        run_parallel([lambda n=n: run_task(n) for n in range(100)], 2)
    assert len(started) < 50


def test_the_first_task_runs_on_the_calling_thread_so_that_ctrl_c_reaches_it():
    for _ in range(200):
        assert run_parallel([threading.current_thread] * 2, 2)[0] is threading.current_thread()


def test_concurrent_callers_divide_shared_tasks_and_each_get_all_results():
    barrier, calls = threading.Barrier(2, timeout=10), []

    def run_task(index):
        calls.append(index)
        barrier.wait()  # Passes only while the other caller runs another task.
        return index

    get_results = memoize_tasks([lambda index=index: run_task(index) for index in range(4)])
    with ThreadPoolExecutor(2) as executor:
        futures = [executor.submit(get_results) for _ in range(2)]
    assert [future.result() for future in futures] == [[0, 1, 2, 3]] * 2
    assert get_results() == sorted(calls)
