"""Tables I and II of the paper, with the published values beside the reproduced ones."""

import math

from benchmarks.tables import published
from benchmarks.tables.context import Context
from benchmarks.tables.markdown import Values, average_columns, format_cells, format_table
from benchmarks.tables.methods import MAXIMUM, Method
from daaf.evaluation import PAPER_METRICS

ABLATION_CROP_SIZE = 512, 384


def build_comparison_table(sample: str, context: Context) -> str:
    """Build Table I for `sample`."""
    ours, ours_vs_clean, ours_vs_degraded = _score_conditions(
        context, context.models["paper"], sample
    )
    baseline, baseline_vs_clean, baseline_vs_degraded = _score_conditions(context, MAXIMUM, sample)
    target = published.CLEAN[sample]
    # Rounded down, so that a percentage never overstates the result.
    percentages = [f"{math.floor(100 * ours[name] / target[name])}%" for name in PAPER_METRICS]
    rows = [
        _format_row("The paper", target),
        _format_row("Ours", ours),
        ["Ours, as a percentage of the paper's", *percentages],
        _format_row(MAXIMUM.label, baseline),
        _format_row("Degraded: the paper", published.DEGRADED[sample]),
        _format_row("Degraded: ours, against clean sources", ours_vs_clean),
        _format_row("Degraded: the maximum, against clean sources", baseline_vs_clean),
        _format_row("Degraded: ours, against degraded sources", ours_vs_degraded),
        _format_row("Degraded: the maximum, against degraded sources", baseline_vs_degraded),
    ]
    return format_table([sample.upper(), *PAPER_METRICS], rows)


def build_ablation_table(context: Context) -> str:
    """Build Table II. Each cell has the published value, then ours."""
    rows = [
        _format_row(label, target, _score_ablation_crops(context, context.models[recipe]))
        for recipe, (label, target) in published.ABLATIONS.items()
        if recipe in context.models
    ]
    rows.append(_format_row(MAXIMUM.label, _score_ablation_crops(context, MAXIMUM)))
    return format_table(["", *PAPER_METRICS], rows)


def _format_row(label: str, *values: Values) -> list[str]:
    return [label, *format_cells(PAPER_METRICS, *values)]


def _score_conditions(context: Context, method: Method, sample: str) -> list[Values]:
    """Return mean scores for clean input, and for degraded input against clean and degraded."""
    scores = []
    for clean in context.samples.iter_pairs(sample):
        degraded = context.degrade_infrared(clean)
        conditions = (clean, clean), (degraded, clean), (degraded, degraded)
        scores.append(
            [
                context.compute_scores(method, PAPER_METRICS, inputs, reference)
                for inputs, reference in conditions
            ]
        )
    return [average_columns(rows) for rows in zip(*scores, strict=True)]


def _score_ablation_crops(context: Context, method: Method) -> Values:
    rows = []
    for pair in context.samples.iter_pairs("llvip"):
        clean = pair.crop_center(*ABLATION_CROP_SIZE)
        degraded = context.degrade_infrared(clean)
        rows.append(context.compute_scores(method, PAPER_METRICS, degraded, clean))
    return average_columns(rows)
