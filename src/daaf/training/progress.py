"""The status line of a stage: its step, loss, learning rate, speed and remaining time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from statistics import fmean
from time import monotonic


@dataclass(frozen=True)
class ProgressTiming:
    initial_delay: float  # Seconds before a stage's first line.
    interval: float  # Seconds between lines.


TERMINAL_TIMING = ProgressTiming(initial_delay=0, interval=0.5)
LOG_TIMING = ProgressTiming(initial_delay=10, interval=60)


class ProgressReporter:
    """Passes a status line to `show_line` at the rate of `timing`, while `steps` are trained."""

    def __init__(
        self,
        stage_name: str,
        steps: range,
        show_line: Callable[[str], None],
        timing: ProgressTiming,
    ) -> None:
        self._stage_name, self._steps = stage_name, steps
        self._show_line, self._interval = show_line, timing.interval
        self._start_time = monotonic()
        self._next_line_time = self._start_time + timing.initial_delay
        self._losses: list[float] = []

    def record_steps(self, step_count: int, losses: Sequence[float], learning_rate: float) -> None:
        """Record the `losses` of the latest steps, and show their mean if a line is due.

        Args:
            step_count: The stage's completed steps, including those before it was resumed.
            losses: The total loss of each step since the previous call.
            learning_rate: That of the latest step.
        """
        self._losses += losses
        if (now := monotonic()) < self._next_line_time:
            return
        elapsed_seconds = max(now - self._start_time, 1e-6)
        steps_per_second = (step_count - self._steps.start) / elapsed_seconds
        remaining_seconds = round((self._steps.stop - step_count) / steps_per_second)
        self._show_line(
            f"{self._stage_name} step {step_count}/{self._steps.stop}: "
            f"loss {fmean(self._losses):.4g}, rate {learning_rate:.2g}, "
            f"{steps_per_second:.3g} steps/s, {timedelta(seconds=remaining_seconds)} left"
        )
        self._next_line_time, self._losses = now + self._interval, []
