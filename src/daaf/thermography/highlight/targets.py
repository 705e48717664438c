"""The boxes and peak readings of detected targets."""

from dataclasses import dataclass

import cv2
import numpy as np

from daaf.core.geometry import Window
from daaf.core.tiling import make_relative, partition_window
from daaf.fusion.registered_pair import Raster, RegisteredPair
from daaf.fusion.temperature import TemperatureRaster, build_surface
from daaf.radiometry.calibration import NoTemperatureError, select_calibration
from daaf.settings import Settings
from daaf.thermography.highlight.detection import Contour, fill_contours, trace_contours
from daaf.thermography.sensor_image import SensorImage


@dataclass(frozen=True)
class Target:
    """A compact warm region, which the highlight style outlines.

    Attributes:
        box: (x, y, width, height) in pixels of the fused image, clipped to it.
        sensor_box: (x, y, width, height) in pixels of the upright thermal image.
        peak_position: The (x, y) of its warmest pixel in the thermal image.
        peak_value: That pixel's value in the input's own units, without denoising.
        peak_celsius: That pixel's temperature, or None if the input has no calibration.
    """

    box: Window
    sensor_box: Window
    peak_position: tuple[int, int]
    peak_value: float
    peak_celsius: float | None


def measure_targets(
    contours: list[Contour], pair: RegisteredPair, settings: Settings
) -> list[Target]:
    """Merge the regions that touch, and measure each result.

    Args:
        contours: On the sensor's grid.
        pair: The pair in which they were detected.
        settings: They determine the output's extent, the polarity and the calibration.

    Returns:
        The targets that lie at least partly in the output, from the warmest down.
    """
    if pair.thermal is None:
        return []
    raster = pair.thermal.counts if isinstance(pair.thermal, TemperatureRaster) else pair.thermal
    extent, targets = pair.get_extent(settings.crop), []
    for contour in trace_contours(fill_contours(contours, (0, 0, *raster.size))):
        box, _ = partition_window(_compute_visible_box(contour, pair), extent)
        if box is None or (peak := _find_peak(contour, raster, settings)) is None:
            continue
        position, value = peak
        x, y, width, height = cv2.boundingRect(contour)
        celsius = _convert_to_celsius(value, pair, settings)
        targets.append(
            Target(make_relative(box, extent), (x, y, width, height), position, value, celsius)
        )
    return sorted(targets, key=lambda target: target.peak_value, reverse=not settings.black_hot)


def _compute_visible_box(contour: Contour, pair: RegisteredPair) -> Window:
    """Return the bounding box of the visible pixels that the region's sensor pixels cover."""
    points, scale = (pair.rig.map_to_visible(contour), pair.rig.scale) if pair.rig else (contour, 1)
    margin = max(scale - 1, 0) / 2
    left, top = np.rint(points.min(0) - margin).astype(int).tolist()
    right, bottom = np.rint(points.max(0) + margin).astype(int).tolist()
    return left, top, right - left + 1, bottom - top + 1


def _find_peak(
    contour: Contour, raster: Raster, settings: Settings
) -> tuple[tuple[int, int], float] | None:
    """Return the position and value of the warmest valid pixel in `contour`, if it has one."""
    x, y, width, height = cv2.boundingRect(contour)
    window = x, y, width, height
    values = SensorImage.from_raster(raster, settings.mend, window).values
    is_candidate = fill_contours([contour], window).view(bool) & np.isfinite(values)
    if not is_candidate.any():
        return None
    warmth = np.where(is_candidate, -values if settings.black_hot else values, -np.inf)
    row, column = divmod(int(warmth.argmax()), window[2])
    return (window[0] + column, window[1] + row), float(values[row, column])


def _convert_to_celsius(value: float, pair: RegisteredPair, settings: Settings) -> float | None:
    try:
        calibration = select_calibration(pair.calibration, settings.input_unit)
        celsius = calibration.to_celsius(np.array([value]), surface=build_surface(settings))[0]
    except NoTemperatureError:
        return None
    return float(celsius) if np.isfinite(celsius) else None
