"""Load the images that are scored, as 8-bit grayscale."""

from pathlib import Path
from string.templatelib import Template

import numpy as np

from daaf.errors import InputError
from daaf.io import Source, read_photo, read_thermal, scale_range
from daaf.radiometry.channels import scale_to_uint8, to_gray
from daaf.radiometry.white_level import estimate_white_level


def read_luma(source: Source) -> np.ndarray:
    """Read a visible or fused image as (H, W) uint8 BT.601 luma, without contrast stretching."""
    return to_gray(read_photo(source).rgb)


def read_infrared(source: Source) -> np.ndarray:
    """Read an infrared image as (H, W) uint8.

    An 8-bit image keeps its values, even if stored in a wider type. Raw sensor values are
    normalized as they are for fusion.
    """
    thermal = read_thermal(source)
    if thermal.plane.dtype == np.uint8:
        return thermal.plane
    white = estimate_white_level(thermal.plane)
    quantized = scale_to_uint8(thermal.plane, white)
    is_lossless = np.allclose(quantized * (white / 255), thermal.plane, rtol=0, atol=white * 1e-6)
    return quantized if is_lossless else scale_to_uint8(scale_range(thermal), 255)


def check_same_size(
    name: Path | str, image: np.ndarray, visible: np.ndarray, hint: Template = t""
) -> None:
    """Raise `InputError`, ending in `hint`, if the sizes differ. Resizing would alter scores."""
    size, visible_size = image.shape[1::-1], visible.shape[1::-1]
    if size != visible_size:
        raise InputError(
            t"{name} is {size:size}, but the visible image is {visible_size:size}" + hint,
            code="size_mismatch",
        )
