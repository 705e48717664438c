"""Resumes the run in a directory, or reports how the requested run differs from it."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from torch import Tensor

from daaf.errors import InputError, ModelError, Parameter
from daaf.models.architectures.base import Network
from daaf.models.architectures.paper.model import PaperNet
from daaf.models.serialization import build_network, fill_config_defaults, read_checkpoint
from daaf.training.checkpoint import UNKNOWN_DIGEST, CheckpointMetadata, read_checkpoint_metadata
from daaf.training.initialization import check_kept_components, reject_version_1_network
from daaf.training.recipe import Recipe
from daaf.training.stages import INITIALIZATION_STAGES


def resume_run(
    path: Path, requested: CheckpointMetadata, report: Callable[[str], None]
) -> tuple[Network, dict[str, Tensor], CheckpointMetadata]:
    """Load the checkpoint at `path`, if it belongs to the `requested` run.

    Args:
        path: The checkpoint file.
        requested: The recipe, data and initial weights of the current call.
        report: Receives a note for each difference that is tolerated.

    Returns:
        The network, the optimizer's tensors and the stored metadata.

    Raises:
        InputError: The recipe, the data or the initial weights differ.
        ModelError: `path` is not a checkpoint.
    """
    reject_version_1_network(path)
    stored = read_checkpoint_metadata(path)
    if stored is None:
        raise ModelError(
            t"{path} contains weights but no training state; choose another {Parameter('out')}",
            code="not_a_checkpoint",
        )
    _check_same_run(path, stored, requested, report)
    if stored.initial_weights_digest == UNKNOWN_DIGEST and requested.initial_weights_digest:
        report("the checkpoint does not record its initial weights; training continues from it")
        stored.skipped_stages = INITIALIZATION_STAGES
    network, optimizer_state, _ = read_checkpoint(path, requested.recipe.build_custom_network())
    if isinstance(network, PaperNet):  # Applies the requested `config.statistics`.
        weights = network.state_dict()
        network = build_network(network.architecture_id, requested.recipe.config)
        network.load_state_dict(weights)
    if not _has_initial_weights(stored):
        check_kept_components(requested.recipe, network, stored.completed_steps)
    stored.pair_count = requested.pair_count
    return network, optimizer_state, stored


def _has_initial_weights(metadata: CheckpointMetadata) -> bool:
    return metadata.initial_weights_digest not in (None, UNKNOWN_DIGEST)


def _check_same_run(
    path: Path,
    stored: CheckpointMetadata,
    requested: CheckpointMetadata,
    report: Callable[[str], None],
) -> None:
    directory, digest = path.parent, requested.initial_weights_digest
    if digest and stored.initial_weights_digest not in (digest, UNKNOWN_DIGEST):
        raise InputError(
            t"{directory} contains a run that did not start from the weights in "
            t"{Parameter('start')}; choose another {Parameter('out')}",
            code="start_mismatch",
        )
    differences = list(_iter_run_differences(stored, requested))
    if stored.current_stage != "reference":
        # That stage only produces targets, and its settings differ between releases.
        tolerated = [text for text in differences if text.startswith("stages.reference.")]
        if tolerated:
            report(f"reference is finished and is not retrained, although {', '.join(tolerated)}")
        differences = [text for text in differences if text not in tolerated]
    if differences:
        changes = ", ".join(differences)
        raise InputError(
            t"{directory} contains a run of another recipe or other data: {changes}; resume it "
            t"with its original settings, or set {Parameter('start')} to {path} and choose "
            t"another {Parameter('out')}",
            code="run_mismatch",
        )


def _iter_run_differences(
    stored: CheckpointMetadata, requested: CheckpointMetadata
) -> Iterator[str]:
    old, new = _normalize_recipe(stored.recipe), _normalize_recipe(requested.recipe)
    if old["network"] != new["network"]:  # Every other difference follows from this one.
        yield from _iter_differences("network", old["network"], new["network"])
        return
    predates_keep = not old["keep"] and stored.pair_count is None
    if predates_keep or not _has_initial_weights(stored):  # `keep` had no effect on the run.
        del old["keep"], new["keep"]
    yield from _iter_differences("", old, new)
    if stored.pair_count not in (None, requested.pair_count):
        yield f"the data changed from {stored.pair_count} training pairs to {requested.pair_count}"
    elif stored.data_digest != requested.data_digest:
        yield "the data changed: the training pairs have other names"


def _normalize_recipe(recipe: Recipe) -> dict[str, Any]:
    """Return the settings that determine the completed steps, with the types that JSON stores."""
    table = recipe.to_table() | {"config": fill_config_defaults(recipe.network, recipe.config)}
    if recipe.network == PaperNet.architecture_id:
        table["config"].pop("statistics", None)  # Training always pools over the whole crop.
    for stage in table["stages"].values():
        del stage["steps"], stage["compile"]
    return json.loads(json.dumps(table))


def _iter_differences(key_path: str, old: Any, new: Any) -> Iterator[str]:
    """Describe each difference between two nested tables by its dotted key."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            child_path = f"{key_path}.{key}" if key_path else key
            yield from _iter_differences(child_path, old.get(key), new.get(key))
    elif isinstance(old, dict) or isinstance(new, dict):
        yield f"{key_path} was {'removed' if isinstance(old, dict) else 'added'}"
    elif old != new:
        before, after = ("unset" if value is None else json.dumps(value) for value in (old, new))
        yield f"{key_path} changed from {before} to {after}"
