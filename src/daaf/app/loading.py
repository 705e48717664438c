"""Loading and registration of uploaded files, by the same steps as `daaf fuse`."""

from contextlib import closing
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from daaf.align import RegistrationMethod, Rig
from daaf.align.geometry import build_similarity, get_corners
from daaf.app.config import AppConfig
from daaf.app.options import MANUAL_ALIGNMENT, ManualAdjustment, PairInputs
from daaf.core.geometry import Size, get_image_size
from daaf.errors import AlignmentError, InputError
from daaf.fuser import Fuser
from daaf.fusion.registered_pair import ArrayRaster, RegisteredPair
from daaf.io import Photo, Source, Thermal, read_pair, read_thermal
from daaf.io.read import get_embedded_visible, is_blank
from daaf.io.video import is_video
from daaf.io.video.synchronization import SynchronizedClips
from daaf.io.video.thermal_only import ThermalOnlyClip
from daaf.jobs.video import load_first_registered_pair
from daaf.synthetic.demo import night_scene
from daaf.thermography.thermal_only import create_unregistered_pair

type ClipPaths = tuple[Path, Path | None]
type _Images = tuple[Thermal, Photo | None]  # The visible image is None for thermal-only input.

_get_demo_scene = cache(night_scene)


@dataclass(frozen=True, eq=False)
class LoadedPair:
    """A pair before any manual adjustment, and a description of its registration.

    If registration failed with `alignment_error`, the pair can only give a thermogram.
    """

    pair: RegisteredPair
    registration_description: str
    alignment_error: AlignmentError | None = None

    def require_registration(self) -> None:
        if self.alignment_error:
            raise self.alignment_error.with_traceback(None)

    def apply_adjustment(self, adjustment: ManualAdjustment) -> RegisteredPair:
        if not adjustment or self.alignment_error:
            return self.pair
        scale = 1 + adjustment.grow / 100
        rig = get_rig(self.pair).nudged(adjustment.right, adjustment.down, scale, adjustment.turn)
        return replace(self.pair, rig=rig)


def load_inputs(fuser: Fuser, inputs: PairInputs, config: AppConfig) -> LoadedPair:
    """Read and register `inputs`, given a `fuser` with default settings.

    For clips, the pair holds the first frames that are not blank, with the rig that the fused clip
    will start from.
    """
    fuser = fuser.with_settings(**inputs.get_registration_settings())
    if inputs.is_thermal_only:
        fuser = fuser.with_settings(style="thermogram")
    clip_paths = get_clip_paths(inputs)
    if clip_paths:
        thermal, visible = _read_first_nonblank_frames(clip_paths, config.max_leading_blank_frames)
    elif inputs.infrared:
        thermal, visible = _read_images(inputs.infrared, inputs.visible, inputs.is_thermal_only)
    else:
        thermal, visible = read_pair(_get_demo_scene().infrared, _get_demo_scene().visible)

    is_manual = inputs.alignment == MANUAL_ALIGNMENT and not inputs.rig
    if visible and is_manual:
        rig = _build_centered_rig(get_image_size(thermal.plane), get_image_size(visible.rgb))
        fuser = fuser.with_settings(rig=rig)
    if clip_paths:
        pair = load_first_registered_pair(fuser, _open_clips(*clip_paths))
        pair = replace(pair, thermal=ArrayRaster(thermal.plane, thermal.valid))
        if visible:
            pair = replace(pair, visible=ArrayRaster(visible.rgb, visible.valid))
    else:
        try:
            pair = fuser.load_pair(thermal, visible, must_register=True)
        except AlignmentError as error:
            assert visible
            pair = create_unregistered_pair(thermal, visible, error)
            return LoadedPair(pair, "not aligned, so without edges", error)

    if visible is None:
        return LoadedPair(pair, RegistrationMethod.THERMAL_ONLY.value)
    return LoadedPair(pair, "aligned by hand" if is_manual else str(pair.alignment))


def get_clip_paths(inputs: PairInputs) -> ClipPaths | None:
    """Return the (infrared, visible) paths if `inputs` are clips, and None if they are stills.

    Raises:
        InputError: If only one of a pair is a clip.
    """
    clip_paths = [path for path in (inputs.infrared, inputs.visible) if path and is_video(path)]
    if not clip_paths:
        return None
    path = clip_paths[0]
    if len(clip_paths) == 1 and not inputs.is_thermal_only:
        raise InputError(
            t"{path} is a clip, so the other input must be a clip too", code="clip_pair_required"
        )
    return path, inputs.visible


def get_rig(pair: RegisteredPair) -> Rig:
    """Return the rig of `pair`, or the identity if its images share one grid."""
    return pair.rig or Rig.identity(pair.visible.size)


def _read_images(infrared: Source, visible: Source | None, is_thermal_only: bool) -> _Images:
    if not is_thermal_only:
        return read_pair(infrared, visible)
    thermal = read_thermal(infrared)
    return thermal, get_embedded_visible(thermal)


def _open_clips(infrared: Path, visible: Path | None) -> SynchronizedClips | ThermalOnlyClip:
    if visible is None:
        return ThermalOnlyClip(infrared, None)
    return SynchronizedClips(infrared, visible, Fraction(0), None)


def _read_first_nonblank_frames(clip_paths: ClipPaths, max_frame_count: int) -> _Images:
    """Skip the black frames at the start of many clips, which would make a useless preview."""
    images, is_thermal_only = None, clip_paths[1] is None
    with closing(_open_clips(*clip_paths).iter_pairs()) as frame_pairs:
        for thermal_frame, visible_frame in islice(frame_pairs, max_frame_count):
            if thermal_frame is None:
                continue
            visible_source = None if is_thermal_only else visible_frame.load()
            images = _read_images(thermal_frame.load(), visible_source, is_thermal_only)
            thermal, visible = images
            if np.ptp(thermal.plane) and not (visible and is_blank(visible.rgb)):
                break
    if images is None:
        raise InputError(t"the two clips do not overlap in time", code="no_temporal_overlap")
    return images


def _build_centered_rig(thermal_size: Size, visible_size: Size) -> Rig:
    """Scale the thermal image to fit the visible one and center it: the manual starting point."""
    scale = min(visible_size[0] / thermal_size[0], visible_size[1] / thermal_size[1])
    visible_center = get_corners(visible_size).mean(axis=0)
    return Rig(build_similarity(thermal_size, visible_center, scale), thermal_size, visible_size)
