"""Choose the source of a pair's rig: the caller, georeferences, camera tags or a search."""

from dataclasses import dataclass
from enum import Enum

import numpy as np

from daaf.align.black_border import is_embedded_visible
from daaf.align.candidates import CandidateMatcher
from daaf.align.config import DEFAULT_CONFIG, RegistrationConfig, SearchConfig
from daaf.align.displacement_fit import fit_displacement_field
from daaf.align.geometry import build_similarity, compute_corner_distance, get_center
from daaf.align.rig import Rig
from daaf.align.search import is_searchable, search_rig
from daaf.align.validation import ValidationResult, passes_thumbnail_check, validate_rig
from daaf.core.geometry import Size, get_image_size
from daaf.errors import AlignmentError, InputError
from daaf.io import Georeference, Photo, Thermal
from daaf.radiometry.normalization import normalize_unless_uint8


class RegistrationMethod(Enum):
    """The source of a pair's rig. The values are shown to users."""

    GIVEN = "aligned by the given rig"
    GIVEN_REFINED = "aligned by the given rig and the edges"
    GEOREFERENCES = "aligned by georeferences"
    TAGS = "aligned by camera tags alone"
    TAGS_REFINED = "aligned by camera tags and edges"
    TAGS_OVERRIDDEN = "aligned by edges, overriding the camera tags"
    SEARCH = "aligned by edges"
    REALIGNED = "misaligned, so aligned by edges"
    POINTS = "aligned by points"
    CONSENSUS = "aligned like the directory's other pairs"
    UNCHANGED = "no misalignment found"
    ASSUMED = "assumed aligned"
    THERMAL_ONLY = "thermal image only"
    FAILED = "not aligned, so drawn without visible edges"


@dataclass(frozen=True)
class Alignment:
    """The result of registering a pair. `str` gives a short description for users.

    Attributes:
        rig: The geometry, or None if the pair needs no warp.
        how: The source of the rig.
    """

    rig: Rig | None
    how: RegistrationMethod

    def __str__(self) -> str:
        phrases = [self.how.value]
        if self.rig and abs(self.rig.stretch - 1) > DEFAULT_CONFIG.min_reported_stretch:
            phrases.append("stretched")
        if self.rig and self.rig.displacement:
            phrases.append("with distortion correction")
        return ", ".join(phrases)


def align_pair(
    thermal: Thermal,
    photo: Photo,
    rig: Rig | None = None,
    search: bool | None = None,
    *,
    config: RegistrationConfig = DEFAULT_CONFIG,
) -> Alignment:
    """Register a pair by the first source that applies: `rig`, georeferences, or a search.

    Camera tags guide the search. The display range of the thermal image has no effect.

    Args:
        thermal: The thermal image, as from `daaf.io.read_pair`.
        photo: The visible image.
        rig: A known rig for these image sizes.
        search: For a pair of equal sizes: True searches, None searches only if a check fails,
            and False assumes that it is registered. True also adds this scene's displacement
            field to `rig`.
        config: The thresholds of all stages.

    Raises:
        AlignmentError: The search found no reliable match, or the georeferences are incompatible.
        InputError: `rig` is for other image sizes.
    """
    sizes = get_image_size(thermal.plane), get_image_size(photo.rgb)
    if known_rig := get_known_rig(rig, (thermal.georeference, photo.georeference), sizes):
        result = known_rig
        method = RegistrationMethod.GIVEN if rig else RegistrationMethod.GEOREFERENCES
        if rig and search and is_searchable(*sizes, config=config.search):
            result = fit_displacement_field(create_matcher(thermal, photo, config), rig).rig
            method = RegistrationMethod.GIVEN_REFINED
    elif (prior := build_tag_rig(thermal, photo, config.search)) or search or sizes[0] != sizes[1]:
        result = search_rig(
            [(normalize_unless_uint8(thermal), photo.rgb)], prior, config=config
        ).rig
        method = _classify_search_result(result, prior, config.search)
    elif search is None:
        replacement = validate_identity(thermal, photo, config).replacement
        method = RegistrationMethod.REALIGNED if replacement else RegistrationMethod.UNCHANGED
        return Alignment(replacement, method)
    else:
        return Alignment(None, RegistrationMethod.ASSUMED)
    return Alignment(None if result.is_identity else result, method)


