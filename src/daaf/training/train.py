"""`daaf.train`: trains a recipe on a directory of pairs or on generated scenes."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

from torch import Tensor

from daaf.errors import InputError, Parameter
from daaf.io.atomic import reject_stdout_path
from daaf.models.architectures.base import Network
from daaf.models.backends.pytorch import select_device
from daaf.models.registry import WEIGHTS_FILENAME, resolve_weights_path
from daaf.training.checkpoint import CHECKPOINT_FILENAME, CheckpointMetadata, compute_data_digest
from daaf.training.data import find_datasets, list_generated_datasets, split_validation
from daaf.training.distributed import get_rank, join_process_group
from daaf.training.initialization import compute_weights_digest, initialize_network
from daaf.training.loop import Trainer
from daaf.training.model_recipe import infer_recipe
from daaf.training.recipe import load_recipe
from daaf.training.resume import resume_run
from daaf.training.schedule import list_pending_stages


def train(
    data: str | PathLike[str] | None = None,
    visible: str | PathLike[str] | None = None,
    *,
    out: str | PathLike[str] | None = None,
    recipe: str | PathLike[str] | None = None,
    start: str | PathLike[str] | None = None,
    steps: int | None = None,
    learning_rate: float | None = None,
    device: str = "auto",
    save_every: int = 500,
    workers: int = 0,
    report: Callable[[str], None] = print,
    progress: Callable[[str], None] | None = None,
) -> Path:
    """Train a model, or resume or extend the run in `out`.

    Args:
        data: A directory of datasets, or of infrared images. None trains on generated scenes.
        visible: The directory of visible images, if `data` contains the infrared ones.
        out: The run's directory. The default is `runs/RECIPE`.
        recipe: A built-in recipe's name or a TOML file. The default is that of `start`, or "fast".
        start: The model to fine-tune: a name, a run's directory or a safetensors file.
        steps: Overrides the step count of every enabled stage.
        learning_rate: Overrides the learning rate of every enabled stage.
        device: "auto", "cpu" or "cuda".
        save_every: Steps between checkpoints.
        workers: Processes that prepare batches; 0 prepares them in this process.
        report: Receives the lines of the log.
        progress: Receives a status line twice a second. If None, `report` gets one a minute.

    Returns:
        The path of the trained weights.

    Raises:
        InputError: The data or the recipe is invalid, or `out` contains another run.
        ModelError: A model or the device cannot be loaded, or the training diverges.
    """
    if recipe is None and start is not None:
        recipe_name, run_recipe = infer_recipe(resolve_weights_path(start))
    else:
        recipe_name, run_recipe = Path(recipe or "fast").stem, load_recipe(recipe or "fast")
    if steps is not None:
        run_recipe = run_recipe.override_stages(steps=steps)
    if learning_rate is not None:
        run_recipe = run_recipe.override_stages(learning_rate=learning_rate)
    training_pairs, validation_pairs = split_validation(
        list_generated_datasets(run_recipe.seed)
        if data is None
        else find_datasets(Path(data), Path(visible) if visible else None)
    )
    output_directory = Path("runs", recipe_name) if out is None else Path(out)
    reject_stdout_path(output_directory)

    requested = CheckpointMetadata(
        recipe=run_recipe,
        data_digest=compute_data_digest(training_pairs),
        pair_count=training_pairs.pair_count,
        initial_weights_digest=compute_weights_digest(start),
    )
    notes: list[str] = []  # Buffered until the rank is known, so that one process reports them.
    network, optimizer_state, metadata = _open_run(output_directory, requested, start, notes.append)
    stages = list_pending_stages(metadata, run_recipe, network.architecture_id, notes.append)
    if metadata.completed_steps and stages:
        notes.insert(0, f"resuming {stages[0].name} at step {stages[0].first_step}")
    elif metadata.completed_steps:
        notes.append("this run is finished; to extend it, raise its number of steps")
    metadata.recipe = run_recipe

    with join_process_group(select_device(device)) as process_device:
        if get_rank() == 0:
            for note in notes:
                report(note)
        trainer = Trainer(
            network=network,
            metadata=metadata,
            training_pairs=training_pairs,
            validation_pairs=validation_pairs,
            output_directory=output_directory,
            device=process_device,
            checkpoint_interval=save_every,
            worker_count=workers,
            report=report,
            progress=progress,
        )
        return trainer.run_stages(stages, optimizer_state)


def _open_run(
    directory: Path,
    requested: CheckpointMetadata,
    start: str | PathLike[str] | None,
    report: Callable[[str], None],
) -> tuple[Network, dict[str, Tensor], CheckpointMetadata]:
    """Return the network, optimizer state and metadata of the resumed or new run."""
    if (directory / CHECKPOINT_FILENAME).exists():
        return resume_run(directory / CHECKPOINT_FILENAME, requested, report)
    if (directory / WEIGHTS_FILENAME).exists():
        raise InputError(
            t"{directory} already contains weights; choose another {Parameter('out')}",
            code="weights_exist",
        )
    network, requested.skipped_stages = initialize_network(requested.recipe, start)
    if start is None and (components := " and ".join(requested.recipe.keep)):
        report(f"there are no initial weights, so this run also trains {components}")
    return network, {}, requested
