import numpy as np
import pytest

from daaf.align import RegistrationMethod, RigFollower, choose_rig
from daaf.io import Photo, Thermal


def track_frames(follower, infrared, visible, frame_count):
    """Return the rig of each frame of a static scene with sensor noise."""
    rng = np.random.default_rng(0)
    noisy = ((infrared + rng.normal(0, 6, infrared.shape)).clip(0, 255) for _ in range(frame_count))
    return [follower(Thermal(plane.astype(np.uint8)), Photo(visible)) for plane in noisy]


def test_static_scene_keeps_the_first_rig(make_pair):
    pair, follower = make_pair(), RigFollower(period=2)
    distorted = pair.distort_infrared()[0]
    first = follower(Thermal(distorted), Photo(pair.visible))
    assert first == choose_rig(Thermal(distorted), Photo(pair.visible)) and first.displacement
    assert all(rig is first for rig in track_frames(follower, distorted, pair.visible, 10))


def test_field_approaches_a_new_scene_at_a_limited_rate(make_pair):
    pair, follower = make_pair(), RigFollower(period=4)
    distorted, maps = pair.distort_infrared(parallax_pixels=-1)
    rigs = track_frames(follower, pair.distort_infrared()[0], pair.visible, 1)
    rigs += track_frames(follower, distorted, pair.visible, 30)
    assert pair.compute_warp_error(rigs[0], maps) > 1.5
    assert pair.compute_warp_error(rigs[-1], maps) < 0.6
    assert np.abs(np.diff([rig.displacement.shifts for rig in rigs], axis=0)).max() < 0.25


@pytest.mark.parametrize(
    "change", [{"scale": 1.6}, {"shift": (32, -20)}], ids=["zoom", "displacement"]
)
def test_zoom_or_displacement_is_detected(make_pair, change):
    before, after, follower = make_pair(), make_pair(**change), RigFollower(period=2)
    track_frames(follower, before.infrared, before.visible, 1)
    rigs = track_frames(follower, after.infrared, after.visible, 2)
    assert after.compute_corner_error(rigs[-1]) < 1
    assert follower.alignment.how is RegistrationMethod.REALIGNED


def test_registered_stream_is_revalidated_unless_disabled(make_pair):
    before, after = (make_pair(scale=1, degrees=0, shift=(x, 0), size=(480, 360)) for x in (0, 30))
    final_rigs = []
    for follower in (RigFollower(period=1), RigFollower(search=False, period=1)):
        assert track_frames(follower, before.infrared, before.visible, 2) == [None, None]
        final_rigs += track_frames(follower, after.infrared, after.visible, 1)
    assert after.compute_corner_error(final_rigs[0]) < 1 and final_rigs[1] is None


def test_dark_frames_and_a_given_rig_are_not_realigned(make_pair):
    pair, follower = make_pair(), RigFollower(period=1)
    first = track_frames(follower, pair.distort_infrared()[0], pair.visible, 1)
    assert track_frames(follower, pair.infrared, pair.visible * 0, 3) == first * 3
    initial_rig = pair.rig.nudged(x=20)
    rigs = track_frames(RigFollower(initial_rig, period=1), pair.infrared, pair.visible, 3)
    assert rigs == [initial_rig] * 3
