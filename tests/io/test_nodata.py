"""Each nodata convention gives the same mask in a still image and in a mosaic."""

import numpy as np
import pytest
from PIL import Image
from support import camera_files

from daaf.errors import InputError
from daaf.io import Photo, read_photo, read_thermal, write_image
from daaf.io.describe import describe_file
from daaf.radiometry.channels import to_rgb
from daaf.radiometry.palettes import get_palette

VISIBLE = np.maximum(camera_files.generate_visible(64, 96), 1)
VISIBLE[40, 40] = 255, 0, 0  # Valid: not every band has the nodata value.
COUNTS = camera_files.generate_counts(64, 96)
CELSIUS = (COUNTS / 100 - 130).astype(np.float32)
VALID = np.ones((64, 96), bool)
VALID[:32, :32] = VALID[48:, 80:] = False  # Whole 16x16 tiles.
ALPHA = VALID * np.uint8(255)


def fill_nodata(pixels, value):
    pixels = pixels.copy()
    pixels[~VALID] = value
    return pixels


@pytest.fixture
def write_gdal_tiff(tmp_path):
    rasterio = pytest.importorskip("rasterio")

    def write(pixels, alpha=None, mask=None, internal=True, colors=None, tags=None, **options):
        planes = list(np.moveaxis(np.atleast_3d(pixels), 2, 0))
        planes += [] if alpha is None else [alpha.astype(pixels.dtype)]
        transform = rasterio.Affine(1, 0, 400_000, 0, -1, 5_600_000)
        layout = 96, 64, len(planes), "EPSG:32632", transform, pixels.dtype
        options |= {"tiled": True, "blockxsize": 16, "blockysize": 16}
        with (
            rasterio.Env(GDAL_TIFF_INTERNAL_MASK=internal),
            rasterio.open(tmp_path / "a.tif", "w", "GTiff", *layout, **options) as file,
        ):
            if alpha is not None:
                file.colorinterp = [*file.colorinterp[:-1], rasterio.enums.ColorInterp.alpha]
            if colors is not None:
                file.write_colormap(1, dict(enumerate(map(tuple, colors.tolist()))))
            file.update_tags(**tags or {})
            for _, window in file.block_windows():
                if not options.get("sparse_ok") or VALID[window.toslices()].any():
                    file.write(
                        np.stack([plane[window.toslices()] for plane in planes]), window=window
                    )
            if mask is not None:
                file.build_overviews([2, 4])
                file.write_mask(mask)
        return tmp_path / "a.tif"

    return write


def read_as_mosaic(path):
    from daaf.io.geo.mosaic import open_mosaic

    with open_mosaic(path) as mosaic:
        halves = [mosaic.read((0, top, 96, 32)) for top in (0, 32)]
        return *(
            np.concatenate(parts) for parts in zip(*halves, strict=True)
        ), mosaic.estimate_white_level()


INTENSITIES = np.maximum(VISIBLE[..., 0], 1)
THERMAL_CASES = {
    "internal mask": (CELSIUS, {"mask": ALPHA}),
    "external mask": (COUNTS, {"mask": ALPHA, "internal": False}),
    "sparse, near the float limit": (CELSIUS, {"sparse_ok": True, "nodata": -3.4e38}),
    "sparse, at the float limit": (
        CELSIUS,
        {"sparse_ok": True, "nodata": float(np.finfo("f4").min)},
    ),
    "sparse int16": (COUNTS.astype("i2"), {"sparse_ok": True, "nodata": 32767}),
    "sparse NaN": (CELSIUS, {"sparse_ok": True, "nodata": np.nan, "compress": "lzw"}),
    "inexact no-data": (fill_nodata(CELSIUS, -99.9), {"nodata": -99.9}),
    "undeclared sentinel": (fill_nodata(COUNTS.astype("i2"), -32768), {}),
    "float alpha": (fill_nodata(CELSIUS, 0), {"alpha": ALPHA}),
    "int16 alpha": (fill_nodata(COUNTS.astype("i2"), 0), {"alpha": ALPHA}),
    "alpha and no-data": (fill_nodata(COUNTS, 0), {"alpha": ALPHA | 1, "nodata": 0}),
    "mask and no-data": (fill_nodata(COUNTS, 0), {"mask": ALPHA | 255, "nodata": 0}),
    "color table": (fill_nodata(INTENSITIES, 0), {"colors": get_palette("inferno"), "nodata": 0}),
    "false color": (
        fill_nodata(get_palette("inferno")[INTENSITIES], (0, 255, 0)),
        {"alpha": ALPHA},
    ),
}


@pytest.mark.parametrize("case", THERMAL_CASES)
def test_thermal_nodata(write_gdal_tiff, case):
    pixels, options = THERMAL_CASES[case]
    path = write_gdal_tiff(pixels, **options)
    thermal = read_thermal(path)
    np.testing.assert_array_equal(thermal.valid, VALID)
    np.testing.assert_array_equal(
        thermal.plane[VALID], (INTENSITIES if pixels.ndim == 3 else pixels)[VALID]
    )
    np.testing.assert_array_equal(read_as_mosaic(path)[1], VALID)
    assert describe_file(path)["no_data_pixels"] == np.count_nonzero(~VALID)


