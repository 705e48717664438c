"""The registry of metrics by name. docs/scoring.md defines each one."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from daaf.errors import InputError, Parameter
from daaf.evaluation.metrics import gradients, information, perception, structure, thermal


@dataclass(frozen=True)
class Metric:
    """A named function of (H, W) uint8 images of equal size, which returns NaN where undefined."""

    name: str
    description: str
    function: Callable[..., float]
    inputs: tuple[str, ...] = ("infrared", "visible", "fused")
    """The images that `function` takes, in order. "degraded" is the result from degraded input."""
    higher_is_better: bool = True

    def compute_value(self, images: Mapping[str, np.ndarray]) -> float:
        """Evaluate the metric on `images`, which has a key for each name in `inputs`."""
        return float(self.function(*(images[name] for name in self.inputs)))

    @property
    def heading(self) -> str:
        return f"{self.name} {'↑' if self.higher_is_better else '↓'}"


_FUSED_ONLY = ("fused",)
_PAPER = (
    Metric("VIF", "visual information fidelity", information.compute_vif),
    Metric("AG", "average gradient", gradients.compute_average_gradient, _FUSED_ONLY),
    Metric("EI", "edge intensity", gradients.compute_edge_intensity, _FUSED_ONLY),
    Metric("Qabf", "edge preservation", gradients.compute_qabf),
    Metric("SF", "spatial frequency", gradients.compute_spatial_frequency, _FUSED_ONLY),
    Metric("Qw", "weighted similarity of edge maps", structure.compute_qw),
)
_LITERATURE = (
    Metric("EN", "entropy", information.compute_entropy, _FUSED_ONLY),
    Metric("SD", "standard deviation", information.compute_standard_deviation, _FUSED_ONLY),
    Metric("MI", "mutual information", information.compute_mutual_information),
    Metric("SCD", "sum of the correlations of differences", information.compute_scd),
    Metric("CC", "correlation coefficient", information.compute_mean_correlation),
    Metric("PSNR", "peak signal-to-noise ratio", information.compute_psnr),
    Metric("SSIM", "structural similarity, summed", structure.compute_ssim_sum),
    Metric("MS-SSIM", "multi-scale MEF-SSIM", structure.compute_mef_ssim),
    Metric("Nabf", "fusion artifacts", gradients.compute_nabf, higher_is_better=False),
    Metric("Qcb", "perceived contrast preservation", perception.compute_qcb),
    Metric("Qcv", "perceived error", perception.compute_qcv, higher_is_better=False),
)
_THERMAL = (
    Metric("heat", "fraction of thermal contrast retained", thermal.compute_contrast_retention),
    Metric(
        "hot",
        "brightness ratio on the hottest 1% of pixels",
        thermal.compute_hot_region_ratio,
        inputs=("infrared", "fused"),
    ),
    Metric(
        "burnt",
        "percentage of pixels clipped to white",
        thermal.compute_clipped_percent,
        higher_is_better=False,
    ),
    Metric(
        "noise",
        "RMS change caused by degraded input",
        thermal.compute_noise_rms,
        inputs=("fused", "degraded"),
        higher_is_better=False,
    ),
    Metric(
        "quiet",
        "thermal signal-to-noise ratio in dB",
        thermal.compute_snr_db,
        inputs=("infrared", "visible", "fused", "degraded"),
    ),
)
METRICS = {metric.name: metric for metric in (*_PAPER, *_LITERATURE, *_THERMAL)}
PAPER_METRICS = tuple(metric.name for metric in _PAPER)
ALL_METRICS = tuple(metric.name for metric in (*_PAPER, *_LITERATURE))


def select_metrics(names: Iterable[str] | str, has_degraded: bool) -> list[Metric]:
    """Look up metrics by name, in order and without duplicates.

    Raises:
        InputError: `names` is empty or has an unknown name, or a metric needs a result from
            degraded input and `has_degraded` is false.
    """
    parameter, metrics = Parameter("metrics"), []
    for name in dict.fromkeys([names] if isinstance(names, str) else names):
        if name not in METRICS:
            choices = ", ".join(METRICS)
            raise InputError(
                t"expected {parameter} among {choices}; got {name!r}", code="unknown_metric"
            )
        if "degraded" in METRICS[name].inputs and not has_degraded:
            raise InputError(
                t"metric {name} requires {Parameter('degraded')}, the result from degraded input",
                code="missing_degraded_result",
            )
        metrics.append(METRICS[name])
    if not metrics:
        raise InputError(t"expected at least one name in {parameter}; got none", code="no_metrics")
    return metrics
