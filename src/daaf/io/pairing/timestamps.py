"""Pairing of frames that are named by their capture times, from cameras that are not in sync."""

import math
import re
from bisect import bisect
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from statistics import median_low

# A label such as "ir_" or "cam0-" may surround the time. A sequence number may not.
_PREFIX, _SUFFIX = r"(?:\D+(?:\d[-_ ])?)?", r"(?:[-_. ]?[^\W\d_]+\d?)*+"
# Any digits after a decimal point; otherwise milli-, micro- or nanoseconds.
_FRACTION = r"(?:[-_.]?((?<=\.)\d+|(?:\d{3}){1,3}))?"
# Unix time from 2001 to 2065.
_UNIX_PATTERN = re.compile(rf"{_PREFIX}([12]\d{{9}}){_FRACTION}{_SUFFIX}")
_DATE = r"((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)[-_T ]?"
_TIME = r"(\d\d)[-_.:]?(\d\d)[-_.:]?(\d\d)"
_CALENDAR_PATTERN = re.compile(_PREFIX + _DATE + _TIME + _FRACTION + _SUFFIX)
_TIME_OF_DAY_PATTERN = re.compile(rf"{_PREFIX}(\d\d)-(\d\d)-(\d\d)[-_.](\d{{3,}}){_SUFFIX}")


@dataclass(frozen=True)
class TimestampConfig:
    """Limits on the time between a frame and the nearest frame of the other camera.

    Attributes:
        max_seconds: The absolute limit.
        max_interval_fraction: The limit as a fraction of the other camera's median frame interval.
            It is below 1, so that a dropped frame is not replaced by its neighbor.
    """

    max_seconds: float = 1
    max_interval_fraction: float = 0.75


DEFAULT_CONFIG = TimestampConfig()


def parse_timestamp(stem: str) -> float | None:
    """Return the time in a filename's `stem` in seconds, or None if it has none."""
    if match := _CALENDAR_PATTERN.fullmatch(stem):
        year, month, day, hour, minute, second = map(int, match.groups()[:6])
        try:
            time = datetime(year, month, day, hour, minute, second)
        except ValueError:
            pass  # The digits may still be a Unix time.
        else:
            return (time - datetime(1970, 1, 1)).total_seconds() + float(f"0.{match[7] or 0}")
    if match := _UNIX_PATTERN.fullmatch(stem):
        return float(f"{match[1]}.{match[2] or 0}")
    if match := _TIME_OF_DAY_PATTERN.fullmatch(stem):
        return 3600 * int(match[1]) + 60 * int(match[2]) + float(f"{match[3]}.{match[4]}")
    return None


def find_nearest_frames(
    paths: list[Path], candidates: list[Path], config: TimestampConfig = DEFAULT_CONFIG
) -> dict[Path, Path]:
    """Map each of `paths` to the one of `candidates` that is nearest in time, if it is near enough.

    A candidate may serve several paths, as when the thermal camera is the slower one.
    """
    timed_candidates = sorted(
        (time, path) for path in candidates if (time := parse_timestamp(path.stem)) is not None
    )
    times = [time for time, _ in timed_candidates]
    intervals = [later - earlier for earlier, later in pairwise(times) if later > earlier]
    typical_interval = median_low(intervals or [math.inf])
    tolerance = min(config.max_seconds, config.max_interval_fraction * typical_interval)
    nearest = {}
    for path in paths if times else ():
        if (time := parse_timestamp(path.stem)) is None:
            continue
        index = bisect(times, time)
        neighbors = timed_candidates[max(index - 1, 0) : index + 1]
        distance, candidate = min((abs(other - time), candidate) for other, candidate in neighbors)
        if distance <= tolerance:
            nearest[path] = candidate
    return nearest
