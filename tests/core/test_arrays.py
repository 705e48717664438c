"""The fast array operations equal the NumPy and OpenCV calls that they replace."""

import cv2
import numpy as np
import pytest

from daaf.core.arrays import compute_quantiles, compute_tanh, sort_values, to_uint8
from daaf.core.pyramid import render_in_strips, upsample_2x
from daaf.core.tiling import crop_window


def test_tanh_is_accurate_and_saturates():
    values = np.float32([[*np.linspace(-12, 12, 999), -1e4, -200, 200, 1e4]] * 2)
    assert np.allclose(compute_tanh(2 * values), np.tanh(values), atol=1e-6)


@pytest.mark.parametrize("shape", [(1,), (3,), (1, 1), (37, 3), (50, 61)])
def test_order_statistics(shape):
    values = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert np.array_equal(sort_values(values), np.sort(values, None))
    fractions = 0, 0.1, 0.5, 1
    assert np.allclose(compute_quantiles(values, *fractions), np.quantile(values, fractions))


@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (2, 2), (33, 47)])
def test_a_uint8_plane_is_upsampled_bilinearly(shape):
    plane = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    expected = cv2.resize(plane.astype(np.float32), None, fx=2, fy=2)
    assert np.abs(upsample_2x(plane) - expected).max() <= 0.5


@pytest.mark.parametrize("window", [(0, 0, 1200, 900), (3, 7, 1190, 889), (5, 899, 1, 1)])
def test_strips_join_without_seams(window):
    planes = np.random.default_rng(0).integers(-20, 280, (3, 450, 600)).astype(np.float32)
    output = np.empty((window[3], window[2], 3), np.uint8)
    render_in_strips(lambda half, _: (upsample_2x(x[half]) for x in planes), window, output)
    expected = np.dstack([to_uint8(upsample_2x(plane)) for plane in planes])
    assert np.array_equal(output, crop_window(expected, window))
