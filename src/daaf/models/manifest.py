"""The manifest (`model.json`): what an inference backend must know about a network."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from daaf.errors import ModelError

FORMAT_VERSION = 2

# The lengths of the denoisers' `noise` inputs.
THERMAL_NOISE_FEATURE_COUNT = 3  # Standard deviation at scales of 1, 2 and 4 pixels.
# Those three for luma and for chroma, JPEG blockiness, the flat blocks' luma and the mean luma.
VISIBLE_NOISE_FEATURE_COUNT = 9

UPSCALE_FACTOR = 4  # Of the `upscale` graph.

EDGE_CELL_SIZE = 4  # In pixels: the grid of the `edge` network's features, and of its chroma.
EDGE_CONTEXT_STRIDE = 4  # Thumbnail pixels along the side of a context cell.
EDGE_CONTEXT_CHANNEL_COUNT = 6


@dataclass(frozen=True)
class ModelManifest:
    """The interface of a network.

    Attributes:
        architecture_id: See `Network.architecture_id`. None in files of releases before 0.3.0.
        tile_size: The side of the largest square to process at once, in pixels.
        halo_size: The context that a tile needs on each side, in pixels.
        graphs: The input names of each graph, in order.
        full_resolution_gradients: Whether gradient fusion runs at full resolution.
    """

    architecture_id: str | None
    tile_size: int
    halo_size: int
    graphs: Mapping[str, Sequence[str]]
    full_resolution_gradients: bool = False

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a manifest of any release; raise `ModelError` if it is invalid or too new."""
        try:
            fields = json.loads(path.read_bytes())
            check_format_version(path.parent, fields["format_version"], FORMAT_VERSION)
            return cls(
                architecture_id=fields.get("architecture"),
                tile_size=int(fields["tile"]),
                halo_size=int(fields["margin"]),
                graphs=dict(fields["graphs"]),
                full_resolution_gradients=bool(fields.get("faithful")),
            )
        except (ValueError, KeyError, TypeError) as error:
            raise ModelError(
                t"{path} is not a DAAF model manifest", code="invalid_model_manifest"
            ) from error

    def save(self, path: Path) -> None:
        fields = {
            "format_version": FORMAT_VERSION,
            "architecture": self.architecture_id,
            "tile": self.tile_size,
            "margin": self.halo_size,
            "graphs": self.graphs,
            "faithful": self.full_resolution_gradients,
        }
        path.write_text(json.dumps(fields, indent=1) + "\n")


def check_format_version(path: Path, version: int, max_version: int) -> None:
    """Raise `ModelError` if the model at `path` has a `version` above `max_version`."""
    if version > max_version:
        raise ModelError(
            t"{path} was written by a newer DAAF: expected format version {max_version} or "
            t"earlier; got {version}",
            code="unsupported_model_version",
        )
