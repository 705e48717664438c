import csv
import json

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps
from support import camera_files

from daaf.errors import InputError
from daaf.io import FlirTags, read_camera_file, read_gray, read_photo, read_thermal
from daaf.radiometry.palettes import PALETTES, get_palette

PLANE, VISIBLE = camera_files.generate_counts(), camera_files.generate_visible()
CELSIUS = (PLANE / 100 - 130).astype(np.float32)
JPEG = camera_files.encode_with_pillow(VISIBLE, "JPEG", quality=95)
INTENSITIES = cv2.normalize(
    camera_files.generate_counts(96, 128), None, 0, 255, cv2.NORM_MINMAX
).astype(np.uint8)


def compute_mean_error(actual, expected):
    return np.abs(actual.astype(float) - expected).mean()


THERMAL_FILES = {
    "png": (PLANE, camera_files.encode_with_pillow(PLANE, "PNG")),
    "png rgb": (PLANE, cv2.imencode(".png", np.dstack([PLANE] * 3))[1].tobytes()),
    "pgm": (PLANE, camera_files.encode_with_pillow(PLANE, "PPM")),
    "bmp": (INTENSITIES, camera_files.encode_with_pillow(INTENSITIES, "BMP")),
    "lzw": (PLANE, camera_files.encode_tiff(PLANE, compression="lzw", predictor=True)),
    "big-endian": (CELSIUS, camera_files.encode_tiff(CELSIUS, byteorder=">")),
    "tiled bigtiff": (
        CELSIUS,
        camera_files.encode_tiff(CELSIUS, bigtiff=True, tile=(16, 16), compression="zlib"),
    ),
    "white is zero": (
        INTENSITIES,
        camera_files.encode_tiff(255 - INTENSITIES, photometric="miniswhite"),
    ),
    "npy": (PLANE, camera_files.encode_npy(np.asfortranarray(PLANE.astype(">u2")))),
    "flir png": (PLANE, camera_files.build_flir_jpeg(PLANE)),
    "flir big-endian png": (PLANE, camera_files.build_flir_jpeg(PLANE, record=">")),
    "flir plain": (PLANE, camera_files.build_flir_jpeg(PLANE, raw="plain", header="<")),
    "flir jpeg-ls": (PLANE, camera_files.build_flir_jpeg(PLANE, raw="jpeg-ls")),
    "dji": (PLANE, camera_files.build_dji_jpeg(PLANE)),
}


@pytest.mark.parametrize("case", THERMAL_FILES)
def test_the_raw_plane_is_read_by_content(save_bytes, case):
    expected, data = THERMAL_FILES[case]
    thermal = read_thermal(save_bytes(data))
    np.testing.assert_array_equal(thermal.plane, expected, strict=True)
    assert thermal.valid is None


def test_dji_size_comes_from_the_raw_data_and_the_preview_is_not_needed(save_bytes):
    plane = camera_files.generate_counts(512, 640)
    data = camera_files.insert_jpeg_segments(
        camera_files.build_dji_jpeg(plane, app=4, preview=(64, 80)), 3, [bytes(32768)]
    )
    np.testing.assert_array_equal(read_thermal(save_bytes(data[:-200])).plane, plane)


def test_incomplete_dji_data_is_not_replaced_by_the_preview(save_bytes):
    with pytest.raises(InputError, match="no known DJI sensor"):
        read_thermal(
            save_bytes(
                camera_files.build_dji_jpeg(
                    camera_files.generate_counts(500, 640), preview=(512, 640)
                )
            )
        )


def test_flir_visible_image_and_tags(save_bytes):
    thermal, visible = read_camera_file(save_bytes(camera_files.build_flir_jpeg(PLANE, JPEG)))
    assert compute_mean_error(visible.rgb, VISIBLE) < 3
    assert thermal.tags == FlirTags(1.5, 4, -2)
    ycbcr = camera_files.encode_with_pillow(
        np.asarray(Image.fromarray(VISIBLE).convert("YCbCr")), "PNG"
    )
    assert (
        compute_mean_error(
            read_photo(save_bytes(camera_files.build_flir_jpeg(PLANE, ycbcr))).rgb, VISIBLE
        )
        < 2
    )


