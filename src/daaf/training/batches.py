"""Deterministic batches: each depends only on the seed and the step index."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from daaf.errors import DaafError
from daaf.training.data import PairCollection
from daaf.training.recipe import Stage
from daaf.training.tasks.base import Batch, Sampler


@dataclass(frozen=True)
class BatchDataset(Dataset[Batch | DaafError]):
    """Maps a step index to `stage.batch` samples, stacked along two new axes as (N, 1, ...)."""

    sampler: Sampler
    pairs: PairCollection
    stage: Stage
    seed: tuple[int, ...]

    def __getitem__(self, step: int) -> Batch | DaafError:
        rng = np.random.default_rng([*self.seed, step])
        try:
            samples = [
                self.sampler(self.pairs, rng, self.stage.crop) for _ in range(self.stage.batch)
            ]
        except DaafError as error:
            return error  # DataLoader would put a worker's traceback into the message.
        arrays = {
            name: np.stack([sample[name] for sample in samples], dtype=np.float32)
            for name in samples[0]
        }
        return {name: torch.from_numpy(array[:, None]) for name, array in arrays.items()}

    def iter_batches(
        self, steps: range, worker_count: int = 0, pin_memory: bool = False
    ) -> Iterator[Batch]:
        """Yield the batches of `steps`, in order.

        Args:
            steps: The step indices.
            worker_count: Processes that prefetch batches; 0 builds them in this process.
            pin_memory: Return page-locked tensors, which are copied to a GPU asynchronously.
        """
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=steps,
            num_workers=worker_count,
            pin_memory=pin_memory,
            generator=torch.Generator(),  # Leaves the global generator, used by dropout, untouched.
        )
        for batch in loader:
            if isinstance(batch, DaafError):
                raise batch
            yield batch
