"""The natural style of `fast` and `fine`: colors stay, and hidden targets show."""

from functools import cache

import cv2
import numpy as np
import pytest

import daaf
from daaf.align import Rig
from daaf.stream import Stream

SHAPE = 256, 320
DAY = daaf.day_scene(*SHAPE[::-1]).visible
WALL = np.full((*SHAPE, 3), 150, np.uint8)
CENTER = np.s_[128, 160]


@pytest.fixture(params=["fast", "fine"])
def fuser(request, load=cache(daaf.Fuser)):  # noqa: B008
    return load(request.param).with_settings(range=(0, 255), align=False)


# `edge` imitates the rule, and is held to the tests that have this mark.
with_edge = pytest.mark.parametrize("fuser", ["fast", "fine", "edge"], indirect=True)


def simulate_sensor(plane, noise=1, seed=0):
    noise = np.random.default_rng(seed).normal(0, noise, plane.shape)
    return (plane + noise).round().clip(0, 255).astype(np.uint8)


def create_disc(contrast, radius=14, level=110):
    mask = cv2.circle(np.zeros(SHAPE, np.float32), CENTER[::-1], radius, 1, -1)
    return level + contrast * cv2.GaussianBlur(mask, (0, 0), 1)


def create_point(contrast, level=80):
    y, x = np.indices(SHAPE)
    return level + contrast * np.exp(((y - 128) ** 2 + (x - 160) ** 2) / (-2 * 0.6**2))


def create_mask(*regions):
    mask = np.zeros(SHAPE, np.float32)
    for region in regions:
        mask[region] = 1
    return cv2.GaussianBlur(mask, (0, 0), 0.8)


def blend_colors(mask, background, foreground):
    background, foreground = (np.broadcast_to(c, (*SHAPE, 3)) for c in (background, foreground))
    return (background + mask[..., None] * (1.0 * foreground - background)).round().astype(np.uint8)


def compute_thermal_change(fuser, infrared, visible):
    """Return what the thermal image adds to the result, as float RGB."""
    visible_only = fuser.with_settings(thermal=0)(infrared, visible)
    return fuser(infrared, visible) - visible_only.astype(float)


def compute_rms(rgb):
    return np.sqrt(np.square(rgb).mean(-1))


def compute_chroma(rgb):
    _, cr, cb = cv2.cvtColor(rgb[None, None], cv2.COLOR_RGB2YCrCb)[0, 0].tolist()
    return complex(cr - 128, cb - 128)


@pytest.mark.parametrize(
    "color",
    [(235, 25, 30), (20, 70, 200), (60, 90, 140), (30, 150, 60)],
    ids=["red light", "blue sign", "jeans", "green coat"],
)
@pytest.mark.parametrize("surround", [20, 150], ids=["night", "day"])
@pytest.mark.parametrize("contrast", [-80, 130])
def test_a_warm_or_cold_object_keeps_its_hue(fuser, color, surround, contrast):
    mask = create_mask(np.s_[110:146, 145:175])
    pair = simulate_sensor(100 + contrast * mask), blend_colors(mask, surround, color)
    actual = compute_chroma(fuser(*pair)[CENTER])
    expected = compute_chroma(fuser.with_settings(thermal=0)(*pair)[CENTER])
    # Brightening can clip a channel, so the hue may lie anywhere between these two.
    references = expected, compute_chroma(np.uint8(color))
    assert min(abs(np.angle(actual / hue, deg=True)) for hue in references) < 8
    assert abs(actual) > 0.35 * abs(expected)


@pytest.mark.parametrize("scale", [1, 0.2])
def test_a_gray_image_stays_gray(fuser, scale):
    visible = np.dstack([(DAY.mean(2) * scale).astype(np.uint8)] * 3)
    fused = fuser.with_settings(denoise=0)(daaf.night_scene(*SHAPE[::-1]).infrared, visible)
    assert np.ptp(fused, axis=2).max() <= 1


