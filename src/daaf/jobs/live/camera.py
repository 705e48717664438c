"""A camera that is read continuously on a background thread."""

import threading
import time
from collections import deque
from dataclasses import dataclass
from functools import cached_property
from statistics import median_low
from typing import Self

import numpy as np

from daaf.io.video.capture import Capture, CaptureError, PixelLoader

_NO_FRAMES_REASON = "it sends no frames"


@dataclass(frozen=True)
class CameraConfig:
    retry_interval: float = 0.5
    """Seconds between connection attempts."""
    rejected_retry_interval: float = 30.0
    """The same, after a rejected password or certificate."""
    min_frame_lifetime: float = 1.0
    """Seconds without a new frame before the camera counts as disconnected."""
    frame_lifetime_intervals: int = 3
    """The same in median frame intervals, for a slow camera. The longer of the two applies."""
    interval_count: int = 5
    """The number of recent frame intervals in that median."""
    close_timeout: float = 1.0
    """Seconds to wait for the reading thread, which may be blocked by an unresponsive camera."""


@dataclass(eq=False)
class CapturedFrame:
    """Times are values of `time.monotonic`."""

    load_pixels: PixelLoader
    timestamp: float
    expiry_time: float

    @cached_property
    def pixels(self) -> np.ndarray:
        return self.load_pixels()


class Camera:
    """A context manager that keeps the latest frame of `capture`, and reconnects after a failure.

    Args:
        name: Identifies the camera in messages.
        capture: The connection to read.
        update_event: Set on each new frame and on each disconnection.
        config: Timeouts.

    Attributes:
        last_error: Why the camera has no current frame.
    """

    def __init__(
        self,
        name: str,
        capture: Capture,
        update_event: threading.Event,
        config: CameraConfig | None = None,
    ) -> None:
        self.name, self._capture, self._update_event = name, capture, update_event
        self._config = config or CameraConfig()
        self.last_error = CaptureError(_NO_FRAMES_REASON)
        self._latest_frame: CapturedFrame | None = None
        self._previous_arrival_time: float | None = None  # On the current connection.
        self._intervals: deque[float] = deque(maxlen=self._config.interval_count)
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._read_until_stopped, name=name, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_event.set()
        self._thread.join(self._config.close_timeout)

    def get_latest_frame(self) -> CapturedFrame | None:
        """Return None while the camera is disconnected or its latest frame has expired."""
        frame = self._latest_frame
        return frame if frame and time.monotonic() < frame.expiry_time else None

    def _store_frame(self, load_pixels: PixelLoader) -> None:
        config, now = self._config, time.monotonic()
        previous_time, self._previous_arrival_time = self._previous_arrival_time, now
        if previous_time is None:  # Reconnected, so the previous error explains no expired frame.
            self.last_error = CaptureError(_NO_FRAMES_REASON)
        else:
            self._intervals.append(now - previous_time)
        if self._latest_frame and now > self._latest_frame.expiry_time:
            # A parser or driver holds one frame, and releases it when a stall ends or times out.
            self._latest_frame = None
            return
        interval = median_low(self._intervals or [0.0])
        lifetime = max(config.min_frame_lifetime, config.frame_lifetime_intervals * interval)
        self._latest_frame = CapturedFrame(load_pixels, now, now + lifetime)
        self._update_event.set()

    def _read_until_stopped(self) -> None:
        while not self._stop_event.is_set():
            try:
                self._capture.read_frames(self._store_frame, self._stop_event)
            except CaptureError as error:
                self.last_error = error.with_traceback(None)
            except Exception as error:  # Its message or traceback could reveal the URL's password.
                self.last_error = CaptureError(f"reading failed with {type(error).__name__}")
            self._latest_frame = self._previous_arrival_time = None
            self._update_event.set()
            if self.last_error.is_permanent:
                self._stop_event.wait(self._config.rejected_retry_interval)
            else:
                self._stop_event.wait(self._config.retry_interval)
