"""Data-parallel training in the processes that `torchrun` starts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed


def get_rank() -> int:
    """Return the index of this process; 0 outside distributed training."""
    return distributed.get_rank() if distributed.is_initialized() else 0


@contextmanager
def join_process_group(device: torch.device) -> Iterator[torch.device]:
    """Join the process group of `torchrun`, if any, and yield the device of this process."""
    if "WORLD_SIZE" not in os.environ:
        yield device
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield device
    finally:
        distributed.destroy_process_group()
