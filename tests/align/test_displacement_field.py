import json
import pickle
from dataclasses import replace

import cv2
import numpy as np
import pytest

from daaf.align import Alignment, RegistrationMethod, Rig, align_pair, find_rig, overlap, warp
from daaf.align.warping import compute_footprint, warp_window
from daaf.io import Photo, Thermal

Y, X = np.indices((180, 240), np.float32)


@pytest.fixture(scope="module")
def fitted(make_pair):
    """A pair, the rig estimated from its distorted infrared image, and the distortion maps."""
    pair = make_pair()
    distorted, maps = pair.distort_infrared()
    return pair, find_rig(distorted, pair.visible), maps


def test_field_corrects_distortion_and_parallax(fitted):
    pair, rig, maps = fitted
    assert pair.compute_warp_error(replace(rig, displacement=None), maps) > 1.5
    assert pair.compute_warp_error(rig, maps) < 0.4


@pytest.mark.parametrize("severities", [{}, {"gaussian": 25, "stripes": 20}, {"gaussian": 90}])
def test_undistorted_pair_gets_no_field(make_pair, severities):
    pair = make_pair(**severities)
    assert find_rig(pair.infrared, pair.visible).displacement is None


def test_unrelated_images_leave_the_rig_unchanged(make_pair):
    pair = make_pair()
    assert (
        align_pair(Thermal(pair.infrared), Photo(make_pair(1).visible), pair.rig, True).rig
        is pair.rig
    )


def test_field_is_smooth_across_a_depth_discontinuity(make_pair):
    pair = make_pair()
    distorted = pair.infrared.copy()
    distorted[90:] = np.roll(distorted[90:], 6, axis=1)
    rig = align_pair(Thermal(distorted), Photo(pair.visible), pair.rig, True).rig
    displacement = np.subtract(
        *(warp_window(r, X, (130, 70, 260, 200), smooth=True) for r in (rig, pair.rig))
    )
    assert np.ptp(displacement) > 3
    assert np.abs(np.diff(displacement, axis=0)).max() < 0.1
    chord_length = round(45 * 1.3)
    sagitta = (displacement[:-chord_length] + displacement[chord_length:]) / 2 - displacement[
        chord_length // 2 : -chord_length // 2
    ]
    assert np.abs(sagitta).max() < 0.016 * 45


def test_window_from_its_footprint_equals_the_full_warp(fitted):
    rig, plane = fitted[1], np.random.default_rng(0).uniform(0, 255, X.shape).astype(np.float32)
    full_warp = warp(rig, plane)[0]
    for left, top, width, height in ((111, 57, 33, 41), (371, 201, 77, 99), (0, 0, 150, 7)):
        x, y, source_width, source_height = compute_footprint(rig, (left, top, width, height))
        actual = warp_window(
            rig,
            plane[y : y + source_height, x : x + source_width],
            (left, top, width, height),
            (x, y),
        )
        np.testing.assert_allclose(
            actual, full_warp[top : top + height, left : left + width], atol=1e-3
        )


def test_derived_rigs_keep_the_field(fitted):
    rig = fitted[1]
    full_warp, interior = warp(rig, X)[0], np.s_[40:130, 70:190]
    expected = cv2.resize(full_warp, (240, 180), interpolation=cv2.INTER_AREA)[interior]
    cell_centers = np.tile(
        np.arange(35, dtype=np.float32) * 7 + 3, (26, 1)
    )  # 7 divides neither length.
    for other, plane in (
        (rig.downsample(7, 2), cell_centers),
        (rig.resized((120, 90), (240, 180)), X[::2, ::2] + 0.5),
    ):
        assert warp_window(other, plane, (0, 0, 240, 180), smooth=True)[interior] == pytest.approx(
            expected, abs=0.15
        )
    assert warp(rig.crop_visible((100, 50, 200, 99)), X)[0] == pytest.approx(
        full_warp[50:149, 100:300], abs=0.05
    )
    assert warp(rig.nudged(x=10), X)[0][:, 10:] == pytest.approx(full_warp[:, :-10], abs=0.05)


