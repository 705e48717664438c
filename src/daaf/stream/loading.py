"""Loading and registration of a stream's frames, on one fixed output grid."""

from dataclasses import replace

import numpy as np

from daaf.align import Alignment, Rig, RigFollower
from daaf.core.geometry import Size, Window, get_image_size
from daaf.errors import AlignmentError, InputError
from daaf.fuser import Fuser
from daaf.fusion.registered_pair import RegisteredPair
from daaf.fusion.temperature import convert_to_temperature
from daaf.io import Photo, Source, Thermal, read_photo, read_thermal, require_palette
from daaf.io.images import DecodedRgb
from daaf.io.read import get_embedded_visible
from daaf.radiometry.palettes import invert_palette, is_gray
from daaf.thermography.sensor_view import SensorView
from daaf.thermography.thermal_only import (
    create_placeholder,
    is_thermal_only,
)


class PairLoader:
    """Wraps `Fuser.load_pair` with the state that must persist between frames.

    That is the rig, the frame sizes, the crop window and the palette of false-color input.

    Args:
        fuser: The settings.
        retry_period: Frames that a thermogram shows without edges after a failed registration.

    Attributes:
        rig: The latest frame's rig. It also applies to frames that lack one image.
    """

    def __init__(self, fuser: Fuser, retry_period: int = 90) -> None:
        self._fuser, self._retry_period = fuser, retry_period
        self._registration_error: AlignmentError | None = None
        self._frames_until_retry = 0
        self.rig: Rig | None = fuser.settings.rig
        self._rig_follower = RigFollower(self.rig, fuser.settings.align)
        self._frame_sizes: dict[str, Size] = {}
        self._crop_window: Window | None = None
        self._palette: str | None = None
        self._has_complete_pair = False
        self._is_thermal_only = False

    @property
    def alignment(self) -> Alignment | None:
        return self._rig_follower.alignment

    def set_alignment(self, alignment: Alignment | None) -> None:
        self._rig_follower.alignment = alignment
        self.rig = alignment.rig if alignment else self._fuser.settings.rig

    def changes_output_grid(self, has_visible: bool) -> bool:
        """Return whether the next frame needs a new loader because its output grid differs.

        Until a complete pair has been registered, a frame without a visible image is rendered on
        the thermal grid. All other frames are rendered on the visible grid.
        """
        return self._is_thermal_only != self._uses_thermal_grid(has_visible)

    def load_pair(
        self, infrared: Source | Thermal | None, visible: Source | Photo | None
    ) -> RegisteredPair:
        """Read and register one frame. One of the two inputs may be None."""
        settings = self._fuser.settings
        self._is_thermal_only = self._uses_thermal_grid(has_visible=visible is not None)
        if infrared is None:
            assert visible is not None
            pair = self._reuse_rig(
                None, visible if isinstance(visible, Photo) else read_photo(visible)
            )
        elif visible is None:
            pair = self._load_without_visible(self._decode_false_color(infrared))
        else:
            pair = self._load_complete_pair(self._decode_false_color(infrared), visible)
            self._has_complete_pair = True

        # The first crop window is kept, so that the output size is constant when the rig changes.
        if pair.thermal and not self._crop_window and settings.is_thermogram:
            self._crop_window = 0, 0, *SensorView.from_pair(pair).size
        elif pair.thermal and not self._crop_window and settings.crop:
            self._crop_window = pair.get_extent(crop=True)
        return convert_to_temperature(replace(pair, fixed_crop=self._crop_window), settings)

    def _uses_thermal_grid(self, has_visible: bool) -> bool:
        return not (has_visible or self._has_complete_pair)

    def _load_complete_pair(
        self, infrared: Source | Thermal, visible: Source | Photo
    ) -> RegisteredPair:
        return self._fuser.load_pair(infrared, visible, register=self._track_rig)

    def _load_without_visible(self, infrared: Source | Thermal) -> RegisteredPair:
        """Pair `infrared` with its embedded visible image (thermograms only), or with black."""
        thermal = infrared if isinstance(infrared, Thermal) else read_thermal(infrared)
        uses_embedded = self._is_thermal_only and is_thermal_only(None, self._fuser.settings)
        if uses_embedded and (visible := get_embedded_visible(thermal)):
            return self._load_complete_pair(thermal, visible)
        if uses_embedded and not self._frame_sizes:
            self.rig = None  # The settings' rig is for a visible image.
        size = self.rig.visible_size if self.rig else get_image_size(thermal.plane)
        return self._reuse_rig(thermal, create_placeholder(size))

    def _track_rig(self, thermal: Thermal, visible: Photo) -> Alignment:
        """Register the first pair; for later pairs, update that registration."""
        self._check_sizes(thermal, visible)
        if self._registration_error and self._frames_until_retry:
            self._frames_until_retry -= 1
            raise self._registration_error.with_traceback(None)
        try:
            self.rig = self._rig_follower(thermal, visible)
        except AlignmentError as error:
            if self._fuser.settings.is_thermogram:  # It continues without edges.
                self._registration_error, self._frames_until_retry = error, self._retry_period
            raise
        assert self.alignment
        return self.alignment

    def _reuse_rig(self, thermal: Thermal | None, visible: Photo) -> RegisteredPair:
        self._check_sizes(thermal, visible)
        return RegisteredPair.from_images(thermal, visible, self.rig)

    def _check_sizes(self, thermal: Thermal | None, visible: Photo) -> None:
        sizes = {"visible": get_image_size(visible.rgb)}
        if thermal is not None:
            sizes["infrared"] = get_image_size(thermal.plane)
        for modality, size in sizes.items():
            first_size = self._frame_sizes.setdefault(modality, size)
            if size != first_size:
                raise InputError(
                    t"the {modality} frames change size from {first_size:size} to {size:size}",
                    code="frame_size_changed",
                )

    def _decode_false_color(self, source: Source | Thermal) -> Source | Thermal:
        """Invert a false-color array with the first frame's palette; return other sources as is.

        Detection per frame is unreliable: a flat frame fits several palettes, a blurred one none.
        """
        if not (isinstance(source, np.ndarray) and _is_false_color(source)):
            return source
        self._palette = self._palette or require_palette(
            source, "the infrared frame", maybe_bgr=not isinstance(source, DecodedRgb)
        )
        return Thermal(invert_palette(source, self._palette))


def _is_false_color(frame: np.ndarray) -> bool:
    is_rgb = frame.dtype == np.uint8 and frame.shape[2:] == (3,) and frame.size > 0
    return is_rgb and not is_gray(frame)
