"""Split clips, directories of clips, and TIFF stacks."""

import sys

import numpy as np
import pytest
import tifffile
from support.video_files import read_audio_timing, read_clip, write_clip

from daaf.cli import main
from daaf.errors import InputError
from daaf.io.video.writer import VideoWriter
from daaf.jobs.clips import fuse_clips
from daaf.jobs.video import fuse_video

HOT = np.pad(np.full((16, 16), 230, np.uint8), ((16, 16), (8, 40)), constant_values=40)
HOT_RGB = np.dstack([HOT] * 3)
RED = np.full((48, 64, 3), (90, 20, 20), np.uint8)
FRAME_BY_THERMAL_SIDE = {
    "left": np.hstack([HOT_RGB, RED]),
    "right": np.hstack([RED, RED[:, :1] * 0, HOT_RGB]),  # With an odd middle column.
    "top": np.vstack([HOT_RGB, RED]),
    "bottom": np.vstack([RED, HOT_RGB]),
}
LOSSLESS = {"codec": "ffv1", "pixel_format": "bgr0"}


@pytest.fixture
def run_fuse(tmp_path, monkeypatch, capsys):
    """A function that runs `daaf fuse` in `tmp_path`, and returns its exit code and output."""

    def run_command(arguments):
        monkeypatch.setattr(sys, "argv", ["daaf", "fuse", *arguments.split()])
        with pytest.raises(SystemExit) as raised:
            main()
        return raised.value.code, "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    return run_command


@pytest.fixture
def directories(tmp_path):
    """The thermal and visible directories, with the pairs a and b; and the output directory."""
    for label, frame in (("ir", HOT), ("vi", RED)):
        (tmp_path / label).mkdir()
        for name in "ab":
            write_clip(tmp_path / label / f"{name}_{label}.mov", [frame] * 3)
    return tmp_path / "ir", tmp_path / "vi", tmp_path / "out"


@pytest.mark.parametrize("side", FRAME_BY_THERMAL_SIDE)
def test_split_clip_equals_its_halves_as_two_clips(fuser, tmp_path, side):
    combined = write_clip(tmp_path / "both.mkv", [FRAME_BY_THERMAL_SIDE[side]] * 3, **LOSSLESS)
    infrared = write_clip(tmp_path / "ir.mkv", [HOT_RGB] * 3, **LOSSLESS)
    visible = write_clip(tmp_path / "vi.mkv", [RED] * 3, **LOSSLESS)
    fuse_video(fuser, combined, None, tmp_path / "split.mp4", split=side)
    fuse_video(fuser, infrared, visible, tmp_path / "two.mp4")
    assert np.array_equal(read_clip(tmp_path / "split.mp4")[0], read_clip(tmp_path / "two.mp4")[0])


def test_command_splits_a_clip_and_keeps_its_audio(run_fuse, tmp_path):
    write_clip(tmp_path / "both.mp4", [FRAME_BY_THERMAL_SIDE["left"]] * 5, 5, audio_codec="aac")
    assert run_fuse("both.mp4 --split left -o out.mp4")[0] == 0
    assert read_clip("out.mp4")[0].shape == (5, 48, 64, 3)
    assert read_audio_timing("out.mp4") == pytest.approx((0.5, 1), abs=0.05)
    for arguments, expected_message in {
        "--split middle -o no.mp4": "left, right",
        "both.mp4 --split left -o no.mp4": "one clip",
        "--split left -o no.png": "only for a video",
        "-o no.mp4": "--split",
    }.items():
        exit_code, messages = run_fuse(f"both.mp4 {arguments}")
        assert exit_code == 1 and expected_message in messages
    assert not list(tmp_path.glob("*no*"))


def test_directories_of_clips_pair_by_name_and_resume(run_fuse, directories):
    infrared_directory, visible_directory, output_directory = directories
    write_clip(infrared_directory / "b_ir.mov", [HOT] * 9)
    exit_code, messages = run_fuse("ir vi -o out")
    assert exit_code == 0 and "b_vi: the lengths differ" in messages and "2 written" in messages
    assert [len(read_clip(path)[0]) for path in sorted(output_directory.iterdir())] == [3, 3]
    assert "--resume" in run_fuse("ir vi -o out")[1]
    write_clip(visible_directory / "b_vi.mov", [RED] * 5)
    assert "1 written to out, 1 up to date" in run_fuse("ir vi -o out --resume")[1]
    assert len(read_clip("out/b_vi.mp4")[0]) == 5
    assert "2 written" in run_fuse("ir vi -o out --resume --offset 0.03")[1]


