"""Adapts a user's fusion module to the `Network` interface."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from daaf.errors import ModelError
from daaf.models.architectures.base import Graph, Network, round_up

_DEFAULT_HALO_SIZE = 64  # In pixels, for a module without a `margin` attribute.


@dataclass(frozen=True)
class CustomNetworkConfig:
    """Stored for messages and comparison only: nothing is ever imported from a file's copy."""

    name: str  # The import path, `module:Name`.
    arguments: dict[str, Any]


class CustomNetwork(Network):
    """Wraps a module that maps infrared and visible luma (N, 1, H, W) on 0..1 to fused luma.

    Args:
        config: The module's import path and keyword arguments.
        factory: The callable at that path, which returns a `torch.nn.Module`.

    Raises:
        ModelError: If the module cannot be built, cannot be trained or has an invalid `margin`.
    """

    architecture_id = "own"
    tile_size = 1024

    def __init__(self, config: CustomNetworkConfig, factory: Any) -> None:
        super().__init__()
        self.config = config
        network_name, arguments = config.name, config.arguments
        try:
            self.own = factory(**arguments)
        except (TypeError, ValueError, RuntimeError) as error:
            raise ModelError(
                t"cannot build {network_name} from {arguments}: {error}",
                code="invalid_network_config",
            ) from error
        if not isinstance(self.own, nn.Module):
            actual = type(self.own).__name__
            raise ModelError(
                t"{network_name} must make a torch.nn.Module; got {actual}",
                code="invalid_custom_network",
            )
        # Recorded now, because the training loop changes `requires_grad` at each stage.
        self.trainable_parameters = [
            parameter for parameter in self.parameters() if parameter.requires_grad
        ]
        if not self.trainable_parameters:
            raise ModelError(
                t"{network_name} has no parameters to train", code="invalid_custom_network"
            )
        margin, maximum = getattr(self.own, "margin", _DEFAULT_HALO_SIZE), self.tile_size // 4
        if not isinstance(margin, int) or not 0 <= margin <= maximum:
            raise ModelError(
                t"the margin of {network_name} must be 0 to {maximum} pixels; got {margin!r}",
                code="invalid_custom_network",
            )
        self.halo_size = round_up(margin, 32)

    def forward(self, infrared: Tensor, visible: Tensor) -> Tensor:
        fused = self.own(infrared, visible)
        if not isinstance(fused, Tensor) or fused.shape != visible.shape:
            network_name, expected = self.config.name, tuple(visible.shape)
            actual = tuple(fused.shape) if isinstance(fused, Tensor) else type(fused).__name__
            raise ModelError(
                t"{network_name} must return {expected}, not {actual}",
                code="invalid_network_output",
            )
        return fused

    def fuse(self, raw: Tensor, visible: Tensor) -> Tensor:
        """Run `forward` on 0..255."""
        return 255 * self(raw / 255, visible / 255)

    def get_graphs(self) -> dict[str, Graph]:
        return {"fuse": self.fuse}
