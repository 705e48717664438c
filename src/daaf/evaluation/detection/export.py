"""Export predicted boxes as CSV and in the COCO format."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from daaf.evaluation.detection.boxes import Box, normalize_class_name
from daaf.evaluation.detection.dataset import ImageFile
from daaf.evaluation.detection.labels import ImageLabels
from daaf.io.text_files import write_csv_rows, write_text

CSV_HEADER = "folder", "image", "class", "confidence", "left", "top", "right", "bottom"


class ImagePredictions(NamedTuple):
    """The detector's output for one image."""

    image: ImageFile
    width: int
    height: int
    boxes: list[Box]


def write_csv(path: Path, predictions: Iterable[ImagePredictions], threshold: float) -> None:
    """Write a row for each box with a confidence of at least `threshold`."""
    rows = (
        [image.directory_name, image.path.name, box.kind, box.confidence, *box.xyxy]
        for image, _, _, boxes in predictions
        for box in boxes
        if box.confidence >= threshold
    )
    write_csv_rows(path, [CSV_HEADER, *rows])


def write_coco(
    paths: Mapping[str, Path],
    predictions: Sequence[ImagePredictions],
    labels: Mapping[str, ImageLabels],
    class_names: Collection[str],
) -> list[str]:
    """Write a COCO file for each directory.

    With COCO labels, it is a list of results under the labels' ids. Otherwise it is a complete
    data set, with images and classes numbered from 1 in order of name.

    Args:
        paths: The output file by directory name.
        predictions: The boxes of all directories.
        labels: The ground truth by stem; may be empty.
        class_names: The detector's classes.

    Returns:
        Notes for the user.
    """
    categories = next((image_labels.categories for image_labels in labels.values()), None)
    notes: list[str] = []
    if categories is None:
        image_ids = _assign_ids(prediction.image.stem for prediction in predictions)
        category_ids = _assign_ids(class_names)
    else:
        image_ids = {stem: image_labels.image_id for stem, image_labels in labels.items()}
        category_ids, notes = _match_categories(categories, class_names)

    for directory_name, path in paths.items():
        selected = [
            prediction
            for prediction in predictions
            if prediction.image.directory_name == directory_name
            and prediction.image.stem in image_ids
        ]
        results = _build_results(selected, image_ids, category_ids)
        if categories is None:
            write_text(path, json.dumps(_build_dataset(results, selected, image_ids, category_ids)))
        else:
            write_text(path, json.dumps(results))
        notes.append(f"COCO predictions of {directory_name}: {len(results)} in {path}.")
    return notes


def _assign_ids(names: Iterable[str]) -> dict[str, Any]:
    return {name: number for number, name in enumerate(sorted(set(names)), start=1)}


def _match_categories(
    categories: Mapping[Any, str], class_names: Collection[str]
) -> tuple[dict[str, Any], list[str]]:
    """Return the category id of each class, and notes. Among synonyms, the first one is used."""
    category_ids: dict[str, Any] = {}
    notes = []
    for category_id, name in categories.items():
        class_name = normalize_class_name(name)
        if class_name in class_names:
            first_id = category_ids.setdefault(class_name, category_id)
            if first_id != category_id:
                notes.append(f"Predictions of {name} are exported as {categories[first_id]}.")
    return category_ids, notes


def _build_results(
    predictions: Iterable[ImagePredictions],
    image_ids: Mapping[str, Any],
    category_ids: Mapping[str, Any],
) -> list[dict[str, Any]]:
    return [
        {
            "image_id": image_ids[prediction.image.stem],
            "category_id": category_ids[box.kind],
            "bbox": box.xywh,
            "score": box.confidence,
        }
        for prediction in predictions
        for box in prediction.boxes
        if box.kind in category_ids
    ]


def _build_dataset(
    results: list[dict[str, Any]],
    predictions: Iterable[ImagePredictions],
    image_ids: Mapping[str, Any],
    category_ids: Mapping[str, Any],
) -> dict[str, Any]:
    images = [
        {
            "id": image_ids[image.stem],
            "file_name": image.path.name,
            "width": width,
            "height": height,
        }
        for image, width, height, _ in predictions
    ]
    annotations = [
        {"id": number, **result, "area": result["bbox"][2] * result["bbox"][3], "iscrowd": 0}
        for number, result in enumerate(results, start=1)
    ]
    return {
        "info": {},  # Some versions of pycocotools require this key.
        "images": images,
        "categories": [{"id": number, "name": name} for name, number in category_ids.items()],
        "annotations": annotations,
    }
