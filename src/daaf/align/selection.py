"""Accept the best of the ranked matches as a rig, or reject it as unreliable."""

from dataclasses import replace

import numpy as np

from daaf.align.candidates import CandidateMatcher
from daaf.align.displacement_fit import absorb_affine_component, fit_displacement_field
from daaf.align.refinement import Match
from daaf.align.rig import Rig
from daaf.errors import AlignmentError


def select_stretch_model(
    matcher: CandidateMatcher, matches: list[Match]
) -> tuple[CandidateMatcher, list[Match]]:
    """Choose between a similarity transform and one with a free aspect ratio.

    Returns:
        A matcher that allows stretch and its matches, if those are clearly better than the
        ranked similarity `matches`. Otherwise the arguments.
    """
    if not matches:
        return matcher, matches
    config, best = matcher.config.selection, matches[0]
    candidates = best.matrix[None]
    if best.z_score < config.skip_stretch_z_score:
        candidates = np.concatenate([candidates, matcher.generate_candidates(config.stretch_range)])
    stretch_matcher = replace(matcher, allow_stretch=True)
    stretched_matches = stretch_matcher.rank_candidates(candidates)
    min_z_score = max(config.min_stretched_z_score, config.min_stretch_gain * best.z_score)
    if stretched_matches[0].z_score < min_z_score:
        return matcher, matches
    return stretch_matcher, stretched_matches


def select_best_match(
    matcher: CandidateMatcher, matches: list[Match], *, check_uncertainty: bool = True
) -> Rig:
    """Test the best match for significance, uniqueness and precision, and return its rig.

    Args:
        matcher: The matcher that produced `matches`.
        matches: Distinct matches by descending z-score.
        check_uncertainty: Whether to reject a match with uncertain corners.

    Returns:
        The bootstrap estimate of the transform, with a displacement field if that improves it.

    Raises:
        AlignmentError: A test failed. The error's code says which.
    """
    config = matcher.config.selection
    if not matches or matches[0].z_score < config.min_z_score:
        raise AlignmentError(
            t"the two images have too few edges in common to align", code="registration_weak"
        )

    # Lowe's ratio test. `contenders` includes the best match itself.
    best = matches[0]
    min_contender_z_score = config.max_second_best_ratio * best.z_score
    contenders = [match for match in matches if match.z_score > min_contender_z_score]

    # Under strong distortion, several nearby transforms each fit one part of the image.
    # They count as one match if a displacement field fits all parts much better.
    nearby = [
        matcher.refine_by_bootstrap(match)
        for match in contenders
        if matcher.compute_distance(match.matrix, best.matrix) < config.merge_distance
    ]
    fits = [fit_displacement_field(matcher, matcher.build_rig(match)) for match in nearby]
    best_index = int(np.argmax([fit.z_score for fit in fits]))
    rig, fitted_z_score = fits[best_index]
    explained_count = len(nearby) if fitted_z_score > config.min_merge_gain * best.z_score else 1

    # The usual causes are a repeating pattern, or edges that all have one direction.
    if len(contenders) > explained_count or best.sidelobe_ratio > config.max_second_best_ratio:
        raise AlignmentError(
            t"the two images match about equally well at several positions",
            code="registration_ambiguous",
        )
    if check_uncertainty and nearby[best_index].corner_uncertainty > config.max_corner_uncertainty:
        raise AlignmentError(
            t"the two images match in one part only, which does not determine scale and rotation",
            code="registration_uncertain",
        )

    if matcher.allow_stretch:
        # Lens distortion biases the stretch by a few percent, which the field has compensated.
        return fit_displacement_field(matcher, absorb_affine_component(rig)).rig
    return rig
