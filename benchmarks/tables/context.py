"""The state that all tables share: samples, loaded models and cached scores."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import daaf.evaluation.metrics
from benchmarks.tables.cache import Cache, compute_code_digest
from benchmarks.tables.methods import MAXIMUM, Method
from benchmarks.tables.pairs import Pair
from benchmarks.tables.samples import Samples

METRICS_DIGEST = compute_code_digest(Path(daaf.evaluation.metrics.__file__).parent.glob("*.py"))


@dataclass(frozen=True)
class Context:
    samples: Samples
    cache: Cache
    models: Mapping[str, Method]
    """The models selected for this run, by name."""

    def select_methods(self, model_names: Iterable[str]) -> list[Method]:
        """Return those of the named models that this run includes, followed by the baseline."""
        return [*(self.models[name] for name in model_names if name in self.models), MAXIMUM]

    def degrade_infrared(self, pair: Pair) -> Pair:
        return pair.degrade_infrared(self.samples.seeds["degraded"])

    def compute_scores(
        self,
        method: Method,
        metrics: Iterable[str],
        inputs: Pair,
        reference: Pair,
        degraded_inputs: Pair | None = None,
    ) -> dict[str, float]:
        """Score the result from `inputs` against `reference`. `quiet` needs `degraded_inputs`."""

        def compute_metric(metric: str) -> float:
            fused = self.cache.get_fused_image(method, inputs)
            degraded = degraded_inputs and self.cache.get_fused_image(method, degraded_inputs)
            scores = daaf.score(reference.infrared, reference.visible, fused, [metric], degraded)
            return scores[metric]

        key = METRICS_DIGEST, inputs, reference, degraded_inputs
        return {
            name: self.cache.get_measurement(method, (name, *key), partial(compute_metric, name))
            for name in metrics
        }
