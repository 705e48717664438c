import cv2
import numpy as np
import pytest

from daaf.align import rig_from_points
from daaf.align.points_file import read_points
from daaf.errors import DaafError, InputError

SIZES = (160, 120), (640, 480)
INFRARED_POINTS = np.array(
    [[10, 10], [150, 12], [145, 110], [12, 105], [80, 60], [50, 30], [110, 90.0]]
)
ROTATED = [[3, -0.1, 70], [0.1, 3, 40], [0, 0, 1]]


def project_rows(matrix, count):
    return np.c_[
        INFRARED_POINTS, cv2.perspectiveTransform(INFRARED_POINTS[None], np.array(matrix, float))[0]
    ][:count]


@pytest.mark.parametrize(
    ("matrix", "count"),
    [
        (ROTATED, 2),
        ([[3.5, 0, 30], [0, 2.8, 50], [0, 0, 1]], 4),
        ([[-3, 0, 560], [0, 3, 50], [0, 0, 1]], 4),
        ([[3.8, 0.2, 30], [0.1, 3.6, 20], [0.002, 0.001, 1]], 7),
    ],
    ids=["rotated", "stretched", "mirrored", "tilted"],
)
def test_exact_points_recover_the_matrix(matrix, count):
    rig = rig_from_points(project_rows(matrix, count), *SIZES)
    assert rig.infrared_to_visible == pytest.approx(np.array(matrix), abs=1e-3)


def test_noisy_points_give_a_similarity():
    noisy = project_rows(ROTATED, 7) + np.random.default_rng(0).uniform(-0.7, 0.7, (7, 4))
    (a, b, _), (c, d, _), last_row = rig_from_points(noisy, *SIZES).infrared_to_visible
    assert (a, b, *last_row) == pytest.approx((d, -c, 0, 0, 1))


def test_invalid_points_are_reported():
    with_outlier = project_rows(ROTATED, 7)
    with_outlier[4, 2] += 40
    cases = {
        "point 5 is off by": with_outlier,
        "2 to 1000 points": project_rows(ROTATED, 1),
        "outside the 160x120 infrared": np.roll(project_rows(ROTATED, 3), 2, axis=1),
        "too close": [[10, 10, 50, 50], [12, 11, 56, 53]],
        "point 2 is outside": [[10, 10, 50, 50], [np.nan, 11, 56, 53]],
    }
    for message, rows in cases.items():
        with pytest.raises(DaafError, match=message):
            rig_from_points(rows, *SIZES)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("# roof\n1.5 2 3 4\n\n5 6 7 8  # door\n", "utf-8"),
        ('ir_x,ir_y,vi_x,vi_y\r\n"1.5",2,3,4\r\n5, 6, 7, 8\r\n,,,\r\n', "utf-8-sig"),
        ("x;y;X;Y\n1,5;2;3;4\n5;6;7;8", "cp1252"),
        ("1,5\t2\t3\t4\n5\t6\t7\t8", "utf-16"),
    ],
)
def test_delimiters_and_encodings(tmp_path, text, encoding):
    (tmp_path / "points").write_bytes(text.encode(encoding))
    assert read_points(tmp_path / "points").tolist() == [[1.5, 2, 3, 4], [5, 6, 7, 8]]


@pytest.mark.parametrize(("text", "line"), [("1 2 3\n", 1), ("1 2 3 4\n5 6 7 eight", 2)])
def test_invalid_line_is_reported(tmp_path, text, line):
    (tmp_path / "points").write_text(text)
    with pytest.raises(InputError, match=f"line {line}"):
        read_points(tmp_path / "points")


@pytest.mark.parametrize(
    "text",
    [
        "vi_x,vi_y,ir_x,ir_y\n3,4,1.5,2\n7,8,5,6",
        '#,note,IR x (px),RGB x,IR y (px),RGB y\n1,"door, left",1.5,3,2,4\n2,,5,7,6,8',
        "name;yVisible;xVisible;Thermal X;Thermal Y\nroof top;4;3;1,5;2\n#N/A;8;7;5;6",
        "ir_x,ir_y,vi_x,vi_y\n(px),(px),(px),(px)\n1.5,2 3,4\n5,6 7,8",
        "x1 y1 x2 y2\n1.5 2, 3 4\n5 6, 7 8",
    ],
)
def test_header_determines_the_column_order(tmp_path, text):
    (tmp_path / "points").write_text(text)
    assert read_points(tmp_path / "points").tolist() == [[1.5, 2, 3, 4], [5, 6, 7, 8]]