def choose_rig(
    thermal: Thermal, photo: Photo, rig: Rig | None = None, search: bool | None = None
) -> Rig | None:
    """Return only the rig of `align_pair`: None if the pair is already registered."""
    return align_pair(thermal, photo, rig, search).rig


def validate_identity(
    thermal: Thermal, visible: Photo, config: RegistrationConfig
) -> ValidationResult:
    """Check whether a pair of equal sizes is already registered."""
    size = get_image_size(thermal.plane)
    # Raw values save time, but no-data pixels must be filled.
    infrared = thermal.plane if thermal.valid is None else normalize_unless_uint8(thermal)
    if not is_searchable(size, config=config.search):
        return ValidationResult(is_confirmed=True)
    if passes_thumbnail_check(infrared, visible.rgb, config):
        return ValidationResult(is_confirmed=True)
    return validate_rig(create_matcher(thermal, visible, config), Rig.identity(size))


def create_matcher(
    thermal: Thermal, visible: Photo, config: RegistrationConfig
) -> CandidateMatcher:
    return CandidateMatcher.from_images(normalize_unless_uint8(thermal), visible.rgb, config)


def get_known_rig(
    rig: Rig | None,
    georeferences: tuple[Georeference | None, Georeference | None],
    sizes: tuple[Size, Size],
) -> Rig | None:
    """Return the rig that needs no pixels: `rig`, or else the one that two georeferences define.

    Both tuples are in the order infrared, visible.
    """
    if rig is not None:
        rig.check_sizes(*sizes)
        return rig
    infrared, visible = georeferences
    return rig_from_georeferences(infrared, visible, *sizes) if infrared and visible else None


def rig_from_georeferences(
    infrared: Georeference, visible: Georeference, infrared_size: Size, visible_size: Size
) -> Rig:
    """Compose two pixel-to-world transforms into a rig.

    Raises:
        AlignmentError: The coordinate systems differ, or the images do not overlap.
    """
    if infrared.crs != visible.crs:
        raise AlignmentError(
            t"the two images are in different coordinate systems; "
            t"reproject one into the other's, for example with gdalwarp -t_srs",
            code="crs_mismatch",
        )
    try:
        matrix = np.linalg.solve(visible.pixel_to_world, infrared.pixel_to_world)
        matrix[2] = 0, 0, 1
        return Rig(matrix, infrared_size, visible_size)
    except InputError, np.linalg.LinAlgError:
        raise AlignmentError(
            t"by their georeferences, the two images share no ground area",
            code="georeferences_no_overlap",
        ) from None


def build_tag_rig(thermal: Thermal, visible: Photo, config: SearchConfig) -> Rig | None:
    """Return the rig that a FLIR file's Real2IR and offset tags define, or None.

    The tags apply only to the visible image that is embedded in the same file.
    """
    tags = thermal.tags
    if not (tags and is_embedded_visible(thermal, visible)):
        return None
    infrared_size, visible_size = get_image_size(thermal.plane), get_image_size(visible.rgb)
    center = get_center(visible_size) + np.array([tags.offset_x, tags.offset_y])
    min_ratio, max_ratio = config.valid_tag_ratios
    is_center_inside = (center > 0).all() and (center < visible_size).all()
    if not (min_ratio < tags.real2ir < max_ratio and is_center_inside):
        return None
    scale = visible_size[0] / tags.real2ir / infrared_size[0]
    return Rig(build_similarity(infrared_size, center, scale), infrared_size, visible_size)


def _classify_search_result(
    rig: Rig, prior: Rig | None, config: SearchConfig
) -> RegistrationMethod:
    if prior is None:
        return RegistrationMethod.SEARCH
    if rig is prior:
        return RegistrationMethod.TAGS
    distance = compute_corner_distance(
        rig.infrared_to_visible, prior.infrared_to_visible, prior.infrared_size
    )
    if distance < config.tag_override_distance:
        return RegistrationMethod.TAGS_REFINED
    return RegistrationMethod.TAGS_OVERRIDDEN
