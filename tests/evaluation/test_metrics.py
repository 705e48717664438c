"""Each metric against reference values, closed-form cases and degenerate images."""

import csv
import math

import cv2
import numpy as np
import pytest
from scipy import ndimage, signal

from daaf.errors import InputError
from daaf.evaluation import ALL_METRICS, METRICS, score


def generate_texture(seed, shape=(150, 70), sigma=2):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigma)
    return (120 + 30 * noise / noise.std()).clip(0, 255).round().astype(np.uint8)


def create_checkerboard(shape):
    return np.indices(shape).sum(axis=0) % 2


INFRARED, VISIBLE = generate_texture(0), generate_texture(1)
MEAN = cv2.addWeighted(INFRARED, 0.5, VISIBLE, 0.5, 0)


def compute_metric(name, infrared=INFRARED, visible=VISIBLE, fused=MEAN, degraded=None):
    return score(infrared, visible, fused, [name], degraded)[name]


def test_all_metrics_match_the_reference_implementations(shared):
    directory = shared / "metrics" / "golden"
    with (directory / "expected.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 8
    for row in rows:
        name = row.pop("name")
        paths = (directory / role / f"{name}.png" for role in ("ir", "vi", "fused"))
        actual = score(*paths, ALL_METRICS)
        expected = {metric: float(value) for metric, value in row.items()}
        assert list(actual) == list(expected)
        assert actual == pytest.approx(expected, abs=1e-6, rel=0, nan_ok=True), name


def test_linear_ramp_matches_closed_form_values():
    ramp = np.tile(np.arange(0, 24, 3, dtype=np.uint8), (5, 1))  # 8x5, with a slope of 3.
    expected = {
        "AG": 3 / 2**0.5 * 40 / 28,
        "EI": (6 * 24 + 2 * 12) / 8,
        "SF": 3,
        "EN": 3,
        "SD": 3 * (63 / 12) ** 0.5,
        "MI": 6,
        "CC": 1,
        "PSNR": math.inf,
        "Nabf": 0,
    }
    assert score(ramp, ramp, ramp, expected) == pytest.approx(expected)


def test_identical_images_have_ideal_scores():
    expected = {"VIF": 2, "Qw": 1, "SSIM": 2, "MS-SSIM": 1, "Qcb": 1, "Qcv": 0}
    assert score(INFRARED, INFRARED, INFRARED, expected) == pytest.approx(expected, abs=1e-6)


def test_qabf_matches_the_direct_formula_on_extreme_and_tied_gradients():
    images = np.random.default_rng(2).choice(np.uint8([0, 1, 255]), (3, 90, 40))
    sobel = np.outer([1, 2, 1], [-1, 0, 1])
    dx, dy = (signal.correlate(images.astype(int), k[None], "same") for k in (sobel, sobel.T))
    strength = np.sqrt(dx**2 + dy**2)
    sources, fused = strength[:2], strength[2]
    with np.errstate(all="ignore"):
        angle = np.where(dx == 0, np.pi / 2, np.arctan(-dy / dx))
        ratio = np.where(sources == fused, fused, np.minimum(sources / fused, fused / sources))
    agreement = 1 - np.abs(angle[:2] - angle[2]) / (np.pi / 2)
    preservation = 0.9994 / (1 + np.exp(-15 * (ratio - 0.5)))
    preservation *= 0.9879 / (1 + np.exp(-22 * (agreement - 0.8)))
    expected = (preservation * sources).sum() / sources.sum()
    assert compute_metric("Qabf", *images) == pytest.approx(expected, abs=2e-7)


@pytest.mark.parametrize("name", ["VIF", "AG", "EI", "Qabf", "Qw", "SSIM", "MS-SSIM", "Nabf"])
def test_strip_height_does_not_affect_the_value(name):
    images = {"infrared": INFRARED, "visible": VISIBLE, "fused": MEAN}
    metric = METRICS[name]
    actual = metric.function(*(images[role] for role in metric.inputs), strip_height=6)
    assert actual == pytest.approx(compute_metric(name), abs=1e-7)


def test_vif_does_not_overflow_at_the_maximum_variance():
    image = (255 * create_checkerboard((200, 60))).astype(np.uint8)
    assert compute_metric("VIF", image, image, image) == pytest.approx(2, abs=1e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("intensity", [0, 77, 255])
def test_constant_source_makes_ratios_undefined(intensity):
    scores = score(np.full_like(INFRARED, intensity), VISIBLE, VISIBLE, [*ALL_METRICS, "heat"])
    undefined = {name for name, value in scores.items() if math.isnan(value)}
    assert undefined == {"VIF", "SCD", "CC", "Qcb", "heat"} | ({"Qcv"} if intensity else set())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1), (2, 2), (11, 11), (41, 41), (44, 44)])
