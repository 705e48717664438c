"""RGB is converted for the encoder as FFmpeg's scaler converts it."""

import av
import cv2
import numpy as np
import pytest
from av.video.reformatter import ColorRange, Colorspace

from daaf.io.video.conversion import create_yuv_frame


@pytest.mark.parametrize("colorspace", [Colorspace.ITU601, Colorspace.ITU709])
def test_the_planes_are_those_of_ffmpeg(colorspace):
    colors = np.random.default_rng(0).integers(0, 256, (3, 4, 3), np.uint8)
    rgb = cv2.resize(colors, (202, 148), interpolation=cv2.INTER_CUBIC)
    expected = av.VideoFrame.from_ndarray(rgb, "rgb24").reformat(
        format="yuv420p", dst_colorspace=colorspace, dst_color_range=ColorRange.MPEG
    )
    error = create_yuv_frame(rgb, colorspace).to_ndarray().astype(int) - expected.to_ndarray()
    assert np.abs(error).max() <= 1 and abs(error.mean()) < 0.1
