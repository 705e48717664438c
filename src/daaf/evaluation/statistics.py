"""Confidence intervals and paired tests with Student's t distribution.

SciPy is slow to import, so it is imported only when a statistic is requested.
"""

import math

import numpy as np

SIGNIFICANCE_LEVEL = 0.05
COMPARISON_DECIMALS = 9  # A smaller difference between scores is rounding error.


def compute_margin_of_error(values: np.ndarray) -> float:
    """Return the half-width of the 95% confidence interval of the mean of `values`, shape (N,).

    The result is NaN if there are fewer than two values, or one is not finite.
    """
    from scipy import stats

    if not _has_sample_variance(values):
        return math.nan
    critical_value = stats.t.isf(SIGNIFICANCE_LEVEL / 2, df=len(values) - 1)
    return float(critical_value) * _compute_standard_error(values)


def compute_paired_p_value(first: np.ndarray, second: np.ndarray) -> float:
    """Return the two-sided p-value of the paired t-test on two samples of shape (N,).

    Unlike `scipy.stats.ttest_rel`, it gives 1 for equal samples and 0 for a constant difference,
    with no warning. It is NaN if there are fewer than two pairs, or a value is not finite.
    """
    from scipy import stats

    if not (_has_sample_variance(first) and _has_sample_variance(second)):
        return math.nan
    differences = first - second
    if not differences.round(COMPARISON_DECIMALS).any():
        return 1.0
    standard_error = _compute_standard_error(differences)
    if standard_error == 0:
        return 0.0
    t_statistic = abs(differences.mean()) / standard_error
    return 2 * float(stats.t.sf(t_statistic, df=len(differences) - 1))


def _has_sample_variance(values: np.ndarray) -> bool:
    return len(values) > 1 and bool(np.isfinite(values).all())


def _compute_standard_error(values: np.ndarray) -> float:
    return float(values.std(ddof=1)) / math.sqrt(len(values))
