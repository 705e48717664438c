"""Detection of truncated and corrupt video files."""

import numpy as np
import pytest
from support.video_files import write_clip

from daaf.errors import InputError
from daaf.io.video.clips import VideoClip

NOISE = np.random.default_rng(0).integers(0, 255, (100, 48, 64), np.uint8)
CODEC_BY_SUFFIX = {
    "avi": "mpeg4",
    "flv": "flv",
    "mkv": "mpeg4",
    "mxf": "mpeg2video",
    "nut": "mpeg4",
    "wmv": "wmv2",
}


def count_frames(path):
    return sum(1 for _ in VideoClip(path, is_thermal=True).iter_frames())


def zero_block(data, offset, size=4096):
    return data[:offset] + bytes(size) + data[offset + size :]


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_truncated_file_is_rejected(tmp_path, suffix):
    path = write_clip(tmp_path / f"a.{suffix}", NOISE[:60])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="truncated"):
        count_frames(path)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
def test_random_corruption_gives_frames_or_an_input_error(tmp_path, suffix):
    ramp = np.tile(np.arange(0, 256, 4, dtype=np.uint8), (48, 1))
    path = write_clip(tmp_path / f"a.{suffix}", [ramp + index for index in range(8)])
    original, rng, rejected_count = path.read_bytes(), np.random.default_rng(0), 0
    for _ in range(40):
        data = np.frombuffer(original, np.uint8).copy()
        data[rng.integers(0, len(data), 12)] = rng.integers(0, 256, 12)
        path.write_bytes(data)
        try:
            frames = VideoClip(path, is_thermal=False).iter_frames()
            assert all(frame.load().size for frame in frames)
        except InputError:
            rejected_count += 1
    assert rejected_count


@pytest.mark.parametrize("suffix", CODEC_BY_SUFFIX)
def test_lost_frames_are_an_error(tmp_path, suffix):
    path = write_clip(tmp_path / f"a.{suffix}", NOISE, 25, CODEC_BY_SUFFIX[suffix])
    assert count_frames(path) == 100
    original = path.read_bytes()
    for fraction in (0.3, 0.5, 0.7):
        offset = int(len(original) * fraction)
        path.write_bytes(zero_block(original, offset))
        with pytest.raises(InputError, match=r"damaged|truncated"):
            count_frames(path)
        if suffix != "nut":  # NUT does not store its duration.
            path.write_bytes(original[:offset])
            with pytest.raises(InputError, match=r"damaged|truncated"):
                count_frames(path)


def test_corruption_inside_a_large_wmv_packet_is_detected(tmp_path):
    path = write_clip(tmp_path / "a.wmv", NOISE, 25, "wmv2", muxer_options={"packet_size": "32000"})
    assert count_frames(path) == 100
    path.write_bytes(zero_block(path.read_bytes(), 40000))
    with pytest.raises(InputError, match="lost at byte"):
        count_frames(path)


@pytest.mark.parametrize("suffix", ["wmv", "mkv", "flv", "nut", "avi"])
def test_frames_dropped_by_the_camera_are_not_an_error(tmp_path, suffix):
    path = write_clip(
        tmp_path / f"a.{suffix}",
        NOISE,
        25,
        CODEC_BY_SUFFIX[suffix],
        timestamps_ms=[40 * index for index in range(130) if index % 13 < 10],
        audio_codec="mp3",
        audio_rate=44100,
    )
    assert count_frames(path) == 100
