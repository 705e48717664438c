import subprocess
import sys

import cv2
import numpy as np
import pytest

from daaf.cli import COMMANDS
from daaf.cli.errors import format_error
from daaf.errors import AlignmentError, InputError, OutputError
from daaf.fuser import Fuser
from daaf.io import read_photo
from daaf.jobs.folders import fuse_folders
from daaf.jobs.mosaic import fuse_mosaic, is_mosaic
from daaf.jobs.mosaic.config import MosaicConfig
from daaf.radiometry.palettes import get_palette
from daaf.synthetic.demo import night_scene

rasterio = pytest.importorskip("rasterio")
pytestmark = pytest.mark.filterwarnings("ignore:Use `@` matmul")  # Older affine lacks it.
Affine = rasterio.Affine
GRID = Affine(0.5, 0, 400_000, 0, -0.5, 5_600_000)
SMALL_WINDOWS = MosaicConfig(window_side=256, strip_pixel_count=20_000)

# Fuses a mosaic, and exits without cleanup, as after SIGKILL, while the output is being written.
KILLED_MOSAIC_SCRIPT = """
import os, daaf
daaf.fuse_mosaic(daaf.Fuser(), "ir.tif", "vi.tif", "out.tif", progress=lambda *_: os._exit(9))
"""


@pytest.fixture(scope="module")
def fuser():
    return Fuser(threads=1)


@pytest.fixture(scope="module")
def scene():
    return night_scene(530, 300)


@pytest.fixture
def write_geotiff(tmp_path):
    def write_file(name, pixels, grid=GRID, crs="EPSG:32632", **options):
        planes = np.moveaxis(np.atleast_3d(pixels), 2, 0)
        count, height, width = planes.shape
        with rasterio.open(
            tmp_path / name, "w", "GTiff", width, height, count, crs, grid, pixels.dtype, **options
        ) as file:
            file.write(planes)
        return tmp_path / name

    return write_file


def fuse_and_read(fuser, infrared, visible, config=SMALL_WINDOWS):
    """Return the fused pixels as HxWxC integers, and the output's rasterio profile."""
    output = visible.with_name("out.tif")
    fuse_mosaic(fuser, infrared, visible, output, overwrite=True, config=config)
    with rasterio.open(output) as file:
        return np.moveaxis(file.read(), 0, 2).astype(int), file.profile


@pytest.mark.parametrize("kind", ["8 bits", "16 bits", "temperatures with nodata", "false color"])
def test_windowed_fusion_matches_in_memory_fusion(fuser, scene, write_geotiff, kind):
    infrared, visible = scene.infrared, scene.visible
    if kind == "16 bits":
        infrared, visible = 7000 + 5 * infrared.astype("u2"), visible.astype("u2") * 16
    elif kind == "temperatures with nodata":
        infrared = infrared / np.float32(9)
        infrared[230:280, 200:300], infrared[20, ::5] = -9999, np.nan
    elif kind == "false color":
        infrared = get_palette("inferno")[infrared]
    paths = (
        write_geotiff("ir.tif", infrared),
        write_geotiff("vi.tif", visible, tiled=True, BIGTIFF="YES"),
    )
    result, profile = fuse_and_read(fuser, *paths)
    assert np.abs(result - fuser(*paths)).max() <= 1
    assert (profile["transform"], profile["crs"], profile["tiled"]) == (GRID, "EPSG:32632", True)


@pytest.mark.parametrize(("scale", "angle"), [(3, 0), (1.5, 10), (0.6, 0)])
def test_infrared_on_another_grid_is_registered_without_seams(
    fuser, scene, write_geotiff, scale, angle
):
    to_visible = Affine.translation(120, 20) * Affine.rotation(angle) * Affine.scale(scale)
    to_visible_centers = Affine.translation(-0.5, -0.5) * to_visible * Affine.translation(0.5, 0.5)
    size = int(330 / scale), int(210 / scale)
    infrared = cv2.warpAffine(
        scene.clean_infrared,
        np.reshape(to_visible_centers[:6], (2, 3)),
        size,
        flags=cv2.WARP_INVERSE_MAP | 1,
    )
    paths = (
        write_geotiff("ir.tif", infrared, GRID * to_visible),
        write_geotiff("vi.tif", scene.visible),
    )
    result = fuse_and_read(fuser, *paths)[0]
    in_memory = fuser(*paths)
    assert np.abs(result - in_memory).max() <= 1
    single_window = fuse_and_read(fuser, *paths, MosaicConfig(window_side=2048))[0]
    assert np.abs(result - single_window).max() <= 1


