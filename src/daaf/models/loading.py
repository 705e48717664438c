"""Loads a model on the backend that suits its files and the device."""

import hashlib
from os import PathLike

import numpy as np

from daaf.errors import ModelError, Parameter, require_extra
from daaf.models.backends.onnx_runtime import OnnxBackend
from daaf.models.model import Model, create_model
from daaf.models.registry import MANIFEST_FILENAME, resolve_model_path, resolve_weights_path

DEVICES = ("auto", "cpu", "cuda")


def load_model(model: str | PathLike[str], device: str, threads: int | None) -> Model:
    """Load an exported model on ONNX Runtime, or weights on PyTorch.

    Args:
        model: A built-in name, an exported model, a training run or a safetensors file.
        device: One of `DEVICES`. "auto" runs an exported model on the CPU, because importing
            PyTorch costs more than CUDA saves.
        threads: ONNX Runtime's thread limit, or None for all available cores.

    Raises:
        ModelError: If the model or the device is missing or invalid.
        MissingExtraError: If PyTorch is needed and not installed.
    """
    if device not in DEVICES:
        choices = ", ".join(DEVICES)
        raise ModelError(
            t"expected {Parameter('device')} to be one of: {choices}; got {device!r}",
            code="unknown_device",
        )
    # Freeing one large block raises glibc's dynamic mmap threshold (see mallopt(3)). Otherwise each
    # frame's temporaries return to the kernel, and their page faults cost a fifth of a fusion.
    np.empty(30 << 20, np.uint8)
    path = resolve_model_path(model)
    if device != "cuda" and (path / MANIFEST_FILENAME).is_file():
        return create_model(OnnxBackend(path, threads))
    weights_path = resolve_weights_path(model)
    require_extra("train", "torch", "safetensors")
    from daaf.models.backends.pytorch import TorchBackend

    return create_model(TorchBackend(weights_path, device))


def compute_model_digest(model: str | PathLike[str]) -> str:
    """Return the SHA-256 of an exported model's manifest and graphs, or else of the weights."""
    model_path = resolve_model_path(model)
    if (model_path / MANIFEST_FILENAME).is_file():
        paths = [model_path / MANIFEST_FILENAME, *sorted(model_path.glob("*.onnx"))]
    else:
        paths = [resolve_weights_path(model)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
