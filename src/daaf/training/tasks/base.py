"""The interface between the training loop and one stage."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from daaf.training.custom_losses import CustomLosses
from daaf.training.data import PairCollection
from daaf.training.recipe import Stage

type Sample = dict[str, np.ndarray]
type Sampler = Callable[[PairCollection, Generator, int], Sample]  # The integer is the crop size.
type Batch = dict[str, Tensor]
type TaskOutput = tuple[dict[str, Tensor], list[Tensor]]


class Task(nn.Module):
    """Defines a stage's samples, trainable parameters and losses.

    A subclass is constructed from the network and the stage's loss weights, and is registered in
    `daaf.training.stages.TASKS`.

    Attributes:
        sampler: Returns named arrays, usually (H, W), which a batch stacks as float32 (N, 1, H, W).
            It is pickled for worker processes, so it must not reference the task.
        custom_losses: The user's losses. `forward` calls it with its tensors, scaled to [0, 1].
        memory_format: The layout of the convolution weights.
        supports_bfloat16: Enables mixed precision on a GPU. Leave it off for a network that
            computes on [0, 255], where bfloat16 loses several gray levels.
        supports_cuda_graph: Whether `forward` can be captured. It must then have constant shapes,
            and neither read a tensor's value in Python nor create a tensor from host data.
    """

    sampler: Sampler
    memory_format: ClassVar[torch.memory_format] = torch.channels_last
    supports_bfloat16: ClassVar[bool] = False
    supports_cuda_graph: ClassVar[bool] = True

    def __init__(self) -> None:
        super().__init__()
        self.custom_losses = CustomLosses({})

    def prepare_data(
        self,
        pairs: tuple[PairCollection, PairCollection],
        stage: Stage,
        seed: tuple[int, ...],
        worker_count: int,
    ) -> None:
        """Precompute data on the task's device from the training and the validation `pairs`."""

    def get_trainable_parameters(self) -> list[nn.Parameter]:
        """Return the parameters that this stage updates; all others are frozen."""
        raise NotImplementedError

    def prepare_batch(self, batch: Batch, device: torch.device) -> Batch:
        """Complete a `batch` of CPU tensors, outside any captured graph, for use on `device`."""
        return batch

    def forward(self, batch: Batch) -> TaskOutput:
        """Return the unweighted scalar losses by name, and previews (N, 1, H, W) on [0, 255]."""
        raise NotImplementedError
