import signal
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from support.commands import build_file_size_limit
from support.video_files import read_audio_timing, read_clip, write_clip

from daaf.errors import AlignmentError, InputError, OutputError
from daaf.io import write_image
from daaf.jobs.video import Interrupted, fuse_video
from daaf.synthetic.demo import night_scene

DARK = np.full((48, 64, 3), 20, np.uint8)
HOT = np.pad(np.full((16, 16), 230, np.uint8), ((16, 16), (24, 24)), constant_values=40)


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out.mp4"


@pytest.fixture
def write_inputs(tmp_path):
    """A function that writes a thermal and a visible clip. `options` apply to the visible one."""

    def write_clip_pair(thermal_count=30, visible_count=30, suffix="mp4", rate=30, **options):
        infrared = write_clip(tmp_path / "ir.mp4", [HOT] * thermal_count, rate)
        visible = write_clip(tmp_path / f"vi.{suffix}", [DARK] * visible_count, rate, **options)
        return infrared, visible

    return write_clip_pair


@pytest.mark.parametrize("rate", [22, Fraction(30000, 1001)])
def test_output_is_browser_compatible_h264_with_every_frame(fuser, write_inputs, output, rate):
    (infrared, visible), progress_calls = write_inputs(rate=rate), []
    report = fuse_video(
        fuser, infrared, visible, output, progress=lambda *args: progress_calls.append(args)
    )
    assert (report.frames, report.notes, progress_calls[-1]) == (30, [], (30, 30))
    with av.open(str(output)) as container:
        stream = container.streams.video[0]
        codec = stream.codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
        assert codec.profile == "Constrained Baseline"
        assert (stream.frames, stream.average_rate) == (30, rate)
        assert (codec.color_range, codec.colorspace, codec.color_primaries) == (1, 6, 1)
    data = output.read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")
    assert read_clip(output)[1] == read_clip(visible)[1]


@pytest.mark.parametrize("width", [64, 1280])
def test_colors_are_preserved(fuser, tmp_path, width):
    rgb = np.full((32, width, 3), (200, 40, 90), np.uint8)
    infrared = write_clip(tmp_path / "ir.mp4", [rgb[..., 0].copy()])
    visible = write_clip(tmp_path / "vi.mkv", [rgb], codec="ffv1", pixel_format="bgr0")
    fuse_video(fuser.with_settings(thermal=0, brighten=0), infrared, visible, tmp_path / "out.mkv")
    assert np.abs(read_clip(tmp_path / "out.mkv")[0] - rgb).max() <= 3


