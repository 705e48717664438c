"""The registry of training stages: the task of each, by architecture, in execution order."""

from collections.abc import Callable
from typing import Any

from daaf.models.architectures.base import Network
from daaf.models.architectures.custom import CustomNetwork
from daaf.training.custom_losses import CustomLosses
from daaf.training.recipe import Recipe
from daaf.training.tasks.base import Task
from daaf.training.tasks.custom import CustomNetworkTask
from daaf.training.tasks.distillation import DistillationTask
from daaf.training.tasks.paper import AdonTask, FilgfTask
from daaf.training.tasks.stripes import StripeTask
from daaf.training.tasks.thermal import ThermalTask
from daaf.training.tasks.upscale import UpscaleTask
from daaf.training.tasks.visible import VisibleTask
from daaf.training.tasks.zero_dce import ZeroDceTask

# Takes the network and the stage's loss weights.
type TaskFactory = Callable[[Any, dict[str, float]], Task]

TASKS: dict[str, dict[str, TaskFactory]] = {
    "fast": {
        "stripes": StripeTask,
        "thermal": ThermalTask,
        "photo": VisibleTask,
        "upscale": UpscaleTask,
    },
    "edge": {
        "stripes": StripeTask,
        "distillation": DistillationTask,
        "refinement": DistillationTask,
    },
    "paper": {"reference": ZeroDceTask, "adon": AdonTask, "start": FilgfTask, "filgf": FilgfTask},
}
# Fine-tuning skips these stages, because they would undo the training of the loaded weights.
INITIALIZATION_STAGES = ("reference", "start")
# In these architectures no stage uses the result of another, so any stage can be extended.
INDEPENDENT_STAGE_ARCHITECTURES = ("fast",)


def get_task_factories(architecture_id: str, recipe: Recipe) -> dict[str, TaskFactory]:
    """Return the factory of each stage in `recipe`. A custom network's stages have any names."""
    if architecture_id == CustomNetwork.architecture_id:
        return dict.fromkeys(recipe.stages, CustomNetworkTask)
    factories = TASKS[architecture_id]
    return {name: factory for name, factory in factories.items() if name in recipe.stages}


def create_task(network: Network, recipe: Recipe, stage_name: str) -> Task:
    """Build the task of one stage, with the custom losses that the stage names."""
    loss_weights = recipe.stages[stage_name].losses
    task = get_task_factories(network.architecture_id, recipe)[stage_name](network, loss_weights)
    task.custom_losses = CustomLosses(
        {name: plugin for name, plugin in recipe.plugins.items() if name in loss_weights}
    )
    return task


def get_trainable_names(network: Network, recipe: Recipe, stage_name: str) -> set[str]:
    """Return the names of the parameters of `network` that a stage updates."""
    task = get_task_factories(network.architecture_id, recipe)[stage_name](network, {})
    trainable = set(task.get_trainable_parameters())
    return {name for name, parameter in network.named_parameters() if parameter in trainable}
