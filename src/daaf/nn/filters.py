"""PyTorch equivalents of the OpenCV filters and NumPy reductions that the pipeline uses."""

from collections.abc import Sequence

import cv2
from torch import Tensor
from torch.nn import functional as F

from daaf.nn.sizes import Side, create_indices, pad_by_reflection

type Bound = Tensor | float


def quantize_levels(plane: Tensor) -> Tensor:
    """Round where the pipeline stores 8 bits, with a straight-through gradient."""
    rounded = (plane.detach() + 0.501).floor()  # Halves round up, despite float error in the sum.
    return rounded + (plane - plane.detach()) if plane.requires_grad else rounded


def linear_step(values: Tensor, start: Bound, end: Bound) -> Tensor:
    return ((values - start) / (end - start)).clamp(0.0, 1.0)


def interpolate_linear(values: Tensor, inputs: Sequence[float], outputs: Sequence[Bound]) -> Tensor:
    """`np.interp` with two points."""
    return outputs[0] + linear_step(values, *inputs) * (outputs[1] - outputs[0])


def downsample_2x(plane: Tensor) -> Tensor:
    return F.avg_pool2d(plane, 2)


def upsample_2x(plane: Tensor) -> Tensor:
    return F.interpolate(plane, scale_factor=2.0, mode="bilinear")


def filter_box(plane: Tensor) -> Tensor:
    """Average each 3x3 neighborhood."""
    return F.avg_pool2d(pad_by_reflection(plane, 1, repeat_edge=False), 3, 1)


def filter_gaussian(plane: Tensor, size: int, sigma: float, repeat_edge: bool = True) -> Tensor:
    """Blur a one-channel plane with a kernel of `size` taps a side."""
    taps = plane.new_tensor(cv2.getGaussianKernel(size, sigma).tolist())[None, None]
    padded = pad_by_reflection(plane, size // 2, repeat_edge)
    return F.conv2d(F.conv2d(padded, taps), taps.transpose(2, 3))


def filter_maximum(plane: Tensor, size: int) -> Tensor:
    """Dilate by a square."""
    return F.max_pool2d(plane, size, 1, size // 2)


def filter_minimum(plane: Tensor, size: int) -> Tensor:
    """Erode by a square."""
    return -filter_maximum(-plane, size)


def filter_median(plane: Tensor) -> Tensor:
    """The 3x3 median by a sorting network: with columns sorted, only three values can be it."""
    plane = F.pad(plane, (1, 1, 1, 1), mode="replicate")
    low, middle, high = (
        (x[..., :-2], x[..., 1:-1], x[..., 2:])
        for x in _sort_three(plane[:, :, :-2], plane[:, :, 1:-1], plane[:, :, 2:])
    )
    return _sort_three(_sort_three(*low)[2], _sort_three(*middle)[1], _sort_three(*high)[0])[1]


def _sort_three(a: Tensor, b: Tensor, c: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    low, high = a.minimum(b), a.maximum(b)
    return low.minimum(c), low.maximum(high.minimum(c)), high.maximum(c)


def reduce_mean(plane: Tensor) -> Tensor:
    return plane.mean((2, 3), keepdim=True)


def reduce_max(plane: Tensor) -> Tensor:
    return plane.amax((2, 3), keepdim=True)


def reduce_min(plane: Tensor) -> Tensor:
    return plane.amin((2, 3), keepdim=True)


def sort_pixels(plane: Tensor) -> Tensor:
    """(N, 1, H, W) -> (N, 1, 1, H * W), ascending."""
    return plane.flatten(2)[:, :, None].sort(3).values


def select_rank(values: Tensor, rank: Side) -> Tensor:
    """Index the result of `sort_pixels`. A fractional `rank` is interpolated."""
    weights = 1 - (create_indices(values.shape[3], values).to(values.dtype) - rank).abs()
    return (values * weights.relu()).sum(3, keepdim=True)


def compute_quantile(plane: Tensor, fraction: float) -> Tensor:
    values = sort_pixels(plane)
    return select_rank(values, fraction * (values.shape[3] - 1))
