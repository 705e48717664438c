"""`daaf layers`, and temperatures in mosaics."""

import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image
from support import camera_files

import daaf


@pytest.fixture
def geotiff_pair(tmp_path, wall):
    paths = tmp_path / "ir.tif", tmp_path / "vi.tif"
    for path, pixels in zip(paths, (wall, camera_files.generate_visible(150, 200)), strict=True):
        path.write_bytes(camera_files.encode_geotiff(pixels))
    return paths


def test_both_layers_are_extracted_from_a_flir_file(flir_file, run_daaf, tmp_path, wall):
    visible = camera_files.encode_with_pillow(camera_files.generate_visible(300, 400), "JPEG")
    rig = daaf.Rig([[2, 0, 40], [0, 2, 30], [0, 0, 1]], (160, 120), (400, 300))
    rig.save(tmp_path / "rig.json")
    command = "layers", flir_file(visible=visible), "--rig", tmp_path / "rig.json", "-o", tmp_path
    assert run_daaf(*command).returncode == 0
    values = tifffile.imread(tmp_path / "infrared.tif")
    assert values.dtype == np.float32 and values.shape == (300, 400)
    assert Image.open(tmp_path / "visible.png").size == (400, 300)
    assert np.abs(values[30:270:2, 40:360:2] - wall).max() < 0.02
    assert np.isnan(values[:29]).all() and np.isnan(values[:, 360:]).all()
    second_run = run_daaf(*command)
    assert second_run.returncode == 1 and "--overwrite" in second_run.stderr


def test_layers_keep_the_georeference(geotiff_pair, tmp_path, wall):
    paths = daaf.write_layers(*geotiff_pair, tmp_path / "out", input_unit="C", unit="K")
    with rasterio.open(geotiff_pair[1]) as visible:
        for path in paths:
            with rasterio.open(path) as layer:
                assert (layer.crs, layer.transform) == (visible.crs, visible.transform)
    with rasterio.open(paths[0]) as layer:
        assert np.isnan(layer.nodata) and layer.units == ("K",)
        assert np.abs(layer.read(1)[:120, :160] - 273.15 - wall).max() < 1e-3


def test_uncalibrated_layers_hold_raw_values_with_a_warning(geotiff_pair, tmp_path, wall):
    with pytest.warns(daaf.NoDegreesWarning):
        values = tifffile.imread(daaf.write_layers(*geotiff_pair, tmp_path / "out", crop=True)[0])
    assert np.array_equal(values, wall)


def test_a_mosaic_supports_isotherms_but_not_thermograms(geotiff_pair, tmp_path, wall):
    fuser, output = (
        daaf.Fuser(input_unit="C", above="40C", range=("10C", "50C")),
        tmp_path / "out.tif",
    )
    daaf.fuse_mosaic(fuser, *geotiff_pair, output)
    assert np.abs(tifffile.imread(output).astype(int) - fuser(*geotiff_pair)).max() <= 1
    with pytest.raises(daaf.InputError, match="too large for a thermogram"):
        daaf.fuse_mosaic(daaf.Fuser(style="thermogram"), *geotiff_pair, output)


def test_a_thermal_only_layer_keeps_its_grid_position_and_pose(tmp_path, wall):
    exif, xmp = Image.Exif(), b'<x drone-dji:GimbalYawDegree="+12.5"/>'
    exif[34853] = {1: "N", 2: (51.0, 30.0, 0.0), 3: "E", 4: (12.0, 15.0, 0.0)}
    counts = (4 * wall).astype(np.uint8)
    Image.fromarray(counts).save(path := tmp_path / "a.jpg", exif=exif, xmp=xmp)
    [layer] = daaf.write_layers(path, None, tmp_path / "out", input_unit="0.25C")
    assert np.array_equal(tifffile.imread(layer), np.array(Image.open(path)) / 4)
    with Image.open(layer) as image:
        assert image.getexif().get_ifd(34853)[2] == (51, 30, 0) and image.info["xmp"] == xmp


def test_a_layer_states_its_unit_to_the_reader(flir_file, tmp_path, wall):
    [layer] = daaf.write_layers(flir_file(), None, tmp_path / "out", unit="F")
    for input_unit in (None, "F"):
        assert np.abs(daaf.io.read_thermal(layer, input_unit).celsius - wall).max() < 0.02
    with pytest.raises(daaf.InputError, match="its unit is F"):
        daaf.measure_regions(layer, input_unit="C")


def test_a_directory_gives_a_layer_for_each_thermal_file(flir_file, run_daaf, tmp_path):
    flir_file("a.jpg"), flir_file("b.jpg")
    (tmp_path / "c.jpg").write_bytes(b"\xff\xd8\xff")
    result = run_daaf("layers", tmp_path, "-o", tmp_path / "out")
    assert result.returncode == 1 and "c.jpg" in result.stderr
    assert sorted(camera_files.read_directory_files(tmp_path / "out")) == ["a.tif", "b.tif"]
