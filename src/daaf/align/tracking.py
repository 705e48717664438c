"""Keep a stream registered when its scene changes, or a camera zooms or is displaced."""

from dataclasses import replace

from daaf.align.candidates import CandidateMatcher
from daaf.align.config import DEFAULT_CONFIG, RegistrationConfig
from daaf.align.displacement_field import DisplacementField
from daaf.align.displacement_fit import fit_displacement_field
from daaf.align.registration import (
    Alignment,
    RegistrationMethod,
    align_pair,
    create_matcher,
    validate_identity,
)
from daaf.align.rig import Rig
from daaf.align.validation import validate_rig
from daaf.io import Photo, Thermal

_FIXED_METHODS = (
    RegistrationMethod.GIVEN,
    RegistrationMethod.GEOREFERENCES,
    RegistrationMethod.ASSUMED,
    RegistrationMethod.THERMAL_ONLY,
)


class RigFollower:
    """Tracks the rig of one stream: call `follower(thermal, photo)` for each frame.

    The first frame is registered by `align_pair`. After that, the rig is revalidated periodically:
    a wrong rig is replaced at once, and a new displacement field is approached at a limited rate.
    While nothing changes, every call returns the same object. A rig that is given, georeferenced
    or assumed is never revalidated.

    Args:
        rig: As for `align_pair`.
        search: As for `align_pair`.
        period: The number of frames between revalidations.
        config: The thresholds of all stages.

    Attributes:
        alignment: The latest frame's rig and its source, or None before the first frame.
    """

    def __init__(
        self,
        rig: Rig | None = None,
        search: bool | None = None,
        period: int = 30,
        *,
        config: RegistrationConfig = DEFAULT_CONFIG,
    ) -> None:
        self.alignment: Alignment | None = None
        self._initial_rig, self._search, self._period, self._config = rig, search, period, config
        self._interval = self._frames_until_check = period
        self._target_field: DisplacementField | None = None
        self._is_slewing = False

    def __call__(self, thermal: Thermal, photo: Photo) -> Rig | None:
        """Return the rig for this frame, or None if the frame needs no warp."""
        if self.alignment is None:
            self.alignment = align_pair(
                thermal, photo, self._initial_rig, self._search, config=self._config
            )
            return self.alignment.rig
        self._frames_until_check -= 1
        if self._frames_until_check == 0:
            self._schedule_check(self._revalidate_rig(self.alignment, thermal, photo))
        if self._is_slewing and self.alignment.rig and self._target_field:
            rig = self._step_toward_target(self.alignment.rig, self._target_field)
            self.alignment = replace(self.alignment, rig=rig)
        return self.alignment.rig

    def _schedule_check(self, was_conclusive: bool) -> None:
        """Back off exponentially after an inconclusive check, which costs a full search."""
        max_interval = self._config.tracking.max_backoff_periods * self._period
        self._interval = self._period if was_conclusive else min(2 * self._interval, max_interval)
        self._frames_until_check = self._interval

    def _revalidate_rig(self, alignment: Alignment, thermal: Thermal, visible: Photo) -> bool:
        """Check the rig against one frame, and return whether the check was conclusive."""
        if alignment.how in _FIXED_METHODS:
            return True
        if alignment.rig is None:
            result = validate_identity(thermal, visible, self._config)
        else:
            matcher = create_matcher(thermal, visible, self._config)
            result = validate_rig(matcher, alignment.rig)
            if result.is_confirmed:
                self._update_target_field(matcher, alignment.rig)
        if result.replacement:
            self.alignment = Alignment(result.replacement, RegistrationMethod.REALIGNED)
            self._target_field, self._is_slewing = None, False
        return result.is_confirmed or result.replacement is not None

    def _update_target_field(self, matcher: CandidateMatcher, rig: Rig) -> None:
        """Add this frame's field to the moving average, and start slewing outside the deadband."""
        config, current = self._config.tracking, rig.displacement_or_zero
        # The fit starts from the lens alone. Starting from `current` would accumulate errors.
        measured = fit_displacement_field(matcher, rig.for_any_scene()).rig.displacement_or_zero
        previous_target = self._target_field or current
        self._target_field = previous_target.interpolate_toward(measured, config.smoothing_weight)
        self._is_slewing |= current.compute_distances(self._target_field).mean() > config.deadband

    def _step_toward_target(self, rig: Rig, target_field: DisplacementField) -> Rig:
        max_step, current = self._config.tracking.max_slew_rate, rig.displacement_or_zero
        max_distance = float(current.compute_distances(target_field).max())
        self._is_slewing = max_distance > max_step
        weight = max_step / max(max_distance, max_step)
        return replace(rig, displacement=current.interpolate_toward(target_field, weight))
