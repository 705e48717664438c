"""The effect of each degradation on `fast` and on the pixel-wise maximum."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import daaf
from benchmarks.tables.cache import compute_code_digest
from benchmarks.tables.context import METRICS_DIGEST, Context
from benchmarks.tables.markdown import Values, average_columns, format_cells, format_table
from benchmarks.tables.methods import Method
from benchmarks.tables.pairs import Pair
from daaf.synthetic.degradations import DEGRADATIONS, degrade_image

METRICS = ("VIF", "Qabf", "Qw", "heat")
INPUT_RMSE, OUTPUT_RMSE = "Input RMSE", "Output RMSE"
# The midpoint of each degradation's range.
SEVERITIES = {name: float(np.mean(each.severity_range)) for name, each in DEGRADATIONS.items()}
_CODE_DIGEST = compute_code_digest([Path(__file__)])


def build_degradations_table(context: Context) -> str:
    rows = [_build_row(context, name) for name in (None, *DEGRADATIONS)]
    return format_table(["Degradation", "Severity", *METRICS, INPUT_RMSE, OUTPUT_RMSE], rows)


def _build_row(context: Context, name: str | None) -> list[str]:
    """Measure the degradation `name`, or clean input for None, on the MSRS sample."""
    results: dict[Method, list[Values]] = {each: [] for each in context.select_methods(["fast"])}
    for clean in context.samples.iter_pairs("msrs"):
        degraded = clean if name is None else _degrade_pair(context, clean, name)
        key = _CODE_DIGEST, METRICS_DIGEST, clean, degraded
        for method, rows in results.items():
            compute = partial(_measure_pair, context, method, clean, degraded)
            rows.append(context.cache.get_measurement(method, key, compute))
    model, baseline = map(average_columns, results.values())
    return [
        *(["None", ""] if name is None else [f"`{name}`", f"{SEVERITIES[name]:g}"]),
        *format_cells(METRICS, model, baseline),
        *format_cells([INPUT_RMSE], model),
        *format_cells([OUTPUT_RMSE], model, baseline),
    ]


def _degrade_pair(context: Context, pair: Pair, name: str) -> Pair:
    modality, rng = DEGRADATIONS[name].modality, pair.create_rng(context.samples.seeds["faults"])
    image = degrade_image(getattr(pair, modality), rng, {name: SEVERITIES[name]})
    return replace(pair, **{modality: image})


def _measure_pair(context: Context, method: Method, clean: Pair, degraded: Pair) -> Values:
    clean_result = context.cache.get_fused_image(method, clean)
    # No other table uses the degraded result, so it is not cached.
    result = clean_result if degraded is clean else method.fuse(degraded)
    infrared_rmse = _compute_rmse(clean.infrared, degraded.infrared)
    visible_rmse = _compute_rmse(clean.visible, degraded.visible)
    return {
        **daaf.score(clean.infrared, clean.visible, result, METRICS),
        INPUT_RMSE: max(infrared_rmse, visible_rmse),  # Only one of them is degraded.
        OUTPUT_RMSE: _compute_rmse(result, clean_result),
    }


def _compute_rmse(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(first.astype(np.float32) - second))))
