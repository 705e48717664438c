"""Every table by the name in its marker comment, with its document and its requirements."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks.tables import cameras, published
from benchmarks.tables.context import Context
from benchmarks.tables.degradations import build_degradations_table
from benchmarks.tables.detection import build_detection_table
from benchmarks.tables.paper import build_ablation_table, build_comparison_table
from benchmarks.tables.scores import build_scores_table
from benchmarks.tables.summary import build_summary_table
from daaf.models.registry import BUILTIN_MODELS


class Table(NamedTuple):
    document: str
    """Relative to the repository root."""
    build: Callable[[Context], str]
    samples: tuple[str, ...]
    models: tuple[str, ...] = BUILTIN_MODELS


_MODEL_CARD, _PAPER = "docs/models.md", "docs/paper.md"
TABLES = {
    **{
        f"scores-{sample}": Table(_MODEL_CARD, partial(build_scores_table, sample), (sample,))
        for sample in ("llvip", "m3fd", "msrs")
    },
    "cameras": Table(_MODEL_CARD, cameras.build_cameras_table, cameras.SAMPLES, cameras.MODELS),
    "faults": Table(_MODEL_CARD, build_degradations_table, ("msrs",), ("fast",)),
    **{
        f"paper-{sample}": Table(
            _PAPER, partial(build_comparison_table, sample), (sample,), ("paper",)
        )
        for sample in published.CLEAN
    },
    "ablations": Table(_PAPER, build_ablation_table, ("llvip",), tuple(published.ABLATIONS)),
    "detection": Table("docs/detection.md", build_detection_table, ("people",)),
    "summary": Table("README.md", build_summary_table, ("llvip", "people")),
}
