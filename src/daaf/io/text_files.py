"""Validate output paths, and write text and CSV files atomically."""

import csv
import io
import os
from collections.abc import Collection, Iterable
from pathlib import Path

from daaf.errors import OutputError
from daaf.io import atomic_write, check_output
from daaf.io.pairing.listing import normalize_filename

FORMULA_PREFIXES = "=", "+", "-", "@"


def check_output_paths(
    outputs: Iterable[tuple[str, Path | None]], inputs: Collection[Path], overwrite: bool
) -> None:
    """Validate output files before any work is done.

    Args:
        outputs: Pairs of a parameter name, for messages, and its path. None is skipped.
        inputs: Files that must never be overwritten.
        overwrite: Whether other existing files may be replaced.

    Raises:
        OutputError: A path must not be written, or two outputs have the same path.
    """
    names_by_path: dict[str, str] = {}
    for name, path in outputs:
        if path is None:
            continue
        key = normalize_filename(os.path.realpath(path))
        if first_name := names_by_path.get(key):
            raise OutputError(
                t"{first_name} and {name} both write to {path}; expected different paths",
                code="duplicate_output",
            )
        names_by_path[key] = name
        check_output(path, inputs, overwrite)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write UTF-8. The undecodable bytes of a file name in `text` are written as escapes."""
    with atomic_write(path) as temporary_path:
        temporary_path.write_bytes(text.encode(errors="backslashreplace"))


def write_csv_rows(
    path: str | os.PathLike[str], rows: Iterable[Iterable[object]], byte_order_mark: bool = False
) -> None:
    """Write CSV in UTF-8. Excel recognizes that encoding only by the `byte_order_mark`."""
    buffer = io.StringIO()
    buffer.write("\N{BYTE ORDER MARK}" if byte_order_mark else "")
    csv.writer(buffer).writerows(map(_escape_formula, row) for row in rows)
    write_text(path, buffer.getvalue())


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe that `write_csv_rows` puts before a formula."""
    return cell[1:] if cell == _escape_formula(cell[1:]) else cell


def _escape_formula(cell: object) -> object:
    """Prefix an apostrophe to a string that a spreadsheet would evaluate."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(FORMULA_PREFIXES)
    return f"'{cell}" if is_formula else cell