def test_orientation_applies_to_both_flir_images_and_the_tags(save_bytes):
    square = camera_files.encode_with_pillow(camera_files.generate_visible(64, 64), "JPEG")
    thermal, visible = read_camera_file(
        save_bytes(camera_files.build_flir_jpeg(PLANE, square, tags=(2, 4, -2), orientation=6))
    )
    np.testing.assert_array_equal(thermal.plane, np.rot90(PLANE, -1))
    assert compute_mean_error(visible.rgb, np.rot90(camera_files.generate_visible(64, 64), -1)) < 6
    # The 32x24 field of view, right of and above the center, becomes 24 wide, right and below.
    assert thermal.tags == FlirTags(pytest.approx(64 / 24), 2, 4)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (camera_files.build_flir_jpeg(PLANE), "no embedded photo"),
        (camera_files.build_dji_jpeg(PLANE), "no embedded photo"),
        (JPEG, "no embedded photo"),
        (
            camera_files.build_flir_jpeg(
                PLANE, camera_files.encode_with_pillow(VISIBLE // 128, "JPEG")
            ),
            "photo is blank",
        ),
    ],
    ids=["flir", "dji", "plain", "black"],
)
def test_a_missing_or_blank_embedded_visible_image_is_reported(save_bytes, data, message):
    with pytest.raises(InputError, match=message):
        read_camera_file(save_bytes(data))


