"""A text grid of values with one line per image row, as thermography programs export it."""

import csv
import math
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from daaf.core.geometry import Size, get_image_size
from daaf.errors import InputError
from daaf.io.images import DecodedImage, check_size

_MAX_FILE_BYTES = 32 << 20
_MIN_INDEX_LENGTH = 4  # A shorter run of consecutive integers may be data.
_SEPARATOR_PATTERN = re.compile(r'(?<=\d)"? *([\t;,]) *"?(?=[-+.]?\d)')
_THOUSANDS_PATTERN = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+")
_NODATA_CELLS = frozenset({"", "na", "n/a", "#n/a", "null"})


class _Row(NamedTuple):
    line_number: int
    values: np.ndarray  # NaN at empty cells and at text.
    number_count: int  # Cells that state a number or nodata.
    text_by_column: dict[int, str]
    comma_cell: str | None  # A number with a comma; one that must be a decimal, if there is any.


def read_size(path: Path) -> Size:
    return get_image_size(decode_file(path).pixels)


def decode_file(path: Path) -> DecodedImage:
    """Decode the grid to float32, without title and footer rows, row labels and indices."""
    if (length := path.stat().st_size) > _MAX_FILE_BYTES:
        raise InputError(
            t"it has {length} bytes; expected a CSV grid of at most {_MAX_FILE_BYTES}",
            code="image_too_large",
        )
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    delimiter = _find_delimiter(lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = [_parse_row(cells, reader.line_num) for cells in reader if delimiter.join(cells).strip()]
    rows = _trim_titles(rows)
    _check_single_frame(rows)
    grid = _stack_rows(rows)
    check_size(*get_image_size(grid))
    _check_commas(grid, rows, delimiter)
    return DecodedImage("CSV", grid, is_radiometric=True)


def _find_delimiter(lines: list[str]) -> str:
    """Select by the longest line. Between tabs or semicolons, a comma is a decimal mark."""
    counts = Counter(_SEPARATOR_PATTERN.findall(max(lines, key=len)))
    return next((delimiter for delimiter in "\t;," if counts[delimiter]), " ")


def _parse_row(cells: list[str], line_number: int) -> _Row:
    values, text_by_column, comma_cell = np.full(len(cells), np.nan), {}, None
    for column, cell in enumerate(map(str.strip, cells)):
        try:
            values[column] = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            if cell.lower() not in _NODATA_CELLS:
                text_by_column[column] = cell[:40]
            continue
        if "," in cell and not (comma_cell and _THOUSANDS_PATTERN.fullmatch(cell)):
            comma_cell = cell
    number_count = sum(bool(cell.strip()) for cell in cells) - len(text_by_column)
    return _Row(line_number, values, number_count, text_by_column, comma_cell)


def _trim_titles(rows: list[_Row]) -> list[_Row]:
    """Drop the leading and trailing rows without numbers or with mostly text, and indices."""
    width = max(row.number_count for row in rows)
    indices = [
        index
        for index, row in enumerate(rows)
        if 2 * row.number_count > width or (row.number_count and not row.text_by_column)
    ]
    if not indices:
        raise InputError(t"expected a CSV grid of numbers; got only text", code="invalid_grid")
    rows = rows[indices[0] : indices[-1] + 1]
    header = rows[0].values
    return rows[1:] if len(rows) > 1 and _is_index(header[~np.isnan(header)]) else rows


def _check_single_frame(rows: list[_Row]) -> None:
    """Reject grids of equal height that are separated by blank lines or labels."""
    starts = [
        index
        for index, (previous, row) in enumerate(pairwise(rows), 1)
        if row.line_number > previous.line_number + 1
        or (row.text_by_column and not previous.text_by_column)
    ]
    heights = set(np.diff([0, *starts, len(rows)]))
    if starts and len(heights) == 1 and heights != {1}:
        line_number = rows[starts[0]].line_number
        raise InputError(
            t"line {line_number} starts another frame; expected one grid per file",
            code="invalid_grid",
        )


def _stack_rows(rows: list[_Row]) -> np.ndarray:
    """Stack the rows, without a first column of labels or indices and without empty columns."""
    first_row = rows[0]
    has_labels = all(math.isnan(row.values[0]) for row in rows)
    for line_number, values, number_count, text_by_column, _ in rows:
        for column, text in text_by_column.items():
            if column or not has_labels:
                column_number = column + 1
                raise InputError(
                    t"line {line_number}, column {column_number}: expected a number; got {text!r}",
                    code="invalid_grid",
                )
        if not number_count:
            raise InputError(
                t"line {line_number} has no values, so it may be a row of nodata or a separator; "
                t"delete it, or fill it with NaN",
                code="invalid_grid",
            )
        if (cell_count := len(values)) != (expected_count := len(first_row.values)):
            raise InputError(
                t"line {line_number} has {cell_count} cells; expected {expected_count}, "
                t"as in the grid's first row",
                code="invalid_grid",
            )
    with np.errstate(over="ignore"):  # Infinity is nodata.
        grid = np.array([row.values for row in rows], np.float32)
    grid = grid[:, 1:] if has_labels or _is_index(grid[:, 0]) else grid
    has_values = ~np.isnan(grid).all(axis=0)
    return np.ascontiguousarray(grid[:, : len(np.trim_zeros(has_values, "b"))])


def _is_index(values: np.ndarray) -> bool:
    """Return whether `values` counts up from 0 or 1."""
    is_consecutive = len(values) >= _MIN_INDEX_LENGTH and (values[1:] == values[:-1] + 1).all()
    return bool(is_consecutive and values[0] in (0, 1))


def _check_commas(
    grid: np.ndarray, rows: list[_Row], delimiter: str, min_alternation_ratio: float = 8
) -> None:
    """Reject commas that may be thousands separators, or both decimal marks and delimiters.

    In the second case, columns alternate between whole degrees and fractions: the even columns
    differ from their neighbors over `min_alternation_ratio` times as much as from each other.
    """
    comma_cells = [row.comma_cell for row in rows if row.comma_cell]
    if delimiter != ";" and comma_cells and all(map(_THOUSANDS_PATTERN.fullmatch, comma_cells)):
        cell = comma_cells[0]
        raise InputError(
            t"the comma in {cell!r} may be a decimal mark or a thousands separator; "
            t"export with a decimal point and no separator",
            code="ambiguous_number",
        )
    is_integral = np.isfinite(grid).all() and (grid == grid.round()).all()
    if delimiter != "," or grid.shape[1] % 2 or grid.shape[1] < 4 or not is_integral:
        return
    whole_parts, fractions = grid[:, ::2].astype(float), grid[:, 1::2]
    roughness = max(np.median(np.abs(np.diff(whole_parts))), 0.25)
    if np.median(np.abs(whole_parts - fractions)) > min_alternation_ratio * roughness:
        raise InputError(
            t"its commas appear to be both decimal marks and delimiters; "
            t"export with a decimal point or with semicolons",
            code="ambiguous_number",
        )
