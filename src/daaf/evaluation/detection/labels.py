"""Read ground-truth boxes from a COCO JSON file or from Pascal VOC XML files.

Annotation tools often store numbers as strings, so every numeric field accepts both forms.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any
from xml.etree import ElementTree

from daaf.errors import InputError, Parameter
from daaf.evaluation.detection.boxes import Box, normalize_class_name
from daaf.evaluation.image_index import check_path_exists
from daaf.io.pairing.listing import normalize_filename

TRUE_FLAGS = frozenset({"1", "1.0", "true"})
FALSE_FLAGS = frozenset({"0", "0.0", "false", "", "none", "unspecified"})
INTEGER_PATTERN = re.compile(r"\s*([+-]?[0-9]+)(\.0*)?\s*")
# What a document of the wrong structure or with invalid values raises during parsing.
_PARSE_ERRORS = (
    ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError,
    ElementTree.ParseError,
)  # fmt: skip


@dataclass
class ImageLabels:
    """The ground truth of one image."""

    size: tuple[int, int] | None
    """The (width, height) that the coordinates refer to, if the file states it."""
    boxes: list[Box] = field(default_factory=list)
    image_id: Any = None
    """The id as a COCO file stores it; None for VOC."""
    categories: dict[Any, str] | None = None
    """A COCO file's category names by stored id; None for VOC."""


def list_label_files(path: Path) -> list[Path]:
    return sorted(path.glob("*.xml", case_sensitive=False)) if path.is_dir() else [path]


def read_labels(path: Path, stems: Collection[str]) -> dict[str, ImageLabels]:
    """Read the labels of the images with the given case-folded `stems`.

    Args:
        path: A COCO file, a VOC file or a directory of VOC files.
        stems: The images to look for. Labels of other images are ignored.

    Returns:
        The labels by stem, for the images that have any.

    Raises:
        InputError: A file is malformed, or no image has labels.
    """
    check_path_exists(path)
    labels: dict[str, ImageLabels] = {}
    for file in list_label_files(path):
        if file.suffix.lower() != ".xml":
            with _convert_parse_errors(file, "COCO"):
                labels = _parse_coco(json.loads(file.read_bytes()), stems)
        elif normalize_filename(file.stem) in stems:
            with _convert_parse_errors(file, "Pascal VOC"):
                labels[normalize_filename(file.stem)] = _parse_voc(
                    ElementTree.parse(file).getroot()
                )
    if not labels:
        raise InputError(
            t"{Parameter('labels')} {path} matches none of the images; expected a COCO .json file "
            t"or a directory of VOC .xml files with the images' names",
            code="no_matching_labels",
        )
    return labels


@contextmanager
def _convert_parse_errors(path: Path, label_format: str) -> Iterator[None]:
    try:
        yield
    except _PARSE_ERRORS as error:
        cause = f"missing field {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(
            t"{path} is not a valid {label_format} label file: {cause}", code="invalid_labels"
        ) from error


def _parse_coco(document: dict[str, Any], stems: Collection[str]) -> dict[str, ImageLabels]:
    images = document["images"]
    id_counts = Counter(_normalize_id(image["id"]) for image in images)
    labels_by_stem: dict[str, ImageLabels] = {}
    for image in images:
        stem = normalize_filename(
            PureWindowsPath(image["file_name"]).stem
        )  # Accepts both path separators.
        if stem not in stems:
            continue
        if stem in labels_by_stem:
            raise ValueError(f"two images are named {stem}")
        if id_counts[_normalize_id(image["id"])] > 1:
            raise ValueError(f"two images have the id {image['id']!r}")
        size = _parse_size(image.get("width"), image.get("height"))
        labels_by_stem[stem] = ImageLabels(size, image_id=image["id"])

    categories = {category["id"]: str(category["name"]) for category in document["categories"]}
    class_names: dict[Hashable, str] = {}
    for category in document["categories"]:
        name = str(category["name"])
        if class_names.setdefault(_normalize_id(category["id"]), name) != name:
            raise ValueError(f"two categories have the id {category['id']!r}")

    labels_by_id = {}
    for labels in labels_by_stem.values():
        labels.categories = categories
        labels_by_id[_normalize_id(labels.image_id)] = labels
    for annotation in document["annotations"]:
        if image_labels := labels_by_id.get(_normalize_id(annotation["image_id"])):
            image_labels.boxes.append(_parse_coco_box(annotation, class_names))
    return labels_by_stem


def _parse_coco_box(annotation: dict[str, Any], class_names: dict[Hashable, str]) -> Box:
    bbox, category_id = annotation["bbox"], annotation["category_id"]
    if not isinstance(bbox, list) or len(bbox) != 4:
        raise ValueError(f"expected bbox to be a list of 4 numbers; got {bbox!r:.80}")
    class_name = class_names.get(_normalize_id(category_id))
    if class_name is None:
        raise ValueError(f"category_id {category_id!r:.80} is not among the categories")
    x, y, width, height = (_parse_number("bbox", value) for value in bbox)
    is_crowd = _parse_flag("iscrowd", annotation.get("iscrowd"))
    return _create_box(class_name, [x, y, x + width, y + height], is_crowd)


def _parse_voc(root: ElementTree.Element) -> ImageLabels:
    if root.tag != "annotation":
        raise KeyError("annotation")
    labels = ImageLabels(_parse_size(root.findtext("size/width"), root.findtext("size/height")))
    for element in root.findall("object"):
        xyxy = [
            _parse_number(tag, _require_text(element, f"bndbox/{tag}"))
            for tag in ("xmin", "ymin", "xmax", "ymax")
        ]
        is_difficult = _parse_flag("difficult", element.findtext("difficult"))
        labels.boxes.append(_create_box(_require_text(element, "name"), xyxy, is_difficult))
    return labels


def _require_text(element: ElementTree.Element, tag: str) -> str:
    if (text := element.findtext(tag)) is None:
        raise KeyError(tag)
    return text


def _create_box(class_name: str, xyxy: list[float], is_crowd: bool) -> Box:
    left, top, right, bottom = xyxy
    if right < left or bottom < top:
        raise ValueError(f"expected left <= right and top <= bottom; got the box {xyxy}")
    return Box(normalize_class_name(class_name), left, top, right, bottom, crowd=is_crowd)


def _normalize_id(value: Hashable) -> Hashable:
    """Convert an integer stored as a string, so that the ids 7, 7.0 and "7" are equal."""
    match = INTEGER_PATTERN.fullmatch(value) if isinstance(value, str) else None
    return int(match[1]) if match else value


def _parse_number(name: str, value: object) -> float:
    try:
        number = float(str(value))  # As text, so that a boolean is rejected.
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"expected a finite number in {name}; got {value!r:.80}")
    return number


def _parse_flag(name: str, value: object) -> bool:
    """Parse 0 or 1, false or true, in any JSON type. A missing or empty value is false."""
    text = str(value).strip().casefold()
    if text not in TRUE_FLAGS | FALSE_FLAGS:
        raise ValueError(f"expected {name} to be 0 or 1; got {value!r:.80}")
    return text in TRUE_FLAGS


def _parse_size(width: object, height: object) -> tuple[int, int] | None:
    """Return None if either side is missing, empty or 0."""
    size = int(_parse_number("width", width or 0)), int(_parse_number("height", height or 0))
    return size if all(size) else None
