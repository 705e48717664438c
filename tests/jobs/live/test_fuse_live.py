"""`fuse_live` on loopback streams. Each test waits for a state, so none depends on speed."""

import threading
import time
import traceback
from contextlib import closing
from functools import partial
from itertools import islice
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from support.live_cameras import PASSWORD, HttpCamera, RtspCamera

from daaf.errors import AlignmentError, InputError
from daaf.io.video.capture import NetworkCapture
from daaf.jobs.live import fuse_live
from daaf.jobs.live.camera import Camera
from daaf.stream import Stream

TIMEOUTS = {"seconds": 60, "wait": 60}
# Results of `detect_squares`.
BOTH, THERMAL_ONLY, VISIBLE_ONLY = (True, True), (True, False), (False, True)


def test_each_camera_can_disconnect_and_reconnect(fuser, cameras, detect_squares):
    notes = []
    urls = [camera.get_url() for camera in cameras]
    with closing(fuse_live(fuser, *urls, note=notes.append, **TIMEOUTS)) as frames:
        states = (detect_squares(frame.rgb) for frame in frames)
        assert BOTH in states
        for camera, expected_state in zip(cameras, [VISIBLE_ONLY, THERMAL_ONLY], strict=True):
            camera.stop()
            assert expected_state in states
            camera.start()
            assert BOTH in states
    assert {note.partition(":")[0] for note in notes} == {
        f"the {modality} camera {event}"
        for modality in ("infrared", "visible")
        for event in ("disconnected", "reconnected")
    }
    assert PASSWORD not in str(notes)


def test_stalled_cameras_are_back_only_with_a_new_frame(fuser, cameras):
    """When an RTSP connection ends, FFmpeg's parser releases the frame from before the stall."""
    notes = []
    urls = [camera.get_url() for camera in cameras]
    with closing(fuse_live(fuser, *urls, note=notes.append, **TIMEOUTS)) as frames:
        statuses = (frame.status for frame in frames)
        assert "ok" in statuses
        for camera in cameras:
            camera.is_sending.clear()
        assert "no_signal" in statuses
        notes.clear()
        request_count = cameras[1].request_count
        for status in statuses:
            assert status == "no_signal"
            if cameras[1].request_count > request_count:  # It has timed out and reconnected.
                break
        assert not notes
        for camera in cameras:
            camera.is_sending.set()
        assert "ok" in statuses


@pytest.mark.parametrize(
    ("arrival_times", "query_time", "has_frame"),
    [
        ([0, 0.1, 0.2, 60], 60, False),  # The first frame after a stall may be old.
        ([0, 0.1, 0.2, 60, 60.1], 60.1, True),
        ([0, 0.1, 0.2, 60, 60.1], 62, False),  # A stall does not delay the detection of the next.
        ([0, 5, 10, 15], 19.9, True),  # A slow camera.
        ([0, 5, 10, 15], 31, False),
    ],
)
def test_frame_expiry(monkeypatch, arrival_times, query_time, has_frame):
    clock, has_finished = SimpleNamespace(monotonic=None), threading.Event()
    monkeypatch.setattr("daaf.jobs.live.camera.time", clock)

    def read_frames(on_frame, stop_event):
        for arrival_time in arrival_times:
            clock.monotonic = partial(float, arrival_time)
            on_frame(None)
        has_finished.set()
        stop_event.wait()

    with Camera("camera", SimpleNamespace(read_frames=read_frames), threading.Event()) as camera:
        assert has_finished.wait(60)
        clock.monotonic = partial(float, query_time)
        assert bool(camera.get_latest_frame()) == has_frame


def test_unresponsive_camera_can_resume_at_another_size(fuser, cameras, images, detect_squares):
    urls, thermal_camera = [camera.get_url() for camera in cameras], cameras[0]
    with closing(fuse_live(fuser, *urls, **TIMEOUTS)) as frames:
        states = (detect_squares(frame.rgb) for frame in frames)
        assert BOTH in states
        thermal_camera.is_sending.clear()
        assert VISIBLE_ONLY in states
        thermal_camera.get_frame = lambda: cv2.resize(images[0], (128, 96))
        thermal_camera.is_sending.set()
        assert BOTH in states


