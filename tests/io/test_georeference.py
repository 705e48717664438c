"""Coordinate systems without an EPSG code, control points, and stale sidecar files."""

import numpy as np
import pytest
from support import camera_files

from daaf.align.registration import rig_from_georeferences
from daaf.errors import AlignmentError, InputError, OutputError
from daaf.io import atomic_write, read_photo, write_image

rasterio = pytest.importorskip("rasterio")
from rasterio.control import GroundControlPoint  # noqa: E402

VISIBLE = camera_files.generate_visible()
TRANSFORM = rasterio.Affine(2, 0.5, 500_000, 0.5, -2, 4000)


def write_geotiff(path, **options):
    with rasterio.open(path, "w", "GTiff", 64, 48, 3, dtype="uint8", **options) as file:
        file.write(np.moveaxis(VISIBLE, 2, 0))
    return path


def create_georeference(path, crs):
    return read_photo(write_geotiff(path, crs=crs, transform=TRANSFORM)).georeference


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("ESRI:54009", "ESRI:54012"),
        ("+proj=moll +lon_0=10", "+proj=moll +lon_0=11"),
        ('LOCAL_CS["mine",UNIT["metre",1]]', 'LOCAL_CS["quarry",UNIT["metre",1]]'),
    ],
)
def test_crs_without_a_code_is_compared_and_kept(tmp_path, first, second):
    reference, same, other = (
        create_georeference(tmp_path / f"{index}.tif", crs)
        for index, crs in enumerate([first, first, second])
    )
    assert rig_from_georeferences(reference, same, (64, 48), (64, 48)).is_identity
    with pytest.raises(AlignmentError, match="coordinate systems"):
        rig_from_georeferences(reference, other, (64, 48), (64, 48))
    write_image(tmp_path / "out.tif", VISIBLE, read_photo(tmp_path / "0.tif"))
    with rasterio.open(tmp_path / "0.tif") as source, rasterio.open(tmp_path / "out.tif") as result:
        assert result.crs == source.crs


def test_crs_in_a_sidecar_is_compared_and_never_dropped(tmp_path):
    reference, same, other = (
        create_georeference(tmp_path / f"{index}.tif", f"+proj=eqearth +lon_0={longitude}").crs
        for index, longitude in enumerate([10, 10, 11])
    )
    assert reference == same != other
    with pytest.raises(OutputError, match=r"only in its \.aux\.xml"):
        write_image(tmp_path / "out.tif", VISIBLE, read_photo(tmp_path / "0.tif"))


def test_equal_crs_definitions_with_different_names_are_equal(tmp_path):
    named = create_georeference(tmp_path / "a.tif", "ESRI:54009")
    assert named.crs == create_georeference(tmp_path / "b.tif", "+proj=moll +datum=WGS84").crs


def create_control_points(displacement=0):
    corners = [(0, 0), (64, 0), (0, 48), (64, 48), (20, 30)]
    points = [GroundControlPoint(y, x, *(TRANSFORM @ (x, y))) for x, y in corners]
    points[-1].x += displacement
    return points


def test_control_points_on_a_regular_grid_are_kept(tmp_path):
    visible = read_photo(
        write_geotiff(tmp_path / "a.tif", gcps=create_control_points(), crs="EPSG:32622")
    )
    write_image(tmp_path / "out.tif", VISIBLE, visible)
    with rasterio.open(tmp_path / "out.tif") as result:
        assert result.crs.to_epsg() == 32622
        assert result.transform.almost_equals(TRANSFORM)


@pytest.mark.parametrize(
    "points", [create_control_points(20), create_control_points()[:2]], ids=["displaced", "too few"]
)
def test_irregular_control_points_are_rejected(tmp_path, points):
    with pytest.raises(
        InputError, match=r"a\.tif: it is georeferenced by control points.*gdalwarp"
    ):
        read_photo(write_geotiff(tmp_path / "a.tif", gcps=points, crs="EPSG:32622"))


def test_a_sensor_model_is_rejected(save_bytes):
    with pytest.raises(InputError, match="RPC"):
        read_photo(
            save_bytes(camera_files.encode_tiff(VISIBLE, extratags=[(50844, "d", 92, [1.0] * 92)]))
        )


@pytest.mark.parametrize("suffix", ["tif", "png"])
@pytest.mark.parametrize("is_deleted", [False, True])
def test_replacing_an_output_removes_its_sidecars(tmp_path, suffix, is_deleted):
    path = tmp_path / f"a.{suffix}"
    for sidecar_suffix in ("", ".ovr", ".msk", ".msk.ovr", ".aux.xml", ".txt")[is_deleted:]:
        path.with_name(path.name + sidecar_suffix).write_bytes(b"old")
    before = camera_files.read_directory_files(tmp_path)
    with pytest.raises(KeyboardInterrupt), atomic_write(path):
        raise KeyboardInterrupt
    assert camera_files.read_directory_files(tmp_path) == before
    write_image(path, VISIBLE)
    assert sorted(camera_files.read_directory_files(tmp_path)) == [path.name, path.name + ".txt"]


def test_a_replaced_mosaic_has_no_stale_overviews(tmp_path):
    from daaf.io.geo.mosaic import write_mosaic
    from daaf.io.metadata import Metadata

    georeference = create_georeference(path := tmp_path / "a.tif", "EPSG:32622")
    with rasterio.Env(TIFF_USE_OVR=True), rasterio.open(path, "r+") as file:
        file.build_overviews([4])
    assert (tmp_path / "a.tif.ovr").exists()
    write_mosaic(path, [VISIBLE * 0], VISIBLE.shape, georeference, Metadata())
    with rasterio.open(path) as file:
        assert not file.read(out_shape=(3, 12, 16)).any()