def test_overlap_lies_inside_the_displaced_image(fitted):
    rig = fitted[1]
    for plane in (X, Y):  # Outside the image, the border would be replicated.
        steps = np.diff(warp_window(rig, plane, overlap(rig), smooth=True), axis=int(plane is X))
        assert steps.min() > 0


def test_equality_includes_the_field(fitted):
    rig = fitted[1]
    assert len({rig, pickle.loads(pickle.dumps(rig)), rig.for_any_scene(), rig.with_lens(0)}) == 3


def test_file_stores_the_lens_but_not_the_scene_displacement(fitted, make_pair, tmp_path):
    fitted[1].save(tmp_path / "rig.json")
    assert json.loads((tmp_path / "rig.json").read_text())["version"] == 2
    saved = Rig.load(tmp_path / "rig.json")
    assert saved == fitted[1].for_any_scene()

    other = make_pair(1)
    distorted, maps = other.distort_infrared(parallax_pixels=0)
    assert other.compute_warp_error(saved, maps) < 0.75 * other.compute_warp_error(
        saved.with_lens(0), maps
    )
    assert align_pair(Thermal(distorted), Photo(other.visible), saved).rig is saved
    refined = align_pair(Thermal(distorted), Photo(other.visible), saved, search=True)
    assert (
        refined.how is RegistrationMethod.GIVEN_REFINED
        and other.compute_warp_error(refined.rig, maps) < 0.4
    )


def test_rig_without_a_lens_is_saved_as_version_1(make_pair):
    assert json.loads(make_pair().rig.to_json())["version"] == 1


@pytest.mark.parametrize(
    "lens", [None, 0, -0.3, 0.3], ids=["fitted", "none", "barrel", "pincushion"]
)
def test_map_to_visible_inverts_what_the_warp_samples(fitted, lens):
    rig = fitted[1] if lens is None else fitted[1].with_lens(lens)
    perspective = np.array([[1, 0, 0], [0, 1, 0], [2e-4, -1e-4, 1]])
    rig = replace(rig, infrared_to_visible=rig.infrared_to_visible @ perspective)
    x, y, width, height = window = overlap(rig)
    sampled = np.stack([warp_window(rig, plane, window, smooth=True) for plane in (X, Y)], axis=-1)
    rows, columns = np.mgrid[y : y + height, x : x + width]
    is_unclamped = ((sampled > 0) & (sampled < (239, 179))).all(axis=-1)
    infrared_points = sampled[is_unclamped][::7]
    visible_points = np.stack([columns, rows], axis=-1)[is_unclamped][::7]
    # The warp rounds its position in the field by up to 0.12 infrared pixels, which matters most
    # where the strongest barrel distortion magnifies the corners.
    errors = np.linalg.norm(rig.map_to_visible(infrared_points) - visible_points, axis=1)
    assert errors.mean() < 0.05 and errors.max() < 0.4
    assert np.abs(rig.map_to_infrared(visible_points) - infrared_points).max() < 0.12


@pytest.mark.parametrize("lens", [-0.3, 0.3])
def test_point_mapping_round_trips_at_and_beyond_the_corners(fitted, lens):
    rig = fitted[0].rig.with_lens(lens)
    points = np.array([[0, 0], [239, 0], [239, 179], [0, 179], [-30, 200]])
    assert rig.map_to_infrared(rig.map_to_visible(points)) == pytest.approx(points, abs=0.01)
    assert rig.map_to_visible([]).shape == (0, 2)


def test_alignment_description_mentions_the_field(fitted):
    alignment = Alignment(fitted[1], RegistrationMethod.SEARCH)
    assert str(alignment) == "aligned by edges, with distortion correction"
