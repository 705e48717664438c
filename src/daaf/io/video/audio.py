"""Copying or transcoding of a clip's audio into the output video."""

from collections.abc import Iterator
from fractions import Fraction

import av
from av.container import InputContainer, OutputContainer

from daaf.errors import InputError
from daaf.io.video.timestamps import iter_packets, to_fraction

_MIN_MP3_SAMPLE_RATE = 16000  # MP4 cannot store MP3 at a lower rate.
_AAC_SAMPLE_RATES = (8000, 16000, 22050, 24000, 32000, 44100, 48000)
# Seconds before time 0 that are kept, because a decoder needs them. Players skip them.
_PREROLL = Fraction(1, 20)


class AudioWriter:
    """Writes the first decodable audio track, if any: AAC and MP3 unchanged, others as AAC.

    Args:
        source: A container that only this object reads.
        output: The container to add the track to.
        start_time: The time in `source`, in seconds, that becomes time 0 in `output`.
    """

    def __init__(
        self, source: InputContainer, output: OutputContainer, start_time: Fraction
    ) -> None:
        self._source, self._output, self._start_time = source, output, start_time
        self._written_time = Fraction(0)
        self._encoder: av.AudioStream | None = None
        # Each step of this generator writes one packet or frame, and yields its end time.
        self._write_steps: Iterator[Fraction] = iter(())

        # Phones add spatial audio tracks that FFmpeg cannot decode, beside a regular one.
        stream = next((s for s in source.streams.audio if s.codec_context is not None), None)
        if stream is None:
            return
        packets = (packet for packet in iter_packets(source) if packet.stream is stream)
        codec, sample_rate = stream.codec_context.codec.canonical_name, stream.codec_context.rate
        if codec == "aac" or (codec == "mp3" and sample_rate >= _MIN_MP3_SAMPLE_RATE):
            self._write_steps = self._copy_packets(packets, output.add_stream_from_template(stream))
        else:
            output_rate = sample_rate if sample_rate in _AAC_SAMPLE_RATES else 48000
            layout = "mono" if stream.codec_context.channels == 1 else "stereo"
            self._encoder = output.add_stream("aac", output_rate, layout=layout)
            frames = (frame for packet in packets for frame in stream.decode(packet))
            self._write_steps = self._transcode_frames(frames, self._encoder)

    def skip_interval(self, duration: Fraction) -> None:
        """Drop the next `duration` seconds of the source."""
        self._start_time += duration

    def write_until(self, output_time: Fraction | float) -> None:
        """Write audio up to `output_time` seconds, or to the end of the source."""
        try:
            while self._written_time < output_time:
                if (end_time := next(self._write_steps, None)) is None:
                    return
                self._written_time = end_time
        except av.InvalidDataError as error:
            path, seconds = self._source.name, float(self._written_time)
            raise InputError(
                t"{path}: the audio is damaged at {seconds:.2f} s", code="audio_damaged"
            ) from error

    def flush(self) -> None:
        if self._encoder:
            self._output.mux(self._encoder.encode(None))

    def _copy_packets(
        self, packets: Iterator[av.Packet], output_stream: av.AudioStream
    ) -> Iterator[Fraction]:
        previous_midpoint = None  # A packet that starts before this lies in a skipped interval.
        for packet in packets:
            if packet.pts is None:
                continue
            time_base, duration = to_fraction(packet.time_base), packet.duration or 0
            pts = packet.pts - round(self._start_time / time_base)
            end_time = (pts + duration) * time_base
            if end_time > -_PREROLL and (previous_midpoint is None or pts > previous_midpoint):
                previous_midpoint = pts + duration // 2
                packet.stream, packet.pts, packet.dts = output_stream, pts, pts
                self._output.mux(packet)
                yield end_time

    def _transcode_frames(
        self, frames: Iterator[av.AudioFrame], encoder: av.AudioStream
    ) -> Iterator[Fraction]:
        end_time, previous_format, codec = Fraction(0), None, encoder.codec_context
        for frame in frames:
            frame_time = end_time
            if frame.pts is not None:
                frame_time = frame.pts * to_fraction(frame.time_base or 0) - self._start_time
            if frame_time < end_time - _PREROLL:
                continue
            # Rounded timestamps can overlap, and the encoder rejects decreasing ones.
            end_time = max(frame_time, end_time) if end_time else frame_time
            # The encoder's built-in resampler fails if the format changes within the stream.
            frame_format = frame.format.name, frame.layout.name, frame.rate
            if frame_format != previous_format:
                resampler = av.AudioResampler("fltp", codec.layout, codec.rate)
                previous_format = frame_format
            frame.pts = None
            for resampled in resampler.resample(frame):
                resampled.pts = round(end_time * resampled.rate)
                resampled.time_base = Fraction(1, resampled.rate)
                self._output.mux(encoder.encode(resampled))
                end_time += Fraction(resampled.samples, resampled.rate)
            yield end_time
