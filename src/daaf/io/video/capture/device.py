"""Capture from a local camera with OpenCV.

Its back ends differ in the raw data that they return when `CAP_PROP_CONVERT_RGB` is 0
(modules/videoio/src/cap_*.cpp in OpenCV 5):

    Back end      Y16 counts                            YUYV bytes, which InfiRay modules use
    V4L2          HxW uint16                            HxWx2
    DirectShow    HxW uint16                            Always converted to BGR
    MSMF          The FOURCC cannot select the format   1xN
    AVFoundation  Always BGR                            Always BGR
"""

import threading
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from daaf.core.geometry import Size, get_image_size
from daaf.io.images import DecodedRgb
from daaf.io.sensor_frames import INFIRAY_FRAME_SIZE
from daaf.io.video.capture.connection import CaptureError, FrameCallback

_FOURCC_Y16 = cv2.VideoWriter.fourcc(*"Y16 ")
_FOURCC_MJPG = cv2.VideoWriter.fourcc(*"MJPG")


@dataclass(frozen=True)
class DeviceCapture:
    """A local camera, by index or device path."""

    source: int | str
    is_thermal: bool
    size: Size | None

    def read_frames(self, on_frame: FrameCallback, stop_event: threading.Event) -> None:
        """Call `on_frame` for each frame until `stop_event` is set, or raise `CaptureError`."""
        device = self._open_y16_with_directshow() or self._open_default_backend()
        try:
            if not device.isOpened():
                raise CaptureError("the device does not exist, is in use or is not accessible")
            convert = _convert_frame
            if not self.is_thermal:
                self._request_compressed_size(device)
            elif _get_frame_size(device) == INFIRAY_FRAME_SIZE:
                # `size` is ignored: the module's other mode, 256x192, has no temperatures.
                device.set(cv2.CAP_PROP_CONVERT_RGB, 0)
                convert = _convert_infiray_frame
            else:
                self._request_y16(device)
            while not stop_event.is_set():
                has_frame, pixels = device.read()
                if not has_frame:
                    raise CaptureError("the device returns no frames")
                on_frame(partial(convert, pixels))
        finally:
            device.release()

    def _open_default_backend(self) -> cv2.VideoCapture:
        # For a path, OpenCV would try FFmpeg and GStreamer before V4L2, and they have no raw mode.
        has_v4l2 = cv2.videoio_registry.hasBackend(cv2.CAP_V4L2)
        return cv2.VideoCapture(self.source, cv2.CAP_V4L2 if has_v4l2 else cv2.CAP_ANY)

    def _open_y16_with_directshow(self) -> cv2.VideoCapture | None:
        """Return None unless this is a thermal device on Windows that offers Y16."""
        if not (self.is_thermal and cv2.videoio_registry.hasBackend(cv2.CAP_DSHOW)):
            return None
        device = cv2.VideoCapture(self.source, cv2.CAP_DSHOW)
        if device.isOpened() and self._request_y16(device):
            return device
        device.release()
        return None

    def _request_y16(self, device: cv2.VideoCapture) -> bool:
        """Return whether `device` now sends 16-bit counts."""
        self._request_format(device, _FOURCC_Y16)
        # `set` also succeeds when the back end has fallen back to another format.
        if device.get(cv2.CAP_PROP_FOURCC) != _FOURCC_Y16:
            return False
        return device.set(cv2.CAP_PROP_CONVERT_RGB, 0)  # Conversion keeps only the top 8 bits.

    def _request_compressed_size(self, device: cv2.VideoCapture) -> None:
        if self.size:  # USB 2 lacks the bandwidth for large uncompressed frames.
            self._request_format(device, _FOURCC_MJPG)

    def _request_format(self, device: cv2.VideoCapture, fourcc: int) -> None:
        if self.size:  # First, because DirectShow resets the FOURCC when the size changes.
            device.set(cv2.CAP_PROP_FRAME_WIDTH, self.size[0])
            device.set(cv2.CAP_PROP_FRAME_HEIGHT, self.size[1])
        device.set(cv2.CAP_PROP_FOURCC, fourcc)


def _get_frame_size(device: cv2.VideoCapture) -> Size:
    return int(device.get(cv2.CAP_PROP_FRAME_WIDTH)), int(device.get(cv2.CAP_PROP_FRAME_HEIGHT))


def _convert_frame(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB).view(DecodedRgb) if pixels.ndim == 3 else pixels


def _convert_infiray_frame(pixels: np.ndarray) -> np.ndarray:
    """Return a raw frame as it is. Of one that was converted to BGR, only the preview is usable."""
    if pixels.shape[2:] != (3,):
        return pixels
    return _convert_frame(pixels[: get_image_size(pixels)[1] // 2])
