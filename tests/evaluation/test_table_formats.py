"""Score tables in Markdown and LaTeX."""

import numpy as np
import pytest
from markdown_it import MarkdownIt

from daaf.errors import InputError
from daaf.evaluation import METRICS, Scores, latex_table, markdown_table


def create_scores(first_method="ours", problem=None):
    values = np.array([[[-1, 8], [0, 9], [1, 10]], [[-3, 0], [-2, 28], [-1, 8]]], float)
    errors = [InputError(t"{problem}", code="missing_image")] if problem else []
    metrics = [METRICS["SCD"], METRICS["Qcv"]]
    return Scores([first_method, "theirs"], [None] * 3, metrics, values, errors)


def test_markdown_table_bolds_the_best_values():
    assert markdown_table(create_scores()).splitlines()[:5] == [
        "| Method | Rank | SCD ↑ | Qcv ↓ |",
        "| :-- | --: | --: | --: |",
        "| ours | 1 | **0.000** | **9.00** |",
        "| theirs | 2 | -2.000 | 12.00 |",
        "",
    ]


def test_latex_table_marks_only_significant_differences():
    lines = latex_table(create_scores(), stats=True).splitlines()
    assert [line for line in lines if not line.startswith("%")] == [
        r"\begin{tabular}{lrrr}",
        r"\toprule",
        r"Method & Rank & SCD $\uparrow$ & Qcv $\downarrow$ \\",
        r"\midrule",
        r"ours & 1 & \textbf{0.000 $\pm$ 2.484} & \textbf{9.00 $\pm$ 2.48} \\",
        r"theirs & 2 & $-$2.000 $\pm$ 2.484$^\dagger$ & 12.00 $\pm$ 35.83 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


@pytest.mark.parametrize(
    "name", ["a|b", "a\\|b\\", "*a* _b_ `c` ~~d~~", "<b>&amp;", "![a](b) $c$", "# 1. a"]
)
def test_names_are_escaped_in_markdown(name):
    parser = MarkdownIt().enable(["table", "strikethrough"])
    tokens = parser.parse(markdown_table(create_scores(name, problem=name)))
    *cells, notes = (token.children for token in tokens if token.type == "inline")
    assert len(cells) == 12
    assert [(token.type, token.content) for token in cells[4]] == [("text", name)]
    assert [token.type for token in notes] == ["text"]
    assert notes[0].content.endswith(f"Skipped: {name}.")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("a_b&c%d#e$", r"a\_b\&c\%d\#e\$"),
        (r"\bf{x}", r"\textbackslash{}bf\{x\}"),
        ("[12]*--x", "{[}12{]}{*}-{}-x"),
        ("~^<", r"\textasciitilde{}\textasciicircum{}\textless{}"),
        ("two\nlines", "two?lines"),
    ],
)
def test_names_are_escaped_in_latex(name, expected):
    comments, table = latex_table(create_scores(name, problem=name)).split(r"\begin{tabular}")
    assert f"\n{expected} & 1 & " in table
    assert all(line.startswith("% ") for line in comments.splitlines())