TEN_BITS = (VISIBLE / 255 * 1023).round().astype(np.uint16)
UNIT_FLOATS = VISIBLE / np.float32(255)
VISIBLE_CASES = {
    "alpha": (fill_nodata(VISIBLE, 255), {"alpha": ALPHA}),
    "no-data": (fill_nodata(VISIBLE, 0), {"nodata": 0}),
    "no-data by band": (fill_nodata(VISIBLE, (1, 0, 2)), {"tags": {"NODATA_VALUES": "1 0 2"}}),
    "internal mask": (VISIBLE, {"mask": ALPHA}),
    "external mask": (VISIBLE, {"mask": ALPHA, "internal": False}),
    "10 bits, bright fill value": (
        fill_nodata(TEN_BITS, 40000),
        {"alpha": ALPHA, "interleave": "band"},
    ),
    "10 bits, no-data": (fill_nodata(TEN_BITS, 9999), {"nodata": 9999}),
    "float alpha": (fill_nodata(UNIT_FLOATS, 255), {"alpha": ALPHA}),
    "NaN": (fill_nodata(UNIT_FLOATS, np.nan), {}),
    "sparse": (UNIT_FLOATS, {"sparse_ok": True, "nodata": -3.4e38}),
    "a fourth band": (np.dstack([VISIBLE, INTENSITIES]), {"alpha": ALPHA, "photometric": "RGB"}),
}


@pytest.mark.parametrize("case", VISIBLE_CASES)
def test_visible_nodata(write_gdal_tiff, case):
    path = write_gdal_tiff(VISIBLE_CASES[case][0], **VISIBLE_CASES[case][1])
    visible = read_photo(path)
    np.testing.assert_array_equal(visible.valid, VALID)
    np.testing.assert_array_equal(visible.rgb, fill_nodata(VISIBLE, 0))
    pixels, valid, white_level = read_as_mosaic(path)
    np.testing.assert_array_equal(valid, VALID)
    np.testing.assert_array_equal(to_rgb(pixels, white_level)[VALID], VISIBLE[VALID])


def test_an_empty_alpha_is_padding(write_gdal_tiff):
    path = write_gdal_tiff(VISIBLE, alpha=ALPHA * 0)
    assert read_photo(path).valid is None
    assert read_as_mosaic(path)[1].all()


def test_nodata_declared_in_a_sidecar(write_gdal_tiff, save_bytes):
    path = write_gdal_tiff(fill_nodata(COUNTS, 7))
    band = b'<PAMRasterBand band="1"><NoDataValue>7.0E+00</NoDataValue></PAMRasterBand>'
    save_bytes(b"<PAMDataset>%s</PAMDataset>" % band, "a.tif.aux.xml")
    np.testing.assert_array_equal(read_thermal(path).valid, VALID)
    np.testing.assert_array_equal(read_as_mosaic(path)[1], VALID)


@pytest.mark.parametrize(
    "mask",
    [camera_files.encode_tiff(ALPHA[1:]), camera_files.encode_tiff(ALPHA)[:300]],
    ids=["size", "truncated"],
)
def test_an_unusable_mask_is_named(save_bytes, mask):
    save_bytes(mask, "a.tif.msk")
    with pytest.raises(InputError, match=r"a\.tif\.msk"):
        read_thermal(save_bytes(camera_files.encode_tiff(COUNTS), "a.tif"))


def test_nodata_of_arrays_png_and_webp(save_bytes):
    rgba, gray = np.dstack([VISIBLE, ALPHA]), Image.fromarray(fill_nodata(INTENSITIES, 0))
    sources = [
        rgba,
        Image.fromarray(rgba),
        np.ma.masked_array(VISIBLE, np.dstack([~VALID] * 3)),
        save_bytes(camera_files.encode_with_pillow(rgba, "WEBP", lossless=True), "a"),
        save_bytes(
            camera_files.encode_with_pillow(fill_nodata(VISIBLE, 0), "PNG", transparency=(0, 0, 0)),
            "b",
        ),
        save_bytes(camera_files.encode_with_pillow(gray, "PNG", transparency=0), "c"),
        save_bytes(camera_files.encode_with_pillow(gray.convert("P"), "PNG", transparency=0), "d"),
    ]
    for source in sources:
        np.testing.assert_array_equal(read_photo(source).valid, VALID)
    rotated = save_bytes(
        camera_files.encode_with_pillow(rgba, "PNG", exif=camera_files.build_orientation_exif(6))
    )
    np.testing.assert_array_equal(read_photo(rotated).valid, np.rot90(VALID, -1))
    assert read_photo(np.dstack([VISIBLE, ALPHA | 1])).valid is None


@pytest.mark.parametrize("suffix", ["png", "tif", "webp", "bmp", "jpg"])
@pytest.mark.parametrize("pixels", [VISIBLE, INTENSITIES], ids=["rgb", "gray"])
def test_nodata_is_written_black_and_transparent(tmp_path, suffix, pixels):
    write_image(path := tmp_path / f"a.{suffix}", pixels, Photo(VISIBLE, valid=VALID))
    with Image.open(path) as image:
        rgba = np.asarray(image.convert("RGBA"))
    np.testing.assert_array_equal(rgba[..., 3], 255 if suffix in ("bmp", "jpg") else ALPHA)
    error = np.abs(rgba[..., :3].astype(int) - np.atleast_3d(fill_nodata(pixels, 0))).mean()
    assert error <= (2 if suffix in ("webp", "jpg") else 0)
