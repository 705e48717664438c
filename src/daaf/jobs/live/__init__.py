"""Fusion of live cameras."""

import threading
from collections.abc import Callable, Generator
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from daaf.core.geometry import Size
from daaf.errors import InputError, Parameter
from daaf.fuser import Fuser
from daaf.io.video.capture import create_capture
from daaf.io.video.capture.certificates import is_tls_url, validate_certificate_file
from daaf.io.video.split import check_split_side
from daaf.jobs.live.camera import Camera
from daaf.jobs.live.frame_fuser import FrameFuser
from daaf.jobs.live.session import LiveFrame, LiveSession
from daaf.jobs.live.status import LiveStatus
from daaf.settings import Settings
from daaf.thermography.thermal_only import is_thermal_only

__all__ = ["LiveFrame", "LiveStatus", "fuse_live"]


def fuse_live(
    fuser: Fuser,
    infrared: str | int,
    visible: str | int | None = None,
    *,
    split: str | None = None,
    size: Size | None = None,
    certificate: str | PathLike[str] | None = None,
    fps: float | None = None,
    seconds: float | None = None,
    wait: float = 10.0,
    note: Callable[[str], None] = lambda _: None,
) -> Generator[LiveFrame]:
    """Fuse the latest frames of two cameras. A camera that disconnects is retried indefinitely.

    Args:
        fuser: The model and settings.
        infrared: A device index, a device path or a URL.
        visible: Likewise. It may be None for a thermogram, and must be None with `split`.
        split: The thermal half of one camera with both modalities: left, right, top or bottom.
        size: The (width, height) to request from the visible device, or from the only one.
        certificate: A PEM file with the certificates of the TLS cameras, or of their authority.
            It is trusted instead of the system's authorities.
        fps: The maximum output frame rate.
        seconds: Stop after this duration. By default, run until the generator is closed.
        wait: Timeout in seconds for the first pair of frames that can be registered.
        note: Called with a message when a camera disconnects, reconnects or sends bad frames.

    Returns:
        A generator of frames that all have the same size. Closing it releases the cameras.

    Raises:
        InputError: An argument is invalid or, during iteration, a camera cannot be opened, or has
            only 8-bit frames where the settings need temperatures.
        AlignmentError: During iteration, no pair was registered within `wait`.
    """
    for name, value in {"fps": fps, "seconds": seconds, "wait": wait}.items():
        if value is not None and not value > 0:
            raise InputError(
                t"expected {Parameter(name)} above 0; got {value:g}", code="out_of_range"
            )
    certificate_path = None if certificate is None else Path(certificate)
    if certificate_path:
        if not any(map(is_tls_url, (infrared, visible or ""))):
            raise InputError(
                t"{Parameter('certificate')} applies only to an https, rtsps or rtmps camera",
                code="certificate_not_applicable",
            )
        validate_certificate_file(certificate_path)
    update_event = threading.Event()
    cameras = []
    for spec in _list_cameras(fuser.settings, infrared, visible, split, size):
        capture = create_capture(
            spec.source, spec.name, spec.is_thermal, spec.size, certificate_path
        )
        cameras.append(Camera(spec.name, capture, update_event))
    session = LiveSession(FrameFuser(fuser, split, note), cameras, update_event, note)
    return session.iter_frames(startup_timeout=wait, duration=seconds, max_fps=fps)


class _CameraSpec(NamedTuple):
    name: str
    source: str | int
    is_thermal: bool
    size: Size | None = None


def _list_cameras(
    settings: Settings,
    infrared: str | int,
    visible: str | int | None,
    split: str | None,
    size: Size | None,
) -> list[_CameraSpec]:
    if split is not None:
        check_split_side(split)
        if visible is not None:
            raise InputError(
                t"{Parameter('split')} takes one camera that sends both modalities; got two",
                code="split_conflict",
            )
        return [_CameraSpec("the camera", infrared, is_thermal=False, size=size)]
    if is_thermal_only(visible, settings):
        return [_CameraSpec("the infrared camera", infrared, is_thermal=True, size=size)]
    if visible is None:
        raise InputError(
            t"expected two cameras, the infrared first; with one, set {Parameter('split')} "
            t"or {Parameter('style')} thermogram",
            code="visible_camera_required",
        )
    if str(infrared) == str(visible):
        raise InputError(
            t"the same camera is given twice; if it sends both modalities, "
            t"set {Parameter('split')}",
            code="duplicate_camera",
        )
    return [
        _CameraSpec("the infrared camera", infrared, is_thermal=True),
        _CameraSpec("the visible camera", visible, is_thermal=False, size=size),
    ]
