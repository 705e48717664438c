"""Clips with thermal gaps, timestamp discontinuities and unusual audio."""

import numpy as np
import pytest
from support.video_files import (
    is_audible,
    read_audio_frames,
    read_audio_timing,
    read_clip,
    write_clip,
)

from daaf.jobs.video import fuse_video

DARK = np.full((48, 64, 3), 20, np.uint8)
HOT = np.pad(np.full((16, 16), 230, np.uint8), ((16, 16), (24, 24)), constant_values=40)
TIMESTAMPS_WITH_GAP = [*range(0, 1000, 200), *range(5000, 6000, 200)]


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_thermal_gap_shows_only_the_visible_clip(fuser, tmp_path, suffix):
    infrared = write_clip(
        tmp_path / f"ir.{suffix}", [HOT] * 10, 5, timestamps_ms=TIMESTAMPS_WITH_GAP
    )
    visible = write_clip(tmp_path / "vi.mp4", [DARK] * 30, 5)
    report = fuse_video(fuser, infrared, visible, tmp_path / "out.mp4")
    shows_hot_square = read_clip(tmp_path / "out.mp4")[0][:, 24, 32].mean(axis=1) > 110
    assert shows_hot_square.tolist() == [not 6 <= index < 25 for index in range(30)]
    assert "the infrared clip has a gap from 1.00 s to 5.00 s" in report.notes
    assert report.notes[-1].startswith("19 frames have no infrared")


@pytest.mark.parametrize("audio_codec", ["aac", "pcm_s16le"])
def test_crop_removes_a_gap_from_video_and_audio(fuser, tmp_path, audio_codec):
    infrared = write_clip(tmp_path / "ir.mp4", [HOT] * 10, 5, timestamps_ms=TIMESTAMPS_WITH_GAP)
    visible = write_clip(tmp_path / "vi.mov", [DARK] * 30, 5, audio_codec=audio_codec)
    fuse_video(fuser.with_settings(crop=True), infrared, visible, tmp_path / "out.mp4")
    assert read_clip(tmp_path / "out.mp4")[1] == pytest.approx(np.arange(11) / 5)
    assert read_audio_timing(tmp_path / "out.mp4") == pytest.approx((0.5, 2.2), abs=0.06)


@pytest.mark.parametrize(
    ("suffix", "video_codec", "audio_codec"),
    [
        ("wmv", "wmv2", "wmav2"),
        ("flv", "flv", "aac"),
        ("avi", "mpeg4", "mp3"),
        ("mkv", "mpeg4", "aac"),
    ],
)
def test_audio_may_be_longer_than_the_video(fuser, tmp_path, suffix, video_codec, audio_codec):
    infrared = write_clip(tmp_path / "ir.mp4", [HOT] * 10, 10)
    visible = tmp_path / f"vi.{suffix}"
    write_clip(visible, [DARK] * 10, 10, video_codec, audio_codec=audio_codec, audio_seconds=3)
    assert fuse_video(fuser, infrared, visible, tmp_path / "out.mp4").frames == 10
    assert read_audio_timing(tmp_path / "out.mp4")[1] == pytest.approx(3, abs=0.15)


@pytest.mark.parametrize(
    ("audio_codec", "second_rate"), [("aac", 48000), ("mp2", 48000), ("mp2", 32000)]
)
@pytest.mark.parametrize("start_times", [(0, 600), (600, 0), (5, 5)])
def test_discontinuity_is_removed(fuser, tmp_path, start_times, audio_codec, second_rate):
    def encode_segment(start_time, audio_rate):
        return write_clip(
            tmp_path / "segment.ts",
            [DARK] * 10,
            10,
            audio_codec=audio_codec,
            audio_rate=audio_rate,
            muxer_options={"output_ts_offset": str(start_time + 1)},
        ).read_bytes()

    visible, output = tmp_path / "vi.ts", tmp_path / "out.mp4"
    segments = map(encode_segment, start_times, (48000, second_rate), strict=True)
    visible.write_bytes(b"".join(segments))
    infrared = write_clip(tmp_path / "ir.mp4", [HOT] * 20, 10)
    assert fuse_video(fuser, infrared, visible, output).notes == []
    assert read_clip(output)[1] == pytest.approx(np.arange(20) / 10, abs=0.05)
    audio_frames = read_audio_frames(output)
    assert sum(frame.samples / frame.rate for frame in audio_frames) == pytest.approx(2, abs=0.1)
    second_onset = min(f.time for f in audio_frames if f.time > 1.2 and is_audible(f))
    assert second_onset == pytest.approx(1.5, abs=0.07)


@pytest.mark.parametrize("output_suffix", ["mp4", "mov"])
@pytest.mark.parametrize("audio_rate", [8000, 11025, 12000, 16000])
def test_mp3_with_a_low_sample_rate_is_kept(fuser, tmp_path, audio_rate, output_suffix):
    clip = write_clip(tmp_path / "a.mkv", [DARK] * 10, 10, audio_codec="mp3", audio_rate=audio_rate)
    output = tmp_path / f"out.{output_suffix}"
    fuse_video(fuser, clip, clip, output)
    assert read_audio_timing(output) == (pytest.approx(0.5, abs=0.03), pytest.approx(1, abs=0.15))
