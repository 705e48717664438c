from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import camera_files

from daaf.errors import InputError
from daaf.io import Span, find_range, read_thermal, scale_range

SCENE = camera_files.generate_counts(120, 160)
NOISE = np.random.default_rng(0).normal(size=SCENE.shape)


def normalize_source(source, **options):
    return scale_range(read_thermal(source), **options)


def add_object(plane, contrast):
    """Add a rectangle with sharp edges. Without one, the smooth scene looks like sensor drift."""
    plane = plane.astype(float)
    plane[40:80, 30:60] += contrast
    return plane


def test_a_wide_8_bit_image_is_unchanged():
    low_contrast = ((SCENE - 13900) // 9).astype(np.uint8)
    assert normalize_source(low_contrast) is low_contrast
    np.testing.assert_array_equal(
        normalize_source(low_contrast, black_hot=True), 255 - low_contrast
    )


def test_a_narrow_8_bit_image_is_stretched(tmp_path):
    narrow = add_object(SCENE // 125, 12).astype(np.uint8)
    assert np.ptp(narrow) < 32
    (path := tmp_path / "narrow.tif").write_bytes(camera_files.encode_geotiff(narrow))
    assert np.ptp(normalize_source(narrow)) == np.ptp(normalize_source(path)) == 255


@pytest.mark.parametrize("slope", [0, 6])
def test_noise_in_an_empty_8_bit_image_is_not_amplified(slope):
    empty = (140 + NOISE + np.linspace(0, slope, 160)).round().astype(np.uint8)
    assert normalize_source(empty).std() < 7


@pytest.mark.parametrize("offset", [20, -15, 3000])
@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.float64])
def test_equal_values_give_equal_output_in_any_data_type(offset, dtype):
    celsius = add_object(0.5 * NOISE + offset, 8).round()
    intensities = normalize_source(celsius.astype(dtype))
    np.testing.assert_array_equal(intensities, normalize_source(celsius.astype(np.float32)))
    assert intensities[50:70, 35:55].mean() - intensities[:30].mean() > 150


def test_hot_spots_stay_distinct_and_the_scene_keeps_its_contrast():
    plane = np.kron(add_object(SCENE, 800), np.ones((4, 4)))
    for index, excess_counts in enumerate((5_000, 15_000, 40_000), 1):
        plane[300:304, 100 * index : 100 * index + 4] += excess_counts
    intensities = normalize_source(plane.astype(np.uint16))
    scene, spots = intensities[:290], intensities[301, 101:302:100]
    assert np.diff([scene.max(), *spots]).min() > 15
    assert np.ptp(scene) > 128


@pytest.mark.parametrize("scale", [1, 0.01])
def test_slow_drift_is_not_stretched_into_blobs(scale):
    y, x = np.indices((512, 640))
    noise = np.random.default_rng(0).normal(0, 3, x.shape)
    assert (
        np.ptp(normalize_source(scale * (8000 + 40 * np.sin(x / 110) * np.cos(y / 90) + noise)))
        < 35
    )


def test_a_smooth_warm_patch_is_not_treated_as_drift():
    y, x = np.indices((512, 640))
    patch = 200 * np.exp(((x - 300) ** 2 + (y - 250) ** 2) / (-2 * 40**2))
    intensities = normalize_source(8000 + patch + np.random.default_rng(0).normal(0, 3, x.shape))
    assert intensities[250, 300] - np.median(intensities) > 40


@pytest.mark.parametrize("plane", [SCENE, SCENE / 100 - 130, SCENE / 65535, SCENE - 15000.0])
def test_any_unit_fills_the_range_without_quantization(plane):
    result = normalize_source(plane)
    assert (result.dtype, result.min(), result.max()) == (np.float32, 0, 255)
    assert len(np.unique(result)) > 1000
    np.testing.assert_allclose(result, normalize_source(SCENE), atol=0.01)


def test_bad_pixels_bad_columns_and_padding_do_not_set_the_range():
    damaged = SCENE.copy()
    damaged[NOISE > 2.3], damaged[NOISE < -2.3], damaged[:, 50] = 60000, 2, 40000
    for plane in (damaged, np.pad(SCENE, 20)):
        actual, expected = (find_range(read_thermal(x)) for x in (plane, SCENE))
        assert astuple(actual) == pytest.approx(astuple(expected), abs=30)


