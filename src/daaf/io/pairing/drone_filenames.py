"""Pairing of drone files such as DJI_20250530121638_0003_T.JPG: time, sequence number, lens."""

import re
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

_STEM_PATTERN = re.compile(r"(.*?)(?:_(\d{14}))?_(\d+)_([TVWZS])(?:_.*)?", re.IGNORECASE)
_THERMAL_LENS, _SCREENSHOT_LENS = "T", "S"
# Wide lenses are preferred, since they cover the whole thermal field of view.
_LENS_PREFERENCE = "VWZ" + _SCREENSHOT_LENS


class _Capture(NamedTuple):
    sequence: tuple[str, int]  # (prefix, number)
    seconds: float
    lens: str


def is_drone_file(path: Path) -> bool:
    """Return whether the name of `path` has a drone's sequence number and lens letter."""
    return _parse_filename(path) is not None


def match_by_sequence(
    thermal_paths: list[Path], visible_paths: list[Path], max_seconds_apart: float = 5
) -> list[tuple[Path, list[Path]]]:
    """Match files that have the same sequence number.

    Sequence numbers restart with each flight, so a visible file goes to the thermal file that is
    nearest in time, if there is a single one within `max_seconds_apart`.

    Returns:
        Each matched thermal file with its visible files, preferred lens first.
    """
    thermals_by_sequence = defaultdict(list)
    for path in thermal_paths:
        if (capture := _parse_filename(path)) and capture.lens == _THERMAL_LENS:
            thermals_by_sequence[capture.sequence].append((capture.seconds, path))

    candidates_by_thermal = defaultdict(list)
    for path in visible_paths:
        capture = _parse_filename(path)
        if not capture or capture.lens == _THERMAL_LENS:
            continue
        by_interval = sorted(
            (abs(seconds - capture.seconds), thermal_path)
            for seconds, thermal_path in thermals_by_sequence[capture.sequence]
        )
        if not by_interval:
            continue
        interval, thermal_path = by_interval[0]
        is_tied = len(by_interval) > 1 and by_interval[1][0] == interval
        if interval <= max_seconds_apart and not is_tied:
            lens_rank = _LENS_PREFERENCE.index(capture.lens)
            candidates_by_thermal[thermal_path].append((lens_rank, interval, path))

    matches = []
    for thermal_path, candidates in candidates_by_thermal.items():
        candidates.sort()
        best_rank, _, best_path = candidates[0]
        # A second file of the same lens is another capture, and is reported as unpaired.
        other_lens_paths = [path for rank, _, path in candidates if rank != best_rank]
        if _LENS_PREFERENCE[best_rank] != _SCREENSHOT_LENS:
            matches.append((thermal_path, [best_path, *other_lens_paths]))
    return matches


def _parse_filename(path: Path) -> _Capture | None:
    match = _STEM_PATTERN.fullmatch(path.stem)
    if not match:
        return None
    prefix, timestamp, number, lens = match.groups()
    try:
        time = datetime.strptime(timestamp or "20000101000000", "%Y%m%d%H%M%S")
    except ValueError:
        return None
    seconds = (time - datetime.min).total_seconds()
    return _Capture((prefix.casefold(), int(number)), seconds, lens.upper())
