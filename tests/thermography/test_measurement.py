"""`daaf measure`: regions, saved regions, the camera's limits, and invalid readings."""

import csv
import json
import struct

import numpy as np
import pytest
from support import camera_files

import daaf
from daaf.core.regions import Region
from daaf.io import Thermal, read_thermal
from daaf.radiometry.approximation import ApproximateCalibration
from daaf.radiometry.calibration import LinearCalibration


def build_measurement_record(*tools):
    """Pack (type, coordinates, label) tools as a FLIR measurement record."""
    record = struct.pack("<3H6x", 1, 12, 36)
    for index, (tool_type, coordinates, label) in enumerate(tools, 1):
        text = label.encode("utf-16-le") + b"\0\0"
        body = struct.pack(f"<{len(coordinates)}h", *coordinates) + text
        length = 0 if index == len(tools) else 36 + len(body)
        record += struct.pack("<6H24x", length, 256, 2 * len(coordinates), len(text), 0, tool_type)
        record += body
    return record


def test_statistics_equal_numpy(flir_file):
    path = flir_file()
    celsius = read_thermal(path).celsius.astype(np.float64)
    results = daaf.measure_regions(path, spots=[(120, 40)], boxes=[(100, 30, 50, 20, "motor")])
    assert [(item.label, item.kind) for item in results] == [
        ("Frame", "frame"),
        ("Sp1", "spot"),
        ("motor", "box"),
    ]
    expected_arrays = celsius, celsius[40, 120], celsius[30:50, 100:150]
    for item, expected in zip(results, expected_arrays, strict=True):
        assert (item.min, item.max) == (expected.min(), expected.max())
        assert item.mean == pytest.approx(expected.mean(), abs=1e-9) and not item.is_saturated


def test_real_files_equal_numpy_and_their_cameras_screens(shared):
    directory = shared / "data/camera/flir"
    results = daaf.measure_regions(directory)
    for item in results:
        expected = read_thermal(item.file).celsius[item.region.slices]
        assert (item.min, item.max) == (np.nanmin(expected), np.nanmax(expected))
    by_key = {(item.file.removeprefix(f"{directory}/"), item.label): item for item in results}
    assert by_key["c2_rotated.jpg", "Sp1"].max == pytest.approx(12.3, abs=0.1)
    assert by_key["one_edge_beech.jpg", "Sp3"].max == pytest.approx(20.2, abs=0.1)
    assert by_key["e5_spindle.jpg", "Bx1"].mean == pytest.approx((99.8 - 32) / 1.8, abs=0.1)
    assert {name for (name, _), item in by_key.items() if item.is_saturated} == {
        "b60_ycbcr_photo.jpg"
    }


@pytest.mark.parametrize("orientation", range(1, 9))
def test_saved_regions_follow_the_orientation(flir_file, wall, orientation):
    tools = (1, (120, 40), "1"), (3, (1, 2, 3, 4, 5, 6), "1"), (2, (20, 80, 30, 15), "Wall")
    outside = 1, (160, 0), "2"
    path = flir_file(orientation=orientation, regions=build_measurement_record(*tools, outside))
    _, spot, box, added = daaf.measure_regions(path, spots=[(0, 0)])
    assert (spot.label, box.label, added.label) == ("Sp1", "Wall", "Sp2")
    assert spot.max == pytest.approx(60, abs=0.02)
    assert box.mean == pytest.approx(wall[80:95, 20:50].mean(), abs=0.01)
    replaced = daaf.measure_regions(path, spots=["0,0,Sp1"])
    assert [item.region.coordinates for item in replaced if item.label == "Sp1"] == [(0, 0)]


def test_a_truncated_measurement_record_does_not_fail_the_image(flir_file):
    record = build_measurement_record((1, (3, 4), "1"), (2, (1, 1, 5, 5), "2"))
    for length in range(len(record)):
        regions = read_thermal(flir_file(regions=record[:length])).regions
        assert len(regions) == (length >= 52) + (length >= 100)


