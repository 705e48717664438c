"""Prints tables of scores."""

from collections.abc import Iterable, Sequence

from daaf.cli.errors import format_error
from daaf.cli.terminal import escape_control_characters, print_line
from daaf.errors import DaafError


def print_table(
    rows: Sequence[Sequence[str]], notes: Iterable[str], errors: Sequence[DaafError]
) -> None:
    """Print a table without truncation: the first column left-aligned, the others right-aligned.

    Args:
        rows: The header and the body, all of equal length.
        notes: Lines to print below the table.
        errors: The errors of the skipped inputs. If there are any, the exit status is 1.
    """
    cells = [list(map(escape_control_characters, row)) for row in rows]
    label_width, *value_widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    for label, *values in cells:
        padded_values = map(str.rjust, values, value_widths, strict=True)
        print_line("  ".join([label.ljust(label_width), *padded_values]))
    for note in notes:
        print_line(note)
    for error in errors:
        print_line(f"skipped: {format_error(error)}", to_stderr=True)
    if errors:
        raise SystemExit(1)
