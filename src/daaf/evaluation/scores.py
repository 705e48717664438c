"""The scores of several methods on the same images: means, ranks, intervals and CSV export."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from daaf.errors import InputError, Parameter
from daaf.evaluation.cases import Case
from daaf.evaluation.metrics import Metric
from daaf.evaluation.statistics import (
    COMPARISON_DECIMALS,
    compute_margin_of_error,
    compute_paired_p_value,
)
from daaf.io.text_files import write_csv_rows

UNDEFINED_TEXT = "n/a"
LOW_HEAT_THRESHOLD = 0.2  # A method with a lower mean `heat` gets a note.


class Estimate(NamedTuple):
    """One method's mean of one metric. Undefined values are NaN. The fields name CSV columns."""

    images: int
    """The number of images in the mean."""
    mean: float
    low: float
    high: float
    """The bounds of the 95% confidence interval."""
    best: str
    """The method with the best mean."""
    p: float
    """The p-value of the paired t-test against `best`; NaN for `best` itself."""


class RankedMethod(NamedTuple):
    """A row of the ranking."""

    rank: int
    method: str
    means: dict[str, float]
    best: set[str]
    """The metrics on which no method is better, and at least one is worse."""


@dataclass(frozen=True, eq=False)
class Scores:
    """The result of `score_folders`."""

    methods: list[str]
    cases: list[Case]
    metrics: list[Metric]
    values: np.ndarray
    """Shape (methods, cases, metrics); NaN where a metric is undefined."""
    errors: Sequence[InputError]
    """The reasons why images were skipped."""
    input_notes: list[str] = field(default_factory=list)
    """Notes on cropping, and on the degraded results assigned to each method."""

    @property
    def problems(self) -> list[str]:
        """The messages of `errors`."""
        return list(map(str, self.errors))

    @cached_property
    def means(self) -> np.ndarray:
        """Shape (methods, metrics). Each mean is over the cases where all methods have a value."""
        totals = np.where(self._is_defined, self.values, 0).sum(axis=1)
        with np.errstate(invalid="ignore"):
            return totals / self._is_defined.sum(axis=0)

    @cached_property
    def _is_defined(self) -> np.ndarray:
        """Shape (cases, metrics): whether every method has a value."""
        return ~np.isnan(self.values).any(axis=0)

    @cached_property
    def _sort_keys(self) -> np.ndarray:
        """The means, negated where lower is better, and rounded so that near-equal ones tie."""
        signs = [1 if metric.higher_is_better else -1 for metric in self.metrics]
        return self.means.round(COMPARISON_DECIMALS) * signs

    @property
    def _metric_names(self) -> list[str]:
        return [metric.name for metric in self.metrics]

    def estimate(self, method: str, metric: str) -> Estimate:
        """Return a mean with its confidence interval and its test against the best method.

        Among equal means, the first method counts as the best.

        Raises:
            InputError: `method` or `metric` was not scored.
        """
        method_index = _find_index("method", method, self.methods)
        metric_index = _find_index("metric", metric, self._metric_names)
        best_index = int(self._sort_keys[:, metric_index].argmax())
        values = self.values[:, self._is_defined[:, metric_index], metric_index]
        mean = float(self.means[method_index, metric_index])
        margin = compute_margin_of_error(values[method_index])
        p_value = math.nan
        if method_index != best_index:
            p_value = compute_paired_p_value(values[method_index], values[best_index])
        return Estimate(
            images=values.shape[1],
            mean=mean,
            low=mean - margin,
            high=mean + margin,
            best=self.methods[best_index] if values.size else "",
            p=p_value,
        )

    def ranking(self) -> list[RankedMethod]:
        """Order the methods by mean rank over the metrics, best first. Ties have equal ranks."""
        keys = self._sort_keys
        # Shape (methods, metrics): how many other methods each one beats, and loses to.
        win_counts = (keys[None] < keys[:, None]).sum(axis=1)
        loss_counts = (keys[None] > keys[:, None]).sum(axis=1)
        is_best = (loss_counts == 0) & (win_counts > 0)
        # Sorting by wins minus losses equals sorting by mean rank, with tied ranks averaged.
        net_wins = (win_counts - loss_counts).sum(axis=1)
        names = self._metric_names
        return [
            RankedMethod(
                rank=1 + int((net_wins > net_wins[index]).sum()),
                method=self.methods[index],
                means=dict(zip(names, self.means[index].tolist(), strict=True)),
                best={names[metric_index] for metric_index in np.flatnonzero(is_best[index])},
            )
            for index in np.argsort(-net_wins, kind="stable")
        ]

    def build_notes(self) -> list[str]:
        """Return sentences on which images the means cover, and on how to read them."""
        case_count = len(self.cases)
        notes = [f"Means over {case_count} {'image' if case_count == 1 else 'images'}."]
        if len(self.methods) > 1:
            notes[0] += " Methods are ordered by their mean rank over the columns."
        for metric, defined_count in zip(self.metrics, self._is_defined.sum(axis=0), strict=True):
            if defined_count == 0:
                notes.append(f"{metric.name} is undefined ({UNDEFINED_TEXT}) on every image.")
            elif defined_count < case_count:
                notes.append(
                    f"{metric.name} is undefined on {case_count - defined_count} of them; "
                    f"every method's mean is over the other {defined_count}."
                )
        for row in self.ranking():
            if row.means.get("heat", math.inf) < LOW_HEAT_THRESHOLD:
                notes.append(
                    f"{row.method} largely ignores the infrared image (heat < "
                    f"{LOW_HEAT_THRESHOLD}), which most other metrics reward."
                )
        return notes + self.input_notes

    def write_csv(self, path: str | os.PathLike[str]) -> None:
        """Write a row per method and image, at full precision, with `nan` for undefined values."""
        rows = (
            [method, case.name, *case_values]
            for method, method_values in zip(self.methods, self.values.tolist(), strict=True)
            for case, case_values in zip(self.cases, method_values, strict=True)
        )
        write_csv_rows(path, [["method", "name", *self._metric_names], *rows])

    def write_summary(self, path: str | os.PathLike[str]) -> None:
        """Write a CSV row with the `Estimate` of each method and metric, best method first."""
        rows = (
            [row.method, row.rank, metric, *self.estimate(row.method, metric)]
            for row in self.ranking()
            for metric in row.means
        )
        write_csv_rows(path, [["method", "rank", "metric", *Estimate._fields], *rows])


def format_score(value: float, magnitude: float | None = None) -> str:
    """Format `value` with 3, 2 or 1 decimals, for a `magnitude` below 10, below 100 or higher.

    `magnitude` defaults to `value`. NaN is formatted as "n/a".
    """
    if math.isnan(value):
        return UNDEFINED_TEXT
    magnitude = abs(value if magnitude is None else magnitude)
    decimals = 3 if magnitude < 10 else 2 if magnitude < 100 else 1
    return f"{value:z.{decimals}f}"


def _find_index(parameter: str, name: str, names: list[str]) -> int:
    if name not in names:
        choices = ", ".join(names)
        raise InputError(
            t"{Parameter(parameter)} {name!r} was not scored; expected one of {choices}",
            code="not_scored",
        )
    return names.index(name)