def test_coarser_grid_with_the_same_extent_covers_the_corners(fuser, write_geotiff):
    visible = write_geotiff("vi.tif", np.full((128, 320, 3), 20, np.uint8))
    plane = np.full((16, 40), 40, np.uint8)
    plane[:2, :2] = plane[-2:, -2:] = 230
    infrared = write_geotiff("ir.tif", plane, GRID * Affine.scale(8))
    result = fuse_and_read(fuser.with_settings(range=(0, 255)), infrared, visible)[0].mean(2)
    assert min(result[0, 0], result[-1, -1]) > result[64, 160] + 100


def test_crop_translates_the_georeference(fuser, scene, write_geotiff):
    shifted = GRID * Affine.translation(101, 37)
    paths = (
        write_geotiff("ir.tif", scene.infrared[37:, 101:400], shifted),
        write_geotiff("vi.tif", scene.visible),
    )
    fuser = fuser.with_settings(crop=True)
    cropped, profile = fuse_and_read(fuser, *paths)
    assert profile["transform"] == shifted
    assert np.abs(cropped - fuser(*paths)).max() <= 1


@pytest.mark.parametrize("nodata_encoding", ["value", "alpha"])
def test_nodata_is_transparent_and_does_not_affect_the_exposure(
    fuser, scene, write_geotiff, nodata_encoding
):
    visible = np.maximum(scene.visible, 1)
    infrared = write_geotiff("ir.tif", scene.clean_infrared)
    valid_mask = np.broadcast_to(np.arange(530) < 200, (300, 530))
    if nodata_encoding == "value":
        path = write_geotiff("vi.tif", visible * valid_mask[..., None], nodata=0)
    else:
        rgba = np.dstack([visible, valid_mask * np.uint8(255)])
        path = write_geotiff("vi.tif", rgba, photometric="RGB", alpha="YES")
    fuser = fuser.with_settings(thermal=0)  # Thermal contrast depends on the extent.
    result = fuse_and_read(fuser, infrared, path)[0]
    assert np.array_equal(result[..., 3] == 255, valid_mask)
    assert not result[~valid_mask].any()
    valid_region = fuser(scene.clean_infrared[:, :200], visible[:, :200])
    assert abs(result[:, :150, :3].mean() - valid_region[:, :150].mean()) < 1


def test_one_valid_row_between_sampled_rows_is_detected(fuser, scene, write_geotiff):
    infrared = np.full((300, 530), np.nan, np.float32)
    infrared[151] = 20
    paths = write_geotiff("ir.tif", infrared), write_geotiff("vi.tif", scene.visible)
    assert fuse_and_read(fuser, *paths)[0].shape == (300, 530, 3)
    with pytest.raises(InputError, match="only NaN"):
        fuse_and_read(fuser, write_geotiff("ir.tif", infrared * np.nan), paths[1])


def test_custom_projection_is_kept_unless_stripped(fuser, scene, write_geotiff, tmp_path):
    crs = rasterio.CRS.from_proj4("+proj=tmerc +lon_0=11.5 +k=0.9999 +x_0=2000 +ellps=GRS80")
    paths = [
        write_geotiff(name, pixels[:40], crs=crs)
        for name, pixels in (("a.tif", scene.infrared), ("b.tif", scene.visible))
    ]
    assert fuse_and_read(fuser, *paths)[1]["crs"].to_proj4() == crs.to_proj4()
    fuse_mosaic(fuser, *paths, tmp_path / "stripped.tif", strip_metadata=True)
    assert read_photo(tmp_path / "stripped.tif").georeference is None


