"""Temporal detection of stuck thermal pixels."""

from dataclasses import dataclass

import cv2
import numpy as np

from daaf.core.arrays import to_uint8

_MEDIAN_KERNEL_SIZE = 5
_ADJACENT_OFFSETS = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])
_SURROUNDING_OFFSETS = _MEDIAN_KERNEL_SIZE // 2 * 2 * _ADJACENT_OFFSETS


@dataclass(frozen=True)
class StuckPixelConfig:
    min_contrast: int = 20
    """Gray levels by which a candidate must differ from its background, the 5x5 median."""
    min_background_change: int = 6
    """Gray levels that count as a change of the background. Noise moves the median less."""
    min_change_count: int = 8
    """Background changes, with a constant raw value, that confirm a candidate."""
    min_psf_ratio: float = 0.1
    """Optics give a real target's adjacent pixels at least this fraction of its contrast."""


class StuckPixelDetector:
    """Finds outliers whose raw value stays exactly constant while their background changes.

    A real point target fails both tests: noise changes its value, and it moves with the scene. A
    steady fire that saturates the sensor passes them, but the optics spread it to its neighbors.

    Attributes:
        mask: HxW bool mask of the confirmed pixels, or None if there are none.
    """

    def __init__(self, config: StuckPixelConfig) -> None:
        self._config = config
        self.mask: np.ndarray | None = None
        # Parallel arrays, with one element per candidate.
        self._indices = np.empty(0, np.intp)
        self._raw_values = np.empty(0)
        self._backgrounds = np.empty(0, np.int16)
        self._change_counts = np.empty(0, np.int16)

    def update_mask(self, raw: np.ndarray, normalized: np.ndarray) -> None:
        """Update `mask` from the next HxW frame, in sensor units and normalized to 0..255."""
        raw, intensity = np.ascontiguousarray(raw), to_uint8(normalized)
        background = cv2.medianBlur(intensity, _MEDIAN_KERNEL_SIZE)
        self._update_candidates(raw, background)
        self._add_candidates(intensity, background)
        self._raw_values = raw.take(self._indices)

        confirmed_indices = self._indices[self._change_counts == self._config.min_change_count]
        self.mask = None
        if len(confirmed_indices):
            self.mask = np.zeros(raw.shape, bool)
            self.mask.flat[confirmed_indices] = True

    def _update_candidates(self, raw: np.ndarray, background: np.ndarray) -> None:
        """Drop candidates whose raw value changed, and count the others' background changes."""
        is_constant = np.flatnonzero(raw.take(self._indices) == self._raw_values)
        self._indices = self._indices[is_constant]
        previous, current = self._backgrounds[is_constant], background.take(self._indices)
        has_changed = np.abs(current - previous) >= self._config.min_background_change
        self._backgrounds = np.where(has_changed, current, previous)
        has_changed[has_changed] = ~self._detect_point_spread(raw, self._indices[has_changed])
        self._change_counts = np.minimum(
            self._change_counts[is_constant] + has_changed, self._config.min_change_count
        )

    def _detect_point_spread(self, raw: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """Test whether all four pixels adjacent to each of `indices` share some of its contrast."""
        height, width = raw.shape
        rows, columns = np.divmod(indices, width)

        def read_neighbors(offsets: np.ndarray) -> np.ndarray:
            ys = (rows + offsets[:, :1]).clip(0, height - 1)
            xs = (columns + offsets[:, 1:]).clip(0, width - 1)
            return raw.take(ys * width + xs).astype(np.float32)  # (offset, candidate)

        # The median of four values: the mean of the larger minimum and the smaller maximum.
        pairs = read_neighbors(_SURROUNDING_OFFSETS).reshape(2, 2, -1)
        background = (pairs.min(0).max(0) + pairs.max(0).min(0)) / 2
        contrast = raw.take(indices) - background
        adjacent_contrast = (read_neighbors(_ADJACENT_OFFSETS) - background) * np.sign(contrast)
        return adjacent_contrast.min(axis=0) >= self._config.min_psf_ratio * np.abs(contrast)

    def _add_candidates(self, intensity: np.ndarray, background: np.ndarray) -> None:
        is_new_outlier = cv2.absdiff(intensity, background) > self._config.min_contrast
        is_new_outlier.put(self._indices, False)
        new_indices = np.flatnonzero(is_new_outlier)
        self._indices = np.concatenate([self._indices, new_indices])
        self._backgrounds = np.concatenate([self._backgrounds, background.take(new_indices)])
        new_counts = np.zeros(len(new_indices), np.int16)
        self._change_counts = np.concatenate([self._change_counts, new_counts])
