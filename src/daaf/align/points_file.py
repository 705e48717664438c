"""Read point correspondences from a text file, typed by hand or saved by a spreadsheet."""

import codecs
import csv
import re
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from daaf.errors import InputError
from daaf.io.pairing.matching import INFRARED_WORDS, VISIBLE_WORDS

_MAX_FILE_BYTES = 1 << 18
_MODALITY_PATTERNS = {"infrared": "|".join(INFRARED_WORDS), "visible": "|".join(VISIBLE_WORDS)}
_COLUMNS = [(modality, axis) for modality in _MODALITY_PATTERNS for axis in "xy"]

# Spreadsheet errors in any language: #N/A, #REF!, #NAME?, #WERT!, Err:502.
_SPREADSHEET_ERROR = r"#(?:N/[AD]|NV|[A-Z/0]+[!?])|Err:\d+"
_MISSING_VALUE = re.compile(f"{_SPREADSHEET_ERROR}|(?i:nan|n/?a)")
_NUMBER_LIKE = re.compile(r"[-+]?[.,]?\d[\d.,'\u2019\s]*(?:[eE][-+]?\d+)?")
_QUOTED_TEXT = re.compile(r'"[^"]*"')
# A "#" that is followed by a delimiter is a column name.
_COMMENT = re.compile(rf"(?:^|(?<=[\s\d]))(?!{_SPREADSHEET_ERROR})#(?![,;\t]).*")
_DELIMITER_DIRECTIVE = re.compile(r'"?sep=([^\w"])', re.IGNORECASE)
_GROUPED_NUMBER = re.compile(
    r"(?P<integer>[-+]?[1-9]\d{0,2}(?P<separator>[.,'\u2019\s])\d{3})"
    r"(?:(?!(?P=separator))[.,](?P<fraction>\d+))?"
)
# 1.428 or 1,428. With three leading digits, it would be too large for a pixel coordinate.
_AMBIGUOUS_NUMBER = re.compile(r"[-+]?[1-9]\d?([.,])\d{3}")


class _Header(NamedTuple):
    coordinate_indices: list[int]  # In the order of `_COLUMNS`.
    column_count: int


def read_points(path: str | PathLike[str]) -> np.ndarray:
    """Read one point per line: infrared x and y, then visible x and y.

    Title rows, a header, Excel's `sep=` line and `#` comments are allowed. Under a header that
    names all four columns, they may be in any order and among other columns.

    Returns:
        An Nx4 float array.

    Raises:
        InputError: The file is unreadable, or a line is invalid or ambiguous.
    """
    path = Path(path)
    rows: dict[int, list[str]] = {}
    header: _Header | None = None
    declared_delimiter = None
    decimal_marks: set[str] = set()
    for line_number, line in enumerate(_read_text(path).splitlines(), 1):
        if not rows and (directive := _DELIMITER_DIRECTIVE.match(line)):
            declared_delimiter = directive[1]
            continue
        line = _COMMENT.sub("", line).strip(" ")
        delimiter = declared_delimiter or _detect_delimiter(line)
        cells = _split_cells(line, delimiter)
        if not any(cells):
            continue
        if not rows and header is None and _is_title_or_header(cells):
            header = _parse_header(cells, path, line_number)
            continue
        if not rows and not any(map(_is_value, cells)):
            continue  # A row of units under the header.
        rows[line_number] = _select_coordinates(cells, header)
        if delimiter in ", " and '"' not in line:
            decimal_marks.add(".")  # These formats have no other decimal mark.

    decimal_marks |= {
        mark for row in rows.values() for mark in map(_find_decimal_mark, row) if mark
    }
    points = [_parse_row(row, decimal_marks, path, number) for number, row in rows.items()]
    return np.array(points).reshape(-1, 4)


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        reason = error.strerror
        raise InputError(t"{path}: {reason}", code="unreadable_file") from None
    if len(data) > (max_bytes := _MAX_FILE_BYTES):
        raise InputError(
            t"{path} is too large for a points file; the limit is {max_bytes} bytes",
            code="points_file_too_large",
        )
    is_utf_16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_utf_16 else "utf-8-sig", errors="replace")


def _detect_delimiter(line: str) -> str:
    unquoted = _QUOTED_TEXT.sub("", line)
    return next((delimiter for delimiter in ";\t," if delimiter in unquoted), " ")


