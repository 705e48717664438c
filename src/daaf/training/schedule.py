"""The steps that remain in a run, and the learning rate of each step."""

from collections.abc import Callable
from dataclasses import dataclass

from daaf.training.checkpoint import CheckpointMetadata
from daaf.training.recipe import Recipe, Stage
from daaf.training.stages import INDEPENDENT_STAGE_ARCHITECTURES, get_task_factories

MAX_WARMUP_STEPS = 200
WARMUP_FRACTION = 0.1  # Of a stage's steps.
DECAY_SLOPE = 1.4  # The linear decay spans the last 1 / DECAY_SLOPE of a stage.


@dataclass(frozen=True)
class PendingStage:
    """A stage that has steps left, from `first_step` on."""

    name: str
    first_step: int
    warmup_start: int = 0  # The step at which an extension restarts the warm-up; 0 for none.


def compute_learning_rate(stage: Stage, step: int, warmup_start: int = 0) -> float:
    """Return the rate at `step`: constant, or with `stage.decay`, a warmup-stable-decay schedule.

    A nonzero `warmup_start` adds a linear warm-up from that step.
    """
    rate = stage.learning_rate
    if stage.decay:
        decay_factor = min(1.0, DECAY_SLOPE * (1 - step / stage.steps))
        rate = rate * _compute_warmup_factor(step, stage.steps) * decay_factor
    if warmup_start:
        rate *= _compute_warmup_factor(step - warmup_start, stage.steps - warmup_start)
    return rate


def _compute_warmup_factor(step: int, step_count: int) -> float:
    return min(1.0, (step + 1) / min(MAX_WARMUP_STEPS, WARMUP_FRACTION * step_count))


def list_pending_stages(
    metadata: CheckpointMetadata,
    recipe: Recipe,
    architecture_id: str,
    report: Callable[[str], None],
) -> list[PendingStage]:
    """Return the stages that have steps left, in the order in which they must run.

    Args:
        metadata: The progress of the run, and the recipe that it has followed.
        recipe: The requested recipe, whose step counts may differ from `metadata.recipe`.
        architecture_id: That of the network.
        report: Receives the effect of each changed step count.
    """
    names = [
        name
        for name in get_task_factories(architecture_id, recipe)
        if name not in metadata.skipped_stages
    ]
    pending_stages = []
    for index, name in enumerate(names):
        old_steps, new_steps = metadata.recipe.stages[name].steps, recipe.stages[name].steps
        completed = metadata.completed_steps.get(name, 0)
        dependents = [later for later in names[index + 1 :] if metadata.completed_steps.get(later)]
        if completed >= new_steps:
            effect = f"is finished: it has completed {completed} steps of {new_steps}"
        elif dependents and architecture_id not in INDEPENDENT_STAGE_ARCHITECTURES:
            dependent = dependents[-1]
            effect = f"stays at {completed} steps, not {new_steps}, as {dependent} depends on it"
        else:
            warmup_start = _select_warmup_start(metadata, name, recipe.stages[name])
            pending_stages.append(PendingStage(name, completed, warmup_start))
            effect = f"now ends at step {new_steps}, not {old_steps}"
            if completed and warmup_start == completed:
                effect += f"; its learning rate warms up again from step {completed}"
        if new_steps != old_steps:
            report(f"{name} {effect}")
    # A checkpoint has the optimizer state of one stage only, so that stage runs first.
    return sorted(pending_stages, key=lambda pending: pending.name != metadata.current_stage)


def _select_warmup_start(metadata: CheckpointMetadata, name: str, stage: Stage) -> int:
    """Restart the warm-up for a new optimizer or a higher rate: both disturb converged weights."""
    completed = metadata.completed_steps.get(name, 0)
    if name != metadata.current_stage:
        return completed
    old_rate = compute_learning_rate(metadata.recipe.stages[name], completed)
    new_rate = compute_learning_rate(stage, completed)
    return completed if new_rate > old_rate else metadata.warmup_start
