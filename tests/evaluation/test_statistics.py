"""Confidence intervals and paired t-tests."""

import math
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from daaf.errors import InputError
from daaf.evaluation import METRICS, Scores

pytestmark = pytest.mark.filterwarnings("error")


def create_scores(metric="Qabf", **values_by_method):
    values = np.array(list(values_by_method.values()), float)[..., None]
    return Scores(list(values_by_method), [None] * values.shape[1], [METRICS[metric]], values, [])


@pytest.mark.parametrize("image_count", [2, 3, 4, 21, 300, 20_000])
@pytest.mark.parametrize("mean_difference", [0.01, 0.2])
def test_interval_and_p_value_match_t_interval_and_ttest_rel(image_count, mean_difference):
    worse, noise = np.random.default_rng(image_count).normal(size=(2, image_count))
    better = worse + noise - noise.mean() + mean_difference
    estimate = create_scores(worse=worse, better=better).estimate("worse", "Qabf")
    interval = stats.t.interval(0.95, image_count - 1, worse.mean(), stats.sem(worse))
    assert (estimate.low, estimate.high) == pytest.approx(interval, rel=1e-8)
    assert estimate.p == pytest.approx(stats.ttest_rel(worse, better).pvalue, rel=1e-8, abs=0)
    assert (estimate.images, estimate.best) == (image_count, "better")


def test_best_method_follows_the_metric_direction_and_has_no_p_value():
    scores = create_scores("noise", noisy=[4, 6, 9], denoised=[1, 2, 3])
    assert scores.estimate("noisy", "noise").best == "denoised"
    assert math.isnan(scores.estimate("denoised", "noise").p)


def test_ties_and_constant_differences():
    scores = create_scores(first=[1, 2, 3], tied=[1 + 1e-13, 2 + 1e-13, 3], lower=[0, 1, 2])
    assert scores.estimate("tied", "Qabf")[-2:] == ("first", 1)
    assert scores.estimate("lower", "Qabf").p == 0


@pytest.mark.parametrize("values", [[2], [2, math.nan], [2, math.inf], [math.nan]])
def test_too_few_or_infinite_values_give_no_interval_and_no_p_value(values):
    scores = create_scores(best=[3] + [math.inf] * (len(values) - 1), other=values)
    estimate = scores.estimate("other", "Qabf")
    assert np.isnan([estimate.low, estimate.high, estimate.p]).all()


def test_image_that_is_undefined_for_a_third_method_is_excluded():
    scores = create_scores(a=[5, 7, 6, 0], b=[1, 2, 4, 90], c=[0, 0, 0, math.nan])
    estimate = scores.estimate("b", "Qabf")
    assert (estimate.images, estimate.best) == (3, "a")
    assert estimate.p == pytest.approx(stats.ttest_rel([5, 7, 6], [1, 2, 4]).pvalue)


def test_unknown_metric_is_rejected():
    with pytest.raises(InputError, match="'VIF' was not scored; expected one of Qabf"):
        create_scores(a=[1]).estimate("a", "VIF")


def test_fusing_and_scoring_do_not_import_scipy():
    code = """
import sys, daaf
scene = daaf.night_scene(64, 48)
sources = scene.clean_infrared, scene.visible
daaf.score(*sources, daaf.fuse(*sources))
assert "scipy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
