"""The thresholds of target detection, and the appearance of outlines."""

from dataclasses import dataclass


@dataclass(frozen=True)
class HighlightConfig:
    """Intensities are on 0..255, lengths are in sensor pixels, and a cell is a pyramid pixel.

    Attributes:
        ring_radius: Of the ring that a peak must exceed, in cells.
        max_level: The coarsest pyramid level.
        clutter_radius: Of the square over which clutter is averaged, in cells. Clutter is the mean
            absolute deviation from the local mean.
        min_ring_contrast: A peak's least excess over its ring, without clutter.
        ring_clutter_gain: The increase of that threshold per level of clutter.
        reference_quantile: The quantile of the image's intensities from which warmth is measured.
        min_saliency: A peak's least ring contrast plus warmth, in a uniform image.
        clutter_gain: The increase of that threshold per level of clutter.
        spread_quantiles: The image's spread is the difference of these two quantiles.
        spread_gain: The increase of that threshold per level of spread.
        contour_depths: The isolines that are tried as a target's contour, in order, as fractions
            of the peak's height below the peak.
        min_edge_ratio: The least median gradient along a contour, per two pixels, as a fraction of
            the peak's height.
        min_fill_ratio: A region's least area, as a fraction of its longer side squared.
        max_size: A region's longest side.
        max_size_fraction: The same, as a fraction of the image's shorter side.
        max_size_ratio: The same, as a multiple of the radius of its peak's ring.
        hysteresis_ratio: In a stream, the factor on the thresholds at a recent target.
        min_overlap: The fraction of a region that must lie at recent targets for that to apply.
        motion_radius: How far a target may move between frames and still count as recent.
        memory_frame_count: For how many frames a target counts as recent.
        tile_size: Larger images are searched in tiles of this side. A multiple of 2**max_level.
        color: The outline's RGB.
        gap: Between a target and its outline, in output pixels.
        line_width_fraction: The outline's width, as a fraction of the output's longer side.
        line_width_limits: Its minimum and maximum, in output pixels.
    """

    ring_radius: int = 5
    max_level: int = 5
    clutter_radius: int = 12
    min_ring_contrast: float = 6
    ring_clutter_gain: float = 0.5
    reference_quantile: float = 0.75
    min_saliency: float = 35
    clutter_gain: float = 0.5
    spread_quantiles: tuple[float, float] = 0.5, 0.99
    spread_gain: float = 0.56

    contour_depths: tuple[float, ...] = 0.8, 0.68, 0.56, 0.42, 0.28, 0.15
    min_edge_ratio: float = 0.25
    min_fill_ratio: float = 0.12
    max_size: int = 400
    max_size_fraction: float = 0.45
    max_size_ratio: int = 8

    hysteresis_ratio: float = 0.6
    min_overlap: float = 0.8
    motion_radius: int = 4
    memory_frame_count: int = 5

    tile_size: int = 2048

    color: tuple[int, int, int] = 255, 0, 255
    gap: float = 1.5
    line_width_fraction: float = 1 / 800
    line_width_limits: tuple[float, float] = 2, 5

    @property
    def max_cell_size(self) -> int:
        return 1 << self.max_level

    @property
    def halo_size(self) -> int:
        """The distance from a peak beyond which no pixel affects its region."""
        pyramid_radius = 2  # Cells: the support of the pyramid's kernels.
        cell_count = self.ring_radius + self.clutter_radius + pyramid_radius
        return max(cell_count * self.max_cell_size, self.max_size + self.max_cell_size)
