"""The interface between a network and the code that exports or runs it."""

import inspect
import math
from collections.abc import Callable
from typing import Any, ClassVar

from torch import nn

from daaf.models.manifest import ModelManifest

type Graph = Callable[..., Any]


def round_up(value: int, multiple: int) -> int:
    return math.ceil(value / multiple) * multiple


class Network(nn.Module):
    """A set of graphs on planes (N, 1, H, W) on 0..255, whose sides are multiples of 16.

    Attributes:
        architecture_id: The name in recipes and stored files. `daaf.models.model.MODEL_CLASSES`
            maps it to the architecture's capabilities.
        tile_size: The side of the largest square to process at once, in pixels.
        halo_size: The context that a tile needs on each side, in pixels.
        full_resolution_gradients: Whether gradient fusion runs at full resolution.
        config: A dataclass that is stored with the weights, and rebuilds the network.
    """

    architecture_id: ClassVar[str]
    tile_size: ClassVar[int]
    halo_size: int
    full_resolution_gradients = False
    config: Any

    def get_graphs(self) -> dict[str, Graph]:
        """Return each exportable function by name. Its parameter names select its inputs."""
        raise NotImplementedError

    def create_manifest(self) -> ModelManifest:
        input_names = {
            name: list(inspect.signature(graph).parameters)
            for name, graph in self.get_graphs().items()
        }
        return ModelManifest(
            self.architecture_id,
            self.tile_size,
            self.halo_size,
            input_names,
            self.full_resolution_gradients,
        )
