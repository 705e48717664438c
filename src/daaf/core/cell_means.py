"""Area averaging over square cells, by integral images, for images that arrive in strips."""

from functools import lru_cache

import cv2
import numpy as np

from daaf.core.geometry import Size


def compute_integral_image(plane: np.ndarray) -> np.ndarray:
    """Return the (H + 1, W + 1) summed-area table of an (H, W) plane."""
    fits_int32 = plane.dtype == np.uint8 and 255 * plane.size < 2**31
    return cv2.integral(plane, sdepth=cv2.CV_32S if fits_int32 else cv2.CV_64F)


class CellAccumulator:
    """Sums the valid pixels in each cell of an image. Cells at the bottom and right may be partial.

    Attributes:
        cell_size: The side of a cell, in pixels.
        counts: (rows, columns). The number of valid pixels so far in each cell.
    """

    def __init__(self, size: Size, cell_size: int) -> None:
        self.cell_size = cell_size
        shape = -(-size[1] // cell_size), -(-size[0] // cell_size)
        self._sums, self.counts = np.zeros((2, *shape), np.float32)

    def add_strip(
        self,
        strip: np.ndarray,
        valid: np.ndarray | None,
        top: int,
        integral: np.ndarray | None = None,
    ) -> None:
        """Add whole rows of the image.

        Args:
            strip: (H, W) pixels.
            valid: (H, W) bool, or None if all pixels are valid.
            top: The index of the strip's first row in the image.
            integral: The strip's integral image, if the caller already has it.
        """
        height, width = strip.shape
        cell_rows, ys, xs, counts = _locate_cells(self.cell_size, top, height, width)

        def sum_cells(table: np.ndarray) -> np.ndarray:
            corners = table[ys].take(xs, 1)
            rows = corners[1:] - corners[:-1]
            return rows[:, 1:] - rows[:, :-1]

        if valid is not None:
            counts = sum_cells(compute_integral_image(valid.view(np.uint8)))
            strip, integral = strip * valid, None
        if integral is None:
            integral = compute_integral_image(strip)
        self._sums[cell_rows] += sum_cells(integral).astype(np.float32)
        self.counts[cell_rows] += counts

    def compute_means(self) -> np.ndarray:
        """Return (rows, columns) float32 means; 0 for a cell without valid pixels."""
        return self._sums / np.maximum(self.counts, 1)


@lru_cache(maxsize=8)  # Every frame of a video has the same few strips.
def _locate_cells(
    cell_size: int, top: int, height: int, width: int
) -> tuple[slice, np.ndarray, np.ndarray, np.ndarray]:
    """Return a strip's rows of cells, their edges' y and x in it, and their pixel counts."""
    first_row, end_row = top // cell_size, (top + height - 1) // cell_size + 1
    ys = (np.arange(first_row, end_row + 1) * cell_size - top).clip(0, height)
    xs = np.append(np.arange(0, width, cell_size), width)
    return slice(first_row, end_row), ys, xs, np.outer(np.diff(ys), np.diff(xs)).astype(np.float32)
