"""The thermal background: the intensity that each pixel would have without small objects.

A wide median filter alone rounds corners, so it draws a halo on the sky beside a tower and a dome
on a gable. A morphological leveling (Meyer, 1998) restores the outlines of large regions to it.

There are two grids. A sample is the mean of a square of pixels, and a cell that of 2x2 samples.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from daaf.core.arrays import compute_quantiles, linear_step, to_uint8
from daaf.core.cell_means import CellAccumulator
from daaf.core.geometry import Size
from daaf.core.pyramid import downsample_2x
from daaf.core.tiling import pad_to_multiple
from daaf.restoration.destriping import Stripes


@dataclass(frozen=True)
class BackgroundConfig:
    """Parameters of `estimate_background`. Intensities are on 0..255.

    Attributes:
        samples_per_side: Along the image's longer side.
        max_sample_size: In pixels, so that a mosaic's background stays local.
        median_size: The side of the wide median filter, in cells.
        object_size: The side of the median filter, in cells, that hides people and other small
            objects from the leveling.
        leveling_size: The side of the leveling's structuring element, in cells.
        leveling_steps: Its number of iterations.
        outline_steps: The intensity differences within that element from which a slope starts to
            count, and counts fully, as an outline.
        skyline_steps: The same within twice that distance.
        padding_levels: The intensities of the outermost line at which it counts fully, and no
            longer, as black padding.
        padding_width: In cells.
    """

    samples_per_side: int = 160
    max_sample_size: int = 32
    median_size: int = 25
    object_size: int = 9
    leveling_size: int = 5
    leveling_steps: int = 12
    outline_steps: tuple[float, float] = 40, 80
    skyline_steps: tuple[float, float] = 100, 150
    padding_levels: tuple[float, float] = 10, 25
    padding_width: float = 2.5


DEFAULT_CONFIG = BackgroundConfig()
LOW_QUANTILE, GROUND_QUANTILE = 0.1, 0.6


@dataclass(frozen=True, eq=False)
class ThermalBackground:
    """Float32 maps with one value per cell, and two intensities of the whole scene.

    Attributes:
        cell_size: In thermal pixels.
        samples: The destriped image, at twice the resolution of the other maps.
        lower_bound: A pixel's background is its intensity, clipped to the two bounds. They are
            close except along a large outline, so such an outline has no contrast.
        upper_bound: See `lower_bound`.
        validity_weight: 1, falling to 0 toward large no-data areas.
        border_weight: 1, falling to 0 on black padding at the image's border.
        low_level: The 10th percentile of intensity.
        reference_level: The median intensity, or the ground's under a cold sky.
    """

    cell_size: int
    samples: np.ndarray
    lower_bound: np.ndarray
    upper_bound: np.ndarray
    validity_weight: np.ndarray
    border_weight: np.ndarray
    low_level: float
    reference_level: float


def choose_sample_size(size: Size, config: BackgroundConfig = DEFAULT_CONFIG) -> int:
    """Return the side of a sample, in pixels, for a thermal image of `size`."""
    nearest = (max(size) + config.samples_per_side // 2) // config.samples_per_side
    return min(max(nearest, 1), config.max_sample_size)


def estimate_background(
    accumulator: CellAccumulator,
    stripes: Stripes,
    column_means: np.ndarray,
    row_means: np.ndarray,
    config: BackgroundConfig = DEFAULT_CONFIG,
) -> ThermalBackground:
    """Estimate the background of a normalized thermal image.

    Args:
        accumulator: The image's samples, with their stripes.
        stripes: Of the image.
        column_means: (16, W), from `compute_band_means`.
        row_means: (16, H), the same.
        config: The parameters.
    """
    samples, valid_fraction = _compute_samples(accumulator, stripes)
    cells = downsample_2x(samples)
    is_valid = valid_fraction > 0
    median_level, low_level = compute_quantiles(cells[is_valid], 0.5, LOW_QUANTILE)
    border_weight = _compute_padding_weight(cells, column_means, config)
    border_weight *= _compute_padding_weight(cells.T, row_means, config).T
    if border_weight.min() < 1:
        without_padding = median_level + border_weight * (cells - median_level)
        [low_level] = compute_quantiles(without_padding[is_valid], LOW_QUANTILE)
    # Sky can fill most of an image, but seldom its lower half.
    [ground_level] = compute_quantiles(cells[len(cells) // 2 :], GROUND_QUANTILE)
    lower_bound, upper_bound = _compute_bounds(to_uint8(cells), config)
    return ThermalBackground(
        2 * accumulator.cell_size,
        samples,
        lower_bound,
        upper_bound,
        _compute_validity_weight(valid_fraction, config),
        border_weight,
        low_level,
        max(median_level, ground_level),
    )


def sample_background(
    accumulator: CellAccumulator, stripes: Stripes, config: BackgroundConfig = DEFAULT_CONFIG
) -> ThermalBackground:
    """Return only the samples and their validity, for a network that estimates the background.

    Each cell is its own background, there is no padding, and both levels are the mean.
    """
    samples, valid_fraction = _compute_samples(accumulator, stripes)
    cells = downsample_2x(samples)
    weights = _compute_validity_weight(valid_fraction, config), np.ones_like(cells)
    mean = float(cells.mean())
    return ThermalBackground(2 * accumulator.cell_size, samples, cells, cells, *weights, mean, mean)


def _compute_samples(accumulator: CellAccumulator, stripes: Stripes) -> list[np.ndarray]:
    """Return the destriped samples, with even sides, and the valid fraction of each cell."""
    samples = stripes.average_cells(accumulator.cell_size).remove_from(accumulator.compute_means())
    is_valid = accumulator.counts > 0
    if not is_valid.all():
        samples[~is_valid] = compute_quantiles(samples[is_valid], 0.5)[0]
    valid_fraction = downsample_2x(pad_to_multiple(is_valid.astype(np.float32), 2))
    return [pad_to_multiple(samples, 2), valid_fraction]


def _compute_validity_weight(valid_fraction: np.ndarray, config: BackgroundConfig) -> np.ndarray:
    return linear_step(cv2.blur(valid_fraction, (config.median_size,) * 2), 0.5, 1)


def _compute_bounds(cells: np.ndarray, config: BackgroundConfig) -> list[np.ndarray]:
    """Return the background's lower and upper bound, from uint8 `cells`."""
    background = _filter_median(cells, config.median_size)
    large_regions = _filter_median(cells, config.object_size)
    element = np.ones((config.leveling_size,) * 2, np.uint8)
    for _ in range(config.leveling_steps):
        minimum, maximum = cv2.erode(background, element), cv2.dilate(background, element)
        background = cv2.max(cv2.min(large_regions, maximum), minimum)
    # An outline's position is uncertain, and more so the higher its step, as at a skyline.
    background = background.astype(np.float32)
    lower_bound = upper_bound = cv2.blur(background, (3, 3))
    minimum = maximum = background
    for steps in (config.outline_steps, config.skyline_steps):
        minimum, maximum = cv2.erode(minimum, element), cv2.dilate(maximum, element)
        weight = linear_step(maximum - minimum, *steps)
        lower_bound = lower_bound + weight * (minimum - lower_bound)
        upper_bound = upper_bound + weight * (maximum - upper_bound)
    return [lower_bound - 0.5, upper_bound + 0.5]  # The cells were rounded.


