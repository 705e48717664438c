"""The README's table: selected LLVIP scores and the detection AP."""

from benchmarks.tables.context import Context
from benchmarks.tables.detection import measure_detection
from benchmarks.tables.markdown import average_columns, format_cells, format_table
from benchmarks.tables.scores import compute_pair_scores

HEADINGS = {
    "VIF": "VIF",
    "Qabf": "Qabf",
    "Qw": "Qw",
    "heat": "Thermal contrast retained",
    "quiet": "Thermal SNR, dB",
    "AP": "Person detection AP",
}


def build_summary_table(context: Context) -> str:
    rows = []
    for method, pair_scores in compute_pair_scores(context, "llvip").items():
        values = average_columns(pair_scores) | measure_detection(context, method)
        rows.append([method.label, *format_cells(HEADINGS, values)])
    return format_table(["Model", *HEADINGS.values()], rows)
