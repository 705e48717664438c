"""Format and parse the Markdown tables of the manual."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

type Values = Mapping[str, float]
"""Measurements by column name."""

DEFAULT_DECIMALS = 3
DECIMALS = {
    **dict.fromkeys(("EI", "SF", "quiet", "Input RMSE", "Output RMSE"), 1),
    **dict.fromkeys(("AG", "heat", "hot", "burnt"), 2),
}


def average_columns(rows: Sequence[Values]) -> dict[str, float]:
    return {column: float(np.mean([row[column] for row in rows])) for column in rows[0]}


def format_cells(columns: Iterable[str], *rows: Values) -> list[str]:
    """Return a cell per column. The values of several `rows` are joined by slashes."""
    return [
        " / ".join(f"{row[column]:.{DECIMALS.get(column, DEFAULT_DECIMALS)}f}" for row in rows)
        for column in columns
    ]


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    separator = "|---" * len(header) + "|"
    return "\n".join([_format_row(header), separator, *map(_format_row, rows)])


def parse_table(text: str) -> list[list[str]]:
    """Return the cells of the header and of each row, without the separator line."""
    lines = (line for line in text.splitlines() if line.startswith("| "))
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def _format_row(cells: Sequence[str]) -> str:
    return "|" + "".join(f" {cell} |" if cell else " |" for cell in cells)
