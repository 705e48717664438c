"""Eq. 5: the DCT decomposition of the infrared image, and the Retinex one of the visible image."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def build_dct_basis(length: int, template: Tensor, row_count: int | None = None) -> Tensor:
    """Return the orthonormal DCT-II matrix, whose row k has k / (2 * length) cycles per pixel.

    Args:
        length: The number of samples.
        template: Supplies the device and the dtype.
        row_count: Keeps only the lowest frequencies; None keeps all `length`.
    """
    indices = torch.arange(length, device=template.device, dtype=template.dtype)
    frequencies = indices[:row_count, None]
    # `indices[-1] + 1` equals `length`, as a tensor that ONNX export keeps dynamic.
    basis = torch.cos(math.pi * frequencies * (indices + 0.5) / (indices[-1] + 1))
    return basis / basis.square().sum(1, keepdim=True).sqrt()


def compute_dct(image: Tensor, vertical_basis: Tensor, horizontal_basis: Tensor) -> Tensor:
    """Return the 2-D DCT of the last two axes."""
    return vertical_basis @ (image @ horizontal_basis.T)


def compute_inverse_dct(
    coefficients: Tensor, vertical_basis: Tensor, horizontal_basis: Tensor
) -> Tensor:
    """Invert `compute_dct`; the coefficients that truncated bases omit are taken as zero."""
    return (vertical_basis.T @ coefficients) @ horizontal_basis


def extract_low_band(features: Tensor, cutoff: float) -> Tensor:
    """Keep the frequencies below `cutoff` on both axes, and all of zero vertical frequency.

    The latter contain the column stripes. Their inverse transform is the column mean, so no
    coefficient above `cutoff` is computed.

    Args:
        features: (N, C, H, W).
        cutoff: In cycles per pixel.

    Returns:
        (N, C, H, W). Under mixed precision it is computed and returned in float32, because
        bfloat16 cannot represent the phases of the basis.
    """
    device_type = features.device.type
    if torch.amp.is_autocast_available(device_type) and torch.is_autocast_enabled(device_type):
        with torch.autocast(device_type, enabled=False):
            return extract_low_band(features.float(), cutoff)
    decimation = round(0.5 / cutoff)
    vertical_basis, horizontal_basis = (
        build_dct_basis(length, features, length // decimation) for length in features.shape[2:]
    )
    bases = vertical_basis[1:], horizontal_basis
    column_means = features.mean(2, keepdim=True)
    return compute_inverse_dct(compute_dct(features, *bases), *bases) + column_means


def merge_bands(low: Tensor, high: Tensor, cutoff: float) -> Tensor:
    """IDCT(f_low, f_high): combine the low band of `low` with the other frequencies of `high`."""
    return high + extract_low_band(low - high, cutoff)


class Retinex(nn.Module):
    """Decomposes an image (N, 1, H, W) into reflectance and illumination, whose product it is.

    The illumination is a box blur at a quarter of the resolution, times a learned correction.
    """

    def __init__(self) -> None:
        super().__init__()
        self.refine = nn.Sequential(
            nn.Conv2d(1, 8, 3, padding=1, padding_mode="replicate"), nn.ReLU(), nn.Conv2d(8, 1, 1)
        )

    def forward(self, visible: Tensor) -> tuple[Tensor, Tensor]:
        blurred = F.avg_pool2d(F.avg_pool2d(visible, 4), 5, 1, 2, count_include_pad=False)
        # The offset bounds the reflectance of black regions.
        corrected = (blurred + 0.1) * self.refine(blurred).tanh().exp()
        illumination = F.interpolate(corrected, scale_factor=4, mode="bilinear")
        return visible / illumination, illumination
