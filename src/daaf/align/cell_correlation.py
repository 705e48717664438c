"""Block matching: correlate each cell of an edge field with another field at small shifts."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from daaf.core.geometry import Size

_LANCZOS_LOBES = 3


@dataclass(frozen=True)
class CellGrid:
    """Square cells that cover a template. The last row and column may overhang it.

    Attributes:
        template_size: The template's width and height in pixels.
        cell_size: A cell's width and height in pixels.
        search_radius: The pixels by which a cell is shifted in each direction.
    """

    template_size: Size
    cell_size: int
    search_radius: int

    @property
    def cell_counts(self) -> Size:
        """The number of columns and rows."""
        width, height = self.template_size
        return -(-width // self.cell_size), -(-height // self.cell_size)

    @property
    def target_size(self) -> Size:
        """The size of the searched area, whose origin is (-search_radius, -search_radius)."""
        columns, rows = self.cell_counts
        padding = 2 * self.search_radius
        return columns * self.cell_size + padding, rows * self.cell_size + padding

    def compute_centers(self) -> np.ndarray:
        """Return the Nx2 (x, y) of the cells' centers, in row-major order."""
        rows, columns = np.indices(self.cell_counts[::-1]).reshape(2, -1)
        return np.stack([columns, rows], axis=1) * self.cell_size + (self.cell_size - 1) / 2

    def pad_template(self, field: np.ndarray) -> np.ndarray:
        """Zero-pad a CxHxW field of `template_size` to whole cells."""
        (columns, rows), (width, height) = self.cell_counts, self.template_size
        padded = np.zeros((len(field), rows * self.cell_size, columns * self.cell_size), np.float32)
        padded[:, :height, :width] = field
        return padded

    def crop_target(self, target: np.ndarray) -> np.ndarray:
        """Return the part of a CxHxW target that is under the padded template at zero shift."""
        interior = slice(self.search_radius, -self.search_radius)
        return target[:, interior, interior]

    def compute_surfaces(
        self, template: np.ndarray, target: np.ndarray, subpixel_steps: int
    ) -> np.ndarray:
        """Compute each cell's correlation surface.

        Args:
            template: A CxHxW field from `pad_template`.
            target: A field of `target_size` with the same channels.
            subpixel_steps: Samples per pixel of shift, by Lanczos interpolation.

        Returns:
            An array indexed by (cell, y shift, x shift), with zero shift at the center.
        """
        upsampler = _build_lanczos_upsampler(self.search_radius, subpixel_steps)
        return upsampler @ self._correlate_at_integer_shifts(template, target) @ upsampler.T

    def _correlate_at_integer_shifts(self, template: np.ndarray, target: np.ndarray) -> np.ndarray:
        # A patch is the search area of one cell. Once a cell's rows are padded to the patch width
        # and both are flattened, the shift (x, y) is the offset y * patch_size + x into the patch,
        # and the correlation is one dot product. That is several times faster than multiplying
        # the two fields at each shift.
        (columns, rows), cell_size, channel_count = self.cell_counts, self.cell_size, len(template)
        patch_size = cell_size + 2 * self.search_radius
        shift_count = 2 * self.search_radius + 1
        flat_length = cell_size * patch_size - 2 * self.search_radius  # The last row is unpadded.

        cells = np.zeros((channel_count, rows, columns, cell_size, patch_size), np.float32)
        blocks = template.reshape(channel_count, rows, cell_size, columns, cell_size)
        cells[..., :cell_size] = blocks.swapaxes(2, 3)
        flat_cells = cells.reshape(channel_count, rows * columns, 1, 1, -1)[..., :flat_length]

        windows = sliding_window_view(target, (patch_size, patch_size), axis=(1, 2))
        patches = windows[:, ::cell_size, ::cell_size]
        flat_patches = patches.reshape(channel_count, rows * columns, -1)
        by_offset = sliding_window_view(flat_patches, flat_length, axis=2)
        by_shift = sliding_window_view(by_offset, shift_count, axis=2)[:, :, ::patch_size]
        return np.vecdot(by_shift.swapaxes(3, 4), flat_cells).sum(axis=0)


def list_subpixel_shifts(search_radius: int, subpixel_steps: int) -> np.ndarray:
    """Return the shifts, in pixels, along one axis of a correlation surface."""
    return np.linspace(-search_radius, search_radius, 2 * search_radius * subpixel_steps + 1)


@cache
def _build_lanczos_upsampler(search_radius: int, subpixel_steps: int) -> np.ndarray:
    """Return the matrix that interpolates values at integer shifts to subpixel shifts."""
    shifts = list_subpixel_shifts(search_radius, subpixel_steps)
    offsets = shifts[:, None] - np.arange(-search_radius, search_radius + 1)
    window = np.sinc(offsets / _LANCZOS_LOBES) * (np.abs(offsets) < _LANCZOS_LOBES)
    weights = np.sinc(offsets) * window
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
