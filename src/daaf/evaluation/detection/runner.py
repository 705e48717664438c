"""Run a detector on directories of images, then draw, export and score its predictions."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from daaf.errors import InputError, Parameter
from daaf.evaluation.comparison import PathArgument, ProgressCallback
from daaf.evaluation.detection.average_precision import AveragePrecision, compute_average_precision
from daaf.evaluation.detection.boxes import Box, draw_boxes
from daaf.evaluation.detection.dataset import Dataset, ImageFile, load_dataset
from daaf.evaluation.detection.detector import DEFAULT_DETECTOR, Detector
from daaf.evaluation.detection.export import ImagePredictions, write_coco, write_csv
from daaf.evaluation.detection.output_paths import resolve_output_paths
from daaf.io import write_image


@dataclass
class Detections:
    """The result of `detect_folders`. Each mapping is keyed by directory name."""

    boxes: dict[str, dict[str, list[Box]]]
    """All predictions, by directory name and then by the image's case-folded stem."""
    found: dict[str, int]
    """The number of boxes that reach the threshold and, with labels, have a labeled class."""
    errors: list[InputError]
    """The reasons why images were skipped."""
    precision: dict[str, AveragePrecision] = field(default_factory=dict)
    """Empty without labels."""
    notes: list[str] = field(default_factory=list)

    @property
    def problems(self) -> list[str]:
        """The messages of `errors`."""
        return list(map(str, self.errors))


def detect_folders(
    *folders: PathArgument,
    labels: PathArgument | None = None,
    output: PathArgument | None = None,
    csv: PathArgument | None = None,
    coco: PathArgument | None = None,
    model: PathArgument = DEFAULT_DETECTOR,
    device: str = "auto",
    threshold: float = 0.5,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
) -> Detections:
    """Detect objects in each directory, as `daaf detect` does.

    Args:
        *folders: Directories of images, or single images.
        labels: A COCO file or a directory of Pascal VOC files, to compute average precision.
        output: The directory for copies of the images with their boxes drawn.
        csv: The file for a table of boxes.
        coco: The file for COCO predictions. Several directories each get their own.
        model: A Hugging Face detector's name or directory.
        device: "auto", "cpu" or "cuda".
        threshold: The minimum confidence for `output`, `csv` and `Detections.found`. Average
            precision and `coco` use every box.
        overwrite: Whether to replace existing output files.
        progress: Called with the number of completed images and their total.

    Raises:
        InputError: An argument or label file is invalid, or no labeled image can be scored.
        OutputError: An output file must not be written.
        ModelError: The detector cannot be loaded.
    """
    if not folders:
        raise InputError(
            t"expected at least one path in {Parameter('folders')}; got none", code="no_images"
        )
    include_unlabeled = output is not None or csv is not None
    dataset = load_dataset(list(map(Path, folders)), _to_path(labels), include_unlabeled)
    paths = resolve_output_paths(
        dataset, _to_path(output), _to_path(csv), _to_path(coco), overwrite
    )

    detector = Detector(model, device)
    scored_classes, unknown_classes = _partition_classes(dataset, detector)
    predictions, read_errors = _run_detector(
        detector, dataset, paths.annotated_images, threshold, progress
    )

    boxes = _group_boxes(dataset, predictions)
    counted_classes = scored_classes if dataset.labels else detector.class_names
    counts = {
        name: _count_boxes(boxes_by_stem.values(), counted_classes, threshold)
        for name, boxes_by_stem in boxes.items()
    }
    result = Detections(boxes, counts, dataset.errors + read_errors)
    if dataset.labels:
        _add_average_precision(result, dataset, sorted(scored_classes))
        result.notes += _describe_unscored(dataset, unknown_classes)

    if paths.csv:
        write_csv(paths.csv, predictions, threshold)
    if paths.coco:
        result.notes += write_coco(paths.coco, predictions, dataset.labels, detector.class_names)
    return result


def _to_path(path: PathArgument | None) -> Path | None:
    return None if path is None else Path(path)


def _partition_classes(dataset: Dataset, detector: Detector) -> tuple[set[str], set[str]]:
    """Return the labeled classes that the detector predicts, and those that it does not."""
    labeled = {box.kind for labels in dataset.labels.values() for box in labels.boxes}
    if labeled and labeled.isdisjoint(detector.class_names):
        class_names = ", ".join(sorted(labeled))
        raise InputError(
            t"the detector predicts none of the labeled classes: {class_names}",
            code="no_common_classes",
        )
    return labeled & detector.class_names, labeled - detector.class_names


def _run_detector(
    detector: Detector,
    dataset: Dataset,
    annotated_paths: Mapping[ImageFile, Path],
    threshold: float,
    progress: ProgressCallback | None,
) -> tuple[list[ImagePredictions], list[InputError]]:
    """Return the predictions, and the errors of invalid images. Write the annotated images."""
    predictions, errors = [], []
    for completed_count, image in enumerate(dataset.images, start=1):
        try:
            rgb = dataset.read_rgb(image)
        except InputError as error:
            errors.append(copy.copy(error))  # Without the traceback, which references the pixels.
        else:
            boxes = detector(rgb)
            height, width = rgb.shape[:2]
            predictions.append(ImagePredictions(image, width, height, boxes))
            if image in annotated_paths:
                confident_boxes = [box for box in boxes if box.confidence >= threshold]
                write_image(annotated_paths[image], draw_boxes(rgb, confident_boxes))
        if progress:
            progress(completed_count, len(dataset.images))
    return predictions, errors


def _group_boxes(
    dataset: Dataset, predictions: Iterable[ImagePredictions]
) -> dict[str, dict[str, list[Box]]]:
    boxes: dict[str, dict[str, list[Box]]] = {name: {} for name in dataset.directory_names}
    for prediction in predictions:
        boxes[prediction.image.directory_name][prediction.image.stem] = prediction.boxes
    return boxes


def _count_boxes(images: Iterable[list[Box]], class_names: set[str], threshold: float) -> int:
    return sum(
        box.kind in class_names and box.confidence >= threshold for boxes in images for box in boxes
    )


def _add_average_precision(
    result: Detections, dataset: Dataset, class_names: Sequence[str]
) -> None:
    """Score each directory on the labeled images that are valid in all directories."""
    directories = result.boxes.values()
    stems = [stem for stem in dataset.labels if all(stem in boxes for boxes in directories)]
    if not stems:
        error = result.errors[0]
        raise InputError(t"no image can be scored: {error}", code="nothing_to_score")
    ground_truth = [dataset.labels[stem].boxes for stem in stems]
    for name, boxes_by_stem in result.boxes.items():
        predictions = [boxes_by_stem[stem] for stem in stems]
        result.precision[name] = compute_average_precision(ground_truth, predictions, class_names)
    box_count = sum(
        box.kind in class_names and not box.crowd for boxes in ground_truth for box in boxes
    )
    result.notes.append(f"Images scored: {len(stems)}. Labeled boxes: {box_count}.")


def _describe_unscored(dataset: Dataset, unknown_classes: set[str]) -> list[str]:
    notes = []
    if dataset.unlabeled_count:
        notes.append(f"Images without labels, not scored: {dataset.unlabeled_count}.")
    if unknown_classes:
        names = ", ".join(sorted(unknown_classes))
        notes.append(f"Classes that the detector lacks, not scored: {names}.")
    return notes
