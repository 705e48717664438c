"""Thermal-only input: when it is accepted, and how it becomes a pair for the common pipeline.

The missing visible image is replaced by the one embedded in the thermal file or, failing that, by
a black placeholder, on which the thermogram draws no edges. Nor does it draw those of a visible
image that cannot be registered.
"""

import warnings
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from daaf.align import Alignment, RegistrationMethod, Rig
from daaf.core.geometry import Size, get_image_size
from daaf.errors import AlignmentError, DaafWarning, InputError
from daaf.fusion.registered_pair import RegisteredPair
from daaf.io import Pair, Pairing, Photo, Source, Thermal, read_pair, read_thermal
from daaf.io.pairing.drone_filenames import is_drone_file
from daaf.io.pairing.listing import normalize_filename
from daaf.io.read import get_embedded_visible
from daaf.settings import Settings

_MISSING_VISIBLE_CODES = "no_embedded_visible", "embedded_visible_blank"


def is_thermal_only(visible: object | None, settings: Settings) -> bool:
    """Test whether the `visible` input is omitted, and the style does not require one."""
    return visible is None and settings.is_thermogram


def create_placeholder(size: Size) -> Photo:
    """Create a black visible image of `size` (width, height)."""
    width, height = size
    return Photo(np.zeros((height, width, 3), np.uint8))


def read_images(
    infrared: Source | Thermal, visible: Source | Photo | None, settings: Settings
) -> tuple[Thermal, Photo | None]:
    """Like `read_pair`, but the visible image is None for thermal-only input.

    The thermogram accepts such input, and so does the default style, which then gives one.
    """
    if is_thermal_only(visible, settings):
        thermal = _read_thermal_source(infrared)
        return thermal, get_embedded_visible(thermal)
    try:
        return read_pair(infrared, visible)
    except InputError as error:
        if error.code not in _MISSING_VISIBLE_CODES or settings.style != Settings.style:
            raise
        try:
            return _read_thermal_source(infrared), None
        except InputError:  # Most likely a visible image, for which the first message is right.
            raise error from None


def create_thermal_only_pair(thermal: Thermal) -> RegisteredPair:
    """Pair `thermal` with a placeholder on its grid, which has its metadata and georeference."""
    rgb = create_placeholder(get_image_size(thermal.plane)).rgb
    pair = RegisteredPair.from_images(thermal, Photo(rgb, thermal.metadata, thermal.georeference))
    return replace(pair, alignment=Alignment(None, RegistrationMethod.THERMAL_ONLY))


def create_unregistered_pair(
    thermal: Thermal, visible: Photo, error: AlignmentError
) -> RegisteredPair:
    """Pair images whose registration failed with `error`, for a thermogram, and warn of it.

    The pair's rig only relates the two sizes.
    """
    reason = str(error)  # As text, because the error's remedy is for a job that failed.
    warnings.warn(
        DaafWarning(t"drawing a thermogram without visible edges: {reason}"), stacklevel=1
    )
    rig = Rig(np.eye(3), get_image_size(thermal.plane), get_image_size(visible.rgb))
    return replace(
        RegisteredPair.from_images(thermal, visible, rig),
        georeference=thermal.georeference,
        alignment=Alignment(None, RegistrationMethod.FAILED),
    )


def get_registration_method(pair: RegisteredPair) -> RegistrationMethod | None:
    return pair.alignment.how if pair.alignment else None


def _read_thermal_source(infrared: Source | Thermal) -> Thermal:
    return infrared if isinstance(infrared, Thermal) else read_thermal(infrared)


def add_thermal_only_files(pairing: Pairing, directory: Path) -> Pairing:
    """Add each unpaired thermal file of `directory` to `pairing`, as a pair with itself.

    A drone's visible image stays unpaired. Files whose output names would collide are reported as
    ambiguous.
    """
    ambiguous_paths = {path for group in pairing.ambiguous for path in group}
    pairs_by_name = defaultdict(list)
    for pair in pairing.pairs:
        pairs_by_name[normalize_filename(pair.name)].append(pair)
    for path in pairing.unpaired:
        if path not in ambiguous_paths and not is_visible_filename(path):
            name = path.relative_to(directory).with_suffix("").as_posix()
            pairs_by_name[normalize_filename(name)].append(Pair(name, path, path))
    groups = pairs_by_name.values()
    pairs = [group[0] for group in groups if len(group) == 1]
    collisions = [[pair.visible for pair in group] for group in groups if len(group) > 1]
    paired_paths = {pair.infrared for pair in pairs}
    unpaired = [path for path in pairing.unpaired if path not in paired_paths]
    return Pairing(pairs, unpaired, pairing.ambiguous + collisions, pairing.spare)


def is_visible_filename(path: Path) -> bool:
    """Test whether the name of a drone's file shows that it is a visible image."""
    return is_drone_file(path) and "_T_" not in f"{path.stem.upper()}_"