def _filter_median(cells: np.ndarray, size: int) -> np.ndarray:
    """Reflect the border: with a replicated one, an object at it would be its own background."""
    radius = size // 2
    padded = cv2.copyMakeBorder(cells, radius, radius, radius, radius, cv2.BORDER_REFLECT)
    return cv2.medianBlur(padded, size)[radius:-radius, radius:-radius]


def _compute_padding_weight(
    cells: np.ndarray, column_means: np.ndarray, config: BackgroundConfig
) -> np.ndarray:
    """Return 0 on black padding at the left and the right, and 1 elsewhere, for each cell.

    Images that were registered by other software have such padding, which is not a cold object.
    """
    opaque_level, clear_level = config.padding_levels
    outermost_means = column_means[:, [0, -1]]
    if outermost_means.min() >= clear_level:
        return np.ones_like(cells)
    is_black = linear_step(outermost_means, clear_level, opaque_level)
    is_black = cv2.resize(cv2.dilate(is_black, np.ones((3, 1), np.uint8)), (2, len(cells)))
    # Columns that are entirely black do not count toward the distance from the border.
    has_content = (cells.max(0) > opaque_level).astype(np.float32)
    distances = np.stack([has_content.cumsum(), has_content[::-1].cumsum()[::-1]])
    in_margin = linear_step(distances, config.padding_width + 1, config.padding_width)
    return (1 - is_black[:, :1] * in_margin[0]) * (1 - is_black[:, 1:] * in_margin[1])
