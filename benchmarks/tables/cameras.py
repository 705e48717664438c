"""The model card's table of field metrics on real camera images."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.tables import field_metrics
from benchmarks.tables.cache import compute_code_digest
from benchmarks.tables.context import Context
from benchmarks.tables.markdown import format_table
from benchmarks.tables.methods import Method
from daaf.models.registry import BUILTIN_MODELS

MODELS = tuple(name for name in BUILTIN_MODELS if name != "paper")  # `paper` is too slow at 1080p.
SAMPLES = ("metu", "msrs", "m3fd", "llvip")
MAX_VISIBLE_WIDTH = 1920  # The visible images of METU-VisTIR are published wider.
_CODE_DIGEST = compute_code_digest(
    Path(__file__).with_name(name) for name in ("field_metrics.py", "pairs.py")
)


class Row(NamedTuple):
    description: str
    direction: str
    """Whether "Lower" or "Higher" is better."""
    measure: Callable[..., list[Any]]
    samples: tuple[str, ...] = ("metu",)
    aggregate: Callable[[Sequence[Any]], float] = np.mean
    """Reduces the trials of all pairs to one value."""
    decimals: int = 2


def _compute_lower_quartile(values: Sequence[float]) -> float:
    return float(np.quantile(values, 0.25))


def _pool_pixel_counts(counts: Sequence[tuple[int, int]]) -> float:
    numerator, denominator = np.sum(counts, axis=0)
    return float(numerator / denominator)


ROWS = (
    Row(
        "Color shift: CrCb error against the result without thermal, 99th percentile",
        "Lower",
        field_metrics.measure_color_shift,
        ("msrs", "m3fd"),
    ),
    Row(
        "Silhouette loss: fraction of dark, warm daylight pixels that lose half their contrast",
        "Lower",
        field_metrics.measure_silhouette_loss,
        ("msrs", "m3fd"),
        _pool_pixel_counts,
    ),
    Row(
        "Change of a daylight image caused by a featureless thermal image",
        "Lower",
        field_metrics.measure_blank_shift,
    ),
    Row(
        "Change caused by the real thermal image, 4 to 8% inside its left and right borders",
        "Lower",
        field_metrics.measure_border_shift,
        decimals=1,
    ),
    Row(
        "Daylight response to a 28-pixel patch 35 levels warmer, lower quartile",
        "Higher",
        field_metrics.measure_warm_patch,
        aggregate=_compute_lower_quartile,
    ),
    Row(
        "Daylight response to a 28-pixel patch 35 levels colder, lower quartile",
        "Higher",
        field_metrics.measure_cold_patch,
        aggregate=_compute_lower_quartile,
    ),
    Row(
        "Response to a point source of 30 or 100 levels on MSRS and M3FD, lower quartile",
        "Higher",
        field_metrics.measure_point_target,
        ("msrs", "m3fd"),
        _compute_lower_quartile,
    ),
    Row(
        "Relative noise on flat ground in MSRS night images, result over input",
        "Lower",
        field_metrics.measure_noise_ratio,
        ("msrs",),
    ),
    Row(
        "PSNR between the results from a darkened LLVIP image with and without noise, dB",
        "Higher",
        field_metrics.measure_denoising_psnr,
        ("llvip",),
        decimals=1,
    ),
)


def build_cameras_table(context: Context) -> str:
    methods, seed = context.select_methods(MODELS), context.samples.seeds["cameras"]
    trials: dict[tuple[Row, Method], list[Any]] = defaultdict(list)
    for sample in SAMPLES:
        sample_rows = [row for row in ROWS if sample in row.samples]
        for full_size_pair in context.samples.iter_pairs(sample):
            pair = full_size_pair.limit_width(MAX_VISIBLE_WIDTH)
            for row, method in product(sample_rows, methods):
                key = _CODE_DIGEST, row.measure.__name__, seed, pair.name, pair
                compute = partial(row.measure, method, pair, pair.create_rng(seed))
                trials[row, method] += context.cache.get_measurement(method, key, compute)

    body = [
        [row.description, row.direction, *(_format_cell(row, trials[row, m]) for m in methods)]
        for row in ROWS
    ]
    return format_table(["Measure", "Better", *(method.label for method in methods)], body)


def _format_cell(row: Row, trials: Sequence[Any]) -> str:
    return f"{row.aggregate(trials):.{row.decimals}f}" if trials else "n/a"
