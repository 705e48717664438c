"""Terminal output that the commands share."""

from collections.abc import Callable, Generator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.progress import Progress


def escape_control_characters(text: object) -> str:
    """Escape unprintable characters, so that a filename cannot inject terminal control codes."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def print_line(text: object, *, to_stderr: bool = False) -> None:
    """Print one line, with control characters escaped."""
    click.echo(escape_control_characters(text), err=to_stderr)


@contextmanager
def show_progress_bar(unit: str) -> Generator[Callable[[int, int | None], None]]:
    """Yield a callback of (completed, total). Its first call starts a progress bar on stderr."""
    with ExitStack() as stack:
        # Created lazily, so that a job that reports no progress does not import Rich.
        get_progress_bar = cache(lambda: stack.enter_context(_create_progress_bar(unit)))

        def update_progress(completed: int, total: int | None) -> None:
            bar = get_progress_bar()
            bar.update(bar.task_ids[0], completed=completed, total=total)

        yield update_progress


def _create_progress_bar(unit: str) -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    time_column = TimeRemainingColumn(elapsed_when_finished=True)
    columns = BarColumn(), MofNCompleteColumn(), unit, time_column
    bar = Progress(*columns, console=Console(stderr=True), refresh_per_second=4)
    bar.add_task(unit, total=None)
    return bar
