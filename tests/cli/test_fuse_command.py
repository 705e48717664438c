import re
import signal
import subprocess
import sys

import av
import numpy as np
import pytest
from PIL import Image
from support import camera_files

from daaf.align import Rig
from daaf.errors import DaafError
from daaf.fuser import fuse
from daaf.io import read_photo

EXIF_MODEL_TAG = 272

# Runs the command with a slow disk, and prints a line once a partial file exists.
SLOW_DISK_SCRIPT = """
import pathlib, time
from daaf.cli import main

def write_bytes_slowly(path, data):
    path.touch()
    print(flush=True)
    time.sleep(2)
    write_bytes(path, data)

write_bytes = pathlib.Path.write_bytes
pathlib.Path.write_bytes = write_bytes_slowly
main()
"""

# Fuses a clip, and exits without cleanup, as after SIGKILL, once the partial file exists.
KILLED_CLIP_SCRIPT = """
import os, pathlib, daaf

def exit_if_writing(completed, total):
    if any(pathlib.Path("out").glob(".daaf-*")):
        os._exit(9)

daaf.fuse_video(daaf.Fuser(), "ir", "vi", "out/clip.mp4", progress=exit_if_writing)
"""


def test_options_match_the_python_keywords(invoke_cli, pair_paths, tmp_path):
    rig = tmp_path / "rig.json"
    Rig(np.array([[0.5, 0, 8], [0, 0.5, 6], [0, 0, 1]]), (64, 48), (64, 48)).save(rig)
    options = "--thermal 1.5 --brighten 0 --style iron --range -10 15500 --black-hot --crop"
    invoke_cli("fuse", *pair_paths, "-o", tmp_path / "out.png", "--rig", rig, *options.split())
    expected = fuse(
        *pair_paths, thermal=1.5, brighten=0, style="iron", range=(-10, 15500), black_hot=True,
        crop=True, rig=rig,
    )  # fmt: skip
    np.testing.assert_array_equal(read_photo(tmp_path / "out.png").rgb, expected)


def test_help_lists_every_option_under_a_heading(invoke_cli):
    sections = dict(
        re.findall(r"^(\w[\w ]*):\n((?:  .*\n)+)", invoke_cli("fuse", "--help").stdout, re.M)
    )
    assert "--overwrite" in sections["Output"]
    assert "highlight" in sections["Appearance"]
    assert "--rig" in sections["Alignment"]
    assert "--resume" in sections["Directories"]
    assert "--offset" in sections["Video"]
    assert re.findall(r"--[\w-]+", sections["Options"]) == ["--help"]


def test_compare_writes_into_an_output_directory(invoke_cli, pair_paths, tmp_path):
    invoke_cli("fuse", *pair_paths, "-o", tmp_path / "out", "--compare", "--format", "tif")
    sheet = read_photo(tmp_path / "out" / "a.tif").rgb
    np.testing.assert_array_equal(
        sheet[:, 64:], np.hstack([camera_files.generate_visible(), fuse(*pair_paths)])
    )


