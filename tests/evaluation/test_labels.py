"""Reading COCO and Pascal VOC labels."""

import json

import pytest

from daaf.errors import InputError
from daaf.evaluation.detection import Box
from daaf.evaluation.detection.labels import read_labels

PERSON = Box("person", 20, 30, 40, 70)
VOC_LABEL = """<annotation><object><name>person</name>{}<bndbox>
<xmin>20</xmin><ymin>30</ymin><xmax>40</xmax><ymax>70</ymax></bndbox></object></annotation>"""


def read_coco_labels(directory, image=(), category=(), annotation=(), **extra_items):
    """Write a COCO file of one person with the given fields replaced, and read it back."""
    document = {
        "images": [{"id": 1, "file_name": "a.png", "width": 96, "height": 80, **dict(image)}],
        "categories": [{"id": 7, "name": "person", **dict(category)}],
        "annotations": [
            {"image_id": 1, "category_id": 7, "bbox": [20, 30, 20, 40], **dict(annotation)}
        ],
    }
    for key, item in extra_items.items():
        document[key].append(item)
    path = directory / "labels.json"
    path.write_text(json.dumps(document))
    return read_labels(path, {"a"})["a"]


@pytest.mark.parametrize(
    "fields",
    [
        {"image": {"id": "1"}},
        {"image": {"width": "96", "height": "80.0"}},
        {"category": {"id": "7"}},
        {"annotation": {"image_id": "1", "category_id": "7"}},
        {"annotation": {"image_id": "0001", "category_id": "7.0"}},
        {"annotation": {"image_id": 1.0, "category_id": 7.0}},
        {"annotation": {"bbox": ["20", " 30", "20.0", "4e1"]}},
    ],
    ids=str,
)
def test_numbers_stored_as_strings_give_the_same_labels(tmp_path, fields):
    labels = read_coco_labels(tmp_path, **fields)
    assert (labels.size, labels.boxes) == ((96, 80), [PERSON])


def test_stored_ids_are_kept_for_export(tmp_path):
    labels = read_coco_labels(tmp_path, image={"id": "001"}, category={"id": "7"})
    assert (labels.image_id, labels.categories) == ("001", {"7": "person"})


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        *((value, False) for value in (0, 0.0, False, None, "0", "0.0", "false", "False", "")),
        *((value, True) for value in (1, 1.0, True, "1", " 1 ", "1.0", "true", "TRUE")),
    ],
    ids=repr,
)
def test_crowd_and_difficult_flags(tmp_path, value, expected):
    expected_boxes = [PERSON._replace(crowd=expected)]
    assert read_coco_labels(tmp_path, annotation={"iscrowd": value}).boxes == expected_boxes
    (tmp_path / "a.xml").write_text(VOC_LABEL.format(f"<difficult>{value}</difficult>"))
    assert read_labels(tmp_path / "a.xml", {"a"})["a"].boxes == expected_boxes


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"annotation": {"iscrowd": "maybe"}}, "expected iscrowd to be 0 or 1; got 'maybe'"),
        ({"annotation": {"iscrowd": [0]}}, "expected iscrowd to be 0 or 1"),
        ({"annotation": {"bbox": "2345"}}, "expected bbox to be a list of 4 numbers"),
        ({"annotation": {"bbox": ["20,5", 30, 20, 40]}}, "finite number in bbox; got '20,5'"),
        ({"annotation": {"bbox": [True, 30, 20, 40]}}, "finite number in bbox"),
        ({"annotation": {"bbox": [20, 30, "-20", 40]}}, "expected left <= right"),
        ({"annotation": {"category_id": "8"}}, "category_id '8' is not among the categories"),
        ({"image": {"width": "96px"}}, "finite number in width"),
        ({"images": {"id": "1", "file_name": "other.png"}}, "two images have the id 1"),
        ({"categories": {"id": "7", "name": "car"}}, "two categories have the id '7'"),
    ],
    ids=str,
)
def test_ambiguous_coco_values_are_rejected(tmp_path, fields, message):
    with pytest.raises(InputError, match=message):
        read_coco_labels(tmp_path, **fields)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        pytest.param("a.json", "[]", id="not an object"),
        pytest.param("a.json", '{"images": [{"id": 1}]}', id="missing fields"),
        pytest.param("a.json", "[" * 100_000, id="deeply nested"),
        pytest.param("a.xml", VOC_LABEL[:60], id="truncated"),
        pytest.param("a.xml", VOC_LABEL.replace("70", "nan"), id="not finite"),
        pytest.param("a.xml", VOC_LABEL.replace("xmin", "x"), id="missing tag"),
        pytest.param("a.xml", VOC_LABEL.format("<difficult>2</difficult>"), id="invalid flag"),
        pytest.param("other.xml", VOC_LABEL, id="other image"),
    ],
)
def test_error_names_the_invalid_label_file(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=name):
        read_labels(tmp_path / name, {"a"})
