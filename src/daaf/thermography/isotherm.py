"""Isotherms: one color above a temperature, and another below one.

Thresholds are applied on the sensor's grid, and only the resulting mask is resampled.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from daaf.core.geometry import Window
from daaf.core.units import parse_celsius
from daaf.fusion.renderer import Renderer
from daaf.radiometry.channels import to_gray
from daaf.radiometry.palettes import get_palette
from daaf.settings import Settings
from daaf.thermography.layers import read_footprint, warp_keeping_peaks

type Color = tuple[int, int, int]


@dataclass(frozen=True)
class IsothermConfig:
    """The appearance of isotherms.

    Attributes:
        above_colors: RGB candidates for pixels warmer than `Settings.above`, by preference.
        below_colors: The same for pixels colder than `Settings.below`.
        min_palette_distance: A thermogram uses the first candidate that is this far from every
            color of its palette, in RGB on 0..255, or else the farthest.
        opacity: 0..1. The remainder is the image's luma, which keeps labels legible.
    """

    above_colors: tuple[Color, ...] = (255, 20, 20), (0, 235, 40), (255, 0, 255), (255, 255, 255)
    below_colors: tuple[Color, ...] = (0, 110, 255), (0, 235, 255), (128, 128, 128)
    min_palette_distance: float = 120
    opacity: float = 0.75


DEFAULT_CONFIG = IsothermConfig()


@dataclass(frozen=True)
class Isotherm:
    """The pixels that are warmer than `celsius` if `is_above`, and otherwise those colder."""

    celsius: float
    is_above: bool
    color: Color
    opacity: float

    def compute_mask(self, celsius: np.ndarray) -> np.ndarray:
        """Threshold an array of temperatures. NaN is outside the isotherm."""
        return celsius > self.celsius if self.is_above else celsius < self.celsius

    def tint_image(self, image: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """Color HxWx3 uint8 `image` in place where HxW bool `mask` is set, and return it."""
        colormap = (
            self.opacity * np.array(self.color) + (1 - self.opacity) * np.arange(256)[:, None]
        )
        tinted = cv2.applyColorMap(to_gray(image), colormap.astype(np.uint8)[:, None])
        return cv2.copyTo(tinted, mask.view(np.uint8), image)


def list_isotherms(settings: Settings, config: IsothermConfig = DEFAULT_CONFIG) -> list[Isotherm]:
    """Return the isotherms of `settings`. The warm one is last, so that it is drawn on top."""
    isotherms = []
    for threshold, is_above, colors in (
        (settings.below, False, config.below_colors),
        (settings.above, True, config.above_colors),
    ):
        if threshold is None:
            continue
        color = colors[0]
        if settings.is_thermogram:
            differences = np.array(colors)[:, None] - get_palette(settings.palette)
            distances = np.linalg.norm(differences, axis=2).min(axis=1)
            color = colors[distances.clip(max=config.min_palette_distance).argmax()]
        isotherms.append(Isotherm(parse_celsius(threshold), is_above, color, config.opacity))
    return isotherms


@dataclass(frozen=True, kw_only=True)
class IsothermRenderer(Renderer):
    """Renders the fused image with isotherms."""

    isotherm_config: IsothermConfig = DEFAULT_CONFIG

    def render_window(self, window: Window | None = None) -> np.ndarray:
        """Render HxWx3 uint8 RGB for a window of the visible grid; by default, the whole output."""
        image, pair = super().render_window(window), self.pair
        if pair.thermal is None:
            return image
        window = window or self.extent
        sensor_image, source_window = read_footprint(pair, window, self.settings.mend)
        visible_valid = pair.visible.read(window)[1]
        for isotherm in list_isotherms(self.settings, self.isotherm_config):
            sensor_mask = isotherm.compute_mask(sensor_image.values).astype(np.float32)
            mask = warp_keeping_peaks(pair.rig, sensor_mask, source_window, window) >= 0.5
            if visible_valid is not None:
                mask &= visible_valid
            image = isotherm.tint_image(image, mask)
        return image
