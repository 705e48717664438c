"""DAAF's rows of Tables I and II in arXiv 2504.10871, as printed there."""

from typing import NamedTuple

from daaf.evaluation import PAPER_METRICS


class Ablation(NamedTuple):
    label: str
    scores: dict[str, float]


def _build_row(*values: float) -> dict[str, float]:
    return dict(zip(PAPER_METRICS, values, strict=True))


CLEAN = {
    "llvip": _build_row(1.0053, 6.3317, 64.6193, 0.4643, 19.8319, 0.7396),
    "m3fd": _build_row(0.7958, 4.5973, 47.2618, 0.5605, 14.2165, 0.8040),
}
DEGRADED = {
    "llvip": _build_row(0.9188, 6.3258, 64.5265, 0.3284, 19.7925, 0.5838),
    "m3fd": _build_row(0.7562, 4.5398, 46.6024, 0.3992, 14.1017, 0.6261),
}
# By the name of the training recipe that reproduces each row.
ABLATIONS = {
    "ablation-no-adon": Ablation(
        "Without ADON", _build_row(1.0057, 6.0064, 61.5511, 0.3246, 18.8462, 0.5671)
    ),
    "ablation-no-filgf": Ablation(
        "Without FILGF", _build_row(0.8643, 5.7803, 59.2956, 0.3169, 17.6852, 0.5750)
    ),
    "ablation-no-re": Ablation(
        "Without L_Re", _build_row(1.0205, 6.1119, 62.3288, 0.3076, 19.3660, 0.5482)
    ),
    "ablation-no-text": Ablation(
        "Without L_text", _build_row(0.5402, 2.8786, 30.2643, 0.2159, 7.8931, 0.3599)
    ),
    "ablation-full": Ablation("Full", _build_row(0.9188, 6.3258, 64.5265, 0.3284, 19.7924, 0.5838)),
}
