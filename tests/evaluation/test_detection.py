"""`daaf detect` and `detect_folders`, with fake detectors whose correct scores are known."""

import csv
import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from daaf.cli import cli
from daaf.errors import InputError, OutputError
from daaf.evaluation.detection import Box, detect_folders, runner
from daaf.evaluation.detection.average_precision import compute_average_precision

pytest.importorskip("pycocotools")

PERSON = Box("person", 20, 30, 40, 70)
VOC_LABEL = """<annotation><size><width>96</width><height>80</height></size><object><name>{}</name>
<bndbox><xmin>20</xmin><ymin>30</ymin><xmax>40</xmax><ymax>70</ymax></bndbox></object></annotation>"""


class BrightRegionDetector:
    """Predicts a person on the bounding box of the bright pixels, with confidence 0.4."""

    class_names = frozenset({"person"})

    def __call__(self, rgb):
        x, y, width, height = cv2.boundingRect((rgb[..., 0] > 128).astype(np.uint8))
        return [Box("person", x, y, x + width, y + height, 0.4)] if width else []


class MultiClassDetector:
    """Predicts the person 4 pixels too low, a car, and a low-confidence false positive."""

    class_names = frozenset({"person", "car"})

    def __call__(self, rgb):
        people = [
            box._replace(top=34, bottom=74, confidence=0.8) for box in BrightRegionDetector()(rgb)
        ]
        return [*people, Box("car", 1, 2, 9, 8, 0.9), Box("person", 60, 0, 90, 20, 0.1)]


