"""Fixed-pattern noise in columns and rows: the input of its estimator, and its removal."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from daaf.core.cell_means import compute_integral_image as compute_integral_image
from daaf.core.geometry import Window, get_image_size

BAND_COUNT = 16  # Fixed by the stripe estimator's weights.
_SAMPLE_ROW_COUNT = 96
_TRIMMED_MEAN_PER_SIGMA = 0.529  # The mean of the smallest 75% of |x|, for a normal distribution.


@dataclass(frozen=True, eq=False)
class Stripes:
    """Each line's error, in the model `measured = actual + offset + gain * measured`.

    Attributes:
        columns: (2, W). Offset, in intensity levels, and gain.
        rows: (2, H). The same for rows.
    """

    columns: np.ndarray
    rows: np.ndarray

    def crop_to(self, window: Window) -> Stripes:
        x, y, width, height = window
        return Stripes(self.columns[:, x : x + width], self.rows[:, y : y + height])

    def select_lines(self, columns: np.ndarray, rows: np.ndarray) -> Stripes:
        return Stripes(self.columns[:, columns], self.rows[:, rows])

    def average_cells(self, cell_size: int) -> Stripes:
        """Return the stripes of an image that is area-averaged over cells of `cell_size` pixels."""

        def average_lines(lines: np.ndarray) -> np.ndarray:
            starts = np.arange(0, lines.shape[1], cell_size)
            counts = np.minimum(lines.shape[1] - starts, cell_size).astype(np.float32)
            return np.add.reduceat(lines, starts, 1) / counts

        return Stripes(average_lines(self.columns), average_lines(self.rows))

    def remove_from(self, infrared: np.ndarray) -> np.ndarray:
        """Return a destriped float32 copy of the (H, W) image `infrared`, on 0..255."""
        plane = np.multiply(infrared, 1 - self.columns[1], dtype=np.float32, order="C")
        plane -= self.columns[0]
        plane *= 1 - self.rows[1, :, None]
        plane -= self.rows[0, :, None]
        return plane


def attenuate_stripes(stripes: Stripes, infrared: np.ndarray, margin: float = 1.6) -> Stripes:
    """Scale down each direction of `stripes` that has more variance than the image supports.

    In a small image, a line has too few pixels to tell a horizon or a curb from a stripe. But real
    stripes affect most lines, and both halves of a line alike. So their variance is the robust
    covariance (Gnanadesikan and Kettenring, 1972) of the two halves' median second differences.

    Args:
        stripes: The estimate for the whole frame.
        infrared: The frame before destriping, (H, W) on 0..255.
        margin: The factor by which the correction's variance may exceed the measured one.
    """

    def attenuate_columns(columns: np.ndarray, image: np.ndarray) -> np.ndarray:
        if not columns.any():
            return columns
        image = image[:: max(len(image) // _SAMPLE_ROW_COUNT, 1)].astype(np.float32)
        top, bottom = (np.median(half, axis=0) for half in np.array_split(np.diff(image, 2), 2))
        covariance = (_estimate_variance(top + bottom) - _estimate_variance(top - bottom)) / 4
        correction_variance = max(np.diff(columns[0] + columns[1] * image, 2).var(), 1e-6)
        return columns * np.float32(np.clip(margin * covariance / correction_variance, 0, 1) ** 2)

    return Stripes(
        attenuate_columns(stripes.columns, infrared), attenuate_columns(stripes.rows, infrared.T)
    )


def _estimate_variance(values: np.ndarray) -> float:
    """Return the variance of zero-mean normal `values`, ignoring the largest quarter."""
    magnitudes = np.sort(np.abs(values))[: len(values) * 3 // 4]
    return float(magnitudes.mean() / _TRIMMED_MEAN_PER_SIGMA) ** 2


def restore_local_means(restored: np.ndarray, raw: np.ndarray, cell_size: int) -> np.ndarray:
    """Add back the low-pass part of `raw - restored`, so that restoration biases no temperature."""
    grid_size = restored.shape[1] // cell_size, restored.shape[0] // cell_size
    residual_means = cv2.resize(raw - restored, grid_size, interpolation=cv2.INTER_AREA)
    return restored + cv2.resize(cv2.blur(residual_means, (3, 3)), get_image_size(restored))


def compute_band_means(
    integral: np.ndarray, top: int = 0, height: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Average each column within `BAND_COUNT` horizontal bands, and each row within vertical ones.

    Args:
        integral: The integral image of a frame, or of a strip of its whole rows.
        top: The index of the strip's first row.
        height: The frame's height, or 0 if `integral` covers the frame.

    Returns:
        Column means (16, W) and row means (16, H). The column means of all strips of a frame
        add up to the frame's.
    """
    return _average_column_bands(integral, top, height), _average_column_bands(integral.T, 0, 0)


def _average_column_bands(integral: np.ndarray, top: int, height: int) -> np.ndarray:
    starts, stops, band_heights = _locate_bands(len(integral) - 1, top, height)
    bands = integral[stops] - integral[starts]
    return (bands[:, 1:] - bands[:, :-1]).astype(np.float32) / band_heights


@lru_cache(maxsize=8)
def _locate_bands(row_count: int, top: int, height: int) -> tuple[np.ndarray, ...]:
    """Return where each band starts and stops in a strip, and its (16, 1) height in the frame."""
    edges = np.arange(BAND_COUNT + 1) * (height or row_count) // BAND_COUNT - top
    starts, stops = edges[:-1], np.maximum(edges[1:], edges[:-1] + 1)
    band_heights = (stops - starts)[:, None].astype(np.float32)
    return starts.clip(0, row_count), stops.clip(0, row_count), band_heights
