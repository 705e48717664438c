"""Raw frames of USB modules, and planes that are stored in a misleading way."""

import cv2
import numpy as np
import pytest
from support.maker_files import generate_celsius

from daaf import Fuser, InputError
from daaf.io import Thermal, read_thermal
from daaf.stream import Stream


def generate_infiray_frame(celsius):
    preview = np.uint16(0x8000) | (4 * celsius).astype(np.uint16)
    words = np.vstack([preview, np.rint((celsius + 273.15) * 64)]).astype("<u2")
    return words.view(np.uint8).reshape(384, 256, 2)


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        lambda frame: frame.reshape(1, -1),
        lambda frame: frame.reshape(384, 512),
        lambda frame: frame.view("<u2"),
        lambda frame: frame[192:],
    ],
)
def test_infiray_frame_gives_temperatures(convert, tmp_path):
    expected = generate_celsius(256, 192)
    frame = convert(generate_infiray_frame(expected))
    np.save(tmp_path / "frame.npy", frame)
    for source in (frame, tmp_path / "frame.npy"):
        np.testing.assert_allclose(read_thermal(source).celsius, expected, atol=0.01)


def test_stream_renders_an_infiray_frame_like_its_temperatures():
    frame = generate_infiray_frame(generate_celsius(256, 192))
    actual, expected = (
        Stream(Fuser(style="thermogram"))(source)
        for source in (frame, Thermal.from_celsius(read_thermal(frame).celsius))
    )
    np.testing.assert_array_equal(actual, expected)


def test_infiray_frame_without_temperatures_is_rejected():
    frame = generate_infiray_frame(generate_celsius(256, 192))
    with pytest.raises(InputError, match="CAP_PROP_CONVERT_RGB"):
        read_thermal(cv2.cvtColor(frame, cv2.COLOR_YUV2BGR_YUYV))
    frame[192:] = 0, 0x80
    with pytest.raises(InputError, match="still be starting"):
        read_thermal(frame)


@pytest.mark.parametrize("is_header", [False, True])
@pytest.mark.parametrize(
    ("width", "height", "row_count"), [(80, 60, 3), (160, 120, 2), (320, 256, 2), (640, 512, 2)]
)
def test_telemetry_rows_are_dropped(width, height, row_count, is_header, tmp_path):
    plane = ((generate_celsius(width, height) + 273.15) * 100).astype(np.uint16)
    telemetry = np.zeros((row_count, width), np.uint16)
    telemetry[0, :40] = np.random.default_rng(0).integers(0, 65536, 40)
    frame = np.vstack([telemetry, plane] if is_header else [plane, telemetry])
    cv2.imwrite(tmp_path / "frame.png", frame)
    for source in (frame, frame[..., None], frame.astype(np.float32), tmp_path / "frame.png"):
        np.testing.assert_array_equal(read_thermal(source).plane, plane)


@pytest.mark.parametrize("size", [(160, 122), (640, 514), (256, 384)])
def test_ordinary_image_with_a_modules_frame_size_is_unchanged(size):
    plane = ((generate_celsius(*size) + 273.15) * 64).astype(np.uint16)
    thermal = read_thermal(plane)
    np.testing.assert_array_equal(thermal.plane, plane)
    assert thermal.calibration is None


@pytest.mark.parametrize("counts_per_degree", [5, 100, 1000])
def test_png_is_read_in_either_byte_order(counts_per_degree, tmp_path):
    plane = (12_000 + counts_per_degree * generate_celsius(160, 120)).astype(np.uint16)
    for stored in (plane, plane.byteswap()):
        cv2.imwrite(tmp_path / "raw.png", stored)
        np.testing.assert_array_equal(read_thermal(tmp_path / "raw.png").plane, plane)


@pytest.mark.parametrize(("scale", "offset"), [(256, 0), (256, 128), (256, 255), (257, 0)])
def test_png_scaled_from_8_bits_is_not_swapped(scale, offset, tmp_path):
    plane = (6 * generate_celsius(160, 120)).astype(np.uint16) * scale + offset
    cv2.imwrite(tmp_path / "scaled.png", plane)
    np.testing.assert_array_equal(read_thermal(tmp_path / "scaled.png").plane, plane)
