"""Runs a network's weights on PyTorch, on the CPU or on CUDA."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from daaf.errors import ModelError, Parameter
from daaf.models.serialization import load_network


def select_device(name: str) -> torch.device:
    """Resolve "auto", "cpu" or "cuda". Raise `ModelError` if "cuda" is unavailable."""
    if name == "cuda" and not torch.cuda.is_available():
        raise ModelError(
            t"PyTorch finds no CUDA device; set {Parameter('device')} to cpu",
            code="cuda_unavailable",
        )
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


class TorchBackend:
    def __init__(self, weights_path: Path, device: str) -> None:
        self.device = select_device(device)
        self.weights_path, self.is_cuda = weights_path, self.device.type == "cuda"
        network = load_network(weights_path).to(self.device)
        self._graphs = network.get_graphs()
        self.manifest = network.create_manifest()
        self.threads = 1  # PyTorch parallelizes each operator itself.

    def load_graph(self, graph_name: str) -> object:
        return self._graphs[graph_name]

    def run_graph(self, graph_name: str, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        with torch.inference_mode():
            tensors = [torch.tensor(array, device=self.device) for array in inputs]
            outputs = self._graphs[graph_name](*tensors)
        if not isinstance(outputs, tuple):
            outputs = (outputs,)
        return [output.cpu().numpy() for output in outputs]