def test_a_black_warm_van_stays_dark_by_day(fuser):
    van = create_mask(np.s_[100:156, 130:190])
    engine = create_mask(np.s_[100:156, 130:160])
    fused = fuser(simulate_sensor(90 + 30 * van + 50 * engine), blend_colors(van, 170, 20))
    assert fused[106:150, 136:184].max() < (170 + 20) / 2


@with_edge
def test_dark_figures_stay_distinct_from_an_equally_warm_skyline(fuser):
    skyline = create_mask(np.s_[110:135])
    figures = create_mask(*(np.s_[112:150, x : x + 8] for x in range(100, 220, 20)))
    visible = blend_colors(figures, blend_colors(skyline, 230, 160), 30)
    fused = fuser(simulate_sensor(30 + 150 * np.maximum(skyline, figures)), visible).astype(float)
    assert (fused[122, 114:220:20] - fused[122, 104:220:20]).min() > 100


@pytest.mark.parametrize("ground", [88, 130])
@with_edge
def test_black_trousers_do_not_turn_as_gray_as_the_ground(fuser, ground):
    legs = create_mask(np.s_[100:170, 144:157], np.s_[100:170, 163:176])
    fused = fuser(simulate_sensor(35 + 180 * legs), blend_colors(legs, ground, 10)).astype(float)
    assert (fused[135, 120] - fused[135, 150]).min() > 0.7 * (ground - 10)


def test_a_faint_warm_skyline_does_not_wash_out(fuser):
    towers = create_mask(*(np.s_[100:130, x : x + 10] for x in range(100, 220, 24)))
    fused = fuser(simulate_sensor(30 + 50 * towers), blend_colors(towers, 215, 180)).astype(float)
    assert (fused[115, 117:200:24] - fused[115, 105:188:24]).min() > 0.7 * (215 - 180)


def test_a_cyclist_on_a_lit_warm_street_keeps_the_visible_contrast(fuser):
    street, cyclist = create_mask(np.s_[:, 115:205]), create_mask(np.s_[108:148, 152:168])
    visible = blend_colors(cyclist, blend_colors(street, 12, 135), 25)
    fused = fuser(simulate_sensor(70 + 130 * street + 15 * cyclist), visible).astype(float)
    assert (fused[128, 130] - fused[CENTER]).min() > 0.7 * (135 - 25)


@with_edge
def test_a_lit_window_of_cold_glass_has_no_dark_blotch(fuser):
    window = create_mask(np.s_[112:144, 146:174])
    pair = simulate_sensor(130 - 50 * window), blend_colors(window, 25, (240, 225, 170))
    assert compute_rms(compute_thermal_change(fuser, *pair)[116:140, 150:170]).max() < 15


@pytest.mark.parametrize("widths", [(3, 3), (1, 6), (40, 40)], ids=["strip", "wedge", "letterbox"])
@pytest.mark.parametrize("luma", [30, 150])
def test_black_padding_draws_no_border(fuser, widths, luma):
    infrared = simulate_sensor(np.full(SHAPE, 120.0))
    is_padding = np.arange(SHAPE[1]) < np.linspace(*widths, SHAPE[0])[:, None]
    infrared[is_padding | is_padding[::-1, ::-1]] = 0
    change = compute_thermal_change(fuser, infrared, np.full_like(WALL, luma))
    assert compute_rms(change).max() < 10


@with_edge
def test_a_warm_target_beside_black_padding_shows(fuser):
    infrared = simulate_sensor(60 + 120 * create_mask(np.s_[120:136, 3:8]))
    infrared[:, :2] = 0
    assert compute_thermal_change(fuser, infrared, WALL)[128, 5].min() > 25


