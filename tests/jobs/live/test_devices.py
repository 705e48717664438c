"""What `fuse_live` requests from local devices, on a model of each of OpenCV's back ends."""

import threading
from contextlib import closing

import cv2
import numpy as np
import pytest
from support.capture_devices import FakeDevice, create_infiray_frame, install_devices

from daaf.align import Rig
from daaf.errors import InputError, NoDegreesWarning
from daaf.io import Thermal
from daaf.jobs.live import fuse_live
from daaf.stream import Stream

TIMEOUTS = {"seconds": 60, "wait": 60}


def create_celsius(width, height):
    """20 C, with a blurred square of 36 C."""
    celsius = np.full((height, width), 20, np.float32)
    celsius[height // 3 : height // 2, width // 4 : width // 2] = 36
    return cv2.GaussianBlur(celsius, None, 1.5)


def create_lepton(telemetry_row_count=0):
    """A Lepton 3 in 0.01 K, whose default mode is an 8-bit image."""
    counts = ((create_celsius(160, 120) + 273.15) * 100).round().astype(np.uint16)
    telemetry = np.random.default_rng(0).integers(0, 65535, (telemetry_row_count, 160), np.uint16)
    bgr = cv2.cvtColor((5 * create_celsius(160, 120)).astype(np.uint8), cv2.COLOR_GRAY2BGR)
    return FakeDevice({"UYVY": bgr, "MJPG": bgr, "Y16 ": np.vstack([counts, telemetry])})


def read_first_frame(fuser, *cameras, **options):
    with closing(fuse_live(fuser, *cameras, **TIMEOUTS | options)) as frames:
        return next(frames)


def assert_shows_temperatures(frame, fuser, celsius, visible=None):
    """Compare `frame` with the fusion of the true temperatures. One level is 0.1 C."""
    expected = Stream(fuser.with_settings(input_unit=None))(Thermal.from_celsius(celsius), visible)
    assert frame.status == "ok" and frame.rgb.shape == expected.shape
    assert np.abs(frame.rgb.astype(int) - expected).mean() < 0.5


@pytest.fixture
def thermogram_fuser(fuser):
    return fuser.with_settings(
        style="thermogram", range=("15C", "40C"), palette="gray", marks=False
    )


def test_devices_deliver_raw_counts_and_rgb(fuser, devices, detect_squares):
    frame = read_first_frame(fuser, "0", "/dev/cam", size=(64, 48))
    thermal, visible = (device.capture for device in devices)
    assert detect_squares(frame.rgb) == (True, True)
    assert not thermal.converts_rgb and not thermal.requested_size
    assert visible.fourcc == "MJPG" and visible.requested_size[cv2.CAP_PROP_FRAME_HEIGHT] == 48
    assert thermal.is_released and visible.is_released


@pytest.mark.parametrize("system", ["linux", "windows"])
@pytest.mark.parametrize("size", [None, (256, 192)])
def test_infiray_module_has_temperatures(thermogram_fuser, monkeypatch, system, size):
    celsius = create_celsius(256, 192)
    device = FakeDevice({"YUYV": create_infiray_frame(celsius)})
    install_devices(monkeypatch, {0: device}, system)
    frame = read_first_frame(thermogram_fuser, 0, size=size)
    assert_shows_temperatures(frame, thermogram_fuser, celsius)
    assert not device.capture.requested_size


def test_infiray_module_with_a_webcam(fuser, monkeypatch):
    celsius, gray = create_celsius(256, 192), np.full((240, 320, 3), 90, np.uint8)
    devices = {
        0: FakeDevice({"YUYV": create_infiray_frame(celsius)}),
        1: FakeDevice({"YUYV": gray}),
    }
    install_devices(monkeypatch, devices)
    rig = Rig.identity((256, 192)).resized((256, 192), (320, 240))
    isotherm_fuser = fuser.with_settings(rig=rig, above="30C")
    frame = read_first_frame(isotherm_fuser, 0, 1)
    assert_shows_temperatures(frame, isotherm_fuser, celsius, gray)
    assert np.ptp(frame.rgb[100, 120]) > 50 > np.ptp(frame.rgb[200, 120])


def test_infiray_module_that_is_starting_is_awaited(thermogram_fuser, monkeypatch):
    celsius = create_celsius(256, 192)
    device = FakeDevice({"YUYV": np.full((384, 256, 2), (0, 0x80), np.uint8)})
    install_devices(monkeypatch, {0: device})
    with pytest.raises(InputError, match="may still be starting"):
        read_first_frame(thermogram_fuser, 0, wait=1)

    def finish_startup():
        device.modes["YUYV"] = create_infiray_frame(celsius)

    threading.Timer(0.5, finish_startup).start()
    assert_shows_temperatures(read_first_frame(thermogram_fuser, 0), thermogram_fuser, celsius)


def test_infiray_module_shows_its_preview_on_macos(fuser, thermogram_fuser, monkeypatch):
    device = FakeDevice({"YUYV": create_infiray_frame(create_celsius(256, 192))})
    install_devices(monkeypatch, {0: device}, "macos")
    with pytest.warns(NoDegreesWarning):
        frame = read_first_frame(fuser.with_settings(style="thermogram", scale=False), 0)
    assert frame.rgb.shape == (576, 768, 3)
    with pytest.raises(InputError, match="temperatures need 16-bit data"):
        read_first_frame(thermogram_fuser, 0)


@pytest.mark.parametrize("system", ["linux", "windows"])
@pytest.mark.parametrize(("size", "telemetry_row_count"), [(None, 2), ((160, 120), 0)])
def test_lepton_has_temperatures(thermogram_fuser, monkeypatch, system, size, telemetry_row_count):
    install_devices(monkeypatch, {0: create_lepton(telemetry_row_count)}, system)
    fuser = thermogram_fuser.with_settings(input_unit="0.01K")
    assert_shows_temperatures(
        read_first_frame(fuser, 0, size=size), fuser, create_celsius(160, 120)
    )


@pytest.mark.parametrize("system", ["linux", "windows", "macos"])
@pytest.mark.parametrize("size", [None, (160, 120)])
def test_8_bit_levels_never_become_temperatures(fuser, monkeypatch, system, size):
    device = create_lepton()
    if system != "macos":
        del device.modes["Y16 "]
    install_devices(monkeypatch, {0: device}, system)
    fuser = fuser.with_settings(style="thermogram")
    with pytest.raises(InputError, match="temperatures need 16-bit data"):
        read_first_frame(fuser.with_settings(input_unit="0.01K"), 0, size=size)
    with pytest.warns(NoDegreesWarning):
        assert read_first_frame(fuser, 0, size=size).status == "ok"
    assert device.capture.fourcc == "UYVY"
