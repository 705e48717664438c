"""The model card's table of quality metrics for one sample."""

from benchmarks.tables.context import Context
from benchmarks.tables.markdown import Values, average_columns, format_cells, format_table
from benchmarks.tables.methods import MAXIMUM, Method
from daaf.evaluation import PAPER_METRICS
from daaf.models.registry import BUILTIN_MODELS

CLEAN_METRICS = (*PAPER_METRICS, "heat", "hot", "burnt")
COLUMNS = (*PAPER_METRICS, "heat", "hot", "Qabf_de", "quiet", "burnt")


def compute_pair_scores(context: Context, sample: str) -> dict[Method, list[Values]]:
    """Return each method's `COLUMNS` for each pair of `sample`."""
    scores: dict[Method, list[Values]] = {
        method: [] for method in context.select_methods(BUILTIN_MODELS)
    }
    for clean in context.samples.iter_pairs(sample):
        degraded = context.degrade_infrared(clean)
        for method, rows in scores.items():
            row = context.compute_scores(method, CLEAN_METRICS, clean, clean)
            row |= context.compute_scores(method, ["quiet"], clean, clean, degraded)
            row["Qabf_de"] = context.compute_scores(method, ["Qabf"], degraded, clean)["Qabf"]
            rows.append(row)
    return scores


def build_scores_table(sample: str, context: Context) -> str:
    scores = compute_pair_scores(context, sample)
    rows = [
        [method.label, *format_cells(COLUMNS, average_columns(pair_scores))]
        for method, pair_scores in scores.items()
    ]
    text = format_table([sample.upper(), *COLUMNS], rows)
    if fast := context.models.get("fast"):
        comparisons = zip(scores[MAXIMUM], scores[fast], strict=True)
        wins = [baseline["Qabf"] > model["Qabf"] for baseline, model in comparisons]
        text += f"\n\nThe maximum beats `fast` on Qabf for {sum(wins)} of these {len(wins)} pairs."
    return text
