"""Motion detection by background subtraction, with thresholds that adapt to the noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np

from daaf.core.geometry import get_image_size
from daaf.core.sampling import subsample_pixels

_BLOCK_SHAPE = (3, 3)
_DILATION_KERNEL = np.ones(_BLOCK_SHAPE, np.uint8)


@dataclass(frozen=True)
class MotionConfig:
    """A cell is the mean of 4x4 pixels, and a block the mean of 3x3 cells."""

    cell_threshold: float = 4.5
    """Absolute change of a cell that is motion, in units of the cell noise."""
    texture_threshold: float = 2.2
    """The same for the mean absolute change of a block's cells."""
    block_threshold: float = 4.2
    """Absolute change of a block that is motion, in units of the block noise."""

    noise_quantile: float = 0.65
    """Of the absolute change. It is above the median because clipped shadows have no noise."""
    min_noise: tuple[float, float] = (0.25, 0.15)
    """Gray levels, for a cell and a block."""
    max_noise: tuple[float, float] = (10.0, 5.0)
    """Gray levels, for a cell and a block."""
    max_noise_growth: float = 1.1
    """Factor per update. A faster rise is camera shake."""
    max_noise_decay: float = 0.95
    """Factor per update. A faster fall is a repeated frame."""
    warmup_update_count: int = 2
    """Initial noise updates to which `max_noise_growth` does not apply."""

    max_shift_fraction: float = 0.1
    """Fraction of the change's energy that a global translation may explain in a static frame."""
    max_drift_ratio: float = 0.95
    """Change from the running mean over change from the previous frame, for a static camera."""
    drift_sample_count: int = 2500
    """Samples from which those two changes are estimated."""


class MotionDetector:
    """Marks the cells of one modality that differ from their running mean by more than noise.

    The noise is estimated only while the camera is static, so a pan does not raise the thresholds.
    """

    def __init__(self, config: MotionConfig) -> None:
        self._config = config
        self._cell_mean: np.ndarray | None = None
        self._noise = np.array(config.min_noise)
        self._noise_update_count = 0

    def detect_motion(self, planes: Sequence[np.ndarray], frame_weight: float) -> np.ndarray:
        """Compare a frame with the running mean, and then update the mean.

        Args:
            planes: The result of `split_half_size` for the HxW frame.
            frame_weight: Weight of the frame in the running mean.

        Returns:
            H/4 x W/4 uint8 mask: 255 at moving cells and their neighbors, otherwise 0.
        """
        config = self._config
        cells = np.array([_downsample_2x(plane.astype(np.float32, copy=False)) for plane in planes])
        coarse = cv2.merge([_downsample_2x(_downsample_2x(plane)) for plane in cells])
        if self._cell_mean is None:
            self._cell_mean = cells
            self._previous_coarse, self._coarse_mean = coarse, coarse.copy()
            return np.zeros(cells.shape[1:], np.uint8)

        difference = cells - self._cell_mean
        cell_change = np.abs(difference)
        block_change = [np.abs(cv2.blur(plane, _BLOCK_SHAPE)) for plane in difference]
        green = len(cells) // 2
        if self._is_camera_static(coarse) and not self._is_translation(
            difference[green], self._cell_mean[green]
        ):
            self._update_noise(cell_change, np.array(block_change))
        self._previous_coarse = coarse
        cv2.accumulateWeighted(coarse, self._coarse_mean, frame_weight)

        cell_noise, block_noise = self._noise.tolist()
        texture_change = [cv2.blur(plane, _BLOCK_SHAPE) for plane in cell_change]
        is_moving = reduce(np.maximum, cell_change) > config.cell_threshold * cell_noise
        is_moving |= reduce(np.maximum, texture_change) > config.texture_threshold * cell_noise
        is_moving |= reduce(np.maximum, block_change) > config.block_threshold * block_noise
        motion_mask = cv2.dilate(is_moving.view(np.uint8) * 255, _DILATION_KERNEL)
        for mean, plane in zip(self._cell_mean, cells, strict=True):
            update_running_mean(mean, plane, frame_weight, motion_mask)
        return motion_mask

    def _update_noise(self, cell_change: np.ndarray, block_change: np.ndarray) -> None:
        config = self._config
        measured = [
            _select_quantile(change[:, ::3, ::3], config.noise_quantile)
            for change in (cell_change, block_change)
        ]
        self._noise_update_count += 1
        is_warmup = self._noise_update_count <= config.warmup_update_count
        max_growth = np.inf if is_warmup else config.max_noise_growth
        noise = np.clip(measured, config.max_noise_decay * self._noise, max_growth * self._noise)
        self._noise = noise.clip(config.min_noise, config.max_noise)

    def _is_camera_static(self, coarse: np.ndarray) -> bool:
        """A noisy static frame is closer to the running mean than to the previous frame.

        In a pan, the reverse is true. `coarse` is the frame at 1/16 size.
        """
        difference = coarse - self._coarse_mean
        drift = self._estimate_spread(difference)
        frame_change = self._estimate_spread(coarse - self._previous_coarse)
        is_panning = drift > self._config.max_drift_ratio * frame_change
        return not (is_panning or self._is_translation(difference, self._coarse_mean))

    def _is_translation(self, difference: np.ndarray, image: np.ndarray) -> bool:
        """Return whether `difference` correlates with the gradients of `image`, as under shake."""
        if image.ndim == 3:
            difference, image = cv2.extractChannel(difference, 1), cv2.extractChannel(image, 1)
        gradients = (cv2.Sobel(image, -1, dx, 1 - dx, ksize=1) for dx in (0, 1))
        explained_energy = sum(
            (gradient * difference).sum() ** 2 / ((gradient * gradient).sum() + 1e-6)
            for gradient in gradients
        )
        total_energy = (difference * difference).sum()
        return bool(explained_energy > self._config.max_shift_fraction * total_energy)

    def _estimate_spread(self, difference: np.ndarray) -> float:
        """Return a quantile of the absolute deviation from the median of `difference`."""
        samples = subsample_pixels(difference, self._config.drift_sample_count)
        deviations = np.abs(samples - _select_quantile(samples, 0.5))
        return _select_quantile(deviations, self._config.noise_quantile)


def split_half_size(frame: np.ndarray) -> Sequence[np.ndarray]:
    """Return each channel of an HxW or HxWx3 `frame` on 0..255, downsampled by 2."""
    return cv2.split(_downsample_2x(frame))


def update_running_mean(
    mean: np.ndarray, frame: np.ndarray, frame_weight: float, reset_mask: np.ndarray
) -> None:
    """Blend `frame` into the float32 `mean` in place; copy it where `reset_mask` is nonzero."""
    cv2.accumulateWeighted(frame, mean, frame_weight)
    cv2.accumulateWeighted(frame, mean, 1.0, reset_mask)


def _downsample_2x(image: np.ndarray) -> np.ndarray:
    # At exactly half size, bilinear resizing is a 2x2 mean, and OpenCV's fastest one.
    return cv2.resize(image, [max(side // 2, 1) for side in get_image_size(image)])


def _select_quantile(values: np.ndarray, quantile: float) -> float:
    """Return an order statistic, without the overhead of `np.quantile`."""
    rank = int(values.size * quantile)
    return float(np.partition(values, rank, axis=None)[rank])
