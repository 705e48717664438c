from dataclasses import replace

import cv2
import numpy as np
import pytest

from daaf.align import find_rig, search_rig
from daaf.align.config import DEFAULT_CONFIG, PreprocessingConfig, SelectionConfig
from daaf.align.preprocessing import remove_stripes
from daaf.align.sources import ImagePair
from daaf.errors import AlignmentError


@pytest.mark.parametrize(
    ("parameters", "max_error"),
    [
        ({}, 0.6),
        ({"gaussian": 25, "stripes": 20, "row-stripes": 8, "dead-pixels": 0.002}, 1),
        ({"scale": 0.5, "shift": (-130, 90)}, 0.6),
        ({"degrees": -11}, 0.6),
        ({"scale": 3.5, "shift": (30, 10)}, 2),
        ({"scale": 1.9, "shift": (70, 0)}, 1),
        ({"scale": 4.5, "size": (80, 60)}, 1.5),
        ({"size": (150, 220)}, 0.6),
    ],
    ids=["plain", "noisy", "narrow", "rotated", "wider", "overhanging", "80x60", "portrait"],
)
def test_search_recovers_the_rig(make_pair, parameters, max_error):
    pair = make_pair(**parameters)
    assert pair.compute_corner_error(find_rig(pair.infrared, pair.visible)) < max_error


@pytest.mark.parametrize("size", [(300, 180), (240, 225), (240, 150), (254, 180)])
def test_search_recovers_a_stretch(make_pair, size):
    pair = make_pair()
    assert pair.compute_corner_error(find_rig(cv2.resize(pair.infrared, size), pair.visible)) < 1


def test_search_handles_low_light_and_inverted_polarity(make_pair):
    pair = make_pair(seed=1)
    dark = pair.visible / 16 + np.random.default_rng(0).normal(2, 1.5, pair.visible.shape)
    assert (
        pair.compute_corner_error(find_rig(255 - pair.infrared, dark.clip(0).astype(np.uint8))) < 1
    )


def test_unrelated_letterboxed_images_are_rejected(make_pair):
    infrared, visible = make_pair(seed=1).infrared, make_pair(seed=2).visible.copy()
    for image, bar_width in ((infrared, 20), (visible, 40)):
        image[:bar_width] = image[-bar_width:] = image[:, :bar_width] = image[:, -bar_width:] = 0
    with pytest.raises(AlignmentError, match="too few edges") as raised:
        find_rig(infrared, visible)
    assert raised.value.code == "registration_weak"


def test_thresholds_come_from_the_config(make_pair):
    pair = make_pair()
    config = replace(DEFAULT_CONFIG, selection=SelectionConfig(max_corner_uncertainty=-1))
    with pytest.raises(AlignmentError, match="one part only"):
        search_rig([(pair.infrared, pair.visible)], config=config)


def test_repeating_pattern_is_rejected(make_pair):
    tile = cv2.cvtColor(make_pair().visible[:48, :48], cv2.COLOR_RGB2GRAY)
    pattern = np.tile(tile, (8, 10))
    with pytest.raises(AlignmentError, match="several positions"):
        find_rig(255 - pattern[60:300, 70:390], pattern)


@pytest.mark.parametrize("shape", [(1, 1), (10, 300), (30, 900), (24, 24), (120, 160)])
def test_blank_tiny_and_narrow_images_are_rejected(make_pair, shape):
    with pytest.raises(AlignmentError):
        find_rig(np.full(shape, 90, np.uint8), make_pair().visible)


def test_joint_search_succeeds_where_one_pair_fails(make_pair):
    pairs = [make_pair(seed) for seed in range(6)]
    rng = np.random.default_rng(0)
    noisy_pairs = [
        (pair.infrared / 14 + rng.normal(110, 22, (180, 240)).astype(np.float32), pair.visible)
        for pair in pairs
    ]
    with pytest.raises(AlignmentError):
        search_rig(noisy_pairs[:1])
    assert pairs[0].compute_corner_error(search_rig(noisy_pairs).rig) < 2


def test_pairs_from_different_rigs_are_rejected(make_pair):
    pairs = [make_pair(seed, shift=(25 * seed - 30, 0)) for seed in range(3)]
    with pytest.raises(AlignmentError):
        search_rig((pair.infrared, pair.visible) for pair in pairs)


def test_destriping_removes_stripes_and_keeps_edges(make_pair):
    clean = make_pair().infrared
    assert np.array_equal(remove_stripes(clean, PreprocessingConfig()), clean)
    residual = remove_stripes(make_pair(stripes=12).infrared, PreprocessingConfig()) - clean
    assert np.diff(residual.mean(axis=0)).std() < 2


# The scale and center at which the overlays are aligned.
@pytest.mark.parametrize(
    ("name", "scale", "center"),
    [
        ("flir/ax8_bordered_photo.jpg", 6.72, (310, 233)),
        ("flir/b60_ycbcr_photo.jpg", 1.55, (240, 228)),
        ("flir/c2_rotated.jpg", 5.83, (268, 332)),
        ("flir/e5_plants_close.jpg", 4.13, (328, 284)),
        ("flir/e5_spindle.jpg", 1.53, (327, 248)),
        ("unaligned/ir/avenue.jpg", 2.02, (985, 563)),
        ("unaligned/ir/indoor.jpg", 4.03, (1975, 1126)),
        ("unaligned/ir/sea_ice.png", 1.227, (249, 193)),
        ("unaligned/ir/statue.jpg", 2.02, (983, 559)),
    ],
)
def test_real_cameras(shared, name, scale, center):
    path = shared / "data/camera" / name
    visible = path.parents[1] / "vi" / f"{path.stem}.jpg" if "unaligned" in name else None
    rig = ImagePair.read(path, visible).find_rig()
    assert rig.scale == pytest.approx(scale, rel=0.015)
    assert rig.center == pytest.approx(center, abs=rig.visible_size[0] / 250)
