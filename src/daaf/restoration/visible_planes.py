"""A visible image as separate channels, because OpenCV vectorizes few operations on three."""

from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np

from daaf.core.color import convert_to_ycrcb
from daaf.core.geometry import Size, get_image_size
from daaf.core.parallel import memoize_tasks, memoize_thread_safe
from daaf.core.pyramid import downsample_2x, upsample_2x

YCRCB_INPUT_NAMES = "luma", "red", "blue"  # The stored graphs call Cr "red" and Cb "blue".

type Channels = Sequence[np.ndarray]  # R, G and B, each (H, W) uint8.


class VisiblePlanes:
    """The planes of one image, each computed on first use. Threads can share it.

    Args:
        rgb: (H, W, 3) uint8.
        get_multiple: Returns what the planes' sides are padded to a multiple of, by reflection.
    """

    def __init__(self, rgb: np.ndarray, get_multiple: Callable[[], int]) -> None:
        self.rgb, self.get_multiple = rgb, get_multiple
        # Plain functions, since bound methods would make a reference cycle that keeps the planes.
        self.get_pyramid = memoize_thread_safe(lambda: _split_pyramid(rgb, get_multiple()))
        self._get_parts = memoize_tasks(
            [
                partial(_convert_half_channels, self.get_pyramid),
                *(partial(_analyze_channel, self.get_pyramid, index) for index in range(3)),
            ]
        )

    @property
    def padded_size(self) -> Size:
        (width, height), multiple = get_image_size(self.rgb), self.get_multiple()
        return width + -width % multiple, height + -height % multiple

    def prepare_denoiser_inputs(self) -> None:
        """Run pending tasks of a concurrent `get_denoiser_inputs`."""
        self._get_parts()

    def get_denoiser_inputs(self) -> tuple[dict[str, np.ndarray], Channels]:
        """Return the result of `build_denoiser_inputs`, and the half-size channels upsampled."""
        ycrcb, *analyses = self._get_parts()
        low_pass, magnitudes = zip(*analyses, strict=True)
        return _name_inputs(ycrcb, cv2.merge(magnitudes)), low_pass


def build_denoiser_inputs(
    rgb: np.ndarray, half_rgb: np.ndarray, low_pass: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the denoiser's half-size planes: Y, Cr, Cb and the high frequencies' magnitude.

    Args:
        rgb: (H, W, 3) uint8.
        half_rgb: `rgb`, downsampled.
        low_pass: `half_rgb`, upsampled.
    """
    return _name_inputs(convert_to_ycrcb(cv2.split(half_rgb)), _measure_detail(rgb, low_pass))


def _name_inputs(ycrcb: Sequence[np.ndarray], magnitudes: np.ndarray) -> dict[str, np.ndarray]:
    finest = cv2.cvtColor(magnitudes, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return dict(zip(YCRCB_INPUT_NAMES, ycrcb, strict=True)) | {"finest": finest}


def _measure_detail(image: np.ndarray, low_pass: np.ndarray) -> np.ndarray:
    return downsample_2x(cv2.absdiff(image, low_pass))


def _split_pyramid(rgb: np.ndarray, multiple: int) -> tuple[Channels, Channels]:
    """Return the channels, padded as by `pad_to_multiple` but without a copy, and their halves."""
    width, height = get_image_size(rgb)
    planes = np.empty((3, height + -height % multiple, width + -width % multiple), np.uint8)
    cv2.split(rgb, list(planes[:, :height, :width]))
    planes[:, :height, width:] = planes[:, :height, _reflect_indices(width, planes.shape[2])]
    planes[:, height:] = planes[:, _reflect_indices(height, planes.shape[1])]
    return list(planes), [downsample_2x(plane) for plane in planes]


def _reflect_indices(length: int, padded_length: int) -> list[int]:
    padding = range(length, padded_length)
    return [cv2.borderInterpolate(index, length, cv2.BORDER_REFLECT) for index in padding]


def _convert_half_channels(
    get_pyramid: Callable[[], tuple[Channels, Channels]],
) -> Sequence[np.ndarray]:
    return convert_to_ycrcb(get_pyramid()[1])


def _analyze_channel(
    get_pyramid: Callable[[], tuple[Channels, Channels]], index: int
) -> Sequence[np.ndarray]:
    """Return one channel's low-pass image, and the magnitude of the rest at half size."""
    channels, half_channels = get_pyramid()
    low_pass = upsample_2x(half_channels[index])
    return low_pass, _measure_detail(channels[index], low_pass)