def test_only_large_georeferenced_pairs_are_mosaics(scene, write_geotiff, tmp_path):
    paths = (
        write_geotiff("ir.tif", scene.infrared),
        write_geotiff("vi.tif", scene.visible, BIGTIFF="YES"),
    )
    cv2.imwrite(plain := str(tmp_path / "plain.tif"), scene.infrared)
    assert not is_mosaic(*paths)
    config = MosaicConfig(max_in_memory_pixels=100_000)
    assert is_mosaic(*paths, config)
    assert is_mosaic(plain, paths[1], config)
    assert not is_mosaic(plain, plain, config)


def test_invalid_inputs_raise_and_leave_no_file(fuser, scene, write_geotiff, tmp_path):
    infrared, visible = (
        write_geotiff("ir.tif", scene.infrared),
        write_geotiff("vi.tif", scene.visible),
    )
    with pytest.raises(InputError, match="swapped"):
        fuse_and_read(fuser, visible, infrared)
    with pytest.raises(OutputError, match="is an input"):
        fuse_mosaic(fuser, infrared, visible, visible)
    with pytest.raises(AlignmentError, match="no ground"):
        fuse_and_read(
            fuser,
            write_geotiff("ir.tif", scene.infrared, GRID * Affine.translation(900, 0)),
            visible,
        )
    with pytest.raises(AlignmentError, match="coordinate systems"):
        fuse_and_read(fuser, write_geotiff("ir.tif", scene.infrared, crs="EPSG:32633"), visible)
    visible.write_bytes(visible.read_bytes()[:200_000])
    with pytest.raises(InputError, match="cut short"):
        fuse_and_read(fuser, write_geotiff("ir.tif", scene.infrared), visible)
    assert len(list(tmp_path.iterdir())) == 2


def test_full_disk_leaves_no_file(fuser, scene, write_geotiff, tmp_path):
    resource = pytest.importorskip("resource")
    paths = write_geotiff("ir.tif", scene.infrared), write_geotiff("vi.tif", scene.visible)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(OutputError, match="File too large"):
            fuse_and_read(fuser, *paths)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(list(tmp_path.iterdir())) == 2


def test_existing_output_is_replaced_only_with_overwrite(fuser, scene, write_geotiff, tmp_path):
    paths = write_geotiff("ir.tif", scene.infrared), write_geotiff("vi.tif", scene.visible)
    output = tmp_path / "out.tif"
    output.write_bytes(b"user data")
    with pytest.raises(OutputError, match="exists"):
        fuse_mosaic(fuser, *paths, output)
    assert output.read_bytes() == b"user data"
    fuse_mosaic(fuser, *paths, output, overwrite=True)
    assert read_photo(output).rgb.shape == scene.visible.shape


def test_rerun_removes_the_partial_file_of_a_killed_run(fuser, scene, write_geotiff, tmp_path):
    paths = write_geotiff("ir.tif", scene.infrared), write_geotiff("vi.tif", scene.visible)
    subprocess.run([sys.executable, "-c", KILLED_MOSAIC_SCRIPT], cwd=tmp_path, check=False)
    assert len(list(tmp_path.glob(".daaf-*.partial.tif"))) == 1
    fuse_mosaic(fuser, *paths, tmp_path / "out.tif")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["ir.tif", "out.tif", "vi.tif"]


def test_mosaic_in_a_directory_keeps_its_georeference_and_resumes(scene, write_geotiff, tmp_path):
    infrared = np.zeros((7100, 7100), np.uint8)  # Just above the default size limit.
    infrared[:300, :530] = scene.infrared
    write_geotiff("field_ir.tif", infrared, tiled=True, compress="deflate")
    write_geotiff("field_rgb.tif", scene.visible)
    output = tmp_path / "out"
    error = fuse_folders(tmp_path, None, output).errors["field_rgb"]
    assert "--format tif" in format_error(error, COMMANDS["fuse"])
    [output_path] = fuse_folders(tmp_path, None, output, format="tif").written
    with rasterio.open(output_path) as file:
        assert file.transform == GRID
    assert fuse_folders(tmp_path, None, output, format="tif", resume=True).skipped == [output_path]
    assert list(output.iterdir()) == [output / "field_rgb.tif"]
