"""COCO average precision (AP), computed by pycocotools."""

import contextlib
import io
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from daaf.evaluation.detection.boxes import Box

MAX_DETECTIONS = 100  # Per image and class, as in the COCO protocol.
IOU_50_INDEX, IOU_75_INDEX = 0, 5  # In COCO's thresholds 0.5, 0.55, ..., 0.95.


class AveragePrecision(NamedTuple):
    """AP averaged over the IoU thresholds 0.5 to 0.95, and AP at 0.5 and at 0.75."""

    ap: float
    ap50: float
    ap75: float


def compute_average_precision(
    ground_truth: Sequence[Iterable[Box]],
    predictions: Sequence[Iterable[Box]],
    class_names: Sequence[str],
) -> AveragePrecision:
    """Compute bounding-box AP over objects of all sizes.

    Args:
        ground_truth: The labeled boxes of each image.
        predictions: The predicted boxes of the same images.
        class_names: The classes to average over. Boxes of other classes are ignored.

    Returns:
        Values from 0 to 1, or NaN if no class has a ground-truth box.
    """
    from pycocotools.cocoeval import COCOeval

    with contextlib.redirect_stdout(io.StringIO()):  # pycocotools prints its progress.
        datasets = (_build_coco_dataset(each, class_names) for each in (ground_truth, predictions))
        evaluation = COCOeval(*datasets, "bbox")
        evaluation.params.areaRng = evaluation.params.areaRng[:1]  # The first range is "all".
        evaluation.params.maxDets = [MAX_DETECTIONS]
        evaluation.evaluate()
        evaluation.accumulate()
    # The first axis is the IoU threshold. A class without ground truth has the value -1.
    precision = evaluation.eval["precision"]
    if not (precision >= 0).any():
        return AveragePrecision(math.nan, math.nan, math.nan)
    subsets = precision, precision[IOU_50_INDEX], precision[IOU_75_INDEX]
    return AveragePrecision(*(float(values[values >= 0].mean()) for values in subsets))


def _build_coco_dataset(images: Sequence[Iterable[Box]], class_names: Sequence[str]) -> Any:
    from pycocotools.coco import COCO

    category_ids = {name: index for index, name in enumerate(class_names)}
    boxes = [
        (image_id, box)
        for image_id, image_boxes in enumerate(images)
        for box in image_boxes
        if box.kind in category_ids
    ]
    coco = COCO()
    coco.dataset = {
        "images": [{"id": image_id} for image_id in range(len(images))],
        "categories": [{"id": category_id} for category_id in category_ids.values()],
        "annotations": [
            {
                "id": annotation_id,
                "image_id": image_id,
                "category_id": category_ids[box.kind],
                "bbox": box.xywh,
                "area": box.area,
                "iscrowd": int(box.crowd),
                "score": box.confidence,
            }
            # pycocotools uses the id 0 for "unmatched".
            for annotation_id, (image_id, box) in enumerate(boxes, start=1)
        ],
    }
    coco.createIndex()
    return coco