@with_edge
def test_an_evenly_warm_gable_has_no_dome(fuser):
    outline = np.array([[160, 20], [270, 130], [270, 256], [50, 256], [50, 130]])
    house = cv2.fillPoly(np.zeros(SHAPE, np.uint8), [outline], 1)
    mask = cv2.GaussianBlur(house.astype(np.float32), (0, 0), 0.8)
    change = compute_thermal_change(
        fuser, simulate_sensor(20 + 160 * mask), blend_colors(mask, 200, 90)
    )
    assert np.ptp(change[cv2.erode(house, np.ones((11, 11))) > 0]) < 10


@with_edge
def test_the_sky_beside_tall_buildings_has_no_halo(fuser):
    mask = create_mask(np.s_[190:], np.s_[50:, 60:145], np.s_[70:, 175:250])
    change = compute_thermal_change(
        fuser, simulate_sensor(20 + 160 * mask), blend_colors(mask, 220, 90)
    )
    assert compute_rms(change[cv2.dilate(mask, np.ones((7, 7))) < 0.01]).max() < 6


@with_edge
def test_a_large_warm_object_is_as_light_at_its_edge_as_inside(fuser):
    mask = create_mask(np.s_[104:152, 136:184])
    pair = simulate_sensor(90 + 40 * mask), blend_colors(mask, 130, 170)
    change = compute_thermal_change(fuser, *pair).mean(2)
    assert change[CENTER] > 20 and change[128, 139] > 0.8 * change[CENTER]


@pytest.mark.parametrize("level", [20, 128, 240])
@pytest.mark.parametrize("scale", [1, 0.2])
def test_a_featureless_thermal_image_changes_nothing(fuser, level, scale):
    rig = Rig([[1.2, 0, 60], [0, 1.2, 50], [0, 0, 1]], (160, 128), SHAPE[::-1])
    pair = simulate_sensor(np.full((128, 160), level)), (DAY * scale).astype(np.uint8)
    change = compute_thermal_change(fuser.with_settings(rig=rig, range=None), *pair)
    assert compute_rms(cv2.blur(change, (5, 5))).max() < 3


@pytest.mark.parametrize("horizon", [80, 170])
@pytest.mark.parametrize("style", ["natural", "iron"])
def test_ground_and_twigs_under_a_cold_sky_do_not_look_hot(fuser, horizon, style):
    mask = np.zeros(SHAPE, np.uint8)
    mask[horizon:] = 1
    for x in range(100, 220, 12):
        cv2.line(mask, (160, horizon), (x, horizon - 60), 1, 2)
    mask = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 0.8)
    pair = simulate_sensor(20 + 160 * mask), blend_colors(mask, 220, 32)
    change = compute_rms(compute_thermal_change(fuser.with_settings(style=style), *pair))
    assert change.mean() < 1.5
    assert np.quantile(change, 0.995) < 20  # No outline, and no embossing.


@with_edge
def test_the_border_of_a_narrow_field_of_view_is_invisible(fuser):
    scene = daaf.day_scene(640, 480)
    fuser = fuser.with_settings(rig=scene.rig, range=None)
    corners = scene.rig.project_corners().astype(int)
    (left, top), (right, bottom) = corners.min(0), corners.max(0)
    change = compute_thermal_change(fuser, scene.infrared, scene.visible)
    change = compute_rms(cv2.blur(change, (3, 3)))[top:bottom]
    assert np.median(change[:, left : left + 5]) < 2
    assert np.median(change[:, right - 5 : right]) < 2
    assert change.max() > 50


@pytest.mark.parametrize("luma", [60, 150, 200])
@pytest.mark.parametrize("contrast", [35, -35])
@with_edge
def test_a_hidden_warm_or_cold_patch_shows_by_day(fuser, luma, contrast):
    wall = WALL.copy()
    wall[70:190, 100:220] = luma
    change = compute_thermal_change(fuser, simulate_sensor(create_disc(contrast)), wall)
    assert (change[CENTER] / contrast).min() > 0.6