def _split_cells(line: str, delimiter: str) -> list[str]:
    """Split a line into stripped cells. Empty cells keep their index."""
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:  # Binary data, which is reported as an invalid row.
        return ["nan"]
    cells = [cell.strip() for cell in cells]
    # Two typed (x, y) pairs: "31 22, 402 188" or "31,22 402,188". Otherwise a cell is one value.
    words_by_cell = [cell.split() for cell in cells if cell]
    word_counts = [len(words) for words in words_by_cell]
    if word_counts == [2, 2] or (word_counts == [1, 2, 1] and delimiter == ","):
        words = list(chain.from_iterable(words_by_cell))
        return words if all(map(_is_value, words)) else cells
    return cells


def _is_value(cell: str) -> bool:
    return bool(_NUMBER_LIKE.fullmatch(cell) or _MISSING_VALUE.fullmatch(cell))


def _is_title_or_header(cells: list[str]) -> bool:
    """Distinguish text, which may contain a date or a number, from a data row with a mistake."""
    is_value = [_is_value(cell) for cell in cells if cell]
    # A title may start with a year, but a data row starts with two numbers or has at least three.
    return not all(is_value[:2]) and sum(is_value) < 3


def _parse_header(cells: list[str], path: Path, line_number: int) -> _Header | None:
    """Find the four named columns. Return None if `cells` are consistent with the default order."""
    names = [_parse_column_name(cell) for cell in cells]
    if all(names.count(column) == 1 for column in _COLUMNS):
        return _Header([names.index(column) for column in _COLUMNS], len(cells))
    if all(_COLUMNS[index : index + 1] == [name] for index, name in enumerate(names) if name):
        return None
    modality, axis = next(column for column in _COLUMNS if names.count(column) != 1)
    raise InputError(
        t"{path}, line {line_number}: the header needs one column for {modality} {axis}; "
        t"name the columns ir_x, ir_y, vi_x and vi_y",
        code="points_invalid_header",
    )


def _parse_column_name(cell: str) -> tuple[str, str] | None:
    """Return the modality and axis of a name such as "IR x (px)", "xThermal" or "rgby"."""
    name = re.sub(r"\(.*\)|\[.*\]|pixels?|px|[\W\d_]", "", cell.casefold())
    for modality, pattern in _MODALITY_PATTERNS.items():
        if match := re.fullmatch(f"(?:{pattern})([xy])|([xy])(?:{pattern})", name):
            return modality, match[1] or match[2]
    return None


def _select_coordinates(cells: list[str], header: _Header | None) -> list[str]:
    """Return the cells that should be the four coordinates; any other count is an error."""
    if header is None:
        return [cell for cell in cells if cell]
    if any(map(_is_value, cells[header.column_count :])):
        return []  # A number was split at a thousands separator or a decimal comma.
    return [cells[index] for index in header.coordinate_indices if index < len(cells)]


def _find_decimal_mark(cell: str) -> str | None:
    """Return the "." or "," of a number in which it can only be the decimal mark."""
    match = re.search(r"([.,])\d+$", cell)
    return match[1] if match and not _AMBIGUOUS_NUMBER.fullmatch(cell) else None


def _parse_row(
    cells: list[str], decimal_marks: set[str], path: Path, line_number: int
) -> list[float]:
    """Parse four numbers, given the decimal marks that the file uses unambiguously."""
    if len(decimal_marks) != 1 and (value := next(filter(_AMBIGUOUS_NUMBER.fullmatch, cells), "")):
        raise InputError(
            t"{path}, line {line_number}: {value} could have a decimal mark or a thousands "
            t"separator; remove the separator, or use two decimal places",
            code="points_ambiguous_number",
        )
    try:
        coordinates = [_parse_number(cell, decimal_marks) for cell in cells]
    except ValueError:
        coordinates = []
    if len(coordinates) != len(_COLUMNS) or not np.isfinite(coordinates).all():
        raise InputError(
            t"{path}, line {line_number}: expected four numbers: "
            t"infrared x and y, then visible x and y",
            code="points_invalid_row",
        )
    return coordinates


def _parse_number(cell: str, decimal_marks: set[str]) -> float:
    """Parse a number with a decimal point or comma, and at most one thousands separator."""
    match = _GROUPED_NUMBER.fullmatch(cell)
    if match and (match["fraction"] or match["separator"] not in decimal_marks):
        return float(f"{match['integer'].replace(match['separator'], '')}.{match['fraction'] or 0}")
    return float(cell.replace(",", "."))
