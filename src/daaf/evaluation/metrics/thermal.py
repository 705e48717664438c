"""Metrics of thermal contrast retention and noise rejection. All images are (H, W) uint8."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from daaf.evaluation.metrics.windows import divide_or_nan


@dataclass(frozen=True)
class ThermalMetricConfig:
    """Thresholds of `heat`, `hot`, `burnt` and `quiet`. The defaults define these metrics."""

    band_sigmas: tuple[float, float] = (1, 8)
    """Of the difference of Gaussians that removes pixel noise and illumination, in pixels."""
    contrast_fraction: float = 0.05
    """Fraction of pixels, those with the strongest thermal contrast, on which `heat` is fitted."""
    min_contrast: float = 1e-3
    """Band-pass response in gray levels below which only rounding error remains."""
    hot_fraction: float = 0.01
    """Fraction of pixels, the hottest, on which `hot` is measured."""
    fused_clip_level: int = 250
    """Gray level from which a fused pixel counts as clipped."""
    source_clip_level: int = 240
    """Gray level from which a source pixel accounts for a clipped fused pixel."""
    min_retention: float = 0.01
    """Lower bound of `heat` in `quiet`, for a method that ignores the infrared image."""
    min_noise: float = 0.5
    """Lower bound of `noise` in `quiet`, in gray levels."""


DEFAULT_CONFIG = ThermalMetricConfig()


def compute_contrast_retention(
    infrared: np.ndarray,
    visible: np.ndarray,
    fused: np.ndarray,
    config: ThermalMetricConfig = DEFAULT_CONFIG,
) -> float:
    """Compute `heat`: the fraction of the strongest thermal contrast that reaches `fused`.

    The band-passed fused image is regressed on both band-passed sources by least squares.

    Returns:
        The infrared coefficient: 0 if the infrared image is ignored, 1 if its contrast is kept.
        NaN if it has no contrast that is independent of the visible image.
    """
    infrared_band = _apply_band_pass(infrared, config)
    strength = np.abs(infrared_band)
    threshold = max(float(np.quantile(strength, 1 - config.contrast_fraction)), config.min_contrast)
    indices = np.flatnonzero(strength >= threshold)
    if not indices.size:
        return math.nan
    residual = infrared_band[indices].astype(np.float64)
    visible_band = _apply_band_pass(visible, config)[indices].astype(np.float64)
    fused_band = _apply_band_pass(fused, config)[indices].astype(np.float64)
    # Project out the visible component, which reduces the regression to one variable.
    if np.abs(visible_band).max() >= config.min_contrast:
        residual -= visible_band * np.mean(residual * visible_band) / np.mean(visible_band**2)
    if np.abs(residual).max() < config.min_contrast:
        return math.nan
    return float(np.mean(residual * fused_band) / np.mean(residual**2))


def compute_hot_region_ratio(
    infrared: np.ndarray, fused: np.ndarray, config: ThermalMetricConfig = DEFAULT_CONFIG
) -> float:
    """Compute `hot`: mean fused intensity over mean infrared intensity, on the hottest pixels."""
    is_hot = infrared >= np.quantile(infrared, 1 - config.hot_fraction)
    return divide_or_nan(fused[is_hot].mean(), infrared[is_hot].mean())


def compute_clipped_percent(
    infrared: np.ndarray,
    visible: np.ndarray,
    fused: np.ndarray,
    config: ThermalMetricConfig = DEFAULT_CONFIG,
) -> float:
    """Compute `burnt`: the percentage of pixels that are clipped in `fused` and in no source."""
    is_clipped = fused >= config.fused_clip_level
    has_headroom = np.maximum(infrared, visible) < config.source_clip_level
    return 100 * float(np.mean(is_clipped & has_headroom))


def compute_noise_rms(fused: np.ndarray, degraded: np.ndarray) -> float:
    """Compute `noise`: the RMS difference of the results from clean and degraded input."""
    return cv2.norm(fused, degraded, cv2.NORM_L2) / math.sqrt(fused.size)


def compute_snr_db(
    infrared: np.ndarray,
    visible: np.ndarray,
    fused: np.ndarray,
    degraded: np.ndarray,
    config: ThermalMetricConfig = DEFAULT_CONFIG,
) -> float:
    """Compute `quiet`: 20·log10(255·heat / noise), with `heat` measured on `degraded`."""
    retention = compute_contrast_retention(infrared, visible, degraded, config)
    signal = 255 * np.maximum(retention, config.min_retention)  # np.maximum propagates NaN.
    noise = max(compute_noise_rms(fused, degraded), config.min_noise)
    return 20 * math.log10(signal / noise)


def _apply_band_pass(image: np.ndarray, config: ThermalMetricConfig) -> np.ndarray:
    """Return the flattened float32 difference of Gaussians, with reflected borders."""
    values = image.astype(np.float32)
    fine, coarse = (cv2.GaussianBlur(values, (0, 0), sigma) for sigma in config.band_sigmas)
    return (fine - coarse).ravel()
