"""Removal of timestamp discontinuities, such as those in concatenated MPEG-TS files."""

from collections.abc import Iterator
from fractions import Fraction

import av
from av.container import InputContainer

# In seconds. The first two are the thresholds that FFmpeg's command-line tool uses.
_MAX_FORWARD_JUMP = 10
_MAX_BACKWARD_JUMP = Fraction(1, 10)
_MAX_INTERLEAVE_DELAY = 1  # Between audio and video packets that are adjacent in the file.


def allows_discontinuities(container: InputContainer) -> bool:
    return bool(container.format.flags & av.format.Flags.ts_discont.value)


def iter_packets(container: InputContainer) -> Iterator[av.Packet]:
    """Yield the packets of all streams, with their timestamps shifted onto one continuous clock."""
    if not allows_discontinuities(container):
        yield from container.demux()
        return
    corrector = _DiscontinuityCorrector()
    for packet in container.demux():
        if packet.dts is not None and isinstance(packet.stream, av.VideoStream | av.AudioStream):
            offset = round(corrector.update_offset(packet, packet.dts) / packet.time_base)
            packet.dts += offset
            packet.pts = None if packet.pts is None else packet.pts + offset
        yield packet


class _DiscontinuityCorrector:
    """The first stream to reach a jump measures it. The others reuse its offset to stay in sync."""

    def __init__(self) -> None:
        self._latest_offset = Fraction(0)
        # Both are in seconds, by stream index.
        self._offsets: dict[int, Fraction] = {}
        self._end_times: dict[int, Fraction] = {}

    def update_offset(self, packet: av.Packet, dts: int) -> Fraction:
        """Return the seconds to add to the timestamps of `packet`."""
        stream_index, time_base = packet.stream_index, to_fraction(packet.time_base)
        raw_time, duration = dts * time_base, (packet.duration or 0) * time_base
        offset = self._offsets.setdefault(stream_index, self._latest_offset)
        expected_time = self._end_times.get(stream_index, raw_time + offset)
        jump = raw_time + offset - expected_time
        if not -_MAX_BACKWARD_JUMP - duration <= jump <= _MAX_FORWARD_JUMP:
            is_new_backward_jump = offset == self._latest_offset and jump < 0
            if is_new_backward_jump or not self._fits_latest_offset(stream_index, raw_time):
                self._latest_offset = expected_time - raw_time
            offset = self._offsets[stream_index] = self._latest_offset
        self._end_times[stream_index] = raw_time + offset + duration
        return offset

    def _fits_latest_offset(self, stream_index: int, raw_time: Fraction) -> bool:
        """Return whether an offset that another stream measured also explains `raw_time`."""
        earliest = self._end_times[stream_index] - _MAX_INTERLEAVE_DELAY
        latest = max(self._end_times.values()) + _MAX_INTERLEAVE_DELAY
        return len(self._end_times) > 1 and earliest <= raw_time + self._latest_offset <= latest


def to_fraction(ratio: av.AVRational | Fraction | int) -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator)