def test_readings_at_the_cameras_limits_are_bounds(tmp_path, wall, run_daaf):
    camera = bytearray(camera_files.build_flir_camera_record())
    struct.pack_into("<2f", camera, 0x98, 273.15 + 50, 273.15 + 10)
    counts = camera_files.compute_flir_counts(np.minimum(wall, 50))
    (path := tmp_path / "a.fff").write_bytes(camera_files.build_fff(counts, camera=bytes(camera)))
    frame, inside = daaf.measure_regions(path, spots=[(0, 0)])
    assert frame.is_saturated and not inside.is_saturated
    assert [frame.format_statistic(name) for name in ("min", "max")] == ["<10.0", ">50.0"]
    assert frame.format_statistic("mean").startswith("~")
    first_line = run_daaf("info", path).stdout.splitlines()[0]
    assert first_line.startswith("temperature") and "min <10.0 °C, max >50.0 °C" in first_line


def test_only_a_fixed_encoding_saturates_at_the_limits_of_its_data_type():
    counts = np.array([[0, 255]], np.uint8)
    [frame] = daaf.measure_regions(counts, input_unit="0.5C-10")
    assert (frame.format_statistic("min"), frame.format_statistic("max")) == ("<-10.0", ">117.5")
    stretched = Thermal(counts, calibration=ApproximateCalibration(LinearCalibration(), "levels"))
    with pytest.warns(daaf.NoDegreesWarning):
        assert not daaf.measure_regions(stretched)[0].is_saturated


def test_zero_kelvin_is_nodata():
    counts = np.full((8, 8), 29315, np.uint16)
    counts[2:4, 2:4] = 0
    frame, spot = daaf.measure_regions(counts, input_unit="0.01K", spots=[(2, 2)])
    assert frame.min == pytest.approx(20) and not frame.is_saturated
    assert spot.min is None and spot.format_statistic("max") == "no data"
    with pytest.raises(daaf.InputError, match="absolute zero; check input_unit"):
        daaf.measure_regions(np.full((8, 8), -10.0), input_unit="K")


def test_a_recording_gives_rows_for_each_frame(tmp_path, wall, run_daaf):
    frames = (
        camera_files.build_flir_frame(camera_files.compute_flir_counts(wall + n), 40 * n)
        for n in range(3)
    )
    (tmp_path / "=clip.seq").write_bytes(b"".join(frames))
    options = "--spot", "120,40", "--unit", "F", "--json", "--csv", "out.csv"
    records = json.loads(run_daaf("measure", "=clip.seq", *options, cwd=tmp_path).stdout)
    keys = ["file", "frame", "label", "kind", "min", "max", "mean", "unit", "is_saturated"]
    assert list(records[0]) == keys
    assert [(item["frame"], item["kind"]) for item in records] == [
        (frame, kind) for frame in range(3) for kind in ("frame", "spot")
    ]
    assert [item["max"] for item in records[1::2]] == pytest.approx([140, 141.8, 143.6], abs=0.05)
    with (tmp_path / "out.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert rows[0]["file"] == "'=clip.seq"
    assert [float(row["max"]) for row in rows] == [round(item["max"], 3) for item in records]


def test_a_directory_skips_visible_files_and_reports_failures(flir_file, tmp_path, run_daaf):
    flir_file("DJI_0001_T.JPG")
    jpeg = camera_files.encode_with_pillow(camera_files.generate_visible(), "JPEG")
    (tmp_path / "DJI_0001_W.JPG").write_bytes(jpeg)
    assert len(daaf.measure_regions(tmp_path)) == 1
    assert run_daaf("measure", *tmp_path.iterdir()).returncode == 0
    (tmp_path / "raw.tif").write_bytes(camera_files.encode_tiff(camera_files.generate_counts()))
    result = run_daaf("measure", tmp_path)
    assert result.returncode == 1 and "60.0" in result.stdout
    assert "raw.tif" in result.stderr and "--input-unit" in result.stderr


@pytest.mark.parametrize(
    "regions",
    [
        {"spots": [(160, 0)]},
        {"spots": [(-1, 0)]},
        {"spots": [(1.5, 2)]},
        {"spots": (1, 2)},
        {"spots": ["1,2,3,4"]},
        {"boxes": [(150, 0, 11, 5)]},
        {"boxes": ["1,2,0,4"]},
        {"boxes": [Region("spot", 1, 2)]},
    ],
)
def test_an_invalid_region_is_rejected(wall, regions):
    with pytest.raises(daaf.InputError) as raised:
        daaf.measure_regions(Thermal.from_celsius(wall), **regions)
    assert raised.value.code in ("invalid_region", "region_outside_image")
