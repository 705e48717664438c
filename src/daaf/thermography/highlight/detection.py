"""Detection of compact warm regions: a multiscale ring top-hat, followed by region growing.

At each level of a Gaussian pyramid, a peak's ring contrast is its excess over the warmest cell of a
ring around it. It is positive only if cooler cells enclose the peak. A skyline, a pole or a stretch
of sunlit ground crosses the ring, and has none. The thresholds rise with the local clutter, as in a
constant false alarm rate (CFAR) detector, so noise and foliage need no rule of their own.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import cv2
import numpy as np

from daaf.core.geometry import Size, Window, get_image_size
from daaf.core.tiling import crop_window, expand_window
from daaf.thermography.highlight.config import HighlightConfig

type Contour = np.ndarray  # (N, 2) int32: the (x, y) of a region's boundary pixels, in order.

_NEIGHBORHOOD = np.ones((3, 3), np.uint8)
_FLOOD_FILL_FLAGS = 8 | cv2.FLOODFILL_FIXED_RANGE | cv2.FLOODFILL_MASK_ONLY | 1 << 8


class SceneStatistics(NamedTuple):
    """Measurements of the whole thermal image, which all of its tiles share.

    Attributes:
        size: In pixels.
        median: Its median intensity.
        reference: The intensity at `HighlightConfig.reference_quantile`.
        spread: The difference between the intensities at `HighlightConfig.spread_quantiles`.
    """

    size: Size
    median: float
    reference: float
    spread: float


class _Peak(NamedTuple):
    """A local maximum of a pyramid level, at pixel (x, y).

    Its `height` is its excess over its ring or over the scene's reference, whichever is lower.
    """

    x: int
    y: int
    cell_size: int
    intensity: int
    height: float


@dataclass(frozen=True, eq=False)
class RegionDetector:
    """Finds the targets in a thermal image, or in one tile with its halo.

    Attributes:
        plane: (H, W) uint8, white-hot. Rings and contours end at its borders.
        scene: The statistics of the whole image.
        config: The thresholds.
        recent_mask: (H, W) bool, or None. Where it is set, the thresholds are lower.
    """

    plane: np.ndarray
    scene: SceneStatistics
    config: HighlightConfig
    recent_mask: np.ndarray | None = None

    def detect_contours(self, window: Window) -> list[Contour]:
        """Return the contours of the regions whose peaks lie in `window`. They may overlap."""
        left, top, width, height = window
        covered_mask, contours = np.zeros_like(self.plane), []
        for level, image in reversed(list(enumerate(self._build_pyramid()))):
            for peak in self._iter_peaks(image, 1 << level):
                is_inside = 0 <= peak.x - left < width and 0 <= peak.y - top < height
                if not is_inside or covered_mask[peak.y, peak.x]:
                    continue
                if (contour := self._grow_region(peak)) is not None:
                    cv2.fillPoly(covered_mask, [contour], 1)
                    contours.append(contour)
        return contours

    @cached_property
    def _smoothed(self) -> np.ndarray:
        return cv2.GaussianBlur(self.plane, (3, 3), 0)

    @cached_property
    def _gradient(self) -> np.ndarray:
        return cv2.morphologyEx(self._smoothed, cv2.MORPH_GRADIENT, _NEIGHBORHOOD)

    @property
    def _max_size(self) -> int:
        return min(self.config.max_size, int(self.config.max_size_fraction * min(self.scene.size)))

    def _build_pyramid(self) -> list[np.ndarray]:
        """Return the levels from fine to coarse, until a ring encloses the largest region."""
        pyramid, image = [self._smoothed], self.plane
        for level in range(self.config.max_level):
            ring_diameter = 2 * self.config.ring_radius << level
            if ring_diameter >= self._max_size:
                break
            image = cv2.pyrDown(image)
            pyramid.append(image)
        return pyramid

    def _iter_peaks(self, image: np.ndarray, cell_size: int) -> Iterator[_Peak]:
        """Yield the local maxima of one pyramid level that pass both thresholds."""
        config = self.config
        ring_contrast = cv2.subtract(image, cv2.dilate(image, _build_ring(config.ring_radius)))
        is_candidate = ring_contrast > int(config.hysteresis_ratio * config.min_ring_contrast)
        is_candidate &= image == cv2.dilate(image, _NEIGHBORHOOD)
        rows, columns = np.divmod(np.flatnonzero(is_candidate), image.shape[1])
        if not len(rows):
            return
        deviation = cv2.absdiff(image, cv2.blur(image, (2 * config.ring_radius + 1,) * 2))
        clutter = cv2.blur(deviation, (2 * config.clutter_radius + 1,) * 2)[rows, columns]
        clutter = clutter.astype(np.float32)
        intensity = image[rows, columns]
        contrast = ring_contrast[rows, columns].astype(np.float32)
        warmth = intensity.astype(np.float32) - self.scene.reference

        x, y = columns * cell_size, rows * cell_size
        factor = np.ones(len(x))
        if self.recent_mask is not None:
            factor[self.recent_mask[y, x]] = config.hysteresis_ratio
        min_contrast = config.min_ring_contrast + config.ring_clutter_gain * clutter
        min_saliency = (
            config.min_saliency
            + config.spread_gain * self.scene.spread
            + config.clutter_gain * clutter
        )
        is_peak = (contrast > factor * min_contrast) & (contrast + warmth > factor * min_saliency)
        fields = x, y, np.full(len(x), cell_size), intensity, np.maximum(contrast, warmth)
        yield from map(_Peak, *(values[is_peak].tolist() for values in fields), strict=True)

    def _grow_region(self, peak: _Peak) -> Contour | None:
        """Return the outermost isoline around `peak` that is compact and follows an edge."""
        config, size = self.config, get_image_size(self.plane)
        # A coarse peak can fall between warm pixels, such as a person's legs.
        cell = expand_window((peak.x, peak.y, 1, 1), peak.cell_size // 2, size, alignment=1)
        _, seed_intensity, _, (x, y) = cv2.minMaxLoc(crop_window(self._smoothed, cell))
        x, y = x + cell[0], y + cell[1]
        max_size = min(config.max_size_ratio * config.ring_radius * peak.cell_size, self._max_size)
        window = expand_window((x, y, 1, 1), max_size, size, alignment=1)
        patch, seed = crop_window(self._smoothed, window).copy(), (x - window[0], y - window[1])

        for depth in config.contour_depths:
            tolerance = seed_intensity - (peak.intensity - depth * peak.height)
            if tolerance < 0:
                break
            padded_mask = np.zeros((window[3] + 2, window[2] + 2), np.uint8)
            area, _, _, rectangle = cv2.floodFill(
                patch, padded_mask, seed, 0, tolerance, 255, _FLOOD_FILL_FLAGS
            )
            left, top, width, height = rectangle
            if max(width, height) > max_size:
                continue
            mask = crop_window(padded_mask, (left + 1, top + 1, width, height))
            box = window[0] + left, window[1] + top, width, height
            factor = config.hysteresis_ratio if self._is_recent(mask, box) else 1
            if area < factor * config.min_fill_ratio * max(width, height) ** 2:
                continue
            contour = trace_contours(mask, box[:2])[0]
            if self._measure_edge(contour) >= factor * config.min_edge_ratio * peak.height:
                return contour
        return None

    def _is_recent(self, mask: np.ndarray, box: Window) -> bool:
        if self.recent_mask is None:
            return False
        overlap = np.count_nonzero(mask & crop_window(self.recent_mask, box))
        return bool(overlap >= self.config.min_overlap * np.count_nonzero(mask))

    def _measure_edge(self, contour: Contour) -> float:
        """Return the median gradient along `contour`, except where the image's border cuts it."""
        (x, y), (width, height) = contour.T, get_image_size(self.plane)
        is_interior = (x > 0) & (y > 0) & (x < width - 1) & (y < height - 1)
        gradients = np.sort(self._gradient[y, x][is_interior])
        return float(gradients[len(gradients) // 2]) if len(gradients) else 0


def trace_contours(mask: np.ndarray, origin: tuple[int, int] = (0, 0)) -> list[Contour]:
    """Return the outer contour of each 8-connected region of a uint8 `mask` at `origin`."""
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE, offset=origin)
    return [contour[:, 0] for contour in contours]


def fill_contours(contours: list[Contour], window: Window) -> np.ndarray:
    """Return a uint8 mask of `window` that is 1 on and inside any of `contours`."""
    x, y, width, height = window
    mask = np.zeros((height, width), np.uint8)
    for contour in contours:  # In a single call, overlapping polygons would cancel.
        cv2.fillPoly(mask, [contour], 1, offset=(-x, -y))
    return mask


@cache
def _build_ring(radius: int) -> np.ndarray:
    distances = np.hypot(*np.mgrid[-radius : radius + 1, -radius : radius + 1])
    return (distances.round() == radius).astype(np.uint8)