def test_variable_timing_and_pixel_aspect_ratio_are_kept(fuser, write_inputs, output):
    timestamps_ms = [0, 30, 100, 110, 400, 433]

    def set_aspect_ratio(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    inputs = write_inputs(
        visible_count=6, timestamps_ms=timestamps_ms, configure_stream=set_aspect_ratio
    )
    fuse_video(fuser, *inputs, output)
    assert read_clip(output)[1] == pytest.approx(np.divide(timestamps_ms, 1000))
    with av.open(str(output)) as container:
        assert container.streams.video[0].sample_aspect_ratio == Fraction(4, 3)


@pytest.mark.parametrize(
    ("suffix", "audio_codec"),
    [("mp4", "aac"), ("ts", "aac"), ("mp4", "mp3"), ("mov", "pcm_s16le"), ("mkv", "libopus")],
)
def test_audio_stays_synchronized(fuser, write_inputs, output, suffix, audio_codec):
    fuse_video(fuser, *write_inputs(suffix=suffix, audio_codec=audio_codec), output)
    onset_time, end_time = read_audio_timing(output)
    assert onset_time - read_clip(output)[1][0] == pytest.approx(0.5, abs=0.01)
    assert end_time == pytest.approx(1, abs=0.05)


def test_frames_outside_the_thermal_clip_show_only_the_visible_clip(fuser, write_inputs, output):
    report = fuse_video(fuser, *write_inputs(thermal_count=9), output, offset=0.3)
    shows_hot_square = read_clip(output)[0][:, 24, 32].mean(axis=1) > 110
    assert shows_hot_square.tolist() == [7 <= index <= 20 for index in range(30)]
    assert "infrared 0.30 s, visible 1.00 s" in report.notes[0]
    assert report.notes[1].startswith("16 frames have no infrared")


@pytest.mark.parametrize(("suffix", "audio_codec"), [("mp4", "aac"), ("mov", "pcm_s16le")])
def test_crop_keeps_only_the_temporal_overlap(fuser, write_inputs, output, suffix, audio_codec):
    inputs = write_inputs(thermal_count=9, suffix=suffix, audio_codec=audio_codec)
    assert fuse_video(fuser.with_settings(crop=True), *inputs, output, offset=0.3).frames == 14
    onset_time, end_time = read_audio_timing(output)
    assert read_clip(output)[1][0] == 0
    assert onset_time == pytest.approx(0.5 - 7 / 30, abs=0.01)
    assert end_time == pytest.approx(14 / 30, abs=0.05)


@pytest.mark.parametrize("thermal_count", [29, 60])
def test_different_lengths_give_a_note(fuser, write_inputs, output, thermal_count):
    report = fuse_video(fuser, *write_inputs(thermal_count), output)
    assert report.frames == 30
    assert report.notes == [
        f"the lengths differ: infrared {thermal_count / 30:.2f} s, visible 1.00 s"
    ]


def test_directories_of_16_bit_frames_are_padded_and_naturally_sorted(fuser, tmp_path, output):
    (tmp_path / "ir").mkdir()
    for index in range(12):
        counts = np.tile(7000 + 9 * np.arange(51, dtype=np.uint16), (37, 1))
        counts[10:20, 4 * index : 4 * index + 4] = 9000  # The marker's position encodes the index.
        cv2.imwrite(str(tmp_path / f"ir/f{index}.png"), counts)
        write_image(tmp_path / f"vi/f{index}.jpg", DARK[:37, :51])
    (tmp_path / "ir/f5.png").unlink()
    report = fuse_video(fuser, tmp_path / "ir", tmp_path / "vi", output, fps=8)
    frames, times = read_clip(output)
    assert frames.shape == (12, 38, 52, 3)
    assert times == [index / 8 for index in range(12)]
    thermal_indices = (frames[:, 15, :, 1] - frames[:, 30, :, 1]).argmax(axis=1) // 4
    assert thermal_indices[:8].tolist() == [0, 1, 2, 3, 4, 4, 6, 7]
    assert "f5.jpg" in report.notes[0]
    assert "52x38" in report.notes[1]


def test_compare_with_filenames_that_resemble_urls(fuser, write_inputs, tmp_path, monkeypatch):
    infrared, visible = write_inputs(thermal_count=3, visible_count=12)
    monkeypatch.chdir(tmp_path)
    fuse_video(fuser, infrared.rename("12:30 夜.mp4"), visible, "a:100%d.mp4", compare=True)
    frames = read_clip(tmp_path / "a:100%d.mp4")[0]
    assert frames.shape == (12, 48, 192, 3)
    assert frames[[0, 0, -1], 24, [32, 96, 32], 1] == pytest.approx([230, 20, 0], abs=3)


def test_first_successful_registration_applies_to_all_frames(fuser, tmp_path, output):
    scene = night_scene(320, 240)
    black = np.zeros_like(scene.visible)
    infrared = write_clip(tmp_path / "ir.mp4", [scene.clean_infrared[20:212, 40:296].copy()] * 18)
    visible = write_clip(tmp_path / "vi.mp4", [black] * 15 + [scene.visible] + [black] * 2)
    assert fuse_video(fuser, infrared, visible, output).frames == 18
    people_mask = scene.clean_infrared > 200
    people_mask[:, :60] = people_mask[:, 270:] = False  # The thermal image fades at its borders.
    assert read_clip(output)[0][[0, -1]][:, people_mask].mean() > 150
    black_clip = write_clip(tmp_path / "black.mp4", [black] * 3)
    with pytest.raises(AlignmentError):
        fuse_video(fuser, infrared, black_clip, tmp_path / "unregistered.mp4")


def test_sigint_leaves_a_playable_file(fuser, write_inputs, output):
    def interrupt_repeatedly(frame_count, _total_count):
        if frame_count == 20:
            for _ in range(3):
                signal.raise_signal(signal.SIGINT)

    inputs = write_inputs(audio_codec="aac")
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(Interrupted, match="first 20 frames"):
            fuse_video(fuser, *inputs, output, progress=interrupt_repeatedly)
    finally:
        assert signal.signal(signal.SIGINT, previous_handler) is signal.default_int_handler
    assert len(read_clip(output)[0]) == 20
    assert read_audio_timing(output)[1] == pytest.approx(20 / 30, abs=0.05)


@pytest.mark.parametrize("frame_count", [3, 150])
def test_full_disk_gives_one_error_line_and_no_file(run_daaf, tmp_path, output, frame_count):
    pytest.importorskip("resource")
    noise = np.random.default_rng(0).integers(0, 255, (frame_count, 64, 96), np.uint8)
    clip = write_clip(tmp_path / "a.mp4", noise)
    result = run_daaf("fuse", clip, clip, "-o", output, setup=build_file_size_limit(5000))
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1] == f"daaf: cannot write {output}: File too large"
    assert list(tmp_path.iterdir()) == [clip]


