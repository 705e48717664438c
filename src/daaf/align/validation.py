"""Check an existing rig against a pair, and replace it only if it is clearly wrong.

Most pairs of equal sizes are registered, so `passes_thumbnail_check` accepts them in about a
millisecond. `validate_rig` runs a search, for the remaining pairs and for streams.
"""

import math
from contextlib import suppress
from typing import NamedTuple

import cv2
import numpy as np

from daaf.align.candidates import CandidateMatcher
from daaf.align.config import RegistrationConfig
from daaf.align.displacement_fit import compute_rig_z_score
from daaf.align.edge_field import compute_edge_field, estimate_null_correlation
from daaf.align.geometry import build_similarity, build_translation, get_center, project_points
from daaf.align.preprocessing import scale_size
from daaf.align.refinement import Match
from daaf.align.rig import Rig
from daaf.align.selection import select_best_match, select_stretch_model
from daaf.core.geometry import Size, get_image_size
from daaf.errors import AlignmentError


class ValidationResult(NamedTuple):
    """The outcome of a check. It is inconclusive if neither field is set."""

    is_confirmed: bool = False
    replacement: Rig | None = None


class _Misalignment(NamedTuple):
    """The components in which a match differs from a rig by more than the tolerance."""

    is_translated: bool
    is_scaled_or_rotated: bool


def validate_rig(matcher: CandidateMatcher, rig: Rig) -> ValidationResult:
    """Confirm `rig`, or find a replacement if the images clearly contradict it.

    1. If local refinement gives a significant match within the tolerance, the rig is confirmed.
    2. Otherwise a coarse search looks for a much better match, which replaces the rig.
    3. Without one, the rig is confirmed if its own z-score is high enough.
    """
    config, matrix = matcher.config.validation, rig.infrared_to_visible
    rig_z_score = compute_rig_z_score(matcher, rig)
    local_match = matcher.rank_candidates(matrix[None])[0]
    is_near = matcher.compute_distance(local_match.matrix, matrix) < _get_tolerance(matcher)
    if is_near and max(rig_z_score, local_match.z_score) >= matcher.config.selection.min_z_score:
        return ValidationResult(is_confirmed=True)

    matches = [local_match]
    for search_range in config.search_ranges:
        matches += matcher.find_matches(search_range)
    matches = matcher.suppress_duplicates(matches)
    with suppress(AlignmentError):  # An unreliable match replaces nothing.
        if replacement := _select_replacement(matcher, rig, rig_z_score, matches):
            return ValidationResult(replacement=replacement)
    return ValidationResult(is_confirmed=rig_z_score >= config.min_confirming_z_score)


def _get_tolerance(matcher: CandidateMatcher) -> float:
    """Return the corner distance, in image sides, below which a rig counts as correct."""
    config = matcher.config.validation
    return min(config.tolerance, config.tolerance_pixels / matcher.infrared[0].side)


def _select_replacement(
    matcher: CandidateMatcher, rig: Rig, rig_z_score: float, matches: list[Match]
) -> Rig | None:
    """Return the rig of the best match if it differs from `rig` and is clearly better."""
    config, best = matcher.config.validation, matches[0]
    if best.z_score <= config.min_replacement_gain * rig_z_score:
        return None
    misalignment = _classify_misalignment(matcher, rig, rig_z_score, best)
    if any(misalignment) and best.z_score >= config.decisive_z_score:
        # Uncertain corners are better than a rig that is clearly wrong.
        return select_best_match(*select_stretch_model(matcher, matches), check_uncertainty=False)
    # A change of scale or rotation leaves part of the image aligned, so it must be decisive.
    return select_best_match(matcher, matches) if misalignment.is_translated else None


