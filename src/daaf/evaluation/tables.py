"""Format the ranking as a table: rows of plain text, Markdown or LaTeX."""

import html
import math
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from daaf.evaluation.scores import Estimate, Scores, format_score
from daaf.evaluation.statistics import SIGNIFICANCE_LEVEL

SIGNIFICANCE_MARK = "†"  # Follows a mean that is significantly worse than the best.
_LATEX_ESCAPES = str.maketrans(
    {
        **{character: rf"\{character}" for character in "#$%&_{}"},
        # Without braces, "[" and "*" would be parsed as arguments of the preceding line break.
        **{character: f"{{{character}}}" for character in "[*]`"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "↑": r"$\uparrow$",
        "↓": r"$\downarrow$",
        "±": r"$\pm$",
        "\N{MINUS SIGN}": "$-$",
        SIGNIFICANCE_MARK: r"$^\dagger$",
    }
)


class Cell(NamedTuple):
    text: str
    is_best: bool


class Row(NamedTuple):
    method: str
    rank: int
    cells: list[Cell]


def build_table_rows(scores: Scores, stats: bool = False) -> list[Row]:
    """Return a row per method, best first. `stats` adds intervals and significance marks."""
    # The largest mean in a column determines the number of decimals of the whole column.
    magnitudes = np.where(np.isfinite(scores.means), np.abs(scores.means), 0).max(axis=0)
    rows = []
    for rank, method, means, best_metrics in scores.ranking():
        cells = []
        for (metric, mean), magnitude in zip(means.items(), magnitudes, strict=True):
            text = format_score(mean, magnitude)
            if stats:
                text += _format_statistics(scores.estimate(method, metric), magnitude)
            cells.append(Cell(text, is_best=metric in best_metrics))
        rows.append(Row(method, rank, cells))
    return rows


def build_table_notes(scores: Scores, stats: bool = False) -> list[str]:
    """Return the notes on the scores and, with `stats`, on the table's symbols."""
    notes = scores.build_notes()
    if stats and len(scores.cases) == 1:
        notes.append("One image gives no confidence interval and no test.")
    elif stats:
        notes.append(f"± gives the {1 - SIGNIFICANCE_LEVEL:.0%} confidence interval of the mean.")
        if len(scores.methods) > 1:
            notes.append(
                f"{SIGNIFICANCE_MARK} is worse than the column's best "
                f"(paired t-test, p < {SIGNIFICANCE_LEVEL})."
            )
    return notes


def build_file_notes(scores: Scores, stats: bool = False) -> list[str]:
    """Return the table notes and the skipped images, which a file's reader cannot see on stderr."""
    skipped = [f"Skipped: {problem}." for problem in scores.problems]
    return build_table_notes(scores, stats) + skipped


def markdown_table(scores: Scores, stats: bool = False) -> str:
    """Return a pipe table with each column's best in bold, followed by a paragraph of notes.

    `stats` adds confidence intervals and significance marks.
    """
    header, *body = _build_markup_rows(scores, stats, _escape_markdown, "**{}**", "-")
    alignment = [":--", *["--:"] * (len(header) - 1)]
    lines = [f"| {' | '.join(row)} |" for row in (header, alignment, *body)]
    notes = _escape_markdown(" ".join(build_file_notes(scores, stats)))
    return "\n".join([*lines, "", notes, ""])


def latex_table(scores: Scores, stats: bool = False) -> str:
    """Return a booktabs `tabular` with each column's best in bold, and the notes as comments.

    `stats` adds confidence intervals and significance marks.
    """
    rows = _build_markup_rows(scores, stats, _escape_latex, r"\textbf{{{}}}", "\N{MINUS SIGN}")
    header, *body = (" & ".join(row) + r" \\" for row in rows)
    alignment = "l" + "r" * (len(rows[0]) - 1)
    lines = [
        *(f"% {_replace_unprintable(note)}" for note in build_file_notes(scores, stats)),
        rf"\begin{{tabular}}{{{alignment}}}",
        *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}",
    ]
    return "\n".join([*lines, ""])


def _format_statistics(estimate: Estimate, magnitude: float) -> str:
    margin = estimate.high - estimate.mean
    interval = "" if math.isnan(margin) else f" ± {format_score(margin, magnitude)}"
    return interval + (SIGNIFICANCE_MARK if estimate.p < SIGNIFICANCE_LEVEL else "")


def _build_markup_rows(
    scores: Scores, stats: bool, escape: Callable[[str], str], bold_format: str, minus_sign: str
) -> list[list[str]]:
    """Return the header and the body as escaped cells."""
    rows = [["Method", "Rank", *(escape(metric.heading) for metric in scores.metrics)]]
    for method, rank, cells in build_table_rows(scores, stats):
        row = [escape(method), str(rank)]
        for cell in cells:
            text = escape(cell.text.replace("-", minus_sign))
            row.append(bold_format.format(text) if cell.is_best else text)
        rows.append(row)
    return rows


def _replace_unprintable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)


def _escape_markdown(text: str) -> str:
    text = html.escape(_replace_unprintable(text), quote=False)
    return re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", text)


def _escape_latex(text: str) -> str:
    text = _replace_unprintable(text).translate(_LATEX_ESCAPES)
    return re.sub(r"([-',])(?=\1)", r"\1{}", text)  # Doubled, these characters form ligatures.
