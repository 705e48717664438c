"""Validation of pairs of equal sizes."""

import numpy as np
import pytest

from daaf.align import RegistrationMethod, align_pair, registration
from daaf.io import Photo, Thermal

REGISTERED = {"scale": 1, "degrees": 0, "shift": (0, 0), "size": (480, 360)}


def align_arrays(infrared, visible):
    return align_pair(Thermal(infrared), Photo(visible))


@pytest.mark.parametrize(
    "parameters",
    [{"shift": (30, 0)}, {"shift": (-12, 14), "stripes": 15}, {"scale": 1.22}, {"scale": 0.9}],
    ids=["shifted", "striped", "wider", "narrower"],
)
def test_clearly_misaligned_pair_is_realigned(make_pair, parameters):
    pair = make_pair(**REGISTERED | parameters)
    alignment = align_arrays(pair.infrared, pair.visible)
    assert pair.compute_corner_error(alignment.rig) < 1
    assert str(alignment) == "misaligned, so aligned by edges"


@pytest.mark.parametrize("parameters", [{"shift": (5, -4)}, {"shift": (8, 0)}, {"scale": 1.025}])
def test_error_within_tolerance_is_not_corrected(make_pair, parameters):
    pair = make_pair(**REGISTERED | parameters)
    alignment = align_arrays(pair.infrared, pair.visible)
    assert (alignment.rig, alignment.how) == (None, RegistrationMethod.UNCHANGED)


def test_shift_along_long_edges_is_detected(make_pair):
    pair = make_pair(**REGISTERED | {"shift": (30, 0)})
    infrared, visible = pair.infrared.copy(), pair.visible.copy()
    for row in (41, 97, 183, 260, 311):
        infrared[row : row + 9], visible[row : row + 9] = 255, 0
    assert pair.compute_corner_error(align_arrays(infrared, visible).rig) < 1


def test_unrelated_pair_is_not_realigned(make_pair):
    assert align_arrays(make_pair(1, **REGISTERED).infrared, make_pair(2).visible).rig is None


def test_foreground_parallax_does_not_realign_a_registered_pair(make_pair):
    pair = make_pair(**REGISTERED)
    infrared = pair.infrared.copy()
    infrared[:, 100:] = np.roll(infrared, 25, axis=1)[:, 100:]
    assert align_arrays(infrared, pair.visible).rig is None


def test_registered_and_blank_pairs_skip_the_search(make_pair, monkeypatch):
    monkeypatch.delattr(registration, "validate_rig")
    pair = make_pair(**REGISTERED, gaussian=20, stripes=15)
    blank = np.random.default_rng(0).normal(128, 1, (360, 480)).round().astype(np.uint8)
    for infrared, visible in [
        (pair.infrared, pair.visible),
        (pair.infrared.astype(np.int32) + 30_000, pair.visible),
        (pair.infrared / 1e4, pair.visible),
        (blank, pair.visible),
        (pair.infrared, pair.visible * 0),
        (pair.infrared[:3, :5], pair.visible[:3, :5]),
    ]:
        assert align_arrays(infrared, visible).how is RegistrationMethod.UNCHANGED