@pytest.mark.parametrize("camera_class", [HttpCamera, RtspCamera])
def test_slow_consumer_skips_to_the_latest_frame(fuser, images, camera_class):
    """The camera sends a ramp of 40 intensities while the consumer is blocked."""
    intensities = iter(range(40, 201, 4))
    ramp_started, ramp_finished = threading.Event(), threading.Event()

    def get_frame():
        intensity = next(intensities, None) if ramp_started.is_set() else 40
        if intensity is None:
            ramp_finished.set()
        return np.vstack([images[0], np.full_like(images[0], intensity or 200)])

    passthrough_fuser = fuser.with_settings(thermal=0, brighten=0)
    with camera_class(get_frame, frame_rate=60) as camera:
        frames = fuse_live(passthrough_fuser, camera.get_url(), split="top", **TIMEOUTS)
        with closing(frames):
            next(frames)
            ramp_started.set()
            assert ramp_finished.wait(60)
            time.sleep(0.3)
            # With a queue, the first 20 frames would all be from the dark half of the ramp.
            assert any(frame.rgb.mean() > 190 for frame in islice(frames, 20))


@pytest.mark.parametrize("camera_index", [0, 1])
def test_wrong_password_is_neither_printed_nor_retried(fuser, cameras, camera_index, capfd):
    urls, wrong_password = [camera.get_url() for camera in cameras], "wrong-word"
    urls[camera_index] = cameras[camera_index].get_url(wrong_password)
    with pytest.raises(InputError, match="user name or password is rejected") as raised:
        next(fuse_live(fuser, *urls, **TIMEOUTS))
    assert wrong_password not in str([traceback.format_exception(raised.value), capfd.readouterr()])
    # FFmpeg itself retries while it opens one connection.
    assert 1 <= cameras[camera_index].rejected_login_count <= 3


def test_unexpected_exception_does_not_reveal_the_url(fuser, cameras, monkeypatch, capfd):
    urls = [camera.get_url() for camera in cameras]

    def raise_with_url(*_):
        raise ValueError(urls[0])

    monkeypatch.setattr(NetworkCapture, "read_frames", raise_with_url)
    with pytest.raises(InputError, match="failed with ValueError") as raised:
        next(fuse_live(fuser, *urls, wait=0.3))
    assert PASSWORD not in str([traceback.format_exception(raised.value), capfd.readouterr()])


def test_frame_rate_and_duration_can_be_limited(fuser, devices):
    assert 1 <= len(list(fuse_live(fuser, 0, "/dev/cam", fps=4, seconds=0.6))) <= 4


def test_invalid_thermal_frames_are_dropped(fuser, devices, detect_squares):
    notes = []
    with closing(fuse_live(fuser, 0, "/dev/cam", note=notes.append, **TIMEOUTS)) as frames:
        next(frames)
        devices[0].modes["Y16 "] = np.random.default_rng(0).integers(0, 255, (48, 64, 3), np.uint8)
        frame = next(frame for frame in frames if frame.status == "invalid_infrared")
    assert detect_squares(frame.rgb) == VISIBLE_ONLY
    assert any("are dropped" in note for note in notes)


def test_registration_timeout_raises(fuser, devices):
    devices[1].modes["YUYV"] = np.zeros((96, 128, 3), np.uint8)
    with pytest.raises(AlignmentError):
        next(fuse_live(fuser, 0, "/dev/cam", wait=1))


def test_stream_accepts_none_for_either_input(fuser, images, detect_squares):
    stream, (infrared, visible) = Stream(fuser), images
    pairs = [(infrared, None), images, (infrared, None), (None, visible), (infrared, None), images]
    expected_states = [THERMAL_ONLY, BOTH, THERMAL_ONLY, VISIBLE_ONLY, THERMAL_ONLY, BOTH]
    assert [detect_squares(stream(*pair)) for pair in pairs] == expected_states
    with pytest.raises(InputError, match="both are None"):
        stream(None, None)