def test_invalid_clip_does_not_stop_the_batch(directories):
    infrared_directory, _, output_directory = directories
    (infrared_directory / "a_ir.mov").write_text("not a clip")
    unpaired_clip = write_clip(infrared_directory / "c.mp4", [HOT])
    report = fuse_clips(*directories)
    assert (list(report.failed), report.unpaired) == (["a_vi"], [unpaired_clip])
    assert report.written == list(output_directory.iterdir()) == [output_directory / "b_vi.mp4"]


def test_interrupted_batch_leaves_no_partial_clip(directories, monkeypatch):
    def raise_interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(VideoWriter, "write_remaining_audio", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        fuse_clips(*directories)
    assert list(directories[2].iterdir()) == []


def test_single_directory_of_drone_clips_or_split_clips(run_fuse, tmp_path):
    drone_directory = tmp_path / "drone"
    drone_directory.mkdir()
    write_clip(drone_directory / "DJI_0001_T.MP4", [HOT] * 2)
    write_clip(drone_directory / "DJI_0001_W.MP4", [RED] * 2)
    tifffile.imwrite(drone_directory / "still.tif", HOT)
    assert run_fuse("drone -o out --format mp4")[0] == 0
    (tmp_path / "both/day").mkdir(parents=True)
    write_clip(tmp_path / "both/day/one.mp4", [FRAME_BY_THERMAL_SIDE["top"]] * 2)
    assert run_fuse("both --split top --recursive -o out")[0] == 0
    for name in ("DJI_0001_W", "day/one"):
        assert read_clip(f"out/{name}.mp4")[0].shape == (2, 48, 64, 3)


@pytest.mark.parametrize(
    ("dtype", "tiff_options"),
    [
        (np.uint16, {"imagej": True}),
        (np.uint16, {"bigtiff": True}),
        (np.float32, {"byteorder": ">"}),
    ],
)
def test_tiff_stack_is_a_thermal_clip(fuser, tmp_path, dtype, tiff_options):
    pages = np.array([7000 + np.roll(HOT, 8 * index, 1).astype(dtype) for index in range(5)])
    if dtype is np.float32:
        pages[:, :4, :4] = np.nan
    stack = tmp_path / "ir.tif"
    tifffile.imwrite(stack, pages, **tiff_options)
    visible = write_clip(tmp_path / "vi.mp4", [RED] * 5, 10)
    report = fuse_video(fuser, stack, visible, tmp_path / "out.mp4")
    assert report.notes == ["the frame rate is assumed to be 10; the fps option overrides it"]
    green_rows = read_clip(tmp_path / "out.mp4")[0][:, 24, :, 1]
    centers = [np.flatnonzero(row > (row.min() + row.max()) / 2).mean() for row in green_rows]
    assert centers == pytest.approx(15.5 + 8 * np.arange(5), abs=2)
    report = fuse_video(fuser, stack, visible, tmp_path / "slow.mp4", fps=5)
    assert report.notes == ["the lengths differ: infrared 1.00 s, visible 0.50 s"]


def test_single_page_and_truncated_stack_are_rejected(fuser, tmp_path):
    visible, stack = write_clip(tmp_path / "vi.mp4", [RED] * 6), tmp_path / "ir.tif"
    tifffile.imwrite(stack, HOT)
    with pytest.raises(InputError, match="multi-page TIFF"):
        fuse_video(fuser, stack, visible, tmp_path / "out.mp4")
    for _ in range(5):
        tifffile.imwrite(stack, HOT, append=True)
    original = stack.read_bytes()
    for fraction in (0.5, 0.7, 0.95):
        stack.write_bytes(original[: int(len(original) * fraction)])
        with pytest.raises(InputError, match=r"truncated|cut short"):
            fuse_video(fuser, stack, visible, tmp_path / "out.mp4")
    assert not (tmp_path / "out.mp4").exists()
