"""Decoding of pixel formats, orientations and timestamps."""

from fractions import Fraction

import av
import numpy as np
import pytest
from support.video_files import write_clip

from daaf.errors import InputError
from daaf.io.video.clips import VideoClip
from daaf.io.video.synchronization import SynchronizedClips

RAMP = np.tile(np.arange(0, 256, 4, dtype=np.uint8), (48, 1))


def read_first_frame(path, is_thermal=False):
    return next(VideoClip(path, is_thermal).iter_frames()).load()


def create_tag_setter(**tags):
    return lambda stream: [setattr(stream.codec_context, *tag) for tag in tags.items()]


@pytest.mark.parametrize(
    "tags", [{}, {"colorspace": 1}, {"color_range": 2}, {"colorspace": 1, "color_range": 2}]
)
def test_color_tags_are_applied(tmp_path, tags):
    rgb = np.full((48, 64, 3), (200, 40, 90), np.uint8)
    path = write_clip(tmp_path / "a.mp4", [rgb], configure_stream=create_tag_setter(**tags))
    assert np.abs(read_first_frame(path).astype(int) - rgb).max() <= 2


@pytest.mark.parametrize(
    ("filename", "codec", "pixel_format"),
    [
        ("a.mp4", "libx264", "yuv420p"),
        ("a.mkv", "ffv1", "gray"),
        ("a.avi", "mjpeg", "yuvj422p"),
        ("a.avi", "rawvideo", "yuyv422"),
        ("a.webm", "libvpx-vp9", "yuv420p"),
    ],
)
def test_8_bit_thermal_is_full_range(tmp_path, filename, codec, pixel_format):
    path = write_clip(
        tmp_path / filename,
        [RAMP] * 2,
        codec=codec,
        pixel_format=pixel_format,
        configure_stream=create_tag_setter(color_range=1) if pixel_format == "yuyv422" else None,
    )
    pixels = read_first_frame(path, is_thermal=True)
    plane = pixels if pixels.ndim == 2 else pixels[..., 1]
    assert np.abs(plane.astype(int) - RAMP).mean() < 1.5


@pytest.mark.parametrize(
    ("filename", "codec", "pixel_format"),
    [("a.mkv", "ffv1", "gray16le"), ("a.mov", "png", "gray16be")],
)
def test_16_bit_thermal_keeps_its_counts(tmp_path, filename, codec, pixel_format):
    counts = (7000 + RAMP.astype(np.uint16))[:, :50].copy()
    path = write_clip(tmp_path / filename, [counts], codec=codec, pixel_format=pixel_format)
    assert np.array_equal(read_first_frame(path, is_thermal=True), counts)


def test_10_bit_thermal_keeps_its_depth(tmp_path):
    narrow_ramp = np.tile(np.linspace(30000, 34000, 64).astype(np.uint16), (48, 1))
    path = write_clip(tmp_path / "a.mkv", [narrow_ramp], codec="ffv1", pixel_format="yuv420p10le")
    assert len(np.unique(read_first_frame(path, is_thermal=True))) > 45  # 8 bits would give 14.


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("quarter_turns", range(4))
def test_display_matrix_is_applied(tmp_path, quarter_turns, is_mirrored):
    stored = np.zeros((48, 64), np.uint8)
    stored[:16, :32] = 200

    def set_rotation(stream):
        stream.set_display_rotation(90 * quarter_turns, is_mirrored)

    path = write_clip(tmp_path / "a.mp4", [stored], configure_stream=set_rotation)
    expected = np.rot90(stored, quarter_turns)[:, :: -1 if is_mirrored else 1]
    assert np.array_equal(read_first_frame(path, is_thermal=True) > 100, expected > 100)


@pytest.mark.parametrize("suffix", ["mp4", "avi", "ts", "mkv", "h264"])
def test_times_start_at_zero_and_are_uniform(tmp_path, suffix):
    path = write_clip(tmp_path / f"a.{suffix}", [RAMP + index for index in range(12)], rate=25)
    times = [frame.time for frame in VideoClip(path, is_thermal=True).iter_frames()]
    assert times == [Fraction(index, 25) for index in range(12)]


@pytest.mark.parametrize(("rate", "offset"), [(9, 0), (60, 0), (25, 0.4), (25, -0.4)])
def test_frames_are_matched_by_time(tmp_path, rate, offset):
    infrared = write_clip(tmp_path / "ir.mp4", [RAMP] * rate, rate)
    visible = write_clip(tmp_path / "vi.mp4", [RAMP] * 30)
    pairs = list(SynchronizedClips(infrared, visible, Fraction(offset), None).iter_pairs())
    assert len(pairs) == 30
    for thermal_frame, visible_frame in pairs:
        expected_time = float(visible_frame.time - offset)
        if 0 <= expected_time <= 1 - 1 / rate:
            assert abs(thermal_frame.time - expected_time) <= 0.5001 / rate
        elif not -0.11 < expected_time < 1.11:
            assert thermal_frame is None


@pytest.mark.parametrize(
    ("rate", "frame_count", "timestamps_ms"),
    [(Fraction(1, 2), 3, None), (10, 37, [0, 100, 200, 650, *range(750, 4000, 100)])],
    ids=["slow camera", "shutter calibration"],
)
def test_regular_pauses_are_not_gaps(tmp_path, rate, frame_count, timestamps_ms):
    frames = [RAMP] * frame_count
    infrared = write_clip(tmp_path / "ir.mp4", frames, rate, timestamps_ms=timestamps_ms)
    visible = write_clip(tmp_path / "vi.mp4", [RAMP] * 40, 10)
    pairs = list(SynchronizedClips(infrared, visible, Fraction(0), None).iter_pairs())
    assert len(pairs) == 40 and all(thermal_frame for thermal_frame, _ in pairs)


def test_playlist_with_a_video_suffix_is_rejected(tmp_path):
    write_clip(tmp_path / "other.mp4", [RAMP])
    path = tmp_path / "list.mp4"
    path.write_text("ffconcat version 1.0\nfile other.mp4\n")
    with av.open(str(path)) as unrestricted:
        assert unrestricted.format.name == "concat"
    with pytest.raises(InputError, match="not a video"):
        VideoClip(path, is_thermal=False)


def test_oversized_frame_is_rejected_from_the_header(tmp_path):
    path = tmp_path / "a.y4m"
    path.write_bytes(b"YUV4MPEG2 W12000 H9000 F25:1 C420\nFRAME\n")
    with pytest.raises(InputError, match="12000x9000 exceeds"):
        VideoClip(path, is_thermal=False)
