"""Fusion of the cameras' latest frames, which may be missing, invalid or of a new size."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

import cv2
import numpy as np

from daaf.core.geometry import Size, get_image_size
from daaf.errors import AlignmentError, InputError
from daaf.fuser import Fuser
from daaf.io import Thermal, read_thermal
from daaf.io.video.split import split_frame
from daaf.jobs.live.camera import CapturedFrame
from daaf.jobs.live.status import LiveStatus
from daaf.stream import Stream

type LatestFrames = list[CapturedFrame | None]  # One per camera; None if it is disconnected.
type _Image = np.ndarray | Thermal


@dataclass(frozen=True)
class FrameFuserConfig:
    aspect_ratio_tolerance: float = 0.01
    """The relative difference up to which a new frame size has the same field of view."""
    registration_retry_interval: float = 2.0
    """Seconds between attempts to register a new aspect ratio. Each attempt delays the output."""


class FrameFuser:
    """Wraps a `Stream`, which needs valid frames of constant sizes.

    Args:
        fuser: The model and settings.
        split_side: The thermal half of a single camera's frames, if they have both modalities.
        on_note: Receives messages for the user.
        config: Tolerances and intervals.
    """

    def __init__(
        self,
        fuser: Fuser,
        split_side: str | None,
        on_note: Callable[[str], None],
        config: FrameFuserConfig | None = None,
    ) -> None:
        self._fuser, self._split_side, self._on_note = fuser, split_side, on_note
        self._config = config or FrameFuserConfig()
        self._stream = self._initial_stream = Stream(fuser)
        # By modality. Frames of the same aspect ratio are resized to these.
        self._initial_sizes: dict[str, Size] = {}
        self._stream_sizes: dict[str, Size] = {}
        self._next_registration_time = 0.0
        self._previous_status = LiveStatus.OK

    def fuse_first_frames(self, frames: LatestFrames) -> np.ndarray:
        """Fuse and register one frame of every camera. It may be called again after an error.

        Raises:
            AlignmentError: The frames cannot be registered.
            InputError: A frame is invalid, or does not suit the settings.
        """
        infrared, visible = self._load_infrared(frames), self._load_visible(frames)
        images = {"infrared": infrared, "visible": visible}
        sizes = {name: _get_size(image) for name, image in images.items() if image is not None}
        if sizes != self._initial_sizes:
            self._initial_sizes, self._stream_sizes = sizes, sizes.copy()
            self._stream.reset()
        return self._stream(infrared, visible)

    def fuse_frames(self, frames: LatestFrames) -> tuple[np.ndarray | None, LiveStatus]:
        """Fuse what is usable of `frames`. The image is None if that is nothing."""
        if not any(frames):
            return None, LiveStatus.NO_SIGNAL
        visible = self._match_stream_size("visible", self._load_visible(frames))
        rgb: np.ndarray | None
        try:
            infrared = self._match_stream_size("infrared", self._load_infrared(frames))
            rgb, status = self._fuse_images(infrared, visible)
        except InputError as error:  # For example a camera's menu, whose colors fit no palette.
            rgb = None if visible is None else self._stream(None, visible)
            status = LiveStatus.INVALID_INFRARED
            if status != self._previous_status:
                self._on_note(f"frames of the infrared camera are dropped: {error}")
        self._previous_status = status
        return rgb, status

    def _fuse_images(
        self, infrared: _Image | None, visible: np.ndarray | None
    ) -> tuple[np.ndarray, LiveStatus]:
        if infrared is None:
            return self._stream(None, visible), LiveStatus.NO_INFRARED
        if visible is None:
            is_expected = "visible" in self._initial_sizes
            return self._stream(infrared), LiveStatus.NO_VISIBLE if is_expected else LiveStatus.OK
        if time.monotonic() >= self._next_registration_time:
            try:
                return self._stream(infrared, visible), LiveStatus.OK
            except AlignmentError as error:
                retry_interval = self._config.registration_retry_interval
                self._next_registration_time = time.monotonic() + retry_interval
                if self._previous_status != LiveStatus.UNREGISTERED:
                    self._on_note(f"the infrared image is left out until it is registered: {error}")
        return self._stream(None, visible), LiveStatus.UNREGISTERED

    def _load_visible(self, frames: LatestFrames) -> np.ndarray | None:
        frame = frames[-1]
        if frame and self._split_side:
            return split_frame(frame.pixels, self._split_side)[1]
        return frame.pixels if frame and len(frames) == 2 else None

    def _load_infrared(self, frames: LatestFrames) -> _Image | None:
        """Decode raw data here, since its size is not the image's. RGB is left to the `Stream`."""
        if (frame := frames[0]) is None:
            return None
        pixels = frame.pixels
        if self._split_side:
            pixels = split_frame(pixels, self._split_side)[0]
        image = pixels if pixels.shape[2:] == (3,) else read_thermal(pixels)
        is_8_bit = _get_pixels(image).dtype == np.uint8
        if is_8_bit and self._fuser.settings.requires_temperatures:
            raise InputError(
                t"temperatures need 16-bit data, but the infrared camera delivers an 8-bit image; "
                t"either it has no raw mode (Y16), or this system's capture back end has none",
                code="camera_without_raw_data",
            )
        return image

    def _match_stream_size[T: _Image](self, modality: str, image: T | None) -> T | None:
        """Resize `image` for the stream. A new aspect ratio replaces the stream first."""
        if image is None:
            return None
        size, initial_size = _get_size(image), self._initial_sizes[modality]
        if not self._has_same_aspect_ratio(size, self._stream_sizes[modality]):
            is_initial_ratio = self._has_same_aspect_ratio(size, initial_size)
            self._stream_sizes[modality] = initial_size if is_initial_ratio else size
            self._replace_stream()
            self._on_note(f"the {modality} image changed its aspect ratio, to {size[0]}x{size[1]}")
        return _resize_image(image, self._stream_sizes[modality])

    def _replace_stream(self) -> None:
        """The initial registration, or the user's rig, holds only for the initial sizes."""
        self._next_registration_time = 0.0
        if self._stream_sizes == self._initial_sizes:
            self._stream = self._initial_stream
        else:
            self._stream = Stream(self._fuser.with_settings(rig=None))

    def _has_same_aspect_ratio(self, first: Size, second: Size) -> bool:
        tolerance = self._config.aspect_ratio_tolerance
        return math.isclose(first[0] / first[1], second[0] / second[1], rel_tol=tolerance)


def _get_pixels(image: _Image) -> np.ndarray:
    return image.plane if isinstance(image, Thermal) else image


def _get_size(image: _Image) -> Size:
    return get_image_size(_get_pixels(image))


def _resize_image[T: _Image](image: T, size: Size) -> T:
    """Resize bilinearly. An array's subclass is kept, because it marks the channel order."""
    pixels = _get_pixels(image)
    if get_image_size(pixels) == size:
        return image
    resized = cv2.resize(pixels, size).view(type(pixels))
    if isinstance(image, Thermal):
        return replace(image, plane=resized, valid=None)
    return cast("T", resized)
