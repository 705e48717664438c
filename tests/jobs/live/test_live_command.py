"""`daaf live` as a subprocess, and its viewer and usage errors."""

import http.client
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress

import av
import numpy as np
import pytest
from support.commands import RESTORE_SIGINT, build_command, build_file_size_limit
from support.live_cameras import PASSWORD
from support.video_files import read_clip

from daaf.cli import main
from daaf.jobs.live.viewer import run_viewer


@contextmanager
def start_live_command(cameras, *arguments):
    urls = [camera.get_url() for camera in cameras]
    options = *arguments, "--wait=60", "--seconds=60"
    command = build_command("live", *urls, *options, setup=RESTORE_SIGINT)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_frames(path, process, frame_count=10):
    while process.poll() is None:
        with suppress(av.FFmpegError, IndexError, ValueError):
            if len(read_clip(path)[0]) >= frame_count:
                return
        time.sleep(0.1)
    pytest.fail(process.stderr.read().decode())


@pytest.mark.parametrize(
    ("suffix", "signal_name", "exit_code"),
    [("mp4", "SIGINT", 0), ("mp4", "SIGKILL", -9), ("mkv", "SIGKILL", -9)],
)
def test_recording_is_playable_after_any_signal(
    cameras, tmp_path, detect_squares, suffix, signal_name, exit_code
):
    path = tmp_path / f"out.{suffix}"
    with start_live_command(cameras, "-o", path) as process:
        wait_for_frames(path, process)
        process.send_signal(getattr(signal, signal_name))
        messages = b"".join(process.communicate(timeout=60)).decode()
    frames, times = read_clip(path)
    assert process.returncode == exit_code
    assert len(frames) >= 10 and (True, True) in map(detect_squares, frames)
    assert times[0] == 0 and times == sorted(set(times))
    assert PASSWORD not in messages and "Traceback" not in messages
    assert list(tmp_path.iterdir()) == [path]
    if exit_code == 0:
        assert messages.endswith(f"{len(frames)} frames written to {path}\n")


def test_full_disk_is_reported_and_the_recording_is_kept(cameras, run_daaf, tmp_path):
    pytest.importorskip("resource")
    urls, path = [camera.get_url() for camera in cameras], tmp_path / "out.mp4"
    setup = build_file_size_limit(6000)
    result = run_daaf("live", *urls, "-o", path, "--wait=60", "--seconds=60", setup=setup)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1] == f"daaf: cannot write {path}: File too large"
    with av.open(str(path)) as container:
        assert next(container.decode()).width == 64


def test_raw_output_and_viewer_run_until_the_pipe_closes(cameras, detect_squares):
    with start_live_command(cameras, "-o", "-", "--show") as process:
        viewer_url = re.search(r"http://\S+", process.stderr.readline().decode())[0]
        assert b"fusing at 64x48" in process.stderr.readline()
        raw = np.frombuffer(process.stdout.read(10 * 48 * 64 * 3), np.uint8).reshape(10, 48, 64, 3)
        assert (True, True) in map(detect_squares, raw)
        with av.open(f"{viewer_url}stream", format="mpjpeg", options={"probesize": "32"}) as viewer:
            assert any(detect_squares(next(viewer.decode()).to_ndarray(format="rgb24")))
        process.stdout.close()
        assert process.wait() == 0
        assert process.stderr.read().endswith(b"frames fused\n")


def test_viewer_accepts_only_loopback_host_headers():
    with run_viewer() as viewer:
        host, port = viewer.socket.getsockname()
        assert host == "127.0.0.1"
        for host_header, path, expected_status in [
            (f"localhost:{port}", "/", 200),
            (f"localhost:{port}", "/other", 404),
            ("example.test", "/stream", 403),
        ]:
            with closing(http.client.HTTPConnection(host, port)) as connection:
                connection.request("GET", path, headers={"Host": host_header})
                assert connection.getresponse().status == expected_status


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("IR VI -o out.mp4 --wait 0.3", "cannot open the infrared camera"),
        ("IR", "expected two cameras"),
        ("IR IR", "given twice"),
        ("IR VI VI", "extra argument"),
        ("IR VI -o VI", "got a URL"),
        ("IR VI --fps=VI", "--fps"),
        ("IR VI --rig VI", "<URL 3>"),
        ("IR VI --model VI", "<URL 3>"),
        ("IR --split VI", "left, right"),
        ("IR VI --split top", "--split takes one camera"),
        ("IR VI --size 640x480", "sets its own"),
        ("IR VI --size big", "1920x1080"),
        ("IR VI --seconds 0", "--seconds above 0"),
        ("IR VI -o out.gif", "must end in"),
        ("IR VI -o old.mp4", "--overwrite"),
        ("IR VI -o old.mp4 --overwrite --wait 0.1", "cannot open"),
        ("old.mp4 VI", "daaf fuse"),
        (f"admin:{PASSWORD}@camera VI", "must be a number"),
    ],
)
def test_usage_errors_omit_the_password(arguments, expected_message, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    existing_file = tmp_path / "old.mp4"
    existing_file.write_text("old")
    with socket.socket() as closed_port:  # Bound but not listening, so connections are refused.
        closed_port.bind(("127.0.0.1", 0))
        location = f"://admin:{PASSWORD}@127.0.0.1:{closed_port.getsockname()[1]}/"
        arguments = arguments.replace("IR", f"http{location}").replace("VI", f"rtsp{location}")
        monkeypatch.setattr(sys, "argv", ["daaf", "live", *arguments.split()])
        with pytest.raises(SystemExit) as raised:
            main()
    messages = "".join(capfd.readouterr())
    assert raised.value.code and expected_message in messages.splitlines()[-1]
    assert PASSWORD not in messages
    assert list(tmp_path.iterdir()) == [existing_file] and existing_file.read_text() == "old"
