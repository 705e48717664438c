"""Estimate a rig from the edges of one or more image pairs.

A global search tries the ranges of `SearchConfig`, the most likely first, and fails if no match
is reliable. A guided search starts from a prior, the camera's own calibration. It accepts weaker
matches near the prior, and falls back to the prior instead of failing.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from daaf.align.candidates import CandidateMatcher
from daaf.align.config import DEFAULT_CONFIG, RegistrationConfig, SearchConfig, SearchRange
from daaf.align.displacement_fit import fit_displacement_field
from daaf.align.edge_pyramid import build_pyramids
from daaf.align.refinement import Match
from daaf.align.rig import Rig
from daaf.align.selection import select_best_match, select_stretch_model
from daaf.core.geometry import Size, get_image_size
from daaf.errors import AlignmentError


@dataclass(frozen=True)
class SearchResult:
    """A rig, and for each input pair whether its own edges confirm that rig."""

    rig: Rig
    confirmed: list[bool]


def search_rig(
    pairs: Iterable[tuple[np.ndarray, np.ndarray]],
    prior: Rig | None = None,
    *,
    config: RegistrationConfig = DEFAULT_CONFIG,
) -> SearchResult:
    """Estimate one rig from all pairs jointly, which can succeed where no single pair does.

    Args:
        pairs: Tuples of an HxW infrared image on 0..255, which may be noisy and striped, and an
            HxWx3 uint8 RGB image. All pairs have the same two sizes.
        prior: The camera's own calibration. It is returned if the images give no better rig.
        config: The thresholds of all stages.

    Raises:
        AlignmentError: There is no prior and no reliable match, or at most half of several
            pairs confirm the rig.
    """
    infrared_pyramids, visible_pyramids = [], []
    for infrared, visible in pairs:
        if prior is None:
            _check_searchable(get_image_size(infrared), get_image_size(visible), config.search)
        infrared_pyramid, visible_pyramid = build_pyramids(infrared, visible, config)
        infrared_pyramids.append(infrared_pyramid)
        visible_pyramids.append(visible_pyramid)
    matcher = CandidateMatcher(infrared_pyramids, visible_pyramids, config)

    if prior is None:
        rig = select_best_match(*select_stretch_model(matcher, _run_global_search(matcher)))
    elif match := _run_guided_search(matcher, prior):
        rig = matcher.build_rig(matcher.refine_by_bootstrap(match))
        rig = fit_displacement_field(matcher, rig).rig
    else:
        return SearchResult(prior, [False] * len(infrared_pyramids))
    return SearchResult(rig, _confirm_per_pair(matcher, rig))


def is_searchable(*sizes: Size, config: SearchConfig) -> bool:
    """Return whether images of all `sizes` are large and square enough for a search."""
    return all(
        min(size) >= config.min_image_length and max(size) <= config.max_aspect_ratio * min(size)
        for size in sizes
    )


def _check_searchable(infrared_size: Size, visible_size: Size, config: SearchConfig) -> None:
    if not is_searchable(infrared_size, visible_size, config=config):
        min_side, max_aspect_ratio = config.min_image_length, config.max_aspect_ratio
        raise AlignmentError(
            t"images of {infrared_size:size} and {visible_size:size} are too small or narrow to "
            t"align by search, which needs at least {min_side} pixels per side and an aspect "
            t"ratio of at most {max_aspect_ratio}",
            code="registration_unsupported_size",
        )


def _get_best_z_score(matches: list[Match]) -> float:
    return matches[0].z_score if matches else 0.0


def _run_global_search(matcher: CandidateMatcher) -> list[Match]:
    """Return the ranked matches of the primary range and, unless one is decisive, of all others."""
    config = matcher.config.search
    matches = matcher.find_matches(config.primary_range)
    if _get_best_z_score(matches) >= config.early_exit_z_score:
        return matches
    for search_range in (config.narrow_range, config.rotated_range, config.wide_range):
        matches += matcher.find_matches(search_range)
    return matcher.suppress_duplicates(matches)


def _run_guided_search(matcher: CandidateMatcher, prior: Rig) -> Match | None:
    """Return the best match near `prior`, or a clearly better one elsewhere, or None."""
    config, min_z_score = matcher.config.search, matcher.config.selection.min_z_score
    if not is_searchable(prior.infrared_size, prior.visible_size, config=config):
        return None
    local_match = _search_near_prior(matcher, prior)
    if local_match and local_match.z_score >= config.early_exit_z_score:
        return local_match

    # Camera tags can be far off, so search the rest of the image too.
    matches = matcher.find_matches(config.primary_range)
    if local_match:
        min_z_score = max(min_z_score, config.min_override_gain * local_match.z_score)
    elif _get_best_z_score(matches) < min_z_score:
        matches = matcher.suppress_duplicates(matches + matcher.find_matches(config.narrow_range))
    return matches[0] if _get_best_z_score(matches) > min_z_score else local_match


def _search_near_prior(matcher: CandidateMatcher, prior: Rig) -> Match | None:
    """Return the best acceptable match in the neighborhood of `prior`, or None."""
    config, prior_matrix = matcher.config.search, prior.infrared_to_visible
    fov_ratio = matcher.compute_fov_ratio(prior_matrix)
    if not config.prior_fov_ratios[0] < fov_ratio < config.prior_fov_ratios[1]:
        return None
    tolerance = config.prior_scale_tolerance
    neighborhood = SearchRange(
        fov_ratios=(fov_ratio / tolerance, fov_ratio * tolerance),
        rotation_degrees=tuple(prior.rotation_degrees + d for d in config.prior_rotation_offsets),
        grid_side=config.primary_range.grid_side,
        center=tuple(prior.center),
    )
    matches = matcher.rank_candidates(prior_matrix[None]) + matcher.find_matches(neighborhood)
    matches = matcher.suppress_duplicates(matches)

    # Ambiguity is no reason to fail here: at close range, each depth gives a good match.
    # A contender at the prior is preferred, which selects the right period of a repeating pattern.
    min_contender_z_score = matcher.config.selection.max_second_best_ratio * matches[0].z_score
    min_z_score_at_prior = max(config.min_z_score_at_prior, min_contender_z_score)
    for match in matches:
        is_at_prior = matcher.compute_distance(match.matrix, prior_matrix) < config.prior_distance
        if is_at_prior and match.z_score >= min_z_score_at_prior:
            return match
    return matches[0] if matches[0].z_score >= config.min_z_score_near_prior else None


def _confirm_per_pair(matcher: CandidateMatcher, rig: Rig) -> list[bool]:
    """Test `rig` on each pair separately. If there are several, a majority must confirm it."""
    config = matcher.config
    confirmed = []
    for infrared, visible in zip(matcher.infrared, matcher.visible, strict=True):
        pair_matcher = CandidateMatcher([infrared], [visible], config)
        match = pair_matcher.refine_once(
            rig.infrared_to_visible, config.candidates.coarse_grid_side
        )
        confirmed.append(match.z_score > config.search.min_confirming_z_score)
    confirmed_count, pair_count = sum(confirmed), len(confirmed)
    if pair_count > 1 and 2 * confirmed_count <= pair_count:
        raise AlignmentError(
            t"only {confirmed_count} of {pair_count} pairs agree on a rig; "
            t"use pairs with clear edges, taken with the same mount and zoom",
            code="registration_no_majority",
        )
    return confirmed
