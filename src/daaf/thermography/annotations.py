"""The annotations file: a CSV with regions, emissivity and notes for the files of a report."""

import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from daaf.core.regions import Region, RegionKind, parse_region
from daaf.errors import InputError
from daaf.io.text_files import unescape_formula, write_csv_rows
from daaf.settings import Settings

COLUMNS = (
    "file", "label", "x", "y", "width", "height", "reference", "emissivity", "reflected", "note",
)  # fmt: skip
_COLUMN_SYNONYMS = {
    "filename": "file",
    "name": "label",
    "w": "width",
    "h": "height",
    "notes": "note",
}
_DELIMITERS = ",;\t"
# How spreadsheets write a false cell in their most common languages.
_FALSE_VALUES = {"", "0", "no", "n", "false", "falsch", "faux", "falso", "onwaar", "ложь"}
_MAX_FILE_BYTES = 16 << 20

type _Row = dict[str, str]


@dataclass(frozen=True)
class Annotation:
    """What an inspector adds to one file.

    Attributes:
        regions: Spots and boxes. One replaces a region that the camera saved under the same label.
        reference: The label of the region from which differences are computed.
        emissivity: Overrides the file's emissivity.
        reflected: Overrides the file's reflected temperature, as in "12C".
        note: Text in any script. It may have several lines.
    """

    regions: tuple[Region, ...] = ()
    reference: str | None = None
    emissivity: float | None = None
    reflected: str | None = None
    note: str = ""

    def apply_to(self, settings: Settings) -> Settings:
        """Return `settings` with these regions and surface properties."""
        overrides: dict[str, Any] = {
            "spots": (*settings.spots, *(item for item in self.regions if item.kind == "spot")),
            "boxes": (*settings.boxes, *(item for item in self.regions if item.kind == "box")),
            "emissivity": self.emissivity,
            "reflected": self.reflected,
        }
        return replace(
            settings, **{key: item for key, item in overrides.items() if item is not None}
        )


def read_annotations(path: str | PathLike[str]) -> dict[str, Annotation]:
    """Read an annotations file, whose format is described in docs/reports.md.

    Returns:
        Each file's annotation, by the text of its `file` column.

    Raises:
        InputError: The file is unreadable or invalid. The message gives the row.
    """
    path = Path(path)
    annotations: dict[str, Annotation] = defaultdict(Annotation)
    filename = ""
    for row_number, row in _iter_rows(path):
        try:
            filename = row["file"] or filename  # As under a merged cell.
            if not filename:
                raise InputError(t"its file cell is empty", code="invalid_annotation")
            annotations[filename] = _add_row(annotations[filename], row)
        except InputError as error:
            raise InputError(t"{path}, row {row_number}: {error}", code=error.code) from None
    return dict(annotations)


def write_annotations(path: str | PathLike[str], annotations: Mapping[str, Annotation]) -> None:
    """Write a file from which `read_annotations` returns `annotations`. It replaces `path`."""
    rows: list[dict[str, Any]] = []
    for filename, annotation in annotations.items():
        surface = {"emissivity": annotation.emissivity, "reflected": annotation.reflected}
        rows.append({"file": filename, "note": annotation.note, **surface})
        for region in annotation.regions:
            is_reference = "yes" if region.label == annotation.reference else ""
            coordinates = dict(zip(("x", "y", "width", "height"), region.coordinates, strict=False))
            rows.append(
                {"file": filename, "label": region.label, "reference": is_reference, **coordinates}
            )
        if annotation.reference not in (None, *(region.label for region in annotation.regions)):
            rows.append({"file": filename, "label": annotation.reference, "reference": "yes"})
    cells = ([row.get(column) for column in COLUMNS] for row in rows)
    write_csv_rows(path, [COLUMNS, *cells], byte_order_mark=True)


