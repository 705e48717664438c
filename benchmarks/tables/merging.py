"""Merge a table that was rebuilt for some models with the other models' existing values."""

from collections.abc import Collection, Sequence

from benchmarks.tables.markdown import format_table, parse_table
from benchmarks.tables.methods import format_model_label
from daaf.errors import OutputError


def merge_tables(
    new_text: str, old_text: str, models: Sequence[str], rebuilt_models: Collection[str]
) -> str:
    """Add to `new_text` the rows or columns of `old_text` that belong to models not rebuilt.

    Args:
        new_text: A table of `rebuilt_models` and the baselines, optionally followed by a note.
        old_text: The table in the document.
        models: All models of this table, in display order.
        rebuilt_models: The models that were measured.

    Raises:
        OutputError: The tables have different measures, so all models must be rebuilt.
    """
    labels = [format_model_label(name) for name in models]
    retained = {format_model_label(name) for name in models if name not in rebuilt_models}
    if not retained:
        return new_text
    new_rows, old_rows = parse_table(new_text), parse_table(old_text)
    models_are_columns = not set(labels).isdisjoint(new_rows[0])
    if models_are_columns:
        new_rows, old_rows = _transpose_rows(new_rows), _transpose_rows(old_rows)
    if old_rows[:1] != new_rows[:1]:
        raise OutputError(
            t"the existing table has other measures; rebuild it for all models",
            code="table_layout_changed",
        )

    # The header and the rows before the first model stay first, and the baseline stays last.
    start = next(index for index, row in enumerate(new_rows) if _get_model_label(row) in labels)
    body = new_rows[start:] + [row for row in old_rows if _get_model_label(row) in retained]
    order = {label: index for index, label in enumerate(labels)}
    body.sort(key=lambda row: order.get(_get_model_label(row), len(order)))
    rows = new_rows[:start] + body
    header, *rows = _transpose_rows(rows) if models_are_columns else rows

    note = new_text.partition("\n\n")[2] or old_text.partition("\n\n")[2]
    return format_table(header, rows) + (f"\n\n{note}" if note else "")


def _transpose_rows(rows: list[list[str]]) -> list[list[str]]:
    return [list(column) for column in zip(*rows, strict=True)]


def _get_model_label(row: Sequence[str]) -> str:
    """Return the first cell without a suffix such as ", degraded infrared"."""
    return row[0].partition(",")[0]