@pytest.mark.parametrize(
    "flat",
    [
        (20000 + 3 * NOISE).astype(np.uint16),
        (20000 + 60 * NOISE).astype(np.uint16),
        (20000 + 60 * NOISE[0] + 20 * NOISE).astype(np.uint16),
        21 + 0.05 * NOISE,
        0.5 + 0.001 * NOISE,
    ],
    ids=["counts", "shifted counts", "stripes", "degrees", "normalized"],
)
def test_a_flat_scene_stays_flat_and_a_small_target_shows(flat):
    assert normalize_source(flat).std() < 4
    target = flat.copy()
    target[60:63, 60:63] += (200 * flat.std()).astype(flat.dtype)
    result = normalize_source(target)
    assert result[61, 61] == 255
    assert result[:50].std() < 4


def test_a_noisy_scene_keeps_its_contrast():
    assert normalize_source(add_object(SCENE, -800) + 200 * NOISE).std() > 40


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (40, 40)])
@pytest.mark.parametrize("value", [np.uint16(500), np.float32(0.5), np.float64(300), np.int16(-3)])
def test_a_constant_is_mid_gray(shape, value):
    np.testing.assert_allclose(normalize_source(np.full(shape, value)), 127.5, atol=1)


def test_a_locked_range_and_black_hot():
    plane = np.array([[0, 100, 150, 200, 900]], np.uint16)
    np.testing.assert_allclose(
        normalize_source(plane, span=(100, 200)), [[0, 0, 127.5, 255, 255]], 1e-6
    )
    flipped = normalize_source(plane, span=(100, 200), black_hot=True)
    np.testing.assert_allclose(flipped, [[255, 255, 127.5, 0, 0]], 1e-6)
    for span in ((5, 5), (9, 1), (0, np.inf), (np.nan, 1)):
        with pytest.raises(InputError, match="LOW below HIGH"):
            normalize_source(plane, span=span)


def test_nodata_is_filled_from_its_neighbors():
    is_nodata = NOISE > 2
    result = normalize_source(np.where(is_nodata, np.nan, SCENE))
    assert np.abs(result - normalize_source(SCENE))[is_nodata].mean() < 2


@st.composite
def generate_8_bit_images(draw):
    """Generate float images of integers on 0..255, of any contrast, noise and clipping."""
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    extent = draw(st.integers(0, 255))
    offset = draw(st.integers(-10, 265 - extent))
    scene = np.kron(rng.random((6, 8)), np.ones((20, 20)))
    noise = rng.normal(0, draw(st.sampled_from([0, 0.5, 3])), scene.shape)
    return (offset + extent * scene + noise).round().clip(0, 255)


@given(generate_8_bit_images(), st.integers(0, 118), st.integers(0, 158), st.floats(-0.5, 0.5))
def test_a_fractional_change_of_four_pixels_barely_changes_the_output(image, y, x, change):
    changed = image.copy()
    changed[y : y + 2, x : x + 2] += change
    # The change is only amplified by the stretch, which for a flat image maps 30 levels to 255.
    span = find_range(read_thermal(image))
    gain = 255 / min(span.maximum - span.minimum, 30)
    assert np.abs(normalize_source(changed) - normalize_source(image)).max() <= 0.55 * gain


@given(generate_8_bit_images())
def test_8_bit_values_have_the_same_range_in_any_data_type(image):
    assert find_range(read_thermal(image)) == find_range(read_thermal(image.astype(np.uint8)))


def test_the_output_is_continuous_from_8_bit_to_fractional_values():
    integers = add_object((SCENE - 13900) // 12, 60)
    row_counts = range(0, len(integers) + 1, 2)
    outputs = [
        normalize_source(integers + 0.5 * (np.arange(len(integers)) < row_count)[:, None])
        for row_count in row_counts
    ]
    total_change = np.abs(outputs[-1] - outputs[0]).max()
    assert total_change > 15
    assert np.abs(np.diff(outputs, axis=0)).max() < total_change / 4


def test_the_output_is_continuous_as_values_exceed_255():
    integers = add_object((SCENE - 13900) // 12, 60)
    integers += 255 - integers.max()
    outputs = [normalize_source(integers + offset) for offset in range(70)]
    assert find_range(read_thermal(integers)) == Span(0, 0, 255, 255)
    assert np.ptp(outputs[-1]) == 255
    assert np.abs(np.diff(outputs, axis=0)).max() < 4


def test_fractional_values_in_a_wide_zero_border_are_not_8_bit():
    celsius = np.pad(add_object(SCENE, 800) / 100 - 120, 150)
    intensities = normalize_source(celsius)[150:-150, 150:-150]
    assert np.ptp(intensities) > 250
