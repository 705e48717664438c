"""One optimization step: forward pass, backward pass and parameter update.

`TrainingStep` runs on any device. `CudaGraphStep` records the same step once as a CUDA graph and
replays it, which removes the launch overhead that dominates networks of this size.
"""

from importlib.util import find_spec
from typing import Any, NamedTuple

import torch
from torch import Tensor, distributed, nn

from daaf.errors import InputError
from daaf.training.muon import Muon
from daaf.training.recipe import Stage
from daaf.training.tasks.base import Batch, Task, TaskOutput

# Eager steps before the capture. They compile kernels and allocate the optimizer's state.
CAPTURE_WARMUP_STEPS = 3


class StepResult(NamedTuple):
    """Detached scalars on the training device. The next step may overwrite them."""

    losses: dict[str, Tensor]  # Each unweighted loss, and the weighted sum as "total".
    gradient_norm: Tensor  # L2 norm before clipping.


class TrainingStep:
    """Updates the trainable parameters of a task, one batch at a time, without a host sync.

    Args:
        task: Is moved to `device`. All but its trainable parameters are frozen.
        stage: The loss weights and the optimizer's settings.
        device: Where the step runs.
    """

    def __init__(self, task: Task, stage: Stage, device: torch.device) -> None:
        self.task, self.stage, self.device = task, stage, device
        task.to(device, memory_format=task.memory_format)  # type: ignore[call-overload]
        task.requires_grad_(False).train()
        self.parameters = task.get_trainable_parameters()
        for parameter in self.parameters:
            parameter.requires_grad_()
        is_cuda = device.type == "cuda"
        # A captured update reads the learning rate from device memory.
        options: dict[str, Any] = (
            {"lr": torch.zeros((), device=device), "fused": True, "capturable": True}
            if is_cuda
            else {"foreach": True}
        )
        self.optimizer = (Muon if stage.muon else torch.optim.Adam)(
            self.parameters, betas=(stage.betas[0], stage.betas[1]), **options
        )
        self._forward: Any = task
        if distributed.is_initialized():
            self._forward = nn.parallel.DistributedDataParallel(task)
        if stage.compile and is_cuda and find_spec("triton"):
            self._forward = torch.compile(self._forward, dynamic=False)

    def run_batch(self, batch: Batch, learning_rate: float) -> StepResult:
        """Train on one `batch` of CPU tensors."""
        self._set_learning_rate(learning_rate)
        return self._update_parameters(self._transfer_batch(batch))

    @torch.no_grad()
    def evaluate_batch(self, batch: Batch) -> TaskOutput:
        """Return the losses and the preview images of `batch` in evaluation mode."""
        self.task.eval()
        batch = self.task.prepare_batch(batch, self.device)
        result = self._compute_losses(self.task, self._transfer_batch(batch))
        self.task.train()
        return result

    def get_optimizer_state(self) -> dict[str, Tensor]:
        """Return the optimizer's tensors by "PARAMETER_INDEX.KEY", as checkpoints store them."""
        states = self.optimizer.state_dict()["state"]
        return {
            f"{index}.{key}": tensor
            for index, state in states.items()
            for key, tensor in state.items()
        }

    def load_optimizer_state(self, tensors: dict[str, Tensor]) -> None:
        """Restore the result of `get_optimizer_state`. Call it before the first step."""
        states: dict[int, dict[str, Tensor]] = {}
        for name, tensor in tensors.items():
            index, key = name.split(".")
            if key.startswith("exp_avg"):  # Fused Adam needs the parameter's memory format.
                tensor = torch.empty_like(self.parameters[int(index)]).copy_(tensor)
            states.setdefault(int(index), {})[key] = tensor
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": states})

    def _set_learning_rate(self, learning_rate: float) -> None:
        [group] = self.optimizer.param_groups
        if isinstance(group["lr"], Tensor):
            group["lr"].fill_(learning_rate)
        else:
            group["lr"] = learning_rate

    def _transfer_batch(self, batch: Batch) -> Batch:
        return {name: tensor.to(self.device, non_blocking=True) for name, tensor in batch.items()}

    def _compute_losses(self, forward: Any, batch: Batch) -> TaskOutput:
        use_bfloat16 = self.device.type == "cuda" and self.task.supports_bfloat16
        # Autocast's weight cache would outlive a graph capture.
        with torch.autocast(self.device.type, torch.bfloat16, use_bfloat16, cache_enabled=False):
            losses, previews = forward(batch)
        if unknown_names := self.stage.losses.keys() - losses.keys():
            name, choices = min(unknown_names), ", ".join(losses)
            raise InputError(
                t"unknown loss {name!r}; this stage has: {choices}", code="unknown_loss"
            )
        terms = [weight * losses[name] for name, weight in self.stage.losses.items()]
        return losses | {"total": torch.stack(terms).sum()}, previews

    def _update_parameters(self, batch: Batch) -> StepResult:
        self.optimizer.zero_grad()
        losses, _ = self._compute_losses(self._forward, batch)
        if not losses["total"].requires_grad:
            names = ", ".join(self.stage.losses)
            raise InputError(
                t"none of the losses {names} depends on the network's output", code="constant_loss"
            )
        losses["total"].backward()
        gradient_norm = nn.utils.clip_grad_norm_(self.parameters, self.stage.clip)
        self.optimizer.step()
        return StepResult({name: loss.detach() for name, loss in losses.items()}, gradient_norm)


class CudaGraphStep(TrainingStep):
    """Runs `CAPTURE_WARMUP_STEPS` eager steps, then captures the next one and replays it."""

    def __init__(self, task: Task, stage: Stage, device: torch.device) -> None:
        super().__init__(task, stage, device)
        self._stream = torch.cuda.Stream(device)  # The default stream cannot be captured.
        self._graph = torch.cuda.CUDAGraph()
        self._eager_step_count = 0
        self._static_batch: Batch = {}
        self._static_result: StepResult | None = None

    def run_batch(self, batch: Batch, learning_rate: float) -> StepResult:
        if self._eager_step_count < CAPTURE_WARMUP_STEPS:
            return self._run_warmup_step(batch, learning_rate)
        if self._static_result is None:
            self._static_batch = self._transfer_batch(batch)
            # "thread_local" lets the data loader's thread pin memory during the capture.
            with torch.cuda.graph(
                self._graph, stream=self._stream, capture_error_mode="thread_local"
            ):
                self._static_result = self._update_parameters(self._static_batch)
        for name, tensor in batch.items():
            self._static_batch[name].copy_(tensor, non_blocking=True)
        self._set_learning_rate(learning_rate)
        self._graph.replay()
        return self._static_result

    def _run_warmup_step(self, batch: Batch, learning_rate: float) -> StepResult:
        self._eager_step_count += 1
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            result = super().run_batch(batch, learning_rate)
        torch.cuda.current_stream().wait_stream(self._stream)
        return result


def create_training_step(task: Task, stage: Stage, device: torch.device) -> TrainingStep:
    """Return a `CudaGraphStep` for a capturable task on a single GPU, else a `TrainingStep`."""
    # A replay would ignore the Python control flow of user code.
    is_capturable = task.supports_cuda_graph and not task.custom_losses.functions
    if device.type == "cuda" and is_capturable and not distributed.is_initialized():
        return CudaGraphStep(task, stage, device)
    return TrainingStep(task, stage, device)
