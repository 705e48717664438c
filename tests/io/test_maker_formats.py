"""InfiRay, Workswell, Fluke, UNI-T and HTI files."""

import csv
import struct
import tracemalloc
from zipfile import ZIP_BZIP2

import numpy as np
import pytest
from support import camera_files, maker_files

from daaf.errors import InputError
from daaf.io import FlirTags, read_camera_file, read_thermal
from daaf.io.describe import describe_file
from daaf.radiometry.approximation import ApproximateTemperatureWarning
from daaf.radiometry.calibration import SurfaceProperties

CELSIUS, VISIBLE = maker_files.generate_celsius(200, 32) - 20, camera_files.generate_visible()
FLUKE_MEMBERS = maker_files.build_fluke_members(CELSIUS, VISIBLE)
FILES = {
    "InfiRay R-JPEG": maker_files.build_infiray(CELSIUS, visible=VISIBLE),
    "Workswell R-JPEG": maker_files.build_workswell_jpeg(CELSIUS),
    "Workswell TIFF": maker_files.build_workswell_tiff(CELSIUS),
    "HTI JPEG": maker_files.build_hti(CELSIUS, VISIBLE),
    "Fluke IS2": maker_files.build_zip(FLUKE_MEMBERS),
}


@pytest.mark.parametrize("format_name", FILES)
def test_temperatures_are_read(save_bytes, format_name):
    path = save_bytes(FILES[format_name])
    assert describe_file(path)["format"] == format_name
    np.testing.assert_allclose(read_thermal(path).celsius, CELSIUS, atol=0.051)


@pytest.mark.parametrize("format_name", ["InfiRay R-JPEG", "HTI JPEG", "Fluke IS2"])
def test_embedded_visible_image_is_read(save_bytes, format_name):
    _, visible = read_camera_file(save_bytes(FILES[format_name]))
    assert np.abs(visible.rgb.astype(int) - VISIBLE).mean() < 5


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_tiff_without_a_photometric_tag_keeps_its_values(save_bytes, dtype):
    plane = (CELSIUS + 50).astype(dtype)
    data = maker_files.remove_photometric_tag(camera_files.encode_tiff(plane))
    assert data != camera_files.encode_tiff(plane)
    np.testing.assert_array_equal(read_thermal(save_bytes(data)).plane, plane)


@pytest.mark.parametrize("bit_depth", [8, 16])
@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("quarter_turns", range(4))
def test_infiray_plane_is_oriented_like_its_preview(
    save_bytes, bit_depth, is_mirrored, quarter_turns
):
    stored = maker_files.generate_celsius(128, 96)
    expected = np.rot90(np.fliplr(stored) if is_mirrored else stored, quarter_turns)
    preview = maker_files.render_preview(np.ascontiguousarray(expected))
    path = save_bytes(maker_files.build_infiray(stored, preview, bit_depth))
    np.testing.assert_allclose(read_thermal(path).celsius, expected, atol=0.01)


def test_infiray_plane_is_turned_clockwise_under_a_featureless_portrait_preview(save_bytes):
    path = save_bytes(maker_files.build_infiray(CELSIUS, np.zeros((64, 48, 3), np.uint8)))
    np.testing.assert_allclose(read_thermal(path).celsius, np.rot90(CELSIUS, -1), atol=0.01)


CURVE = FLUKE_MEMBERS["CalibrationData.gpbenc"]
UNKNOWN_VARIANTS = {
    "InfiRay unit": maker_files.build_infiray(CELSIUS, counts_per_kelvin=16),
    "Workswell JPEG model": maker_files.build_workswell_jpeg(CELSIUS, "WIRIS Security"),
    "Workswell TIFF model": maker_files.build_workswell_tiff(CELSIUS, "WIRIS Security"),
    "UNI-T unit": maker_files.build_uni_t(CELSIUS, unit_code=2),
    "Fluke ranges": maker_files.build_zip(FLUKE_MEMBERS | {"CalibrationData.gpbenc": 2 * CURVE}),
    "Fluke records": maker_files.build_zip(dict(list(FLUKE_MEMBERS.items())[1:])),
}


@pytest.mark.parametrize("variant", UNKNOWN_VARIANTS)
def test_unknown_variant_has_raw_values_and_no_temperatures(save_bytes, variant):
    thermal = read_thermal(save_bytes(UNKNOWN_VARIANTS[variant]))
    assert thermal.celsius is None
    assert np.corrcoef(thermal.plane.ravel(), CELSIUS.ravel())[0, 1] > 0.99


@pytest.mark.parametrize(("margin", "expected"), [(0, FlirTags(1, 0, 0)), (8, None)])
def test_hti_plane_covers_a_visible_image_without_margins(save_bytes, margin, expected):
    path = save_bytes(maker_files.build_hti(CELSIUS, VISIBLE, margin))
    assert read_thermal(path).tags == expected