@with_edge
def test_hotter_is_brighter_than_hot(fuser):
    visible = np.full_like(WALL, 20)
    hot, hotter = (fuser(simulate_sensor(create_disc(c, level=20)), visible) for c in (110, 230))
    assert (hotter[CENTER].astype(float) - hot[CENTER]).min() > 15


@pytest.mark.parametrize("luma", [12, 170, 220, 255], ids=["night", "smoke", "fog", "glare"])
@pytest.mark.parametrize("width", [24, 110])
def test_a_person_hidden_from_the_visible_camera_stands_out(fuser, luma, width):
    mask = create_mask(np.s_[40:220, 160 - width // 2 : 160 + width // 2])
    fused = fuser(simulate_sensor(60 + 140 * mask), np.full_like(WALL, luma)).astype(float)
    assert (fused[CENTER] - fused[128, 160 - width // 2 - 20]).min() > 45


@with_edge
def test_a_faintly_warm_dark_coat_does_not_vanish_into_a_lit_street(fuser):
    infrared, visible = np.full(SHAPE, 15.0), np.full_like(WALL, 16)
    infrared[90:130, 150:170], infrared[130:170, 152:168] = 45, 110
    visible[90:170, 150:170] = 6
    fused = fuser.with_settings(range=None)(simulate_sensor(cv2.blur(infrared, (3, 3))), visible)
    assert compute_rms(fused[110, 160].astype(float) - fused[110, 100]) > 25


@pytest.mark.parametrize("contrast", [12, 30, 150])
def test_a_point_target_on_a_low_noise_sensor_shows(fuser, contrast):
    infrared = simulate_sensor(create_point(contrast), 0.5)
    assert compute_rms(compute_thermal_change(fuser, infrared, WALL)[CENTER]) > 0.6 * contrast


@with_edge
def test_strong_sensor_noise_does_not_show(fuser):
    infrared = simulate_sensor(create_point(0), 12)
    assert compute_rms(compute_thermal_change(fuser, infrared, WALL)).mean() < 2.5


@with_edge
def test_a_small_cold_target_shows(fuser):
    infrared = np.full(SHAPE, 160.0)
    infrared[127:130, 159:162] = 60
    assert compute_rms(compute_thermal_change(fuser, simulate_sensor(infrared), WALL)[CENTER]) > 40


def test_fine_thermal_detail_from_a_low_noise_sensor_shows(fuser):
    infrared = np.full(SHAPE, 100.0)
    ripple = 5 * np.sin(np.indices((80, 80)).sum(0) * 1.2)
    infrared[88:168, 120:200] += ripple
    change = compute_thermal_change(fuser, simulate_sensor(infrared, 0.5), WALL)
    assert (change[88:168, 120:200].mean(2) * ripple).sum() / (ripple * ripple).sum() > 0.7


@pytest.mark.parametrize("value", [0, 255])
@pytest.mark.parametrize("width", [1, 2])
def test_bad_pixels_are_corrected_unless_that_is_turned_off(fuser, value, width):
    infrared = simulate_sensor(create_point(0, 120), 2)
    infrared[128, 160 : 160 + width] = value
    assert compute_rms(compute_thermal_change(fuser, infrared, WALL)).max() < 8
    uncorrected = compute_thermal_change(fuser.with_settings(mend=False), infrared, WALL)
    assert compute_rms(uncorrected[CENTER]) > 40


@pytest.mark.parametrize("is_stuck", [True, False])
def test_a_stream_corrects_a_cluster_only_if_it_is_stuck(is_stuck):
    stream = Stream(daaf.Fuser(range=(0, 255)))
    for index in range(14):
        ground = np.broadcast_to(130 + 30 * np.sin(np.arange(320) / 40 + index), SHAPE).copy()
        ground[127:130, 159:162] = 10
        frame = simulate_sensor(ground, 2, index)
        if is_stuck:
            frame[127:130, 159:162] = 10
        fused = stream(frame, WALL).astype(float)
    assert (compute_rms(fused[CENTER] - fused[110, 160]) < 10) == is_stuck
