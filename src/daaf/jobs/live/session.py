"""The live fusion loop."""

import math
import threading
import time
from collections.abc import Callable, Generator
from contextlib import ExitStack
from dataclasses import dataclass

import cv2
import numpy as np

from daaf.core.geometry import Size, get_image_size
from daaf.errors import AlignmentError, InputError
from daaf.jobs.live.camera import Camera
from daaf.jobs.live.frame_fuser import FrameFuser, LatestFrames
from daaf.jobs.live.status import LiveStatus, draw_banner

_POLL_INTERVAL = 0.1  # Seconds. The longest wait before cameras and deadlines are checked again.


@dataclass(frozen=True)
class LiveFrame:
    rgb: np.ndarray
    """HxWx3 uint8."""
    time: float
    """Seconds since the first frame."""
    delay: float
    """Seconds from the decoding of the camera's frame to the end of its fusion; 0 without one."""
    status: LiveStatus = LiveStatus.OK
    """What the frame lacks. Unless it is "ok", `rgb` also has a banner that says so."""


class LiveSession:
    """Feeds the latest frame of each camera to a `FrameFuser`.

    Args:
        frame_fuser: Fuses the frames.
        cameras: The thermal camera, then the visible one; or a single camera.
        update_event: The event that these cameras set.
        on_note: Receives messages for the user.
    """

    def __init__(
        self,
        frame_fuser: FrameFuser,
        cameras: list[Camera],
        update_event: threading.Event,
        on_note: Callable[[str], None],
    ) -> None:
        self._frame_fuser, self._cameras = frame_fuser, cameras
        self._update_event, self._on_note = update_event, on_note
        self._disconnected_cameras: set[Camera] = set()

    def iter_frames(
        self, startup_timeout: float, duration: float | None, max_fps: float | None
    ) -> Generator[LiveFrame]:
        """Start the cameras, yield fused frames for `duration` seconds, and stop the cameras."""
        with ExitStack() as stack:
            for camera in self._cameras:
                stack.enter_context(camera)
            output_size = get_image_size(self._fuse_first_pair(startup_timeout))

            min_interval = 1 / (max_fps or math.inf)
            next_frame_time = time.monotonic()
            end_time = next_frame_time + (duration or math.inf)
            previous_trigger, first_frame_time = None, None
            while (now := time.monotonic()) < end_time:
                if now < next_frame_time:
                    time.sleep(min(next_frame_time - now, _POLL_INTERVAL))
                    continue
                self._update_event.clear()
                frames = self._poll_cameras()
                # Each new visible frame triggers an output frame; without one, each thermal frame.
                trigger = frames[-1] or frames[0]
                if trigger is None or trigger is previous_trigger:
                    # Without any camera, each timeout yields a frame, so that none stays frozen.
                    has_update = self._update_event.wait(_POLL_INTERVAL)
                    if trigger or has_update:
                        continue
                previous_trigger = trigger
                next_frame_time = max(next_frame_time + min_interval, now)
                fused_image, status = self._frame_fuser.fuse_frames(frames)
                rgb = _letterbox_image(fused_image, output_size)
                draw_banner(rgb, status)
                if first_frame_time is None:
                    first_frame_time = now
                delay = time.monotonic() - trigger.timestamp if trigger else 0.0
                yield LiveFrame(rgb, now - first_frame_time, delay, status)

    def _fuse_first_pair(self, timeout: float) -> np.ndarray:
        """Retry until a pair can be registered: cameras often start black or blurred."""
        deadline = time.monotonic() + timeout
        while True:
            has_timed_out = time.monotonic() > deadline
            frames = [camera.get_latest_frame() for camera in self._cameras]
            for camera, frame in zip(self._cameras, frames, strict=True):
                if frame is None and (has_timed_out or camera.last_error.is_permanent):
                    camera_name, reason = camera.name, str(camera.last_error)
                    code = camera.last_error.code
                    raise InputError(t"cannot open {camera_name}: {reason}", code=code)
            if all(frames):
                try:
                    return self._frame_fuser.fuse_first_frames(frames)
                except AlignmentError:
                    if has_timed_out:
                        raise
                except InputError as error:
                    if has_timed_out or error.code != "camera_not_ready":
                        raise
            time.sleep(_POLL_INTERVAL)

    def _poll_cameras(self) -> LatestFrames:
        """Return the latest frames, and report each camera that disconnected or reconnected."""
        frames = [camera.get_latest_frame() for camera in self._cameras]
        for camera, frame in zip(self._cameras, frames, strict=True):
            if frame is None and camera not in self._disconnected_cameras:
                self._disconnected_cameras.add(camera)
                self._on_note(f"{camera.name} disconnected: {camera.last_error}")
            elif frame and camera in self._disconnected_cameras:
                self._disconnected_cameras.remove(camera)
                self._on_note(f"{camera.name} reconnected")
        return frames


def _letterbox_image(rgb: np.ndarray | None, size: Size) -> np.ndarray:
    """Fit `rgb` into `size` on black, keeping its aspect ratio. A recording needs one size."""
    if rgb is not None and get_image_size(rgb) == size:
        return rgb
    canvas = np.zeros((size[1], size[0], 3), np.uint8)
    if rgb is not None:
        scale = np.divide(size, get_image_size(rgb)).min()
        width, height = (max(round(scale * side), 1) for side in get_image_size(rgb))
        left, top = (size[0] - width) // 2, (size[1] - height) // 2
        canvas[top : top + height, left : left + width] = cv2.resize(rgb, (width, height))
    return canvas