def _iter_rows(path: Path) -> Iterator[tuple[int, _Row]]:
    """Yield each non-empty row below the header with its number, as a spreadsheet counts it."""
    rows, header_index = _find_header(_read_text(path), path)
    columns = list(map(_normalize_column_name, rows[header_index]))
    for index, column in enumerate(columns):
        # A misspelled emissivity column must not be ignored.
        if column and (column not in COLUMNS or column in columns[:index]):
            name, choices = rows[header_index][index], ", ".join(COLUMNS)
            raise InputError(
                t"{path}: unknown or repeated column {name!r}; expected some of {choices}",
                code="invalid_annotation",
            )
    for row_number, cells in enumerate(rows[header_index + 1 :], header_index + 2):
        row = dict.fromkeys(COLUMNS, "")
        for index, cell in enumerate(cells):
            if not (cell := unescape_formula(cell.strip())):
                continue
            if index >= len(columns) or not columns[index]:
                raise InputError(
                    t"{path}, row {row_number}: the cell {cell!r:.40} has no column name; "
                    t"is an unquoted delimiter in a note or a number?",
                    code="invalid_annotation",
                )
            row[columns[index]] = cell
        if any(row.values()):
            yield row_number, row


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
        if len(data) > _MAX_FILE_BYTES:
            max_megabytes = _MAX_FILE_BYTES >> 20
            raise InputError(t"{path} is larger than {max_megabytes} MB", code="file_too_large")
        return data.decode(json.detect_encoding(data))  # UTF-8 or UTF-16, by the byte order mark.
    except OSError as error:
        reason = error.strerror
        raise InputError(t"{path}: {reason}", code="unreadable_file") from None
    except UnicodeDecodeError:
        raise InputError(
            t'{path} is not Unicode text; save it as "CSV UTF-8"', code="invalid_encoding"
        ) from None


def _find_header(text: str, path: Path) -> tuple[list[list[str]], int]:
    """Split `text` by the delimiter that gives a `file` column. Return the rows and its index."""
    for delimiter in _DELIMITERS:
        try:
            rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True))
        except csv.Error:  # Quotes are misplaced under the wrong delimiter.
            continue
        for index, cells in enumerate(rows):
            if len(cells) > 1 and "file" in map(_normalize_column_name, cells):
                return rows, index
    choices = ", ".join(COLUMNS[1:])
    raise InputError(
        t"{path}: expected CSV with balanced quotes, and a header with file and some of {choices}",
        code="invalid_annotation",
    )


def _normalize_column_name(name: str) -> str:
    name = name.strip().casefold().replace(" ", "")
    return _COLUMN_SYNONYMS.get(name, name)


def _add_row(annotation: Annotation, row: _Row) -> Annotation:
    label, regions, note = " ".join(row["label"].split()), annotation.regions, row["note"]
    is_reference = row["reference"].casefold() not in _FALSE_VALUES
    if is_reference and not label:
        label = "Ref"
    if region := _parse_row_region(row, label):
        if label and any(other.label == label for other in regions):
            raise InputError(t"the label {label!r} is used twice", code="invalid_annotation")
        regions += (region,)
    if note and label:
        note = f"{label}: {note}"
    surface = Settings(
        emissivity=_parse_emissivity(row["emissivity"]),
        reflected=row["reflected"].replace(",", ".") or None,
    )
    return Annotation(
        regions,
        _merge_value("reference", annotation.reference, label if is_reference else None),
        _merge_value("emissivity", annotation.emissivity, surface.emissivity),
        _merge_value("reflected", annotation.reflected, surface.reflected),
        "\n".join(filter(None, (annotation.note, *note.splitlines()))),
    )


def _parse_row_region(row: _Row, label: str) -> Region | None:
    # A column that is formatted with decimals is saved as 12.00 or 12,00.
    cells = [re.sub(r"[.,]0{1,2}$", "", row[column]) for column in ("x", "y", "width", "height")]
    if not any(cells):
        return None
    kind: RegionKind = "box" if any(cells[2:]) else "spot"
    region = parse_region(kind, cells if kind == "box" else cells[:2], kind)
    return region._replace(label=label)


def _parse_emissivity(text: str) -> float | None:
    if not text:
        return None
    try:
        number = float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        raise InputError(
            t"expected emissivity to be a number; got {text!r}", code="invalid_annotation"
        ) from None
    return number / 100 if text.endswith("%") else number


def _merge_value[T](column: str, previous: T | None, value: T | None) -> T | None:
    if previous is not None and value is not None and previous != value:
        raise InputError(
            t"a file has one {column}; got {previous!r} and {value!r}", code="invalid_annotation"
        )
    return previous if value is None else value
