"""When and where an image was taken, from its EXIF tags."""

from datetime import datetime
from typing import NamedTuple

from daaf.io.ifd import EXIF, GPS, Directory
from daaf.io.metadata import Metadata

_DATE_TIME, _DATE_TIME_ORIGINAL, _OFFSET_TIME_ORIGINAL = 306, 36867, 36881
# Each GPS value follows its reference tag, which gives the sign.
_LATITUDE, _LONGITUDE, _ALTITUDE = 2, 4, 6
_RATIONAL_TYPES = 5, 10


class Position(NamedTuple):
    """Degrees north and east, and the altitude in meters as the camera recorded it."""

    latitude: float
    longitude: float
    altitude: float | None


def parse_capture_time(metadata: Metadata) -> datetime | None:
    """Return the time on the camera's clock, with its UTC offset if that is recorded."""
    exif = metadata.directories.get(EXIF, {})
    entry = exif.get(_DATE_TIME_ORIGINAL) or metadata.tags.get(_DATE_TIME)
    if entry is None:
        return None
    offset = exif[_OFFSET_TIME_ORIGINAL].text if _OFFSET_TIME_ORIGINAL in exif else ""
    try:
        return datetime.fromisoformat(entry.text.replace(":", "-", 2) + offset.strip(" :"))
    except ValueError:  # An unset clock is written as zeros or blanks.
        return None


def parse_position(metadata: Metadata) -> Position | None:
    """Return the GPS position, or None if the camera had no fix."""
    gps = metadata.directories.get(GPS, {})
    latitude, longitude = _parse_angle(gps, _LATITUDE, "S"), _parse_angle(gps, _LONGITUDE, "W")
    if latitude is None or longitude is None or latitude == longitude == 0:
        return None
    altitude = next(iter(_parse_rationals(gps, _ALTITUDE)), None)
    if altitude and _ALTITUDE - 1 in gps and gps[_ALTITUDE - 1].numbers == [1]:
        altitude = -altitude
    return Position(latitude, longitude, altitude)


def _parse_angle(gps: Directory, tag: int, negative_reference: str) -> float | None:
    parts = _parse_rationals(gps, tag)  # Degrees, minutes and seconds.
    if not parts or tag - 1 not in gps:
        return None
    degrees = sum(part / 60**index for index, part in enumerate(parts))
    return -degrees if gps[tag - 1].text == negative_reference else degrees


def _parse_rationals(directory: Directory, tag: int) -> list[float]:
    """Return an empty list for a missing or invalid tag."""
    if tag not in directory or directory[tag].type not in _RATIONAL_TYPES:
        return []
    numbers = directory[tag].numbers
    if 0 in numbers[1::2]:
        return []
    return [a / b for a, b in zip(numbers[::2], numbers[1::2], strict=True)]
