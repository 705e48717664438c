"""The average precision of the default detector for people, on each method's results."""

from functools import cache, partial

from benchmarks.tables.context import Context
from benchmarks.tables.dataset_layouts import find_labels
from benchmarks.tables.markdown import format_cells, format_table
from benchmarks.tables.methods import INFRARED, VISIBLE, Method
from benchmarks.tables.pairs import Pair
from daaf.errors import InputError
from daaf.evaluation.detection import Box, Detector
from daaf.evaluation.detection.average_precision import compute_average_precision
from daaf.evaluation.detection.detector import DEFAULT_DETECTOR
from daaf.evaluation.detection.labels import read_labels
from daaf.models.registry import BUILTIN_MODELS

COLUMNS = ("AP", "AP50")


@cache
def load_detector() -> Detector:
    return Detector(DEFAULT_DETECTOR, "cpu")


def measure_detection(context: Context, method: Method, degraded: bool = False) -> dict[str, float]:
    """Return AP and AP50 on the "people" sample, with clean or `degraded` infrared input."""

    def detect_boxes(pair: Pair) -> list[Box]:
        return load_detector()(context.cache.get_fused_image(method, pair))

    ground_truth, predictions = _read_ground_truth(context), []
    for clean in context.samples.iter_pairs("people"):
        pair = context.degrade_infrared(clean) if degraded else clean
        key = DEFAULT_DETECTOR, pair
        boxes = context.cache.get_measurement(method, key, partial(detect_boxes, pair))
        predictions.append([Box(*fields) for fields in boxes])
    precision = compute_average_precision(ground_truth, predictions, ["person"])
    return {"AP": precision.ap, "AP50": precision.ap50}


def build_detection_table(context: Context) -> str:
    results = {method.label: measure_detection(context, method) for method in (VISIBLE, INFRARED)}
    for method in context.select_methods(BUILTIN_MODELS):
        results[method.label] = measure_detection(context, method)
        degraded_label = f"{method.label}, degraded infrared"
        results[degraded_label] = measure_detection(context, method, degraded=True)
    rows = [[label, *format_cells(COLUMNS, values)] for label, values in results.items()]
    return format_table(["Input", *COLUMNS], rows)


def _read_ground_truth(context: Context) -> list[list[Box]]:
    names = context.samples.list_available("people")
    path = find_labels(context.samples.data_directory)
    labels = read_labels(path, names)
    if unlabeled := ", ".join(name for name in names if name not in labels):
        raise InputError(t"{path} has no labels for {unlabeled}", code="no_matching_labels")
    return [labels[name].boxes for name in names]
