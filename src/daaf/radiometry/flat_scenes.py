"""Detection of empty thermal scenes, whose noise and drift must not be stretched into blobs."""

import cv2
import numpy as np

from daaf.radiometry.span_config import SpanConfig

GAUSSIAN_ABS_Q75 = 1.15  # The upper quartile of |x| for a standard normal x.


def compute_min_span_width(
    sample: np.ndarray, smoothed: np.ndarray, min_noise: float, config: SpanConfig
) -> float:
    """Compute the span width that keeps a scene of only noise or drift flat.

    Args:
        sample: An (H, W) float32 subsample of the thermal image, without nodata.
        smoothed: `sample` median-filtered, and clipped to its percentiles.
        min_noise: A lower bound of the noise sigma, in input units.
        config: Thresholds.

    Returns:
        A width in input units; 0 for a scene with objects, or one too small to measure.
    """
    row_count, column_count = (side // config.block_size for side in sample.shape)
    if min(row_count, column_count) < 2:
        return 0.0
    # The horizontal difference includes stripes and gradients; the mixed difference cancels them.
    dx = sample[:, 1:] - sample[:, :-1]
    total_noise = max(_estimate_sigma(dx[::4]) / 2**0.5, min_noise)
    pixel_noise = max(_estimate_sigma(dx[1::4] - dx[:-1:4]) / 2, min_noise)

    # In a flat scene, block means differ no more than noise and stripes explain.
    cropped = smoothed[: row_count * config.block_size, : column_count * config.block_size]
    block_means = cv2.resize(cropped, (column_count, row_count), interpolation=cv2.INTER_AREA)
    flat_width = np.interp(
        np.ptp(block_means) / total_noise,
        config.flat_contrast_limits,
        [config.flat_span_sigmas * total_noise, 0],
    )

    # Objects have edges that cross much of the range at once. Drift has none.
    blurred = cv2.blur(smoothed, (3, 3))
    kernel = np.ones((config.edge_width, config.edge_width), np.uint8)
    edge_height = cv2.morphologyEx(blurred, cv2.MORPH_GRADIENT, kernel).max() - 2 * pixel_noise
    edge_ratio = edge_height / (np.ptp(blurred) + pixel_noise)
    max_drift_width = min(
        config.drift_span_sigmas * float(block_means.std()), config.max_drift_sigmas * pixel_noise
    )
    drift_width = np.interp(edge_ratio, config.edge_ratio_limits, [max_drift_width, 0])
    return float(max(flat_width, drift_width))


def _estimate_sigma(values: np.ndarray) -> float:
    """Estimate the sigma of zero-mean Gaussian noise from a quartile, which edges do not move."""
    rank = values.size * 3 // 4
    return float(np.partition(np.abs(values), rank, axis=None)[rank]) / GAUSSIAN_ABS_Q75 + 1e-12
