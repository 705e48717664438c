"""Exports `daaf.nn.Fusion` as one ONNX graph: uint8 (H, W) and (H, W, 3) -> uint8 (H, W, 3)."""

from os import PathLike
from pathlib import Path
from typing import Any

import onnx
import onnx_ir as ir
import torch
from onnx_ir.passes import common as passes
from onnxscript import opset18, optimizer
from torch import Tensor, nn
from torch.export import Dim

from daaf import __version__
from daaf.align import Rig
from daaf.core.geometry import Size
from daaf.errors import InputError, OutputError, Parameter
from daaf.exporting.onnx_conversion import convert_to_onnx
from daaf.exporting.static_graph import convert_static_graph
from daaf.io import atomic_write, check_output
from daaf.models.architectures.edge import EdgeNet
from daaf.models.serialization import read_header
from daaf.nn import Fusion

FORMAT_VERSION = 1  # Raise it when the names, types or layout of the inputs or the output change.
OPSET_VERSION = 18  # The oldest that PyTorch's exporter writes.
_SHAPES: dict[str, list[str | int]] = {
    "infrared": ["height", "width"],
    "visible": ["height", "width", 3],
    "fused": ["height", "width", 3],
}
# Unequal primes above every size threshold, so that the exporter takes no special case.
_EXAMPLE_SHAPE = 211, 317


class _ImageFusion(nn.Module):
    """`Fusion` on one pair of uint8 images in (height, width, channel) layout."""

    def __init__(self, fusion: Fusion) -> None:
        super().__init__()
        self.fusion = fusion

    def forward(self, infrared: Tensor, visible: Tensor) -> Tensor:
        # Concat fails at run time unless the sizes are equal. Other operators would broadcast.
        channels = torch.cat([infrared[..., None], visible], 2).permute(2, 0, 1)[None].float()
        fused = self.fusion.fuse_unchecked(channels[:, :1], channels[:, 1:])
        return fused[0].permute(1, 2, 0).round().to(torch.uint8)


def export_end_to_end(
    weights_path: Path,
    path: Path,
    overwrite: bool = False,
    *,
    size: Size | None = None,
    rig: Rig | str | PathLike[str] | None = None,
    value_range: tuple[float, float] | None = None,
) -> None:
    """Write the whole fusion pipeline as one graph: static for `edge`, else for any image size.

    Args:
        weights_path: The safetensors file of a built-in architecture.
        path: The .onnx file to write, atomically.
        overwrite: Whether to replace an existing file.
        size: See `convert_static_graph`.
        rig: The same.
        value_range: The same.

    Raises:
        InputError: If one of the last three arguments is invalid, or the model is not `edge`.
        OutputError: If `path` cannot, or must not, be written.
        ModelError: If the weights are invalid, or the network cannot be exported.
    """
    check_output(path, [weights_path], overwrite)
    if path.suffix.lower() != ".onnx":
        raise OutputError(
            t"cannot write {path}: the name of an end-to-end graph must end in .onnx",
            code="invalid_onnx_suffix",
        )
    if read_header(weights_path)["network"] == EdgeNet.architecture_id:
        model = convert_static_graph(weights_path, OPSET_VERSION, size, rig, value_range)
    else:
        reject_static_options(size, rig, value_range)
        model = _convert_fusion(Fusion(weights_path).requires_grad_(False))
        _declare_interface(model)
    model.producer_name, model.producer_version = "daaf", __version__
    onnx.helper.set_model_props(model, {"format_version": str(FORMAT_VERSION)})
    onnx.checker.check_model(model)
    with atomic_write(path) as temporary_path:
        temporary_path.write_bytes(model.SerializeToString())


def reject_static_options(size: object, rig: object, value_range: object) -> None:
    """Raise `InputError` if an option of the static graph is set."""
    for name, value in {"size": size, "rig": rig, "range": value_range}.items():
        if value is not None:
            raise InputError(
                t"{Parameter(name)} applies only to the edge architecture, "
                t"with {Parameter('whole')}",
                code="conflicting_settings",
            )


def _convert_fusion(fusion: Fusion) -> onnx.ModelProto:
    infrared = torch.zeros(_EXAMPLE_SHAPE, dtype=torch.uint8)
    visible = torch.zeros(*_EXAMPLE_SHAPE, 3, dtype=torch.uint8)
    program = convert_to_onnx(
        _ImageFusion(fusion),
        [infrared, visible],
        input_names=["infrared", "visible"],
        output_names=["fused"],
        dynamic_shapes=[{0: Dim.DYNAMIC, 1: Dim.DYNAMIC}] * 2,
        opset_version=OPSET_VERSION,
        custom_translation_table={torch.ops.aten.remainder.Scalar: _translate_remainder},
        optimize=False,
    )
    _simplify_graph(program.model)
    return program.model_proto


def _simplify_graph(model: ir.Model) -> None:
    """Run onnxscript's optimizer without pattern rewriting, which is slow and saves few nodes."""
    optimizer.inline(model)
    optimizer.fold_constants(model, onnx_shape_inference=True)
    ir.passes.Sequential(
        passes.RemoveUnusedNodesPass(),
        passes.RemoveUnusedOpsetsPass(),
        passes.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0),
        passes.DeduplicateInitializersPass(),
        passes.CommonSubexpressionEliminationPass(),
        passes.NameFixPass(),
        passes.ClearMetadataAndDocStringPass(),
    )(model)


def _translate_remainder(dividend: Any, divisor: Any) -> Any:
    """Translate an integer `tensor % size`: onnxscript's version accepts only a constant size."""
    return opset18.Mod(dividend, divisor)


def _declare_interface(model: onnx.ModelProto) -> None:
    """Set the documented dimension names, and name the size check."""
    for value in (*model.graph.input, *model.graph.output):
        shape = _SHAPES[value.name]
        value.CopyFrom(
            onnx.helper.make_tensor_value_info(value.name, onnx.TensorProto.UINT8, shape)
        )
    # The inferred shapes use the exporter's own symbols, and hold only near the example's size.
    del model.graph.value_info[:]
    for node in model.graph.node:
        if node.op_type == "Concat" and "visible" in node.input:
            node.name = "infrared_and_visible_must_have_equal_sizes"  # Shown in a runtime's error.
