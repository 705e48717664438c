"""Exports a model directory: one ONNX file for each graph, the weights and the manifest."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.export import Dim

from daaf.errors import ModelError, OutputError, Parameter
from daaf.exporting.onnx_conversion import convert_to_onnx
from daaf.fusion.edge_geometry import FEATURE_STEP
from daaf.io import check_output
from daaf.io.atomic import reject_stdout_path
from daaf.models.architectures.base import Network
from daaf.models.architectures.custom import CustomNetwork
from daaf.models.architectures.edge import EdgeNet
from daaf.models.loading import load_model
from daaf.models.manifest import (
    EDGE_CONTEXT_CHANNEL_COUNT,
    EDGE_CONTEXT_STRIDE,
    THERMAL_NOISE_FEATURE_COUNT,
    VISIBLE_NOISE_FEATURE_COUNT,
)
from daaf.models.registry import MANIFEST_FILENAME, WEIGHTS_FILENAME
from daaf.models.serialization import load_network, save_network
from daaf.restoration.destriping import BAND_COUNT

OPSET_VERSION = 20
_SIDE_MULTIPLE = 16  # The sides of a graph's input planes are multiples of this.
_NOISE_FEATURE_COUNTS = {
    "restore": THERMAL_NOISE_FEATURE_COUNT,
    "denoise": VISIBLE_NOISE_FEATURE_COUNT,
}


class _GraphModule(nn.Module):
    """Presents one graph of a network as the `forward` that the exporter needs."""

    def __init__(self, network: Network, graph_name: str) -> None:
        super().__init__()
        self.network, self.graph_name = network, graph_name

    def forward(self, inputs: list[Tensor]) -> Any:
        return self.network.get_graphs()[self.graph_name](*inputs)


def export_directory(
    weights_path: Path,
    output_directory: Path,
    overwrite: bool = False,
    custom_network: CustomNetwork | None = None,
) -> None:
    """Export the network in `weights_path`. No file is written unless every graph exports.

    Args:
        weights_path: A safetensors file.
        output_directory: Created if it is missing.
        overwrite: Whether to replace the files of an earlier export.
        custom_network: The module from a recipe, if the weights are a custom network's.

    Raises:
        OutputError: If `output_directory` cannot, or must not, be written.
        ModelError: If the weights are invalid, or the network cannot be exported.
    """
    network = load_network(weights_path, custom_network)
    graph_filenames = {name: f"{name}.onnx" for name in network.get_graphs()}
    filenames = [*graph_filenames.values(), WEIGHTS_FILENAME, MANIFEST_FILENAME]
    _check_output_directory(output_directory)
    for filename in filenames:
        check_output(output_directory / filename, [weights_path], overwrite)

    output_directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output_directory.parent) as directory_name:
        staging_directory = Path(directory_name)
        for graph_name, filename in graph_filenames.items():
            _export_graph(network, graph_name, staging_directory / filename)
        save_network(staging_directory / WEIGHTS_FILENAME, network)
        network.create_manifest().save(staging_directory / MANIFEST_FILENAME)
        if custom_network is not None:
            _verify_dynamic_shapes(custom_network, staging_directory)
        output_directory.mkdir(exist_ok=True)
        for filename in filenames:
            (staging_directory / filename).move_into(output_directory)


def _check_output_directory(output_directory: Path) -> None:
    reject_stdout_path(output_directory)
    if output_directory.is_file():
        raise OutputError(
            t"{output_directory} is a file; expected a directory for the exported model",
            code="not_a_directory",
        )
    if output_directory.suffix.lower() == ".onnx":
        raise OutputError(
            t"{output_directory} would be a directory; for one ONNX file, set {Parameter('whole')}",
            code="onnx_suffix_needs_whole",
        )


def _export_graph(network: Network, graph_name: str, path: Path) -> None:
    """Write one graph with a batch size of 1 and dynamic spatial dimensions."""
    input_names = list(network.create_manifest().graphs[graph_name])
    if graph_name == "stripes":
        inputs = [torch.rand(1, BAND_COUNT, length) for length in (320, 240)]
        shapes: list[dict[int, Any]] = [{2: Dim.DYNAMIC}] * 2
    elif isinstance(network, EdgeNet):
        inputs, shapes = _create_edge_inputs(graph_name)
    else:
        inputs = [torch.rand(1, 1, 11 * _SIDE_MULTIPLE, 13 * _SIDE_MULTIPLE) for _ in input_names]
        height, width = (_SIDE_MULTIPLE * Dim(name, min=2) for name in ("rows", "columns"))
        shapes = [{2: height, 3: width}] * len(input_names)
        if input_names[-1] == "noise":
            inputs[-1], shapes[-1] = torch.rand(1, _NOISE_FEATURE_COUNTS[graph_name], 1, 1), {}
    program = convert_to_onnx(
        _GraphModule(network, graph_name),
        [inputs],
        input_names=input_names,
        dynamic_shapes=(shapes,),
        opset_version=OPSET_VERSION,
    )
    program.save(path, external_data=False)


def _create_edge_inputs(graph_name: str) -> tuple[list[Tensor], list[dict[int, Any]]]:
    """Return example inputs and their dynamic shapes, for the graph "context" or "fuse"."""
    # Each plane's channel count, and its side over that of the coarsest grid.
    layouts = [(1, EDGE_CONTEXT_STRIDE)] * 2
    if graph_name == "fuse":
        layouts = [
            (1, FEATURE_STEP),
            (1, FEATURE_STEP),
            (2, 2),
            (EDGE_CONTEXT_CHANNEL_COUNT + 2, 1),
        ]
    rows, columns = Dim("rows", min=8), Dim("columns", min=8)
    inputs = [torch.rand(1, count, 29 * step, 37 * step) for count, step in layouts]
    shapes = [{2: step * rows, 3: step * columns} for _, step in layouts]
    if graph_name == "context":
        return [*inputs, torch.ones(1, 2, 1, 1)], [*shapes, {}]
    return inputs, shapes


def _verify_dynamic_shapes(network: CustomNetwork, model_directory: Path) -> None:
    """Compare the graph with the module at a new size: the exporter may silently specialize."""
    network_name, size = network.config.name, (96, 64)
    raw, visible = np.random.default_rng(0).uniform(0, 255, (2, *size[::-1])).astype(np.float32)
    with torch.no_grad():
        expected = network.fuse(*(torch.from_numpy(plane)[None, None] for plane in (raw, visible)))
    try:
        actual = load_model(model_directory, "cpu", 1).fuse({"raw": raw, "visible": visible})
    except Exception as error:  # ONNX Runtime's exceptions have no narrower base class.
        raise ModelError(
            t"cannot export {network_name}: its ONNX graph does not run at {size:size}; "
            t"check whether its code fixes a size",
            code="static_shape_network",
        ) from error
    if actual.shape != raw.shape or not np.allclose(actual, expected[0, 0].numpy(), atol=0.5):
        raise ModelError(
            t"cannot export {network_name}: its ONNX graph gives a different output at "
            t"{size:size}; check for a branch on a size in its code",
            code="static_shape_network",
        )