def test_jpeg_with_a_second_image_is_not_an_hti_file(save_bytes):
    jpeg = camera_files.encode_with_pillow(VISIBLE, "JPEG")
    for trailer in (b"", jpeg, bytes(9000)):
        assert describe_file(save_bytes(2 * jpeg + trailer))["format"] == "JPEG"


@pytest.mark.parametrize("unit_code", [0, 1])
def test_uni_t_temperatures_come_with_a_warning(save_bytes, unit_code):
    path = save_bytes(maker_files.build_uni_t(CELSIUS, unit_code=unit_code))
    with pytest.warns(ApproximateTemperatureWarning, match="interpolated"):
        np.testing.assert_allclose(read_thermal(path).celsius, CELSIUS, atol=0.2)
    with pytest.warns(ApproximateTemperatureWarning):
        assert "interpolated" in describe_file(path)["approximate"]


def test_uni_t_center_temperature_corrects_compressed_levels(save_bytes):
    celsius = np.tile(np.linspace(20, 60, 240), (32, 1))
    celsius[0, 0] = 150
    levels = np.interp(celsius, [20, 40, 150], [0, 200, 254]).round().astype(np.uint8)
    path = save_bytes(maker_files.build_uni_t(celsius, levels))
    with pytest.warns(ApproximateTemperatureWarning):
        np.testing.assert_allclose(read_thermal(path).celsius, celsius, atol=2)


def test_fluke_emissivity_and_background_can_be_overridden(save_bytes):
    members = maker_files.build_fluke_members(CELSIUS, VISIBLE, emissivity=0.6, reflected=40)
    settings_name = "Images/Main/IRImageInfo.gpbenc"
    members[settings_name] = FLUKE_MEMBERS[settings_name]
    thermal = read_thermal(save_bytes(maker_files.build_zip(members)))
    assert np.abs(thermal.celsius - CELSIUS).min() > 1
    actual = thermal.calibration.to_celsius(thermal.plane, SurfaceProperties(0.6, 40))
    np.testing.assert_allclose(actual, CELSIUS, atol=0.05)


def test_fluke_window_is_reported_as_approximate(save_bytes):
    members = maker_files.build_fluke_members(CELSIUS, VISIBLE, transmission=0.5)
    thermal = read_thermal(save_bytes(maker_files.build_zip(members)))
    with pytest.warns(ApproximateTemperatureWarning, match="window"):
        np.testing.assert_allclose(thermal.celsius, CELSIUS, atol=0.05)


@pytest.mark.parametrize("name", [name for name in FLUKE_MEMBERS if "0008" not in name])
@pytest.mark.parametrize("is_size_understated", [False, True])
def test_zip_bomb_is_rejected_without_inflating_it(save_bytes, name, is_size_understated):
    length = 33 << 20
    data = maker_files.build_zip(FLUKE_MEMBERS | {name: bytes(length)})
    if is_size_understated:
        data = data.replace(struct.pack("<I", length), struct.pack("<I", 1000))
    path = save_bytes(data)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="CRC" if is_size_understated else "at most"):
            read_thermal(path)
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.zip", maker_files.build_zip({"a.txt": b"a"}), "not a Fluke"),
        ("a.IS2", maker_files.build_zip({"Images/Main/IR.data": b"\xff" * 999}), "unknown Fluke"),
        ("a.IS2", maker_files.build_zip(FLUKE_MEMBERS, ZIP_BZIP2), "compression method"),
        ("a.IS2", bytes(range(256)), "only Fluke .IS2 files that are ZIP"),
        ("a.irb", b"\xffIRB\0", "InfraTec"),
        ("a.raw", bytes(64), "no size or data type"),
    ],
    ids=range(6),
)
def test_unsupported_file_is_named(save_bytes, name, data, cause):
    with pytest.raises(InputError, match=cause):
        read_thermal(save_bytes(data, name))


@pytest.mark.filterwarnings("ignore::daaf.radiometry.approximation.ApproximateTemperatureWarning")
def test_real_files_have_their_published_temperatures(shared):
    table = shared / "data/camera/makers.csv"
    for row in csv.DictReader(table.read_text().splitlines()):
        input_unit = row["source"].partition("--input-unit ")[2] or None
        actual = describe_file(table.parent / row["file"], input_unit)
        assert (actual["width"], actual["height"]) == (int(row["width"]), int(row["height"]))
        extremes = actual["celsius"]["min"], actual["celsius"]["max"]
        assert extremes == pytest.approx((float(row["min_c"]), float(row["max_c"])), abs=0.5)