def test_camera_file_keeps_its_metadata_unless_stripped(invoke_cli, tmp_path):
    exif = Image.Exif()
    exif[EXIF_MODEL_TAG] = "E5"
    visible_jpeg = camera_files.encode_with_pillow(camera_files.generate_visible(), "JPEG")
    flir_jpeg = camera_files.build_flir_jpeg(camera_files.generate_counts(), visible_jpeg)
    source = tmp_path / "тепло 热.dat"
    source.write_bytes(camera_files.insert_jpeg_segments(flir_jpeg, 1, [exif.tobytes()]))
    invoke_cli("fuse", source, "-o", tmp_path / "tagged.jpg")
    invoke_cli("fuse", source, "-o", tmp_path / "stripped.jpg", "--strip-metadata")
    tagged = read_photo(tmp_path / "tagged.jpg")
    assert (tagged.rgb.shape, tagged.metadata.camera) == ((48, 64, 3), "E5")
    assert b"Exif" not in (tmp_path / "stripped.jpg").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("ir/a.png vi/a.png -o vi/a.png --overwrite", "is an input"),
        ("ir/a.png vi/a.png -o old.png", "--overwrite"),
        ("ir/a.png vi/a.png -o out.gif", r"out\.gif.*\.png"),
        ("ir/a.png vi/a.png -o out.png --format jpg", "--format jpg does not match"),
        ("ir/a.png vi/a.png -o out.png --resume", "--resume is only for directories"),
        ("ir/a.png vi/a.png -o out.png --offset 0", "--offset is only for a video"),
        ("vi/a.png ir/a.png -o out.png", "swapped"),
        ("vi/a.png -o out.png", "no embedded"),
        ("ir/a.png -o out.png --style iron", "no embedded"),
        ("ir/a.png missing.png -o out.png", "no such file"),
        ("ir vi/a.png -o out", "one of each"),
        ("ir vi -o vi --overwrite", "separate output directory"),
        ("ir vi -o old.png", "not a directory"),
        ("ir vi -o out --format gif", "format.*'gif'"),
        ("ir vi -o out --thermal 9", "--thermal between 0 and 2"),
        ("ir vi -o .", "already exists; use --resume .* --overwrite"),
        ("empty -o out", "no images in empty; use --recursive"),
        ("ir/a.png ir/a.png -o out.png", "same file"),
        ("ir/a.png vi/a.png -o -", "standard output"),
        ("ir vi -o -", "standard output"),
        ("ir -o out.mp4", "--split"),
        ("ir vi -o old.mp4", "--overwrite"),
    ],
)
@pytest.mark.usefixtures("pair_paths")
def test_invalid_arguments_change_no_file(
    invoke_cli, tmp_path, monkeypatch, arguments, expected_message
):
    for filename in ("old.png", "old.mp4", "a.png"):
        (tmp_path / filename).write_bytes(b"user data")
    (tmp_path / "empty").mkdir()
    expected_files = camera_files.read_directory_files(tmp_path)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(DaafError, match=expected_message):
        invoke_cli("fuse", *arguments.split())
    assert camera_files.read_directory_files(tmp_path) == expected_files


def test_directory_problems_are_escaped_and_set_the_exit_status(invoke_cli, tmp_path):
    infrared, visible = camera_files.write_pairs(tmp_path, ["good", "bad"])
    (infrared / "bad.png").write_bytes(b"")
    (visible / "[red]\x1b[2J.png").touch()
    result = invoke_cli("fuse", infrared, visible, "-o", tmp_path / "out")
    assert result.exit_code == 1
    assert "2/2 pairs" in result.stderr
    assert "bad.png: the file is empty" in result.stderr
    assert f"no partner: {visible}/[red]\\x1b[2J.png" in result.stderr
    assert list(camera_files.read_directory_files(tmp_path / "out")) == ["good.png"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no catchable SIGTERM")
@pytest.mark.parametrize("is_directory_job", [False, True])
def test_sigterm_leaves_no_partial_file(pair_paths, tmp_path, is_directory_job):
    inputs = [path.parent for path in pair_paths] if is_directory_job else pair_paths
    command = [sys.executable, "-c", SLOW_DISK_SCRIPT, "fuse", *inputs, "-o", tmp_path / "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert set(camera_files.read_directory_files(tmp_path / "out")) <= {"a.png"}


def test_image_sequences_become_a_video(invoke_cli, tmp_path):
    directories, output = camera_files.write_pairs(tmp_path, "123"), tmp_path / "out.mp4"
    output.write_bytes(b"an older output")
    invoke_cli("fuse", *directories, "-o", output, "--fps", "5", "--overwrite")
    with av.open(output) as clip:
        assert [frame.time for frame in clip.decode(video=0)] == pytest.approx([0, 0.2, 0.4])


def test_rerun_removes_the_partial_file_of_a_killed_clip(invoke_cli, tmp_path):
    directories = camera_files.write_pairs(tmp_path, range(90))
    subprocess.run([sys.executable, "-c", KILLED_CLIP_SCRIPT], cwd=tmp_path, check=False)
    [partial_filename] = camera_files.read_directory_files(tmp_path / "out")
    assert ".partial" in partial_filename
    invoke_cli("fuse", *directories, "-o", tmp_path / "out/clip.mp4")
    assert list(camera_files.read_directory_files(tmp_path / "out")) == ["clip.mp4"]
