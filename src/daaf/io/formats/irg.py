"""InfiRay, Topdon and Autel .irg: a header, an 8-bit preview, a 16-bit kelvin plane and a JPEG."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from daaf.core.geometry import Size
from daaf.io.formats.jpeg_segments import START_OF_IMAGE, JpegSegments
from daaf.io.images import DecodedImage, check_size
from daaf.radiometry.calibration import LinearCalibration
from daaf.radiometry.channels import to_rgb

_HEADER_STRUCT = struct.Struct("<2sHIHHH8xI")
_INFIRAY_SIGNATURE = b"\xca\xac"
_INFIRAY_COUNTS_PER_KELVIN = {0: 16, 1: 10}  # By variant; 1 is Autel's.
_DEFAULT_COUNTS_PER_KELVIN = 10


class _Header(NamedTuple):
    signature: bytes
    length: int
    pixel_count: int
    height: int
    width: int
    variant: int
    jpeg_length: int


@dataclass(frozen=True)
class PreviewDetectionConfig:
    """Parameters that tell a false-color preview from a visible image.

    Attributes:
        side: The side, in pixels, of the square that both images are resized to.
        bin_count: The number of equally populated temperature bins. It divides `side` squared.
        percentile: The percentile of the color deviations to compare. Text may cover the rest.
        max_residual_ratio: The largest ratio of within-bin to total color deviation in a preview.
    """

    side: int = 96
    bin_count: int = 32
    percentile: float = 80
    max_residual_ratio: float = 0.3


DEFAULT_PREVIEW_CONFIG = PreviewDetectionConfig()


def read_size(path: Path) -> Size:
    header = _read_header(path)
    return header.width, header.height


def decode_file(path: Path) -> DecodedImage:
    header, data = _read_header(path), path.read_bytes()
    counts = np.frombuffer(data, "<u2", header.pixel_count, header.length + header.pixel_count)
    plane = counts.reshape(header.height, header.width).astype(np.uint16)
    trailer = data[header.length + 3 * header.pixel_count :]
    counts_per_kelvin: int | None = _DEFAULT_COUNTS_PER_KELVIN
    if header.signature == _INFIRAY_SIGNATURE:  # Only this header is known to hold `jpeg_length`.
        counts_per_kelvin = _INFIRAY_COUNTS_PER_KELVIN.get(header.variant)
        if len(trailer) < header.jpeg_length:
            raise ValueError("the file ends within its JPEG")
    jpeg = JpegSegments(trailer).decode_pixels() if trailer.startswith(START_OF_IMAGE) else None
    return DecodedImage(
        "IRG",
        plane,
        is_radiometric=True,
        embedded_visible=None if jpeg is None or is_thermal_preview(jpeg, plane) else jpeg,
        calibration=LinearCalibration(1 / counts_per_kelvin, "K") if counts_per_kelvin else None,
    )


def is_thermal_preview(
    image: np.ndarray, plane: np.ndarray, config: PreviewDetectionConfig = DEFAULT_PREVIEW_CONFIG
) -> bool:
    """Return whether the color of `image` is a function of `plane`, as it is in any palette."""
    colors, temperatures = (
        cv2.resize(pixels, (config.side, config.side), interpolation=cv2.INTER_AREA)
        for pixels in (to_rgb(image), plane)
    )
    sorted_colors = colors.reshape(-1, 3)[temperatures.ravel().argsort()]

    def compute_deviation(bin_count: int) -> float:
        bins = sorted_colors.reshape(bin_count, -1, 3)
        distances = np.abs(bins - np.median(bins, axis=1, keepdims=True)).sum(axis=2)
        return float(np.percentile(distances, config.percentile))

    return compute_deviation(config.bin_count) < config.max_residual_ratio * compute_deviation(1)


def _read_header(path: Path) -> _Header:
    with path.open("rb") as file:
        data = file.read(_HEADER_STRUCT.size)
    if len(data) < _HEADER_STRUCT.size:
        raise ValueError("the file ends within its header")
    header = _Header(*_HEADER_STRUCT.unpack(data))
    if header.pixel_count != header.width * header.height or header.length < _HEADER_STRUCT.size:
        raise ValueError("the sizes in its header disagree")
    check_size(header.width, header.height)
    if header.length + 3 * header.pixel_count > path.stat().st_size:
        raise ValueError("the file ends within its image data")
    return header
