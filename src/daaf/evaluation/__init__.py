"""Score and compare any fusion method's results. Detection is in `daaf.evaluation.detection`."""

from daaf.evaluation.comparison import score_folders
from daaf.evaluation.metrics import ALL_METRICS, METRICS, PAPER_METRICS, Metric
from daaf.evaluation.report import write_report
from daaf.evaluation.scores import Estimate, Scores
from daaf.evaluation.scoring import score
from daaf.evaluation.tables import latex_table, markdown_table

__all__ = [
    "ALL_METRICS",
    "METRICS",
    "PAPER_METRICS",
    "Estimate",
    "Metric",
    "Scores",
    "latex_table",
    "markdown_table",
    "score",
    "score_folders",
    "write_report",
]
