"""The training loop.

Every batch is a function of the seed, the stage, the step and the process rank. A checkpoint
therefore needs only the weights, the optimizer state and the step to resume a run exactly.
"""

import math
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, distributed

from daaf.errors import ModelError, Parameter
from daaf.models.architectures.base import Network
from daaf.models.registry import WEIGHTS_FILENAME
from daaf.models.serialization import save_network
from daaf.training.batches import BatchDataset
from daaf.training.checkpoint import CHECKPOINT_FILENAME, CheckpointMetadata
from daaf.training.data import PairCollection
from daaf.training.distributed import get_rank
from daaf.training.progress import LOG_TIMING, TERMINAL_TIMING, ProgressReporter
from daaf.training.schedule import PendingStage, compute_learning_rate
from daaf.training.stages import create_task
from daaf.training.step import TrainingStep, create_training_step
from daaf.training.validation import run_validation

# Steps between reads of the loss from a GPU. Each read waits for the GPU's queue to drain.
GPU_SYNC_INTERVAL = 25


@dataclass(kw_only=True)
class Trainer:
    """Runs the pending stages of a recipe, and writes checkpoints and the final weights.

    Attributes:
        checkpoint_interval: Steps between validations, each followed by a checkpoint.
        worker_count: Processes that prepare batches; 0 prepares them in this process.
        report: Receives the lines of the log.
        progress: Receives a status line that replaces the previous one; None logs it instead.
    """

    network: Network
    metadata: CheckpointMetadata
    training_pairs: PairCollection
    validation_pairs: PairCollection
    output_directory: Path
    device: torch.device
    checkpoint_interval: int
    worker_count: int
    report: Callable[[str], None]
    progress: Callable[[str], None] | None

    def run_stages(self, stages: list[PendingStage], optimizer_state: dict[str, Tensor]) -> Path:
        """Train `stages` in order, and return the path of the weights.

        Args:
            stages: The steps that remain.
            optimizer_state: The checkpoint's optimizer tensors, for `metadata.current_stage`.
        """
        with _autotune_convolutions():
            for pending in stages:
                is_resumed = pending.name == self.metadata.current_stage
                self._run_stage(pending, optimizer_state if is_resumed else {})
        weights_path = self.output_directory / WEIGHTS_FILENAME
        if get_rank() == 0:
            save_network(weights_path, self.network)
        if distributed.is_initialized():
            distributed.barrier()  # No process may return before the file is complete.
        return weights_path

    def _run_stage(self, pending: PendingStage, optimizer_state: dict[str, Tensor]) -> None:
        name, recipe = pending.name, self.metadata.recipe
        stage = recipe.stages[name]
        self.metadata.current_stage, self.metadata.warmup_start = name, pending.warmup_start
        task = create_task(self.network, recipe, name)
        training_step = create_training_step(task, stage, self.device)
        training_step.load_optimizer_state(optimizer_state)

        seed = recipe.seed, zlib.crc32(name.encode())
        pairs = self.training_pairs, self.validation_pairs
        task.prepare_data(pairs, stage, (*seed, get_rank()), self.worker_count)
        training_data = BatchDataset(task.sampler, self.training_pairs, stage, (*seed, get_rank()))
        validation_data = BatchDataset(task.sampler, self.validation_pairs, stage, seed)
        is_main_process, is_cuda = get_rank() == 0, self.device.type == "cuda"
        if is_main_process and pending.first_step == 0:
            self._validate_network(training_step, validation_data, 0, {})

        steps = range(pending.first_step, stage.steps)
        batches = training_data.iter_batches(steps, self.worker_count, pin_memory=is_cuda)
        timing = TERMINAL_TIMING if self.progress else LOG_TIMING
        reporter = ProgressReporter(name, steps, self.progress or self.report, timing)
        sync_interval = GPU_SYNC_INTERVAL if is_cuda else 1
        unread_results: list[Tensor] = []
        for step, batch in zip(steps, batches, strict=True):
            # Makes the dropout of a custom network repeat after resuming.
            torch.manual_seed(zlib.crc32(ascii((training_data.seed, step)).encode()))
            learning_rate = compute_learning_rate(stage, step, pending.warmup_start)
            losses, gradient_norm = training_step.run_batch(
                task.prepare_batch(batch, self.device), learning_rate
            )
            unread_results.append(torch.stack([losses["total"], gradient_norm]))
            self.metadata.completed_steps[name] = step_count = step + 1

            is_last_step = step_count == stage.steps
            is_checkpoint_due = is_last_step or step_count % self.checkpoint_interval == 0
            if not is_checkpoint_due and len(unread_results) < sync_interval:
                continue
            total_losses, gradient_norms = torch.stack(unread_results).T.tolist()
            unread_results.clear()
            _check_divergence(name, step_count - len(gradient_norms), gradient_norms)
            if is_main_process and is_checkpoint_due:
                self._validate_network(training_step, validation_data, step_count, losses)
                self._save_checkpoint(training_step)
            if is_main_process and not is_last_step:
                reporter.record_steps(step_count, total_losses, learning_rate)

    def _validate_network(
        self,
        training_step: TrainingStep,
        data: BatchDataset,
        step_count: int,
        training_losses: dict[str, Tensor],
    ) -> None:
        name = self.metadata.current_stage
        result = run_validation(training_step, data)
        result.write_events(
            self.output_directory / "tensorboard", name, step_count, training_losses
        )
        self.report(f"{name} {step_count}/{data.stage.steps}: {result.format_losses()}")

    def _save_checkpoint(self, training_step: TrainingStep) -> None:
        path = self.output_directory / CHECKPOINT_FILENAME
        optimizer_state = training_step.get_optimizer_state()
        save_network(path, self.network, optimizer_state, **self.metadata.to_header())


def _check_divergence(stage_name: str, first_step: int, gradient_norms: list[float]) -> None:
    for step, gradient_norm in enumerate(gradient_norms, first_step):
        if not math.isfinite(gradient_norm):
            raise ModelError(
                t"stage {stage_name} diverged at step {step}: the gradient norm is "
                t"{gradient_norm}; lower {Parameter('learning_rate')}",
                code="training_diverged",
            )


@contextmanager
def _autotune_convolutions() -> Iterator[None]:
    """Let cuDNN benchmark its algorithms, which pays off because a stage's shapes are constant."""
    previous = torch.backends.cudnn.benchmark
    torch.backends.cudnn.benchmark = True
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark = previous