def test_truncated_short_avi_leaves_no_output(fuser, tmp_path, output):
    noise = np.random.default_rng(0).integers(0, 255, (25, 48, 64), np.uint8)
    path = write_clip(tmp_path / "a.avi", noise, 25, "mjpeg", "yuvj420p")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 7 // 10])
    with pytest.raises(InputError, match=r"truncated: it ends at 0\.\d+ s of 1\.00 s"):
        fuse_video(fuser, path, path, output)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("options", "expected_code"),
    [
        ({"offset": 5}, "no_temporal_overlap"),
        ({"offset": np.nan}, "invalid_offset"),
        ({"fps": 9}, "fps_not_applicable"),
    ],
)
def test_invalid_options_are_rejected(fuser, write_inputs, output, options, expected_code):
    with pytest.raises(InputError) as raised:
        fuse_video(fuser, *write_inputs(), output, **options)
    assert raised.value.code == expected_code
    assert raised.value.values["parameter"] in options
    assert not output.exists()


def test_existing_output_is_replaced_only_with_overwrite(fuser, write_inputs, run_daaf, output):
    inputs = write_inputs(3, 3)
    output.write_text("old")
    with pytest.raises(OutputError, match="exists"):
        fuse_video(fuser, *inputs, output)
    assert output.read_text() == "old"
    fuse_video(fuser, *inputs, output, overwrite=True)
    assert len(read_clip(output)[0]) == 3
    assert run_daaf("fuse", *write_inputs(2, 2), "-o", output, "--overwrite").returncode == 0
    assert len(read_clip(output)[0]) == 2


def test_invalid_outputs_and_swapped_clips_are_rejected(fuser, tmp_path, output):
    scene = night_scene(192, 144)
    infrared = write_clip(tmp_path / "ir.mp4", [scene.infrared])
    visible = write_clip(tmp_path / "vi.mp4", [scene.visible])
    with pytest.raises(OutputError, match="is an input"):
        fuse_video(fuser, infrared, visible, visible, overwrite=True)
    with pytest.raises(OutputError, match="must end in"):
        fuse_video(fuser, infrared, visible, tmp_path / "out.webm")
    with pytest.raises(InputError, match="swapped"):
        fuse_video(fuser, visible, infrared, output)
    assert len(list(tmp_path.iterdir())) == 2
