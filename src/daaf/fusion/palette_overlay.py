"""The tinted styles: warm objects in a thermal palette, over any model's image."""

from dataclasses import dataclass

import cv2
import numpy as np

from daaf.core.arrays import keep_positive, smooth_step, to_uint8
from daaf.core.pyramid import apply_half_size_change, downsample_2x
from daaf.fusion.thermal_contrast import ThermalContrast
from daaf.radiometry.palettes import get_palette

TINTED_STYLES = "iron", "inferno", "rainbow"


@dataclass(frozen=True)
class OverlayConfig:
    """Parameters of `overlay_palette`. Contrast is in intensity levels on 0..255.

    Attributes:
        contrast_limits: The tint fades in between these contrasts.
        background_weight: The fraction of a large warm area's contrast that counts. All of it
            would hide a person on a sunlit road.
        opacity: Of the tint, on 0..1.
        palette_range: The palette indices that are used. Its ends are black and white.
        contrast_scale: The contrast at which the index saturates, as the argument of tanh.
        detail_gain: How far the image's own detail moves the palette index.
    """

    contrast_limits: tuple[float, float] = 15, 55
    background_weight: float = 0.4
    opacity: float = 0.9
    palette_range: tuple[float, float] = 85, 225
    contrast_scale: float = 200
    detail_gain: float = 0.7


DEFAULT_CONFIG = OverlayConfig()


def overlay_palette(
    rgb: np.ndarray, thermal: ThermalContrast, style: str, config: OverlayConfig = DEFAULT_CONFIG
) -> np.ndarray:
    """Tint what is warmer than both its background and the scene, so not twigs against the sky.

    Args:
        rgb: (H, W, 3) uint8, with even sides. It keeps its high frequencies.
        thermal: On the half-size grid.
        style: Any style; for one that is not in `TINTED_STYLES`, `rgb` is returned.
        config: The parameters.
    """
    if style not in TINTED_STYLES:
        return rgb
    regional = thermal.background - thermal.statistics.reference_level
    # A background above the reference adds part of its excess; one below is subtracted whole.
    regional = np.minimum(regional, config.background_weight * regional)
    contrast = keep_positive(thermal.local_contrast + thermal.coverage * regional)
    half_rgb = downsample_2x(rgb)
    luma = cv2.cvtColor(half_rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    first_index, last_index = config.palette_range
    index = first_index + (last_index - first_index) * np.tanh(contrast / config.contrast_scale)
    index += config.detail_gain * (luma - cv2.blur(luma, (3, 3)))
    tint = cv2.applyColorMap(to_uint8(index), get_palette(style)[:, None])
    alpha = config.opacity * smooth_step(contrast, *config.contrast_limits)
    return apply_half_size_change(rgb, half_rgb, cv2.blendLinear(tint, half_rgb, alpha, 1 - alpha))