@pytest.mark.parametrize(
    ("first_line", "message"),
    [
        ("#N/A,#N/A,#N/A,#N/A", "four numbers"),
        ("#REF!,2,3,4", "four numbers"),
        ("1,2,3,#DIV/0!", "four numbers"),
        ("Err:502;Err:502;Err:502;Err:502", "four numbers"),
        ("vi_x,vi_y,a,b", "one column for infrared x"),
    ],
)
def test_invalid_first_line_is_not_skipped(tmp_path, first_line, message):
    (tmp_path / "points").write_text(f"{first_line}\n1,2,3,4\n5,6,7,8")
    with pytest.raises(InputError, match=f"line 1.*{message}"):
        read_points(tmp_path / "points")


@pytest.mark.parametrize(
    "text",
    [
        "31;22;402,5;188\n288;215;1 428;960",
        "ir_x;ir_y;vi_x;vi_y\n31;22;402,5;188\n288;215;1 428;960",
        "31;22;402,5;188\n288;215;1\u00a0428,00;960",
        "31\t22\t402,5\t188\n288\t215\t1\u202f428\t960",
        "31;22;402.5;188\n288;215;1'428;960",
        "31;22;402,5;188\n288;215;1.428;960",
        "31;22;402,50;188\n288;215;1.428,00;960",
        '31,22,402.5,188\n288,215,"1,428",960',
        "31 22 402.5 188\n288 215 1\u00a0428 960",
    ],
)
def test_thousands_separators(tmp_path, text):
    (tmp_path / "points").write_text(text, "utf-8")
    assert read_points(tmp_path / "points").tolist() == [
        [31, 22, 402.5, 188],
        [288, 215, 1428, 960],
    ]


@pytest.mark.parametrize(
    "text", ["1.125,2,3,4", "1.125\t2.000\t3\t4\n1\t2\t3\t400.000", "1,125;2,0;3;4"]
)
def test_three_decimals_are_not_thousands(tmp_path, text):
    (tmp_path / "points").write_text(text)
    assert read_points(tmp_path / "points")[0].tolist() == [1.125, 2, 3, 4]


@pytest.mark.parametrize(
    ("row", "code"),
    [
        ("288;215;1.428;960", "points_ambiguous_number"),
        ("288\t215\t1,428\t960", "points_ambiguous_number"),
        ("288;215;1 428", "points_invalid_row"),
        ("288;215;14 28;960", "points_invalid_row"),
        ("288,215,1,428,960", "points_invalid_row"),
        ("288 215 1 428 960", "points_invalid_row"),
        ("288;215;nan;960", "points_invalid_row"),
    ],
)
@pytest.mark.parametrize("first_line", ["31;22;402;188", "ir_x;ir_y;vi_x;vi_y"])
def test_ambiguous_or_incomplete_row_is_rejected(tmp_path, first_line, row, code):
    (tmp_path / "points").write_text(f"{first_line}\n{row}")
    with pytest.raises(InputError, match="line 2") as raised:
        read_points(tmp_path / "points")
    assert raised.value.code == code


@pytest.mark.parametrize(
    "text",
    [
        "sep=;\n1,5;2;3;4\n5;6;7;8",
        "sep=|\nvi_x|vi_y|ir_x|ir_y\n3|4|1.5|2\n7|8|5|6",
        "Roof survey 2027,,,\nExported,2027-01-08,,\n,,,\nvi_x,vi_y,ir_x,ir_y\n3,4,1.5,2\n7,8,5,6",
        "2027 roof survey\nvi_x,vi_y,ir_x,ir_y\n3,4,1.5,2\n7,8,5,6",
        "Flight 3 of 5\n1.5 2 3 4\n5 6 7 8",
    ],
)
def test_title_rows_and_delimiter_directive(tmp_path, text):
    (tmp_path / "points").write_text(text)
    assert read_points(tmp_path / "points").tolist() == [[1.5, 2, 3, 4], [5, 6, 7, 8]]
