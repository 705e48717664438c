"""The minimum, maximum and mean of regions of a thermal image, and their text."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import cv2
import numpy as np

from daaf.core.geometry import get_image_size
from daaf.core.regions import Region, RegionKind, merge_regions
from daaf.core.units import UNIT_SYMBOLS, from_celsius
from daaf.settings import Settings
from daaf.thermography.sensor_image import SensorImage

type Statistic = Literal["min", "max", "mean"]

RAW_UNIT = "raw"
STATISTICS: tuple[Statistic, ...] = "min", "max", "mean"
RECORD_KEYS = ("file", "frame", "label", "kind", *STATISTICS, "unit", "is_saturated")


@dataclass(frozen=True)
class Measurement:
    """The statistics of one region. They are None if it has no valid pixel.

    Attributes:
        region: The region, with its label.
        unit: "C", "F" or "K"; or "raw" on the thermogram of an uncalibrated image.
        min: The lowest reading.
        max: The highest reading.
        mean: The mean of the valid pixels.
        min_point: The (x, y) of `min` in the sensor image.
        max_point: The (x, y) of `max`.
        limits: The camera's (low, high) limits in `unit`; infinite unless the image reaches them.
        file: The path of the source, or None for an array.
        frame: The index of the frame in a recording, from 0.
    """

    region: Region
    unit: str
    min: float | None = None
    max: float | None = None
    mean: float | None = None
    min_point: tuple[int, int] | None = None
    max_point: tuple[int, int] | None = None
    limits: tuple[float, float] = field(default=(-np.inf, np.inf), repr=False)
    file: str | None = None
    frame: int = 0

    @property
    def label(self) -> str:
        return self.region.label

    @property
    def kind(self) -> RegionKind:
        return self.region.kind

    @property
    def unit_symbol(self) -> str:
        return UNIT_SYMBOLS.get(self.unit, self.unit)

    @property
    def is_saturated(self) -> bool:
        """Whether a pixel is at or beyond the camera's limits, so that its reading is a bound."""
        return not (self.is_exact("min") and self.is_exact("max"))

    def is_exact(self, statistic: Statistic) -> bool:
        """Test whether `statistic` depends only on readings within the camera's limits."""
        if statistic == "mean":
            return not self.is_saturated
        value = getattr(self, statistic)
        return value is None or self.limits[0] < value < self.limits[1]

    def format_statistic(self, statistic: Statistic) -> str:
        """Format `statistic` without its unit.

        Returns:
            Such as "21.5"; ">150.0" or "<-40.0" beyond a limit of the camera; "~21.5" for a mean
            that includes such readings; or "no data".
        """
        value, (low, high) = getattr(self, statistic), self.limits
        if value is None:
            return "no data"
        prefix = "" if self.is_exact(statistic) else "~"
        if not low < value < high:
            prefix, value = ("<", low) if value <= low else (">", high)
        return prefix + format(value, ".6g" if self.unit == RAW_UNIT else "z.1f")

    def to_record(self) -> dict[str, Any]:
        """Return the object that `daaf measure --json` prints."""
        return {key: getattr(self, key) for key in RECORD_KEYS}


def measure_image(
    image: SensorImage, saved_regions: Iterable[Region], settings: Settings
) -> list[Measurement]:
    """Measure the whole frame, then `saved_regions`, `settings.spots` and `settings.boxes`.

    Raises:
        InputError: A region of `settings` is not inside the image.
    """
    size = get_image_size(image.values)
    regions = merge_regions(saved_regions, settings.spots + settings.boxes, size)
    unit = settings.display_unit if image.has_temperatures else RAW_UNIT
    frame = Region("frame", 0, 0, *size, "Frame")
    return [_measure_region(image, region, unit) for region in (frame, *regions)]


def _measure_region(image: SensorImage, region: Region, unit: str) -> Measurement:
    values = image.values[region.slices]
    valid = np.isfinite(values)
    if not valid.any():
        return Measurement(region, unit)

    def to_unit(value: float) -> float:
        return value if unit == RAW_UNIT else from_celsius(value, unit)

    minimum, maximum, min_offset, max_offset = cv2.minMaxLoc(values, valid.view(np.uint8))
    mean = float((values if valid.all() else values[valid]).mean(dtype=np.float64))
    return Measurement(
        region,
        unit,
        min=to_unit(minimum),
        max=to_unit(maximum),
        mean=to_unit(mean),
        min_point=(region.x + min_offset[0], region.y + min_offset[1]),
        max_point=(region.x + max_offset[0], region.y + max_offset[1]),
        limits=(to_unit(image.limits[0]), to_unit(image.limits[1])),
    )
