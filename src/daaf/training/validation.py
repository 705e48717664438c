"""Validation losses and preview images, and their TensorBoard log."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from daaf.training.batches import BatchDataset
from daaf.training.step import TrainingStep

VALIDATION_BATCH_COUNT = 4


@dataclass(frozen=True)
class ValidationReport:
    losses: dict[str, float]  # Means over the batches.
    preview: Tensor  # (H, W) in [0, 1]: a row per sample of the first batch, a column per image.

    def format_losses(self) -> str:
        return " ".join(f"{name} {value:.4g}" for name, value in self.losses.items())

    def write_events(
        self, log_directory: Path, stage_name: str, step: int, training_losses: dict[str, Tensor]
    ) -> None:
        """Log this report to TensorBoard, with the `training_losses` of the latest batch."""
        with SummaryWriter(str(log_directory)) as writer:
            for name, loss in training_losses.items():
                writer.add_scalar(f"{stage_name}/training/{name}", float(loss), step)
            for name, value in self.losses.items():
                writer.add_scalar(f"{stage_name}/validation/{name}", value, step)
            writer.add_image(f"{stage_name}/samples", self.preview, step, dataformats="HW")


def run_validation(training_step: TrainingStep, data: BatchDataset) -> ValidationReport:
    """Evaluate the first `VALIDATION_BATCH_COUNT` batches of `data`."""
    batches = data.iter_batches(range(VALIDATION_BATCH_COUNT))
    batch_losses, previews = zip(*map(training_step.evaluate_batch, batches), strict=True)
    mean_losses = {
        name: fmean(float(losses[name]) for losses in batch_losses) for name in batch_losses[0]
    }
    preview = torch.cat(previews[0], dim=3).flatten(0, 2).float() / 255
    return ValidationReport(mean_losses, preview.clamp(0, 1))
