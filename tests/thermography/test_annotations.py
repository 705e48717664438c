"""The annotations file, as spreadsheets save it."""

import pytest

import daaf
from daaf.core.regions import Region
from daaf.thermography.annotations import Annotation, read_annotations, write_annotations

ROWS = [
    ["File", "Label", "X", "Y", "Width", "Height", "Reference", "Emissivity", "Reflected", "Note"],
    ["a.jpg", "", "", "", "", "", "", "0.9", "-5.5C", '"Größe; 過熱, ""hot""\nsecond line"'],
    ["a.jpg", "L1", "3", "4", "", "", "FALSE", "", "", ""],
    [""] * 10,
    ["", "L2", "5.00", "6", "7", "8", "TRUE", "90%", "", "loose"],
]
EXPECTED = {
    "a.jpg": Annotation(
        (Region("spot", 3, 4, label="L1"), Region("box", 5, 6, 7, 8, "L2")),
        reference="L2",
        emissivity=0.9,
        reflected="-5.5C",
        note='Größe; 過熱, "hot"\nsecond line\nL2: loose',
    )
}


@pytest.mark.parametrize(
    ("delimiter", "decimal_mark", "encoding", "preamble"),
    [
        (",", ".", "utf-8", ""),
        (",", ".", "utf-8-sig", "Site 4,,,\r\n"),
        (";", ",", "utf-8-sig", "sep=;\r\n"),
        ("\t", ",", "utf-16", ""),
    ],
)
def test_every_dialect_gives_the_same_result(tmp_path, delimiter, decimal_mark, encoding, preamble):
    lines = (
        delimiter.join(row[:1] + [cell.replace(".", decimal_mark) for cell in row[1:]])
        for row in ROWS
    )
    (path := tmp_path / "a.csv").write_bytes((preamble + "\r\n".join(lines)).encode(encoding))
    assert read_annotations(path) == EXPECTED


def test_written_annotations_read_back_and_hold_no_formula(tmp_path):
    annotations = EXPECTED | {"=b.jpg": Annotation(reference="Bx1", note="=1+1")}
    write_annotations(path := tmp_path / "a.csv", annotations)
    assert read_annotations(path) == annotations
    text = path.read_text(encoding="utf-8-sig")
    assert "'=1+1" in text and "'=b.jpg" in text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"file,emisivity\na,0.9", "unknown or repeated column 'emisivity'"),
        (b"file,note\na,Gr\xf6\xdfe", "CSV UTF-8"),
        (b"file,emissivity\na,0,9", "row 2: the cell '9' has no column name"),
        (b"file,emissivity\na,95", "row 2: expected emissivity between 0 and 1"),
        (b"file,emissivity\na,0.9\na,0.8", "row 3: a file has one emissivity"),
        (b"file,reflected\na,20", "row 2: reflected needs a number with its unit"),
        (b"file,x,y,width\na,1,2,3", "row 2: expected box as X,Y,W,H"),
        (b"file,label,x,y\na,A,1,2\na,A,3,4", "row 3: the label 'A' is used twice"),
        (b'file,note\na,"open\nb,lost', "balanced quotes"),
        (b"image,note\na,b", "a header with file"),
    ],
)
def test_an_invalid_file_names_the_cause(tmp_path, content, message):
    (path := tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(daaf.InputError, match=message):
        read_annotations(path)
