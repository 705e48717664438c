"""User-defined losses. Each receives the tensors that its parameters name."""

import inspect
from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from daaf.errors import InputError


class CustomLosses(nn.Module):
    """Evaluates the custom losses of one stage.

    Args:
        plugins: Functions, or classes that are constructed without arguments, by import path.
    """

    def __init__(self, plugins: Mapping[str, Any]) -> None:
        super().__init__()
        self.functions = {name: _instantiate_loss(name, plugin) for name, plugin in plugins.items()}
        # Registered as submodules, so that they move to the task's device.
        self.loss_modules = nn.ModuleList(
            function for function in self.functions.values() if isinstance(function, nn.Module)
        )

    def forward(self, **tensors: Tensor) -> dict[str, Tensor]:
        """Return the scalar value of each loss, given the stage's `tensors` in [0, 1]."""
        return {name: _evaluate_loss(name, loss, tensors) for name, loss in self.functions.items()}


def _instantiate_loss(name: str, plugin: Any) -> Any:
    try:
        return plugin() if inspect.isclass(plugin) else plugin
    except TypeError as error:
        raise InputError(
            t"cannot construct the loss {name}: {error}", code="invalid_custom_loss"
        ) from error


def _evaluate_loss(name: str, loss: Any, tensors: dict[str, Tensor]) -> Tensor:
    signature = inspect.signature(loss.forward if isinstance(loss, nn.Module) else loss)
    arguments = {key: tensor for key, tensor in tensors.items() if key in signature.parameters}
    try:
        signature.bind(**arguments)
    except TypeError as error:
        choices = ", ".join(tensors)
        raise InputError(
            t"cannot call the loss {name}: {error}; this stage provides: {choices}",
            code="invalid_custom_loss",
        ) from error
    value = loss(**arguments)
    if not isinstance(value, Tensor) or value.numel() != 1:
        actual = (
            f"shape {tuple(value.shape)}" if isinstance(value, Tensor) else type(value).__name__
        )
        raise InputError(
            t"expected the loss {name} to return a tensor with one element; got {actual}",
            code="invalid_custom_loss",
        )
    return value.reshape(())
