"""The initial weights of a run, and the stages that those weights make unnecessary."""

from collections.abc import Collection
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from daaf.errors import InputError, Parameter
from daaf.models.architectures.base import Network
from daaf.models.architectures.custom import CustomNetwork
from daaf.models.architectures.joint import JointNet
from daaf.models.registry import resolve_weights_path
from daaf.models.serialization import build_network, load_network, read_header, read_weights
from daaf.training.recipe import Recipe
from daaf.training.stages import (
    INITIALIZATION_STAGES,
    TASKS,
    get_task_factories,
    get_trainable_names,
)


class InitialState(NamedTuple):
    network: Network
    skipped_stages: tuple[str, ...] = ()


def compute_weights_digest(model: str | PathLike[str] | None) -> str | None:
    """Return the SHA-256 of the weights file of `model`, or None without a model."""
    return None if model is None else sha256(resolve_weights_path(model).read_bytes()).hexdigest()


def reject_version_1_network(path: Path) -> None:
    """Raise `InputError` if `path` contains the `fast` or `fine` network of release 0.1.0."""
    if read_header(path)["network"] == JointNet.architecture_id:
        raise InputError(
            t"{path} contains a version 1 network, which can be run and exported but not trained; "
            t"start a new run with {Parameter('start')} set to fast or fine",
            code="version_1_network",
        )


def initialize_network(recipe: Recipe, model: str | PathLike[str] | None) -> InitialState:
    """Build the network of `recipe` from its seed, and copy in the kept weights of `model`.

    Raises:
        InputError: `recipe` names an unknown stage or component, or does not match `model`.
    """
    torch.manual_seed(recipe.seed)
    network = recipe.build_custom_network() or _build_trainable_network(recipe)
    _check_recipe_names(recipe, network)
    if model is None:
        check_kept_components(recipe, network)
        return InitialState(network)
    weights = _read_kept_weights(recipe, network, model)
    network.load_state_dict(weights, strict=False)
    initialization_stages = () if isinstance(network, CustomNetwork) else INITIALIZATION_STAGES
    skipped_stages = tuple(
        name
        for name in recipe.stages
        if (recipe.keep or name in initialization_stages)
        and get_trainable_names(network, recipe, name) <= weights.keys()
    )
    return InitialState(network, skipped_stages)


def check_kept_components(
    recipe: Recipe, network: Network, started_stages: Collection[str] = ()
) -> None:
    """Check that a run without initial weights trains every component in `recipe.keep`."""
    if not recipe.keep:
        return
    trained_components = {
        _get_component_name(parameter_name)
        for name, stage in recipe.stages.items()
        if stage.steps or name in started_stages
        for parameter_name in get_trainable_names(network, recipe, name)
    }
    if components := " and ".join(name for name in recipe.keep if name not in trained_components):
        raise InputError(
            t"the recipe keeps {components} from a trained model; "
            t"set {Parameter('start')} to that model",
            code="start_required",
        )


def _build_trainable_network(recipe: Recipe) -> Network:
    if (name := recipe.network) not in TASKS:
        choices = ", ".join(TASKS)
        raise InputError(
            t"unknown network {name!r}; expected module:Name or one of: {choices}",
            code="unknown_network",
        )
    return build_network(name, recipe.config)


def _get_component_name(tensor_name: str) -> str:
    """Return the top-level submodule; "own." is the stored prefix of a custom network."""
    return tensor_name.removeprefix("own.").partition(".")[0]


def _check_recipe_names(recipe: Recipe, network: Network) -> None:
    stage_names = get_task_factories(network.architecture_id, recipe).keys()
    if unknown_stages := recipe.stages.keys() - stage_names:
        name, choices = min(unknown_stages), ", ".join(TASKS[network.architecture_id])
        raise InputError(
            t"unknown stage {name!r}; expected one of: {choices}", code="unknown_stage"
        )
    components = dict.fromkeys(map(_get_component_name, network.state_dict()))
    if unknown_components := set(recipe.keep) - components.keys():
        name, choices = min(unknown_components), ", ".join(components)
        raise InputError(
            t"unknown component {name!r} in keep; expected one of: {choices}",
            code="unknown_component",
        )


def _read_kept_weights(
    recipe: Recipe, network: Network, model: str | PathLike[str]
) -> dict[str, Tensor]:
    """Return the tensors of `model` that `network` has and `recipe.keep` selects."""
    path = resolve_weights_path(model)
    reject_version_1_network(path)
    is_custom = isinstance(network, CustomNetwork)
    source = read_weights(path) if is_custom else load_network(path).state_dict()
    expected_shapes = {
        name: tensor.shape
        for name, tensor in network.state_dict().items()
        if not recipe.keep or _get_component_name(name) in recipe.keep
    }
    weights = {name: tensor for name, tensor in source.items() if name in expected_shapes}
    if not weights or any(weights[name].shape != expected_shapes[name] for name in weights):
        raise InputError(
            t"the tensors of {model} do not match the recipe's network; use the model's recipe",
            code="weights_mismatch",
        )
    if recipe.keep and (missing_names := expected_shapes.keys() - weights.keys()):
        component = _get_component_name(min(missing_names))
        raise InputError(
            t"{model} lacks the component {component}, which the recipe keeps",
            code="missing_component",
        )
    return weights
