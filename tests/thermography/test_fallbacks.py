"""Thermograms without a visible image or without a registration, and ignored options."""

import numpy as np
import pytest
from PIL import Image
from support import camera_files

import daaf


@pytest.fixture
def featureless_visible():
    return np.full((300, 400, 3), 128, np.uint8)


def test_a_thermal_only_file_gives_a_thermogram_by_default(flir_file, tmp_path):
    path = flir_file("DJI_0001_T.JPG")
    expected = daaf.fuse(path, style="thermogram")
    assert np.array_equal(daaf.fuse(path), expected)
    [output] = daaf.fuse_folders(tmp_path, None, tmp_path / "out").written
    assert np.array_equal(Image.open(output), expected)
    with pytest.raises(daaf.InputError, match="no embedded"):
        daaf.fuse(path, style="iron")


def test_a_recording_alone_gives_a_thermogram_by_default(tmp_path, wall):
    frames = (
        camera_files.build_flir_frame(camera_files.compute_flir_counts(wall), 40 * n)
        for n in range(2)
    )
    (path := tmp_path / "a.seq").write_bytes(b"".join(frames))
    assert daaf.fuse_video(daaf.Fuser(), path, None, tmp_path / "a.mp4").frames == 2


def test_an_isotherm_needs_no_visible_image_and_is_on_the_colorbar(flir_file, wall):
    image = daaf.fuse(flir_file(), above="40C", marks=False).astype(int)
    is_green = image[..., 1] - image[..., 0] > 100
    assert np.array_equal(is_green[2::4, 2:640:4], wall > 40)
    assert is_green[60:90, 655].all() and not is_green[200:, 640:].any()


def test_a_failed_registration_only_omits_the_edges(thermogram, wall, featureless_visible):
    stream = daaf.Stream(thermogram)
    with pytest.warns(daaf.DaafWarning, match="without visible edges"):
        assert np.array_equal(thermogram(wall, featureless_visible), thermogram(wall))
        assert {stream(wall, featureless_visible).shape for _ in range(2)} == {(480, 722, 3)}
    with pytest.raises(daaf.AlignmentError):
        thermogram.with_settings(style="natural")(wall, featureless_visible)


def test_a_directory_keeps_a_pair_that_fails_to_register(flir_file, featureless_visible, tmp_path):
    flir_file("DJI_0001_T.JPG")
    Image.fromarray(featureless_visible).save(tmp_path / "DJI_0001_W.JPG")
    with pytest.warns(daaf.DaafWarning, match="without visible edges"):
        report = daaf.fuse_folders(tmp_path, None, tmp_path / "out", style="thermogram")
    assert report.ok and list(report.aligned.values()) == [
        "not aligned, so drawn without visible edges"
    ]


def test_the_command_names_the_options_that_a_style_ignores(flir_file, run_daaf, tmp_path):
    options = "--thermal", "2", "--spot", "1,2", "--edges", "0.2", "-o", tmp_path / "a.png"
    result = run_daaf("fuse", flir_file(), *options)
    notes = [line for line in result.stderr.splitlines() if "ignores" in line]
    assert result.returncode == 0 and notes == ["daaf: the thermogram style ignores --thermal"]
    assert daaf.Settings(spots=[(1, 2)], thermal=2).list_ignored() == ["spots"]


def test_regions_are_drawn_where_they_are_measured(thermogram, wall):
    fuser = thermogram.with_settings(marks=False, scale=False)
    with_regions = fuser.with_settings(spots=[(20, 20)], boxes=[(80, 70, 40, 30)])(wall)
    is_drawn = (with_regions != fuser(wall)).any(axis=2)
    assert is_drawn[279, 320:480].all() and is_drawn[280:400, 480].all()
    assert not is_drawn[280:400, 320:480].any() and is_drawn[258:274, 330:400].all()
    assert is_drawn[82, 75:79].all() and is_drawn[75:79, 82].all()


def test_a_georeferenced_thermogram_covers_the_sensor(thermogram, wall, tmp_path):
    (path := tmp_path / "vi.tif").write_bytes(
        camera_files.encode_geotiff(camera_files.generate_visible(300, 400))
    )
    rig = daaf.Rig([[2, 0, 40.5], [0, 2, 30.5], [0, 0, 1]], (160, 120), (400, 300))
    fuser = thermogram.with_settings(rig=rig, align=False, scale=False)
    pair = fuser.load_pair(wall, path)
    result = fuser.render_pair(pair)
    assert result.rgb.shape == (240, 320, 3)
    expected = pair.georeference.translate(40, 30).pixel_to_world
    assert np.allclose(result.georeference.pixel_to_world, expected, rtol=0, atol=1e-6)
