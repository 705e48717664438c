import json

import numpy as np
import pytest

from daaf.align import Rig, overlap, overlay, warp
from daaf.align.preview import EDGE_COLOR
from daaf.errors import InputError

SCALED_RIG = Rig([[2, 0, 50.5], [0, 2, 30.5], [0, 0, 1]], (100, 80), (320, 240))
PERSPECTIVE_RIG = Rig([[2, 0.2, 40], [-0.1, 2.1, 35], [4e-4, -3e-4, 1]], (100, 80), (320, 240))
RIG_FIELDS = json.loads(SCALED_RIG.to_json())


def generate_noise(size):
    return np.random.default_rng(0).uniform(0, 255, size[::-1]).astype(np.float32)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_file_round_trips_in_any_json_encoding(tmp_path, encoding):
    path = tmp_path / "rig.json"
    PERSPECTIVE_RIG.save(path)
    path.write_text(path.read_text(), encoding)
    assert Rig.load(path) == PERSPECTIVE_RIG != SCALED_RIG


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not JSON"),
        ("[" * 50_000, "not JSON"),
        ("[1]", 'no "version"'),
        ('{"version": 1}', 'no "infrared_to_visible"'),
        (RIG_FIELDS | {"version": 3}, "version 3"),
        (RIG_FIELDS | {"version": 2, "lens": 5}, "lens must"),
        (RIG_FIELDS | {"version": 2, "lens": "wide"}, "lens must"),
        (RIG_FIELDS | {"infrared_size": [100.5, 80]}, "whole pixels"),
        (RIG_FIELDS | {"visible_size": None}, "whole pixels"),
        (RIG_FIELDS | {"visible_size": [0, 5]}, "whole pixels"),
        (RIG_FIELDS | {"infrared_to_visible": [[1, 0, 0], [0, 1]]}, "3 rows"),
        (RIG_FIELDS | {"infrared_to_visible": [[float("nan")] * 3] * 3}, "finite"),
        (RIG_FIELDS | {"infrared_to_visible": [[1, 1, 0], [1, 1, 0], [0, 0, 1]]}, "collapses"),
        (RIG_FIELDS | {"infrared_to_visible": [[1, 0, 0], [0, 1, 0], [-0.02, 0, 1]]}, "folds"),
        (RIG_FIELDS | {"infrared_to_visible": [[1, 0, 900], [0, 1, 0], [0, 0, 1]]}, "outside"),
    ],
    ids=range(15),
)
def test_invalid_file_is_reported_with_its_path(tmp_path, text, message):
    (tmp_path / "bad.json").write_text(text if isinstance(text, str) else json.dumps(text))
    with pytest.raises(InputError, match=f"bad.json.*{message}"):
        Rig.load(tmp_path / "bad.json")


def test_properties_and_derived_rigs():
    assert (SCALED_RIG.scale, SCALED_RIG.rotation_degrees, *SCALED_RIG.center) == pytest.approx(
        (2, 0, 149.5, 109.5)
    )
    adjusted = SCALED_RIG.nudged(3, -4, 1.5, 10)
    assert (adjusted.scale, adjusted.rotation_degrees, *adjusted.center) == pytest.approx(
        (3, 10, 152.5, 105.5)
    )
    assert (
        adjusted.project_corners()[1, 1] > adjusted.project_corners()[0, 1]
    )  # Clockwise, as y points down.
    assert overlap(SCALED_RIG.resized((50, 40), (160, 120))) == (25, 15, 100, 80)
    assert SCALED_RIG.crop_visible((50, 30, 200, 160)).resized((20, 16), (20, 16)).is_identity


def test_warp_moves_a_spot_as_the_matrix_does():
    plane = np.zeros((80, 100), np.float32)
    plane[19:22, 29:32] = 100
    warped, _ = warp(SCALED_RIG, plane)
    centroid = [(axis * warped).sum() / warped.sum() for axis in np.indices(warped.shape)]
    assert centroid == pytest.approx([2 * 20 + 30.5, 2 * 30 + 50.5], abs=0.02)


@pytest.mark.parametrize(
    "rig",
    [
        PERSPECTIVE_RIG,
        SCALED_RIG.resized((700, 560), (320, 240)),
        SCALED_RIG.nudged(degrees=3).resized((100, 80), (1300, 240)),
    ],
    ids=["perspective", "downsampling", "several blocks"],
)
def test_window_equals_a_crop_of_the_full_warp(rig):
    plane, width = generate_noise(rig.infrared_size), rig.visible_size[0] - 90
    for full_warp, window_warp in zip(
        warp(rig, plane), warp(rig, plane, (77, 51, width, 99)), strict=True
    ):
        np.testing.assert_allclose(window_warp, full_warp[51:150, 77 : 77 + width], atol=1e-3)


def test_coverage_fades_inside_the_infrared_border():
    warped, coverage = warp(SCALED_RIG, np.full((80, 100), 7, np.uint8))
    row = coverage[110]
    assert (warped == 7).all()
    assert not row[:50].any() and not row[250:].any() and (row[60:240] == 1).all()
    assert np.abs(np.diff(row)).max() < 0.2


def test_coverage_does_not_fade_at_the_visible_border():
    rig = Rig.identity((100, 80)).resized((100, 80), (400, 320))
    assert (warp(rig, generate_noise((100, 80)))[1] == 1).all()


def test_downsampling_does_not_alias():
    rig = Rig.identity((90, 90)).resized((450, 450), (90, 90))
    stripes = np.tile(np.float32([0, 255]), (450, 225))
    assert np.ptp(warp(rig, stripes)[0][:, 3:-3]) < 3


def test_overlap_is_the_largest_inscribed_rectangle():
    assert overlap(SCALED_RIG) == (50, 30, 200, 160)
    assert overlap(SCALED_RIG.nudged(x=100, y=-50)) == (150, 0, 170, 140)
    diamond = Rig.identity((100, 100)).nudged(scale=0.5, degrees=45)
    assert overlap(diamond)[2:] == pytest.approx((50 / 2**0.5,) * 2, abs=2)
    x, y, width, height = overlap(PERSPECTIVE_RIG)
    inverse = np.linalg.inv(PERSPECTIVE_RIG.infrared_to_visible)
    corners = (
        np.array([[u, v, 1] for u in (x, x + width - 1) for v in (y, y + height - 1)]) @ inverse.T
    )
    assert (np.abs(corners[:, :2] / corners[:, 2:] - (49.5, 39.5)) <= (50, 40)).all()
    assert width * height > 0.75 * 200 * 160


def test_other_sizes_of_the_same_aspect_ratio_are_rejected():
    with pytest.raises(InputError, match=r"100x80.*50x40"):
        warp(SCALED_RIG, generate_noise((50, 40)))
    with pytest.raises(InputError, match=r"320x240.*640x480"):
        overlay(SCALED_RIG, generate_noise((100, 80)), np.zeros((480, 640, 3), np.uint8))


def test_overlay_draws_edges_but_not_stripes():
    infrared = np.random.default_rng(0).normal(80, 12, 100) + np.zeros((80, 1))
    infrared[30:50, 40:60] += 100
    image = overlay(SCALED_RIG, infrared.astype(np.float32), np.zeros((240, 320, 3), np.uint8))
    y, x = np.nonzero((image == EDGE_COLOR).all(axis=2))
    assert (x.min(), x.max(), y.min(), y.max()) == pytest.approx((130, 170, 90, 130), abs=2)