@pytest.mark.parametrize("format", ["PNG", "JPEG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(save_bytes, format, orientation):
    path = save_bytes(
        camera_files.encode_with_pillow(
            VISIBLE, format, exif=camera_files.build_orientation_exif(orientation)
        )
    )
    with Image.open(path) as image:
        expected = np.asarray(ImageOps.exif_transpose(image))
    assert compute_mean_error(read_photo(path).rgb, expected) < 0.5


VISIBLE_FILES = {
    "rgba": camera_files.encode_with_pillow(
        np.dstack([VISIBLE, np.full(VISIBLE.shape[:2], 200, np.uint8)]), "PNG"
    ),
    "16-bit png": cv2.imencode(".png", VISIBLE[..., ::-1].astype(np.uint16) * 257)[1].tobytes(),
    "planar": camera_files.encode_tiff(
        np.moveaxis(VISIBLE, 2, 0), photometric="rgb", planarconfig="separate"
    ),
    "jpeg in tiff": camera_files.encode_tiff(VISIBLE, compression="jpeg"),
    "progressive": camera_files.encode_with_pillow(VISIBLE, "JPEG", progressive=True, quality=95),
    "cmyk": camera_files.encode_with_pillow(
        Image.fromarray(VISIBLE).convert("CMYK"), "JPEG", quality=95
    ),
    "palette png": camera_files.encode_with_pillow(Image.fromarray(VISIBLE).quantize(), "PNG"),
    "palette tiff": camera_files.encode_with_pillow(Image.fromarray(VISIBLE).quantize(), "TIFF"),
    "palette bmp": camera_files.encode_with_pillow(Image.fromarray(VISIBLE).quantize(), "BMP"),
}


@pytest.mark.parametrize("case", VISIBLE_FILES)
def test_visible_files_are_read_as_rgb(save_bytes, case):
    rgb = read_photo(save_bytes(VISIBLE_FILES[case])).rgb
    assert rgb.dtype == np.uint8
    if case.startswith("palette"):
        np.testing.assert_array_equal(rgb, Image.fromarray(VISIBLE).quantize().convert("RGB"))
    else:
        assert compute_mean_error(rgb, VISIBLE) < 6


@pytest.mark.parametrize("white", [1.0, 255.0, 255, 1023, 4095, 16383, 65535])
def test_visible_arrays_of_any_depth(white):
    pixels = VISIBLE / 255 * white
    pixels = pixels if isinstance(white, float) else pixels.round().astype(np.uint16)
    np.testing.assert_array_equal(read_photo(pixels).rgb, VISIBLE)


def test_a_dark_image_widened_to_16_bits_stays_dark():
    dark = VISIBLE // 8
    np.testing.assert_array_equal(read_photo(dark.astype(np.uint16) * 257).rgb, dark)


def test_array_layouts():
    gray = np.dstack([INTENSITIES] * 3)
    for pixels in (
        INTENSITIES,
        INTENSITIES[..., None],
        INTENSITIES[None],
        gray,
        gray[..., :2],
        INTENSITIES.astype(int),
    ):
        np.testing.assert_array_equal(read_photo(pixels).rgb, gray)
    for pixels in (
        INTENSITIES[..., None],
        gray,
        gray.astype(np.float32),
        Image.fromarray(INTENSITIES),
    ):
        np.testing.assert_array_equal(read_thermal(pixels).plane, INTENSITIES)
    flipped = read_photo(VISIBLE[::-2, :, ::-1]).rgb
    assert flipped.flags.c_contiguous
    np.testing.assert_array_equal(flipped, VISIBLE[::-2, :, ::-1])
    assert read_photo(np.array([[np.nan, 1]])).rgb.tolist() == [[[0, 0, 0], [255, 255, 255]]]


@pytest.mark.parametrize(
    "source",
    [np.zeros((0, 4)), np.zeros(5), np.zeros((3, 8, 8)), np.zeros((4, 4), complex), None, b"x"],
    ids=["empty", "1-d", "channels first", "complex", "none", "bytes"],
)
def test_non_image_sources_are_rejected(source):
    for read in (read_thermal, read_photo, read_gray):
        with pytest.raises(InputError):
            read(source)


def test_nodata_is_masked(save_bytes):
    is_nodata = PLANE % 7 == 0
    alpha = np.where(is_nodata, 0, 255).astype(np.uint8)
    sources = [
        np.where(is_nodata, np.nan, CELSIUS),
        np.where(is_nodata, -9999, CELSIUS),
        np.ma.masked_array(PLANE, is_nodata),
        save_bytes(camera_files.encode_geotiff(np.where(is_nodata, 1, PLANE), no_data=1), "a"),
        save_bytes(
            camera_files.encode_with_pillow(np.dstack([INTENSITIES[:24, :32], alpha]), "PNG"), "b"
        ),
    ]
    for source in sources:
        np.testing.assert_array_equal(read_thermal(source).valid, ~is_nodata)
    with pytest.raises(InputError, match="only NaN"):
        read_thermal(np.full((4, 4), np.nan))


def test_gray_with_chroma_noise_and_a_colored_logo_is_gray():
    noise = np.random.default_rng(0).normal(0, 2, (*INTENSITIES.shape, 3))
    rgb = (INTENSITIES[..., None] + noise).clip(0, 255).round().astype(np.uint8)
    rgb[:10, :20] = (255, 0, 0)
    assert compute_mean_error(read_thermal(rgb).plane[10:], INTENSITIES[10:]) < 1.5


@pytest.mark.parametrize("name", PALETTES)
def test_false_color_is_inverted(save_bytes, name):
    assert compute_mean_error(read_thermal(get_palette(name)[INTENSITIES]).plane, INTENSITIES) < 0.5
    lossy = save_bytes(
        camera_files.encode_with_pillow(get_palette(name)[INTENSITIES], "JPEG", quality=85)
    )
    assert np.median(np.abs(read_thermal(lossy).plane.astype(int) - INTENSITIES)) <= 3


def test_swapped_arguments_are_suggested(save_bytes):
    from daaf.synthetic.demo import night_scene

    for image in (VISIBLE, night_scene(160, 120).visible):
        with pytest.raises(InputError, match="swapped"):
            read_thermal(image)
    with pytest.raises(InputError, match="swapped"):
        read_photo(save_bytes(camera_files.build_dji_jpeg(PLANE)))


def test_read_gray():
    assert compute_mean_error(read_gray(VISIBLE), VISIBLE @ [0.299, 0.587, 0.114]) < 0.3
    assert np.ptp(read_gray(PLANE)) == 255


def test_info(save_bytes, invoke_cli):
    path = save_bytes(camera_files.encode_tiff(np.array([[1, np.nan], [2, 6]], np.float32)))
    description = json.loads(invoke_cli("info", path, "--json").stdout)
    expected = {"width": 2, "dtype": "float32", "min": 1, "max": 6, "mean": 3, "no_data_pixels": 1}
    assert expected.items() <= description.items()
    assert (
        "real2ir 1.5"
        in invoke_cli("info", save_bytes(camera_files.build_flir_jpeg(PLANE, JPEG))).stdout
    )


def test_real_camera_files(shared, invoke_cli):
    directory = shared / "data" / "camera"
    rows = list(csv.DictReader((directory / "expected.csv").read_text().splitlines()))
    assert rows
    for row in rows:
        description = json.loads(invoke_cli("info", directory / row["file"], "--json").stdout)
        assert description["dtype"] == row["dtype"], row["file"]
        actual = description | (description["alignment"] or {})
        actual |= {f"photo_{name}": value for name, value in (description["photo"] or {}).items()}
        for name in list(row)[2:-1]:
            if row[name] and name != "dtype":
                assert actual[name] == pytest.approx(float(row[name]), abs=1e-4), (
                    row["file"],
                    name,
                )


def test_real_false_color_correlates_with_its_temperatures(shared):
    raw = shared / "data" / "camera" / "raw"
    intensities = read_thermal(raw / "sunflower_false_colour.png").plane
    celsius = read_thermal(raw / "sunflower_float32.tif").plane
    assert np.corrcoef(intensities.ravel(), celsius.ravel())[0, 1] > 0.999


def test_a_specular_highlight_does_not_darken_a_float_image():
    reflectance = VISIBLE / 255
    reflectance[0, 0] = 3
    np.testing.assert_array_equal(read_photo(reflectance).rgb[1:], VISIBLE[1:])


def test_a_reversed_view_of_a_bgr_array():
    np.testing.assert_array_equal(read_photo(VISIBLE[..., ::-1].copy()[..., ::-1]).rgb, VISIBLE)
