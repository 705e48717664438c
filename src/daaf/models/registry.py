"""Resolves a built-in model's name, or a user's path, to its files."""

from os import PathLike
from pathlib import Path

from daaf.errors import ModelError

BUILTIN_MODELS = ("fast", "fine", "edge", "paper")
UPSCALING_MODEL = "fine"  # The built-in model that contains the super-resolution network.
MANIFEST_FILENAME = "model.json"
WEIGHTS_FILENAME = "weights.safetensors"


def resolve_model_path(model: str | PathLike[str]) -> Path:
    """Return an exported model's directory, a training run's directory or a safetensors file.

    Raises:
        ModelError: If `model` is neither a built-in name nor an existing path.
    """
    if isinstance(model, str) and model in BUILTIN_MODELS:
        return Path(__file__).with_name("weights") / model
    path = Path(model)
    if not path.exists():
        choices = ", ".join(BUILTIN_MODELS)
        raise ModelError(
            t"no model {path}; expected an existing path or one of: {choices}",
            code="model_not_found",
        )
    return path


def resolve_weights_path(model: str | PathLike[str]) -> Path:
    """Return the safetensors file of `model`, or raise `ModelError` if it has none."""
    path = resolve_model_path(model)
    if not path.is_dir():
        return path
    filename = WEIGHTS_FILENAME
    if not (path / filename).is_file():
        raise ModelError(t"{path} is not a model: it has no {filename}", code="model_file_missing")
    return path / filename