def _classify_misalignment(
    matcher: CandidateMatcher, rig: Rig, rig_z_score: float, match: Match
) -> _Misalignment:
    """Split the difference of `match` from `rig` into a translation and the remainder."""
    tolerance = _get_tolerance(matcher)
    translation = project_points(match.matrix, get_center(rig.infrared_size)[None])[0] - rig.center
    recentered = build_translation(*-translation) @ match.matrix
    translation_distance = matcher.compute_distance(recentered, match.matrix)
    remaining_distance = matcher.compute_distance(recentered, rig.infrared_to_visible)

    # A translated pair stays aligned only on edges parallel to the translation, and those also
    # match farther away. If the score drops there instead, the rig is on a peak of its own, and
    # the better match is an object at another depth, such as a branch in the foreground.
    direction = -translation / max(np.linalg.norm(translation), 1)
    probe_rig = rig.nudged(*direction * tolerance * matcher.infrared[0].side * rig.scale)
    prominence = rig_z_score - compute_rig_z_score(matcher, probe_rig)
    is_parallax = prominence >= matcher.config.validation.min_peak_prominence
    return _Misalignment(
        is_translated=bool(translation_distance > tolerance) and not is_parallax,
        is_scaled_or_rotated=bool(remaining_distance > tolerance),
    )


def passes_thumbnail_check(
    infrared: np.ndarray, visible: np.ndarray, config: RegistrationConfig
) -> bool:
    """Return whether thumbnails of a pair correlate best without a transform, or one is blank.

    False means only that the pair needs `validate_rig`.

    Args:
        infrared: HxW, in any unit.
        visible: HxWx3 RGB of the same size.
        config: The thresholds.
    """
    check = config.thumbnail_check
    size = scale_size(get_image_size(infrared), check.grid_side / math.sqrt(infrared.size))
    thumbnails = _create_thumbnail(infrared, size), _create_thumbnail(visible, size)
    if any(_is_blank(thumbnail, check.noise_ratio) for thumbnail in thumbnails):
        return True
    infrared_field, visible_field = (
        compute_edge_field(thumbnail, 0, config.edge_field) for thumbnail in thumbnails
    )
    score = float(np.vdot(infrared_field, visible_field))
    null = estimate_null_correlation(infrared_field, visible_field, main_lobe_radius=1)
    if score < max(check.min_z_score * null.sigma, null.max_sidelobe):
        return False
    # A wrong scale leaves part of the image aligned, which can be enough for the test above.
    return all(
        np.vdot(_zoom_field(infrared_field, factor), visible_field) < score
        for factor in (check.zoom_factor, 1 / check.zoom_factor)
    )


def _create_thumbnail(image: np.ndarray, size: Size) -> np.ndarray:
    """Return a float32 grayscale thumbnail with zero column means, scaled to a peak of 255."""
    if image.dtype not in (np.uint8, np.uint16, np.float32):
        image = image.astype(np.float32)
    # 16 samples per thumbnail pixel suppress noise, and are much faster than a full area average.
    thumbnail = cv2.resize(image, (2 * size[0], 2 * size[1]), interpolation=cv2.INTER_LINEAR)
    if thumbnail.ndim == 3:
        thumbnail = cv2.cvtColor(thumbnail, cv2.COLOR_RGB2GRAY)
    thumbnail = cv2.resize(thumbnail.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    thumbnail = thumbnail - cv2.reduce(thumbnail, 0, cv2.REDUCE_AVG)  # Removes column stripes.
    return cv2.normalize(thumbnail, thumbnail, 255, norm_type=cv2.NORM_INF)


def _is_blank(thumbnail: np.ndarray, noise_ratio: float) -> bool:
    """Detect a constant or pure noise image: in a scene, adjacent rows are correlated."""
    return cv2.norm(thumbnail[1:], thumbnail[:-1]) >= cv2.norm(thumbnail) * noise_ratio


def _zoom_field(field: np.ndarray, factor: float) -> np.ndarray:
    """Scale a CxHxW field about its center."""
    size = get_image_size(field[0])
    matrix = build_similarity(size, get_center(size), factor)[:2]
    return np.stack([cv2.warpAffine(channel, matrix, size) for channel in field])
