"""A model of `cv2.VideoCapture`, with the differences between its back ends in OpenCV 5."""

import time
from dataclasses import dataclass

import cv2
import numpy as np

# The first is the one that CAP_ANY selects.
BACKENDS_BY_SYSTEM = {
    "linux": [cv2.CAP_V4L2],
    "windows": [cv2.CAP_MSMF, cv2.CAP_DSHOW],
    "macos": [cv2.CAP_AVFOUNDATION],
}


@dataclass
class FakeDevice:
    """`modes` maps each FOURCC, the default first, to its frame: Y16, HxWx2 YUYV or BGR."""

    modes: dict
    capture: FakeVideoCapture | None = None


def install_devices(monkeypatch, devices, system="linux"):
    """Make `cv2.VideoCapture` open `devices`, a dictionary by index or path, as on `system`."""
    backends = BACKENDS_BY_SYSTEM[system]

    def open_device(source, backend):
        device = devices[source]
        assert device.capture is None or device.capture.is_released, "the device is in use"
        device.capture = FakeVideoCapture(device, backend or backends[0])
        return device.capture

    monkeypatch.setattr(cv2, "VideoCapture", open_device)
    monkeypatch.setattr(cv2.videoio_registry, "hasBackend", backends.__contains__)


def create_infiray_frame(celsius):
    """Return the 384x256x2 YUYV frame of a P2 Pro or TC001 that sees 192x256 `celsius`."""
    preview = 0x8000 + cv2.normalize(celsius, None, 16, 235, cv2.NORM_MINMAX)
    words = np.vstack([preview, (celsius + 273.15) * 64]).round().astype("<u2")
    return words.view(np.uint8).reshape(384, 256, 2)


class FakeVideoCapture:
    def __init__(self, device, backend):
        self._modes, self._backend = device.modes, backend
        self.fourcc = next(iter(device.modes))
        self.requested_size = {}
        self.converts_rgb, self.is_released = True, False

    def isOpened(self):
        return True

    def set(self, key, value):
        if key == cv2.CAP_PROP_FOURCC and self._backend in (cv2.CAP_V4L2, cv2.CAP_DSHOW):
            name = value.to_bytes(4, "little").decode()
            self.fourcc = name if name in self._modes else next(iter(self._modes))
        elif key == cv2.CAP_PROP_CONVERT_RGB and self._backend != cv2.CAP_AVFOUNDATION:
            self.converts_rgb = bool(value)
        elif key in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT):
            self.requested_size[key] = value
            if self._backend == cv2.CAP_DSHOW:
                self.fourcc = next(iter(self._modes))
        else:
            return False
        return True

    def get(self, key):
        if key == cv2.CAP_PROP_FOURCC:
            is_native = self._backend in (cv2.CAP_V4L2, cv2.CAP_DSHOW)
            return cv2.VideoWriter.fourcc(*self.fourcc) if is_native else 0
        axis = {cv2.CAP_PROP_FRAME_HEIGHT: 0, cv2.CAP_PROP_FRAME_WIDTH: 1}[key]
        frame = self._modes[self.fourcc]
        return 0 if frame is None else frame.shape[axis]

    def read(self):
        time.sleep(0.01)
        frame = self._modes[self.fourcc]
        if frame is None:
            return False, None
        if self.converts_rgb or (self._backend == cv2.CAP_DSHOW and self.fourcc != "Y16 "):
            return True, _convert_to_bgr(frame)
        if self._backend == cv2.CAP_MSMF or self.fourcc == "MJPG":
            return True, np.ascontiguousarray(frame).view(np.uint8).reshape(1, -1)
        return True, frame

    def release(self):
        self.is_released = True


def _convert_to_bgr(frame):
    if frame.dtype == np.uint16:
        return cv2.cvtColor((frame >> 8).astype(np.uint8), cv2.COLOR_GRAY2BGR)
    return cv2.cvtColor(frame, cv2.COLOR_YUV2BGR_YUYV) if frame.shape[2] == 2 else frame
