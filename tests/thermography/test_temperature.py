"""Temperature calibration, locked ranges and isotherms."""

import json
import sys

import numpy as np
import pytest
from support import camera_files

import daaf
from daaf.io import Thermal, read_thermal
from daaf.io.describe import describe_file


@pytest.mark.parametrize("order", "<>")
def test_flir_counts_convert_to_celsius(flir_file, wall, order):
    path = flir_file(surface=(0.8, 5), stated=(0.8, 5), record=order)
    celsius = read_thermal(path).celsius
    assert celsius.dtype == np.float32 and np.abs(celsius - wall).max() < 0.02


def test_temperatures_follow_the_exif_orientation(flir_file, wall):
    assert np.abs(read_thermal(flir_file(orientation=8)).celsius - np.rot90(wall)).max() < 0.02


def test_info_overrides_emissivity_and_reflected(flir_file, run_daaf):
    path = flir_file(surface=(0.7, 0))
    assert describe_file(path)["celsius"]["max"] < 50
    options = "--emissivity", "0.7", "--reflected", "32F"
    celsius = json.loads(run_daaf("info", path, "--json", *options).stdout)["celsius"]
    assert (celsius["min"], celsius["max"]) == pytest.approx((8, 60), abs=0.03)
    assert "max 140.0 °F" in run_daaf("info", path, "--unit", "f", *options).stdout


def test_real_flir_files_match_the_reference(references):
    files = [path for path in references if path.parent.name == "flir"]
    assert len(files) == 9
    for path in files:
        assert describe_file(path)["celsius"] == pytest.approx(references[path], abs=0.6), path.name


@pytest.mark.parametrize(
    ("unit", "value"), [("C", 25), ("f", 77), ("K", 298.15), ("0.01K", 29815), ("0.1C-100", 1250)]
)
def test_input_unit_converts_to_celsius(unit, value):
    plane = np.array([[value, np.nan]], np.float32)
    assert read_thermal(plane).celsius is None
    assert read_thermal(plane, unit).celsius[0] == pytest.approx([25, np.nan], 1e-5, nan_ok=True)


def test_uncalibrated_files_give_no_temperatures(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "dji_thermal_cli", None)  # as if not installed
    counts = camera_files.generate_counts()
    files = {
        "input_unit": camera_files.encode_tiff(np.full((8, 8), 21.5, np.float32)),
        "no calibration": camera_files.build_flir_jpeg(counts, camera=bytes(0x310)),
        "[dji]": camera_files.build_dji_jpeg(counts),
    }
    for expected_text, content in files.items():
        (path := tmp_path / "thermal").write_bytes(content)
        assert read_thermal(path).celsius is None and describe_file(path)["celsius"] is None
        assert expected_text in describe_file(path)["no_celsius"]
        with pytest.raises(daaf.InputError) as caught:
            daaf.fuse(path, style="thermogram", range=("20C", "30C"))
        assert expected_text in str(caught.value)


@pytest.mark.parametrize(
    "settings",
    [
        {"range": ("20C", 60)}, {"range": ("20C", "60F")}, {"range": ("20", "60")}, {"above": 40},
        {"above": "40"}, {"below": "-300C"}, {"reflected": "nanC"}, {"emissivity": 0},
        {"emissivity": 1.2}, {"unit": "R"}, {"input_unit": "0K"}, {"palette": "mauve"},
        {"palette": None}, {"above": "10C", "below": "20C"}, {"above": "9C", "style": "iron"},
    ],
    ids=str,
)  # fmt: skip
def test_invalid_settings_are_rejected(settings):
    with pytest.raises(daaf.InputError):
        daaf.Settings(**settings)


def test_spellings_of_a_temperature_are_one_setting():
    assert daaf.Settings(range=["20.0 °c", "+60C"]) == daaf.Settings(range=("20C", "60C"))
    assert daaf.Fuser(above="40C").fingerprint != daaf.Fuser(above="40F").fingerprint


def test_settings_that_conflict_with_the_source_are_rejected(flir_file, wall):
    for source, settings, expected_text in [
        (flir_file(), {"input_unit": "C"}, "own calibration"),
        (flir_file(), {"black_hot": True}, "black_hot"),
        (Thermal.from_celsius(wall), {"emissivity": 0.9}, "radiometric"),
    ]:
        with pytest.raises(daaf.InputError, match=expected_text):
            daaf.fuse(source, style="thermogram", **settings)


@pytest.mark.parametrize(
    ("limits", "expected_text"),
    [("29 37", "--range 29C 37C"), ("-40F 0F", "spans 46.4 to 140.0 °F")],
)
def test_a_range_outside_the_data_is_rejected_with_the_data_range(
    flir_file, run_daaf, tmp_path, limits, expected_text
):
    (visible := tmp_path / "vi.png").write_bytes(
        camera_files.encode_with_pillow(camera_files.generate_visible(120, 160), "PNG")
    )
    output = tmp_path / "output.png"
    result = run_daaf("fuse", flir_file(), visible, "--range", *limits.split(), "-o", output)
    assert result.returncode == 1 and len(result.stderr.splitlines()) == 1
    assert expected_text in result.stderr and not output.exists()


@pytest.mark.parametrize("style", ["natural", "thermogram"])
def test_a_temperature_range_is_invariant_to_count_drift(flir_file, style):
    visible, fuser = (
        camera_files.generate_visible(120, 160),
        daaf.Fuser(style=style, range=("10C", "50C")),
    )
    files = flir_file("a.jpg"), flir_file("b.jpg", surface=(0.6, 70), stated=(0.6, 70))
    counts = [read_thermal(file).plane.mean() for file in files]
    assert counts[1] - counts[0] > 1000
    stream = daaf.Stream(fuser)
    for fuse in (fuser, stream):
        first, second = (fuse(file, visible).astype(int) for file in files)
        assert np.abs(first - second).mean() < 0.5


def test_isotherms_color_only_pixels_beyond_the_thresholds(wall):
    visible, fuser = camera_files.generate_visible(120, 160), daaf.Fuser(input_unit="C")
    plane = wall.copy()
    plane[10, 10] = 90  # One pixel may be a real target.
    natural = fuser(plane, visible)
    with_isotherms = fuser.with_settings(above="104F", below="12C")(plane, visible)
    hot, cold = plane > 40, plane < 12
    assert np.array_equal((with_isotherms != natural).any(axis=2), hot | cold)
    assert (with_isotherms[hot].argmax(axis=1) == 0).all() and (
        with_isotherms[cold].argmax(axis=1) == 2
    ).all()
