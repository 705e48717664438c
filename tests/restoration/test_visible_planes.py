"""Separate channels give the denoiser the inputs that it is trained on."""

import cv2
import numpy as np
import pytest

from daaf.core.pyramid import downsample_2x, upsample_2x
from daaf.core.tiling import pad_to_multiple
from daaf.restoration.visible_planes import VisiblePlanes, build_denoiser_inputs


@pytest.mark.parametrize("shape", [(1, 1), (3, 40), (32, 64), (45, 33)])
def test_the_planes_are_those_of_the_padded_image(shape):
    rgb = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    planes, padded = VisiblePlanes(rgb, lambda: 32), pad_to_multiple(rgb, 32)
    assert np.array_equal(cv2.merge(planes.get_pyramid()[0]), padded)
    assert planes.padded_size == padded.shape[1::-1]

    half_rgb = downsample_2x(padded)
    expected = build_denoiser_inputs(padded, half_rgb, upsample_2x(half_rgb))
    actual, _ = planes.get_denoiser_inputs()
    assert actual.keys() == expected.keys()
    for name, plane in actual.items():  # The two upsamplers round differently.
        assert np.abs(plane - expected[name]).max() <= (name == "finest")
