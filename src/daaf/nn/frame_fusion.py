"""`daaf.nn.FrameFusion`: `edge` on camera frames that stay on their device, such as a GPU."""

from os import PathLike
from threading import Lock
from typing import NamedTuple

import torch
from torch import Tensor, nn

from daaf.align import Rig
from daaf.core.geometry import Size
from daaf.errors import InputError, ModelError, Parameter
from daaf.models.architectures.edge import EdgeNet
from daaf.models.registry import resolve_weights_path
from daaf.models.serialization import load_network
from daaf.nn.edge_fusion import EdgeFusion
from daaf.settings import Settings

_CAPTURE_WARMUP_RUNS = 3  # They let cuDNN and cuBLAS allocate, which a capture forbids.


class _Capture(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    output: Tensor


class FrameFusion(nn.Module):
    """Fuses batches of frames in the cameras' own types and layout, without gradients.

    The thermal image is mapped linearly from `range`, and is not stretched. On CUDA the first call
    captures a graph, which later calls with the same shapes replay. Calls are thread-safe.

    Args:
        model: As for `Fusion`. It must have the `edge` architecture.
        range: The thermal values that are shown as coldest and hottest.
        rig: The cameras' alignment, or a rig file. None means that the frames are registered.
        thermal: As in `daaf.Settings`.
        brighten: The same.
        mend: The same.
    """

    def __init__(
        self,
        model: str | PathLike[str] = "edge",
        *,
        range: tuple[float, float] = (0, 255),
        rig: Rig | str | PathLike[str] | None = None,
        thermal: float = 1.0,
        brighten: float = 1.0,
        mend: bool = True,
    ) -> None:
        super().__init__()
        keywords = {"range": range, "rig": rig, "thermal": thermal, "brighten": brighten}
        settings = Settings().with_overrides(keywords | {"mend": mend})
        assert settings.range
        low, high = settings.range
        if isinstance(low, str) or isinstance(high, str):
            raise InputError(
                t"expected {Parameter('range')} in the camera's raw values, because a frame has "
                t"no calibration; got {low} {high}",
                code="range_needs_raw_values",
            )
        network = load_network(resolve_weights_path(model))
        if not isinstance(network, EdgeNet):
            architecture = network.architecture_id
            raise ModelError(
                t"FrameFusion needs the architecture 'edge'; got {architecture!r}",
                code="architecture_mismatch",
            )
        self.limits = low, high
        self.fusion = EdgeFusion(network, settings).requires_grad_(False)
        self._capture: _Capture | None = None
        self._lock = Lock()

    def train(self, mode: bool = True) -> FrameFusion:
        """The module always stays in evaluation mode."""
        return super().train(False)

    @torch.no_grad()
    def forward(self, infrared: Tensor, visible: Tensor, mean_luma: Tensor | None = None) -> Tensor:
        """Return (N, H, W, 3) uint8 RGB, which the next call does not overwrite.

        Args:
            infrared: (N, h, w) of any real type, with hot as high values.
            visible: (N, H, W, 3) uint8 RGB.
            mean_luma: (N,) on 0..255, to set the exposure instead of measuring it in each frame.

        Raises:
            InputError: The shapes, the type or the device of the frames are wrong.
        """
        self._validate_frames(infrared, visible)
        inputs = [infrared, visible] if mean_luma is None else [infrared, visible, mean_luma]
        if not visible.is_cuda:
            return self.fuse_unchecked(*inputs)
        with self._lock, torch.cuda.device(visible.device):
            if not self._capture or _get_signature(self._capture.inputs) != _get_signature(inputs):
                self._capture = self._capture_graph(inputs)
            for static_input, tensor in zip(self._capture.inputs, inputs, strict=True):
                static_input.copy_(tensor)
            self._capture.graph.replay()
            return self._capture.output.clone()

    def fuse_unchecked(
        self, infrared: Tensor, visible: Tensor, mean_luma: Tensor | None = None
    ) -> Tensor:
        """As `forward`, but without validation and without a captured graph."""
        low, high = self.limits
        thermal = ((infrared[:, None].float() - low) * (255 / (high - low))).clamp(0.0, 255.0)
        exposure = None if mean_luma is None else mean_luma.view(-1, 1, 1, 1)
        fused = self.fusion(thermal, visible.float().permute(0, 3, 1, 2), exposure)
        return fused.permute(0, 2, 3, 1).round().to(torch.uint8).contiguous()

    def _capture_graph(self, inputs: list[Tensor]) -> _Capture:
        static_inputs = [tensor.clone() for tensor in inputs]
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_CAPTURE_WARMUP_RUNS):
                self.fuse_unchecked(*static_inputs)
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            output = self.fuse_unchecked(*static_inputs)
        return _Capture(graph, static_inputs, output)

    def _validate_frames(self, infrared: Tensor, visible: Tensor) -> None:
        shapes = tuple(infrared.shape), tuple(visible.shape)
        is_rgb = visible.ndim == 4 and visible.shape[3] == 3 and visible.dtype == torch.uint8
        if not (
            is_rgb and infrared.ndim == 3 and len(infrared) == len(visible) and visible.numel()
        ):
            dtype = visible.dtype
            raise InputError(
                t"expected infrared (N, h, w) and uint8 visible (N, H, W, 3); got the shapes "
                t"{shapes} and {dtype}",
                code="invalid_shape",
            )
        infrared_size, visible_size = _get_frame_size(infrared), _get_frame_size(visible)
        if rig := self.fusion.settings.rig:
            rig.check_sizes(infrared_size, visible_size)
        elif infrared_size != visible_size:
            raise InputError(
                t"expected frames of one size, or a {Parameter('rig')}; got {infrared_size:size} "
                t"and {visible_size:size}",
                code="size_mismatch",
            )
        devices, device = (infrared.device, visible.device), next(self.parameters()).device
        if set(devices) != {device}:
            raise InputError(
                t"the frames are on {devices}, but the model is on {device}", code="device_mismatch"
            )


def _get_frame_size(frames: Tensor) -> Size:
    return frames.shape[2], frames.shape[1]


def _get_signature(tensors: list[Tensor]) -> list[object]:
    return [(tensor.shape, tensor.dtype, tensor.device) for tensor in tensors]