def test_image_smaller_than_the_window_is_undefined(shape):
    scores = score(*np.random.default_rng(3).integers(0, 256, (3, *shape), np.uint8), ALL_METRICS)
    for name, min_side in {"AG": 2, "SF": 2, "Qw": 11, "SSIM": 11, "VIF": 41}.items():
        assert math.isnan(scores[name]) == (min(shape) < min_side), name
    assert min(shape) >= 44 or math.isnan(scores["MS-SSIM"])


@pytest.mark.parametrize("weight", [0, 0.3, 1])
def test_heat_equals_the_infrared_weight(weight):
    fused = cv2.addWeighted(INFRARED, weight, VISIBLE, 1 - weight, 0)
    assert compute_metric("heat", fused=fused) == pytest.approx(weight, abs=0.005)


def test_heat_requires_independent_sources_but_no_visible_texture():
    black = np.zeros_like(VISIBLE)
    assert compute_metric("heat", visible=black, fused=INFRARED) == pytest.approx(1)
    assert math.isnan(compute_metric("heat", visible=INFRARED, fused=INFRARED))


def test_hot_uses_only_the_hottest_percent():
    infrared, fused = np.full((2, 10, 20), 50, np.uint8)
    infrared[0, :3], fused[0, :3] = (240, 200, 199), (130, 90, 255)
    assert compute_metric("hot", infrared, fused, fused) == pytest.approx(0.5)
    assert math.isnan(compute_metric("hot", np.zeros_like(INFRARED)))


def test_burnt_counts_pixels_that_are_clipped_in_neither_source():
    images = np.zeros((3, 10, 20), np.uint8)
    images[:, 0, :4] = [239, 240, 0, 0], [239, 0, 240, 0], [250, 255, 255, 249]
    assert compute_metric("burnt", *images) == pytest.approx(0.5)


def test_noise_and_quiet_of_a_known_perturbation():
    degraded = np.where(create_checkerboard(MEAN.shape), MEAN + 4, MEAN - 4)
    snr_db = compute_metric("quiet", degraded=degraded)
    assert compute_metric("noise", degraded=degraded) == pytest.approx(4)
    assert snr_db == pytest.approx(20 * math.log10(127.5 / 4), abs=0.1)
    assert compute_metric("quiet", fused=VISIBLE, degraded=VISIBLE) < snr_db


def test_metric_directions():
    lower_is_better = {name for name, metric in METRICS.items() if not metric.higher_is_better}
    assert lower_is_better == {"Nabf", "Qcv", "burnt", "noise"}


@pytest.mark.parametrize(
    "convert",
    [
        np.float64,
        lambda image: np.float32(image / 255),
        lambda image: image.astype(np.uint16) * 257,
        lambda image: np.dstack([image] * 3),
    ],
)
def test_scores_are_independent_of_the_storage_format(convert):
    images = INFRARED, VISIBLE, MEAN
    assert score(*map(convert, images)) == score(*images)


def test_raw_thermal_counts_are_normalized_not_clipped():
    assert compute_metric("CC", INFRARED.astype(np.uint16) * 3 + 21000, INFRARED, INFRARED) > 0.999


def test_invalid_arguments_are_rejected():
    with pytest.raises(InputError, match="fused image is 70x149, but the visible image is 70x150"):
        score(INFRARED, VISIBLE, MEAN[1:])
    with pytest.raises(InputError, match=r"expected metrics among VIF, .*; got 'vif'"):
        compute_metric("vif")
    with pytest.raises(InputError, match="quiet requires degraded"):
        compute_metric("quiet")
