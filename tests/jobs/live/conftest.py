import numpy as np
import pytest
from support.capture_devices import FakeDevice, install_devices
from support.live_cameras import HttpCamera, RtspCamera

from daaf.fuser import Fuser


@pytest.fixture(autouse=True)
def bypass_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(scope="session")
def fuser():
    return Fuser(threads=1)


@pytest.fixture
def images():
    """A thermal image with a warm square at the left; a visible one with a red one at the right."""
    infrared, visible = np.full((48, 64), 40, np.uint8), np.full((48, 64, 3), 30, np.uint8)
    infrared[16:32, 8:24], visible[16:32, 40:56] = 230, (200, 30, 30)
    return infrared, visible


@pytest.fixture
def cameras(images):
    with HttpCamera(lambda: images[0]) as infrared, RtspCamera(lambda: images[1]) as visible:
        yield infrared, visible


@pytest.fixture
def devices(images, monkeypatch):
    """A 16-bit thermal device with index 0, and a color device at /dev/cam."""
    thermal_device = FakeDevice({"Y16 ": 7000 + images[0].astype(np.uint16)})
    visible_device = FakeDevice(dict.fromkeys(["YUYV", "MJPG"], images[1][..., ::-1]))
    install_devices(monkeypatch, {0: thermal_device, "/dev/cam": visible_device})
    return thermal_device, visible_device


@pytest.fixture
def detect_squares():
    """A function that tells whether a fused image has the warm square, and the red square."""

    def detect_in_image(rgb):
        red, green, _ = rgb[24, 48].astype(int)
        return bool(rgb[24, 16].mean() > rgb[4, 32].mean() + 40), bool(red > green + 60)

    return detect_in_image