@pytest.fixture(autouse=True)
def dataset(tmp_path, monkeypatch):
    """Write two images that show the person to bright/, two black ones to dark/, and labels."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(runner, "Detector", lambda *_: BrightRegionDetector())
    for directory in ("bright", "dark", "voc"):
        Path(directory).mkdir()
    for name in "ab":
        image = np.zeros((80, 96), np.uint8)
        cv2.imwrite(f"dark/{name}.png", image)
        image[30:70, 20:40] = 255
        cv2.imwrite(f"bright/{name}.png", image)
        Path(f"voc/{name}.xml").write_text(VOC_LABEL.format("People"))
    size, label = {"width": 96, "height": 80}, {"category_id": 7, "bbox": [20, 30, 20, 40]}
    coco = {
        "images": [{"id": name, "file_name": f"C:\\set\\{name}.jpg", **size} for name in "ABZ"],
        "annotations": [{"image_id": name, "iscrowd": "0", **label} for name in "ABZ"],
        "categories": [{"id": 7, "name": "person"}],
    }
    Path("coco.json").write_text(json.dumps(coco), encoding="utf-8-sig")


@pytest.fixture
def multi_class_detector(dataset, monkeypatch):
    monkeypatch.setattr(runner, "Detector", lambda *_: MultiClassDetector())


def run_detect(arguments):
    """Return the exit code and the lines of standard output."""
    result = CliRunner().invoke(cli, ["detect", *arguments.split()], catch_exceptions=False)
    return result.exit_code, result.stdout.splitlines()


def test_average_precision_of_known_cases():
    def compute_precision(ground_truth, predictions):
        return compute_average_precision([ground_truth], [predictions], ["person"])

    shifted = PERSON._replace(top=34, bottom=74)  # Its IoU of 36/44 passes 7 of the 10 thresholds.
    assert compute_precision([PERSON], [shifted]) == pytest.approx((0.7, 1, 1))
    false_positive = Box("person", 60, 0, 90, 20, 0.9)
    predictions = [false_positive, PERSON._replace(confidence=0.1)]
    assert compute_precision([PERSON], predictions).ap == pytest.approx(0.5)
    with_crowd = [PERSON, false_positive._replace(crowd=True)]
    assert compute_precision(with_crowd, predictions).ap == pytest.approx(1)
    assert np.isnan(compute_precision([], predictions).ap)


@pytest.mark.parametrize("labels", ["voc", "coco.json"])
def test_average_precision_includes_boxes_below_the_threshold(labels):
    exit_code, (_, bright, dark, note) = run_detect(f"bright dark --labels {labels}")
    assert exit_code == 0
    assert bright.split() == ["bright", "2", "0", "1.000", "1.000", "1.000"]
    assert dark.split() == ["dark", "2", "0", "0.000", "0.000", "0.000"]
    assert note == "Images scored: 2. Labeled boxes: 2."


def test_directories_are_scored_on_the_same_images():
    cv2.imwrite("dark/b.png", np.zeros((40, 48), np.uint8))
    shutil.copy("dark/a.png", "bright/b.png")
    result = detect_folders("bright", "dark", labels="voc")
    assert result.precision["bright"].ap == pytest.approx(1)
    assert "is 48x40, but its labels are for 96x80" in result.problems[0]


def test_missing_image_is_an_error_only_with_labels():
    Path("dark/b.png").unlink()
    assert detect_folders("bright", "dark").problems == []
    assert detect_folders("bright", "dark", labels="voc").problems == ["b is missing from dark"]


def test_raw_thermal_counts_are_normalized():
    counts = cv2.imread("bright/a.png", cv2.IMREAD_GRAYSCALE).astype(np.uint16) * 2 + 21000
    cv2.imwrite("raw.png", counts)
    assert detect_folders("raw.png").boxes["raw.png"]["raw"][0][:5] == PERSON[:5]


def test_annotated_images_show_confident_boxes_and_never_replace_inputs():
    detect_folders("bright", output="boxes")
    assert np.array_equal(cv2.imread("boxes/a.png"), cv2.imread("bright/a.png"))
    with pytest.raises(OutputError, match="exists"):
        detect_folders("bright", output="boxes")
    with pytest.raises(OutputError, match="is an input"):
        detect_folders("bright", output="bright", overwrite=True)
    detect_folders("bright", "dark", output="boxes", threshold=0.3)
    blue, green, _ = cv2.imread("boxes/bright/a.png")[60, 20]
    assert green == 255 > blue


@pytest.mark.parametrize(("option", "expected"), [("--csv boxes.csv", "4"), ("--labels voc", "2")])
def test_labels_restrict_the_count_to_their_classes(multi_class_detector, option, expected):
    _, lines = run_detect(f"bright {option}")
    assert lines[1].split()[:3] == ["bright", "2", expected]


def test_csv_lists_confident_boxes_and_escapes_formulas(multi_class_detector):
    shutil.copy("dark/a.png", "dark/=C.png")
    run_detect("bright dark --labels voc --csv boxes.csv")
    header, *rows = csv.reader(Path("boxes.csv").read_text().splitlines())
    assert header == ["folder", "image", "class", "confidence", "left", "top", "right", "bottom"]
    assert rows[0] == ["bright", "a.png", "person", "0.8", "20", "34", "40", "74"]
    assert len(rows) == 7
    assert ["dark", "'=C.png", "car"] in [row[:3] for row in rows]


def test_pycocotools_computes_the_same_precision_from_the_export(multi_class_detector):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    label = {"category_id": 7, "bbox": [20, 30, 20, 40], "area": 800, "iscrowd": 0}
    labels = {
        "info": {},
        "images": [{"id": 90, "file_name": "a.jpg"}, {"id": 0, "file_name": "b.jpg"}],
        "annotations": [{"id": 1, "image_id": 90, **label}, {"id": 2, "image_id": 0, **label}],
        "categories": [{"id": 7, "name": "Pedestrian"}, {"id": 8, "name": "people"}],
    }
    Path("labels.json").write_text(json.dumps(labels))
    shutil.copy("bright/a.png", "bright/unlabeled.png")
    result = detect_folders("bright", "dark", labels="labels.json", coco="p.json", csv="p.csv")
    ground_truth = COCO("labels.json")
    for name, expected in {"bright": 0.7, "dark": 0}.items():
        evaluation = COCOeval(ground_truth, ground_truth.loadRes(f"p-{name}.json"), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
        assert [evaluation.stats[0], result.precision[name].ap] == pytest.approx([expected] * 2)
    assert "Predictions of people are exported as Pedestrian." in result.notes
    assert "Images without labels, not scored: 1." in result.notes


@pytest.mark.parametrize("option", ["", "--labels voc"])
def test_export_without_coco_labels_is_a_complete_dataset(multi_class_detector, option):
    from pycocotools.coco import COCO

    run_detect(f"bright --coco predictions.json {option}")
    coco = COCO("predictions.json")
    assert coco.imgs[2] == {"id": 2, "file_name": "b.png", "width": 96, "height": 80}
    class_names = [coco.cats[annotation["category_id"]]["name"] for annotation in coco.imgToAnns[2]]
    assert class_names == ["person", "car", "person"]
    assert (coco.anns[1]["bbox"], coco.anns[1]["score"]) == ([20, 34, 20, 40], 0.8)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("bright --csv coco.json", "exists"),
        ("bright --labels coco.json --coco coco.json --overwrite", "is an input"),
        ("bright --labels voc --csv voc/a.xml --overwrite", "is an input"),
        ("bright --csv bright/a.png --overwrite", "is an input"),
        ("bright dark --coco p.json --csv p-dark.json", "both write to"),
        ("bright --coco boxes -o boxes", "uses that path for annotated images"),
        ("bright --coco voc", "a (directory|folder)"),
    ],
)
def test_invalid_outputs_are_rejected_before_the_detector_loads(monkeypatch, arguments, message):
    monkeypatch.setattr(runner, "Detector", lambda *_: pytest.fail("the detector was loaded"))
    with pytest.raises(OutputError, match=message):
        run_detect(arguments)


def test_classes_unknown_to_the_detector_are_reported():
    Path("voc/b.xml").write_text(VOC_LABEL.format("Lamp"))
    assert "detector lacks, not scored: lamp" in detect_folders("bright", labels="voc").notes[1]
    with pytest.raises(InputError, match="none of the labeled classes: lamp"):
        detect_folders("bright/b.png", labels="voc")
