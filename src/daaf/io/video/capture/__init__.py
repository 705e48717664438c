"""Capture from one camera connection: a local device with OpenCV, or a stream with FFmpeg.

A camera's URL can contain a password, so no error message here includes any part of it.
"""

import re
from contextlib import suppress
from pathlib import Path

from daaf.core.geometry import Size
from daaf.errors import InputError, Parameter
from daaf.io.video.capture.connection import CaptureError, PixelLoader
from daaf.io.video.capture.device import DeviceCapture
from daaf.io.video.capture.network import URL_SCHEMES, NetworkCapture

__all__ = ["Capture", "CaptureError", "NetworkCapture", "PixelLoader", "create_capture"]

type Capture = DeviceCapture | NetworkCapture


def create_capture(
    source: str | int,
    camera_name: str,
    is_thermal: bool,
    size: Size | None = None,
    certificate_path: Path | None = None,
) -> Capture:
    """Select the capture class for `source`, without connecting to it.

    Args:
        source: A device index, a device path or a URL.
        camera_name: Identifies the camera in error messages.
        is_thermal: Keep raw values of more than 8 bits, where the camera provides them.
        size: The frame size to request from a device.
        certificate_path: A PEM file to trust for TLS, instead of the system's authorities.
    """
    text = str(source)
    if re.fullmatch(r"\d{1,4}", text, re.ASCII):
        return DeviceCapture(int(text), is_thermal, size)
    scheme, separator, location = text.partition("://")
    if separator and scheme.lower() in URL_SCHEMES:
        if size:
            raise InputError(
                t"{Parameter('size')} applies only to a device; a network stream sets its own size",
                code="size_not_applicable",
            )
        return NetworkCapture(f"{scheme.lower()}://{location}", is_thermal, certificate_path)
    with suppress(OSError):
        if text.startswith("/dev/") or Path(text).is_char_device():
            return DeviceCapture(text, is_thermal, size)
        if Path(text).is_file():
            raise InputError(t"{camera_name} is a file, not a live source", code="camera_is_file")
    schemes = " ".join(f"{scheme}://" for scheme in URL_SCHEMES)
    raise InputError(
        t"{camera_name} must be a number, a device such as /dev/video0, "
        t"or a URL that starts with one of {schemes}",
        code="invalid_camera",
    )
