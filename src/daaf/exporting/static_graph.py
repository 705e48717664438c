"""Exports `edge` as one ONNX graph of fixed shapes, for TensorRT, NPU compilers and OpenCV."""

from os import PathLike
from pathlib import Path

import onnx
import torch
from onnxscript import optimizer
from torch import Tensor, nn

from daaf.align import Rig
from daaf.core.geometry import Size
from daaf.errors import InputError, Parameter
from daaf.exporting.onnx_conversion import convert_to_onnx
from daaf.nn import FrameFusion

MAX_SIDE = 8192  # In pixels. A rig's sampling grid is stored in the file, with 8 bytes a pixel.
_MAX_FOLDED_SIZE = 1 << 20  # The elements of a constant that is computed at export.


class _SingleFrame(nn.Module):
    """`FrameFusion` without the batch axis."""

    def __init__(self, fusion: FrameFusion) -> None:
        super().__init__()
        self.fusion = fusion

    def forward(self, infrared: Tensor, visible: Tensor) -> Tensor:
        return self.fusion.fuse_unchecked(infrared.float()[None], visible.float()[None])[0]


def convert_static_graph(
    weights_path: Path,
    opset_version: int,
    size: Size | None,
    rig: Rig | str | PathLike[str] | None,
    value_range: tuple[float, float] | None,
) -> onnx.ModelProto:
    """Return the graph from `infrared` (h, w) and `visible` (H, W, 3) to `fused` (H, W, 3).

    Args:
        weights_path: Weights of the `edge` architecture.
        opset_version: Of the graph.
        size: The visible image's width and height. With a `rig` it may be omitted.
        rig: Gives `infrared` its own size.
        value_range: Makes `infrared` uint16, with these counts as its coldest and hottest.

    Raises:
        InputError: `size` is missing, too large or not the rig's, or another argument is invalid.
    """
    # Bad-pixel correction would need TopK and ScatterElements.
    fusion = FrameFusion(weights_path, range=value_range or (0, 255), rig=rig, mend=False)
    infrared_size, size = _resolve_sizes(size, fusion.fusion.settings.rig)
    low, high = fusion.limits
    if not 0 <= low < high <= 65535:
        raise InputError(
            t"expected {Parameter('range')} in 16-bit counts, 0 to 65535; got {low:g} {high:g}",
            code="out_of_range",
        )
    infrared = torch.zeros(infrared_size[::-1], dtype=torch.uint16 if value_range else torch.uint8)
    program = convert_to_onnx(
        _SingleFrame(fusion),
        [infrared, torch.zeros(*size[::-1], 3, dtype=torch.uint8)],
        input_names=["infrared", "visible"],
        output_names=["fused"],
        opset_version=opset_version,
    )
    return optimizer.optimize(
        program.model_proto, input_size_limit=_MAX_FOLDED_SIZE, output_size_limit=_MAX_FOLDED_SIZE
    )


def _resolve_sizes(size: Size | None, rig: Rig | None) -> tuple[Size, Size]:
    """Return the sizes of the infrared and the visible input."""
    if rig:
        rig.check_sizes(rig.infrared_size, size or rig.visible_size)
        sizes = rig.infrared_size, rig.visible_size
    elif size:
        sizes = size, size
    else:
        raise InputError(
            t"the edge model's graph has fixed shapes; set {Parameter('size')} or "
            t"{Parameter('rig')}",
            code="size_required",
        )
    for frame_size in sizes:
        if not all(1 <= side <= MAX_SIDE for side in frame_size):
            raise InputError(
                t"expected {Parameter('size')} with sides from 1 to {MAX_SIDE}; got "
                t"{frame_size:size}",
                code="out_of_range",
            )
    return sizes
