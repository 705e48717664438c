"""Read and replace a table in a Markdown document, between its two marker comments."""

import re
from pathlib import Path

from daaf.errors import OutputError
from daaf.io import atomic_write

ROOT = Path(__file__).resolve().parents[2]
START_MARKER, END_MARKER = "<!-- table: {} -->", "<!-- end of table -->"


def add_markers(name: str, table: str) -> str:
    return f"{START_MARKER.format(name)}\n{table}\n{END_MARKER}"


def split_document(document: str, name: str) -> tuple[str, str, str]:
    """Return the text before the markers of the table `name`, between them, and after them."""
    path, start_marker, end_marker = ROOT / document, START_MARKER.format(name), END_MARKER
    # The table may contain no comment. Otherwise a missing end marker would match the next one.
    pattern = f"(?s){start_marker}((?:(?!<!--).)*){end_marker}"
    parts = re.split(pattern, path.read_text(encoding="utf-8"))
    if len(parts) != 3:
        raise OutputError(
            t"expected one table in {path} between the lines {start_marker} and {end_marker}",
            code="table_markers_missing",
        )
    before, table, after = parts
    return before, table.strip(), after


def replace_table(document: str, name: str, table: str) -> None:
    before, _, after = split_document(document, name)
    with atomic_write(ROOT / document) as temporary_path:
        text = before + add_markers(name, table) + after
        temporary_path.write_text(text, encoding="utf-8", newline="\n")
