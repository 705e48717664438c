"""Writing and reading of small video files for tests."""

from fractions import Fraction

import av
import numpy as np
from av.video.reformatter import Interpolation

_TONE_SAMPLE_RATE = 48000
_TONE_START_TIME = 0.5
_SAMPLES_PER_AUDIO_FRAME = 960
_AUDIBLE_AMPLITUDE = 0.2
_EXACT_ROUNDING = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


def write_clip(
    path,
    frames,
    rate=30,
    codec="libx264",
    pixel_format="yuv420p",
    *,
    timestamps_ms=None,
    audio_codec=None,
    audio_rate=48000,
    audio_seconds=None,
    configure_stream=None,
    muxer_options=None,
):
    """Encode `frames` (RGB, uint8 gray or uint16 gray) at `rate` per second, and return `path`.

    With `audio_codec`, the file has a track that is silent for 0.5 s and then plays a tone.
    `configure_stream` is called with the video stream before the first frame is encoded.
    """
    options = {"crf": "8", "preset": "veryfast"} if codec == "libx264" else {}
    time_base = Fraction(1, 1000) if timestamps_ms else 1 / Fraction(rate)
    with av.open(str(path), "w", container_options=muxer_options or {}) as output:
        stream = output.add_stream(codec, rate, options, time_base=time_base)
        context = stream.codec_context
        context.height, context.width = frames[0].shape[:2]
        context.pix_fmt, context.time_base = pixel_format, time_base
        if configure_stream:
            configure_stream(stream)
        if audio_codec:
            audio_stream = output.add_stream(audio_codec, audio_rate, layout="mono", bit_rate=32000)
        for index, pixels in enumerate(frames):
            gray_format = "gray16le" if pixels.dtype == np.uint16 else "gray"
            default_range = "MPEG" if "yuv4" in pixel_format else "JPEG"
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24" if pixels.ndim == 3 else gray_format)
            frame = frame.reformat(
                format=pixel_format,
                dst_colorspace="ITU709" if context.colorspace == 1 else None,
                dst_color_range=context.color_range or default_range,
            )
            frame.pts = timestamps_ms[index] if timestamps_ms else index
            frame.time_base = time_base
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
        if audio_codec:
            _write_tone(output, audio_stream, audio_seconds or len(frames) / rate)
    return path


def _write_tone(output, stream, seconds):
    times = np.arange(int(_TONE_SAMPLE_RATE * seconds)) / _TONE_SAMPLE_RATE
    tone = (12000 * np.sin(2 * np.pi * 440 * times) * (times >= _TONE_START_TIME)).astype(np.int16)
    for start in range(0, len(tone), _SAMPLES_PER_AUDIO_FRAME):
        samples = tone[None, start : start + _SAMPLES_PER_AUDIO_FRAME]
        frame = av.AudioFrame.from_ndarray(samples, "s16", "mono")
        frame.rate, frame.time_base = _TONE_SAMPLE_RATE, Fraction(1, _TONE_SAMPLE_RATE)
        frame.pts = start
        output.mux(stream.encode(frame))
    output.mux(stream.encode())


def read_clip(path):
    """Return the frames as one NxHxWx3 int16 RGB array, and their times in seconds."""
    with av.open(str(path)) as container:
        frames = list(container.decode(video=0))
    pixels = [frame.to_ndarray(format="rgb24", interpolation=_EXACT_ROUNDING) for frame in frames]
    return np.array(pixels, np.int16), [frame.time for frame in frames]


def read_audio_frames(path):
    with av.open(str(path)) as container:
        return list(container.decode(audio=0))


def is_audible(audio_frame):
    return np.abs(audio_frame.to_ndarray()).max() > _AUDIBLE_AMPLITUDE


def read_audio_timing(path):
    """Return the times, in seconds, at which the tone starts and the audio ends."""
    frames = read_audio_frames(path)
    first_audible = next(filter(is_audible, frames))
    sample_index = np.argmax(np.abs(first_audible.to_ndarray()[0]) > _AUDIBLE_AMPLITUDE)
    onset_time = first_audible.time + sample_index / first_audible.rate
    return onset_time, frames[-1].time + frames[-1].samples / frames[-1].rate
