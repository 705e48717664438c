"""The frame rate and presentation times of a FLIR recording, from its frames' timestamps."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice, pairwise
from statistics import median_low

from daaf.io.formats.recording import RecordingFrame


@dataclass(frozen=True)
class TimelineConfig:
    """Tolerances for the timestamps of a recording.

    Attributes:
        sample_count: The number of frame intervals from which the frame rate is estimated.
        max_interval: The longest interval, in seconds, that is not a change of the camera's clock.
        timestamp_resolution: The rounding error of an interval, in seconds.
        max_jitter: How far the median interval may be from the nominal one, as a fraction of it.
    """

    sample_count: int = 255
    max_interval: int = 24 * 3600
    timestamp_resolution: Fraction = Fraction(1, 1000)
    max_jitter: Fraction = Fraction(1, 20)


DEFAULT_TIMELINE_CONFIG = TimelineConfig()


@dataclass(frozen=True)
class Timeline:
    """A recording's length. `rate` (frames per second) and `seconds` are None without timing."""

    frame_count: int
    rate: Fraction | None
    seconds: Fraction | None


def estimate_frame_rate(
    frames: Iterable[RecordingFrame], config: TimelineConfig = DEFAULT_TIMELINE_CONFIG
) -> Fraction | None:
    """Estimate frames per second from the median interval, or return None without any timing.

    The nominal rate is used only if the timestamps agree with it or are missing, because a
    time-lapse recording states the rate of its sensor.
    """
    headers = [frame.header for frame in islice(frames, config.sample_count + 1)]
    intervals = [later.timestamp - earlier.timestamp for earlier, later in pairwise(headers)]
    interval, nominal_rate = median_low(intervals or [Fraction(0)]), headers[0].frame_rate
    if not 0 < interval <= config.max_interval:
        return Fraction(nominal_rate) if nominal_rate else None
    tolerance = config.timestamp_resolution + config.max_jitter * interval
    if nominal_rate and abs(interval - Fraction(1, nominal_rate)) <= tolerance:
        return Fraction(nominal_rate)
    return 1 / interval


def iter_timed_frames(
    frames: Iterator[RecordingFrame],
    frame_rate: Fraction,
    config: TimelineConfig = DEFAULT_TIMELINE_CONFIG,
) -> Iterator[tuple[RecordingFrame, Fraction, Fraction]]:
    """Yield (frame, start, end), in strictly increasing seconds from the first frame.

    Where timestamps repeat, go back or jump, a frame lasts `1 / frame_rate`.
    """
    frame, start = next(frames), Fraction(0)
    origin = frame.header.timestamp
    for next_frame in frames:
        timestamp, end = next_frame.header.timestamp, start + 1 / frame_rate
        if not 0 <= timestamp - frame.header.timestamp <= config.max_interval:
            origin = timestamp - end  # The camera's clock was changed.
        elif timestamp - origin > start:
            end = timestamp - origin
        yield frame, start, end
        frame, start = next_frame, end
    yield frame, start, start + 1 / frame_rate
