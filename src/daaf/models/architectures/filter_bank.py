"""Fixed filters whose outputs are in space-to-depth layout.

A cell is a square of `cell_size` x `cell_size` pixels. In cell layout, a plane (N, 1, H, W) is
(N, cell_size², H / cell_size, W / cell_size), as after `pixel_unshuffle`. Each filter is one small
convolution, which is the operator that ONNX Runtime runs fastest.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

FILTER_RADIUS = 2  # Of the 5x5 filters, in pixels.


def pad_replicate(plane: Tensor, padding: int = FILTER_RADIUS) -> Tensor:
    return F.pad(plane, (padding,) * 4, mode="replicate")


def _build_cell_kernel(kernel: Tensor, cell_size: int) -> Tensor:
    """Convert a 5x5 `kernel` to the weights of a strided convolution that outputs cell layout."""
    last = cell_size - 1
    paddings = [(x, last - x, y, last - y) for y in range(cell_size) for x in range(cell_size)]
    return torch.stack([F.pad(kernel, padding) for padding in paddings])[:, None]


def _build_gaussian_upsampling_kernel(cell_size: int) -> Tensor:
    """Return weights that interpolate one sample per cell to cell layout (sigma 2.2 pixels)."""
    radius = 4 // cell_size
    pixel_offsets = torch.arange(cell_size)[:, None] - (cell_size - 1) / 2
    distance = torch.arange(-radius, radius + 1) * cell_size - pixel_offsets
    taps = torch.softmax(-0.5 * (distance / 2.2) ** 2, 1)
    return torch.einsum("ya,xb->yxab", taps, taps).flatten(0, 1)[:, None]


def build_bilinear_upsampling_kernel(cell_size: int) -> Tensor:
    """Return 3x3 weights that interpolate 2x2 samples per cell to cell layout."""
    impulses = F.pixel_shuffle(torch.eye(36).view(36, 4, 3, 3), 2)
    responses = F.interpolate(impulses, scale_factor=cell_size / 2, mode="bilinear")
    return F.pixel_unshuffle(responses, cell_size)[:, :, 1, 1].T.reshape(cell_size**2, 4, 3, 3)


def shuffle_cells(cells: Tensor, cell_size: int) -> Tensor:
    """Return `F.pixel_shuffle` for one plane, as transposes that ONNX Runtime runs much faster."""
    count, _, height, width = cells.shape
    rows = cells.reshape(count * cell_size, cell_size, height * width).transpose(1, 2)
    rows = rows.reshape(count, cell_size, height, width * cell_size).transpose(1, 2)
    return rows.reshape(count, 1, height * cell_size, width * cell_size)


class FilterBank(nn.Module):
    """A Laplacian decomposition: plane = upsample_means(means) + mid band + high band.

    Means are (N, 1, h, w), one sample per cell, and bands are in cell layout. Each `gain` is folded
    into the weights, which saves a multiplication.
    """

    lowpass_kernel: Tensor
    identity_kernel: Tensor
    upsampling_kernel: Tensor

    def __init__(self, cell_size: int) -> None:
        super().__init__()
        self.cell_size = cell_size
        taps = torch.tensor([1.0, 4, 6, 4, 1]) / 16
        kernels = {
            "lowpass_kernel": _build_cell_kernel(taps[:, None] * taps, cell_size),
            "identity_kernel": torch.eye(cell_size**2).view(-1, 1, cell_size, cell_size),
            "upsampling_kernel": _build_gaussian_upsampling_kernel(cell_size),
        }
        for name, kernel in kernels.items():
            self.register_buffer(name, kernel, persistent=False)

    def compute_means(self, plane: Tensor) -> Tensor:
        """Return each cell's mean of the low-pass filtered `plane`, padded by `FILTER_RADIUS`."""
        return F.conv2d(plane, self.lowpass_kernel.mean(0, keepdim=True), stride=self.cell_size)

    def average_cells(self, cells: Tensor, gain: float = 1) -> Tensor:
        """Return `gain` times the channel mean of a tensor in cell layout."""
        pixel_count = self.cell_size**2
        return F.conv2d(cells, cells.new_full((1, pixel_count, 1, 1), gain / pixel_count))

    def upsample_means(self, means: Tensor, gain: float = 1) -> Tensor:
        """Return `gain` times the low band, in cell layout. Borders are replicated."""
        return F.conv2d(pad_replicate(means, 4 // self.cell_size), gain * self.upsampling_kernel)

    def forward(self, plane: Tensor, gain: float) -> tuple[Tensor, Tensor, Tensor]:
        """Return the means, `gain` times the mid band and `gain` times the high band."""
        lowpass = F.conv2d(pad_replicate(plane), gain * self.lowpass_kernel, stride=self.cell_size)
        high_band = self._unshuffle_plane(plane, gain) - lowpass
        means = self.average_cells(lowpass, 1 / gain)
        return means, lowpass + self.upsample_means(means, -gain), high_band

    def split_two_bands(self, plane: Tensor, gain: float) -> tuple[Tensor, Tensor]:
        """Return the means, and `gain` times the sum of the mid and the high band."""
        means = self.compute_means(pad_replicate(plane))
        return means, self._unshuffle_plane(plane, gain) + self.upsample_means(means, -gain)

    def _unshuffle_plane(self, plane: Tensor, gain: float) -> Tensor:
        return F.conv2d(plane, gain * self.identity_kernel, stride=self.cell_size)
