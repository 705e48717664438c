"""The status line between checkpoints."""

import itertools
import re
import sys

import pytest
from support.training_runs import TINY_RECIPES, write_recipe
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from daaf.cli.train import command
from daaf.training import progress as progress

STRIPES_ONLY_RECIPE = (
    TINY_RECIPES["fast"].replace("steps = 4", "steps = 0").replace("3, batch = 2, crop = 64", "0")
)


def test_a_log_receives_one_line_per_minute(monkeypatch):
    monkeypatch.setattr(progress, "monotonic", itertools.count(0, 0.5).__next__)
    lines = []
    reporter = progress.ProgressReporter(
        "adon", range(100, 1000), lines.append, progress.LOG_TIMING
    )
    for step_count in range(101, 400):
        reporter.record_steps(step_count, [step_count], 0.002)
    assert lines[:2] == [
        "adon step 120/1000: loss 110.5, rate 0.002, 2 steps/s, 0:07:20 left",
        "adon step 240/1000: loss 180.5, rate 0.002, 2 steps/s, 0:06:20 left",
    ]
    assert len(lines) == 3


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_run_reports_progress_and_validates_at_step_0(
    data_directory, tmp_path, monkeypatch, capsys, is_terminal
):
    monkeypatch.setattr(progress, "monotonic", itertools.count(0, 11).__next__)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    arguments = (
        data_directory,
        "--out",
        tmp_path / "run",
        "--recipe",
        write_recipe(tmp_path, STRIPES_ONLY_RECIPE),
    )
    command(list(map(str, arguments)), standalone_mode=False)
    output = capsys.readouterr().out
    assert output.startswith("stripes 0/3: columns ")
    line_endings = re.findall(r"stripes step (\d)/3: loss .*? left *([\r\n])", output)
    assert line_endings == ([("1", "\r"), ("2", "\r")] if is_terminal else [("1", "\n")])
    events = EventAccumulator(str(tmp_path / "run/tensorboard")).Reload()
    assert [event.step for event in events.Scalars("stripes/validation/total")] == [0, 3]
