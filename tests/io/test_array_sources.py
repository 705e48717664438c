"""Inputs whose bit depth, channel order, orientation or modality is easily misread."""

import os

import cv2
import numpy as np
import pytest
from PIL import Image
from support import camera_files

from daaf.errors import InputError
from daaf.io import Photo, Thermal, read_pair, read_photo, read_thermal
from daaf.radiometry.palettes import PALETTES, get_palette

PLANE, VISIBLE = camera_files.generate_counts(), camera_files.generate_visible(96, 128)
JPEG = camera_files.encode_with_pillow(VISIBLE, "JPEG")
INTENSITIES = cv2.normalize(
    camera_files.generate_counts(96, 128), None, 0, 255, cv2.NORM_MINMAX
).astype(np.uint8)


def compute_mean_error(actual, expected):
    return np.abs(actual.astype(float) - expected).mean()


@pytest.mark.parametrize("white_level", [1.0, 255.0, 1023, 4095, 16383])
@pytest.mark.parametrize("outliers", [[65535], [40000, 65535, 30000], [65535] * 96])
def test_outliers_do_not_set_the_white_level(white_level, outliers):
    pixels = VISIBLE / 255 * white_level
    pixels = pixels if isinstance(white_level, float) else pixels.round().astype(np.uint16)
    pixels[: len(outliers), 0, 1] = outliers
    np.testing.assert_array_equal(read_photo(pixels).rgb[:, 1:], VISIBLE[:, 1:])


def test_a_small_lamp_in_a_dark_16_bit_image_is_not_an_outlier():
    y, x = np.mgrid[-200:200, -200:200]
    night = (900 + 64000 * np.exp(-(x**2 + y**2) / 20)).astype(np.uint16)
    assert compute_mean_error(read_photo(night).rgb[..., 0], night / 257) < 0.6


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        (VISIBLE / 127.5 - 1, "negative"),
        (VISIBLE // 8 / 127.5 - 1, "negative"),
        ((VISIBLE / 255 - 0.45) / 0.22, "negative"),
        ((VISIBLE.astype(int) - 128).astype(np.int8), "negative"),
        (np.full(VISIBLE.shape, np.nan), "only NaN"),
        (np.ma.masked_all(VISIBLE.shape, np.uint8), "only NaN"),
        (INTENSITIES / 8 + 273.15, "kelvin"),
        (INTENSITIES / 12 + 230, "kelvin"),
        (VISIBLE / 8 + 280, "kelvin"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_visible_values_that_are_not_intensities_are_rejected(pixels, cause):
    with pytest.raises(InputError, match=cause):
        read_photo(pixels)


def test_negative_noise_and_bright_images_are_accepted():
    noisy = VISIBLE / 2550 + np.random.default_rng(0).normal(0, 0.1, VISIBLE.shape)
    assert compute_mean_error(read_photo(noisy).rgb, noisy.clip(0, 1) * 255) < 0.3
    for bright in (np.full((8, 8), 255.0), 200 + VISIBLE / 5):
        assert compute_mean_error(read_photo(bright).rgb, np.atleast_3d(bright)) < 0.3


@pytest.mark.parametrize("format", ["PNG", "JPEG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
def test_a_pillow_image_is_read_as_its_file_is(save_bytes, format, orientation):
    for read, pixels in ((read_photo, VISIBLE), (read_thermal, INTENSITIES)):
        path = save_bytes(
            camera_files.encode_with_pillow(
                pixels, format, exif=camera_files.build_orientation_exif(orientation)
            )
        )
        with Image.open(path) as image:
            actual, expected = (next(iter(vars(read(source)).values())) for source in (image, path))
        assert actual.shape == expected.shape
        assert compute_mean_error(actual, expected) < 0.5


@pytest.mark.parametrize("mode", ["HSV", "LAB", "YCbCr", "CMYK", "RGBX", "RGBA", "RGBa", "PA"])
def test_pillow_color_modes(mode):
    image = Image.fromarray(VISIBLE // 51 * 51)  # Colors of the web palette.
    image = image.convert({"RGBa": "RGBA", "PA": "P"}.get(mode, "RGB")).convert(mode)
    visible = read_photo(image)
    assert compute_mean_error(visible.rgb, VISIBLE // 51 * 51) < 2
    assert visible.valid is None


@pytest.mark.parametrize("mode", ["I", "F", "I;16", "I;16B"])
def test_pillow_deep_modes(mode):
    image = Image.fromarray(PLANE.astype(np.int32)).convert(mode)
    np.testing.assert_array_equal(read_thermal(image).plane, PLANE)


def test_a_pillow_image_of_a_truncated_file_is_rejected(save_bytes):
    with Image.open(save_bytes(JPEG[:1500])) as image, pytest.raises(InputError, match="cut short"):
        read_photo(image)


def test_one_file_is_rejected_as_both_inputs(save_bytes, tmp_path):
    for name, data in (
        ("a.png", camera_files.encode_with_pillow(INTENSITIES, "PNG")),
        ("b.jpg", camera_files.build_flir_jpeg(PLANE)),
    ):
        os.link(path := save_bytes(data, name), link := tmp_path / f"link-{name}")
        for second in (path, str(link)):
            with pytest.raises(InputError, match="same file"):
                read_pair(path, second)


def test_identical_inputs_that_form_a_valid_pair(save_bytes):
    flir = save_bytes(camera_files.build_flir_jpeg(PLANE, JPEG))
    for sources in ((flir, flir), (flir,), (read_thermal(flir),)):
        thermal, visible = read_pair(*sources)
        assert (thermal.plane.shape, visible) == (PLANE.shape, thermal.photo)
    zeros = np.zeros((8, 8), np.uint8)
    assert read_pair(zeros, zeros)[1].rgb.shape == (8, 8, 3)
    decoded = Thermal(PLANE), Photo(VISIBLE)
    assert read_pair(*decoded) == decoded


@pytest.mark.parametrize("name", PALETTES)
def test_false_color_in_bgr_order_is_never_inverted(name):
    bgr = get_palette(name)[INTENSITIES][..., ::-1]
    assert compute_mean_error(read_thermal(bgr).plane, INTENSITIES) < 0.5
    lossy = cv2.imdecode(cv2.imencode(".jpg", bgr)[1], cv2.IMREAD_COLOR)
    try:
        assert compute_mean_error(read_thermal(lossy).plane, INTENSITIES) < 5
    except InputError as error:
        assert "BGR" in str(error)


def test_a_jet_array_of_unknown_order_is_rejected_with_a_remedy():
    rgb = get_palette("jet")[INTENSITIES // 4]  # Lacks the colors that reveal the order.
    with pytest.raises(InputError, match=r"BGR.*fromarray"):
        read_thermal(rgb)
    np.testing.assert_array_equal(read_thermal(Image.fromarray(rgb)).plane, INTENSITIES // 4)


def test_the_frames_of_a_jet_clip_are_known_to_be_rgb():
    import av

    from daaf.io.video.conversion import FrameConverter

    frame = av.VideoFrame.from_ndarray(get_palette("jet")[INTENSITIES], "rgb24").reformat(
        format="yuv444p"
    )
    assert (
        compute_mean_error(
            read_thermal(FrameConverter(frame, "jet.mp4").to_thermal(frame)).plane, INTENSITIES
        )
        < 2
    )


def test_the_unknown_palette_error_lists_every_cause():
    greens = np.dstack([INTENSITIES // 3, INTENSITIES, 128 - INTENSITIES // 2])
    with pytest.raises(InputError, match=r"palette.*radiometric file.*gray.*swapped"):
        read_thermal(greens)


@pytest.mark.parametrize("maximum", [100, 1023, 16383, 65535])
@pytest.mark.parametrize("is_ascii", [False, True])
def test_pgm_and_ppm_keep_their_counts(save_bytes, maximum, is_ascii):
    def write_netpbm(pixels):
        variant = pixels.ndim + (0 if is_ascii else 3)
        header = f"P{variant}\n# 1 2\n128 96 # size\n{maximum}\n".encode()
        tokens = " ".join(map(str, pixels.ravel())).encode()
        return save_bytes(header + (tokens if is_ascii else pixels.astype(dtype).tobytes()))

    dtype = ">u2" if maximum > 255 else "u1"
    counts = (INTENSITIES / 255 * maximum).astype(int)
    np.testing.assert_array_equal(read_thermal(write_netpbm(counts)).plane, counts)
    dim = (VISIBLE / 255 * maximum * (1 if maximum == 65535 else 0.2)).astype(int)
    assert compute_mean_error(read_photo(write_netpbm(dim)).rgb, dim / maximum * 255) < 0.3


@pytest.mark.parametrize(
    ("thumbnail", "preview", "quarter_turns"),
    [(8, (32, 24), 1), (6, (32, 24), -1), (3, (24, 32), 2), (1, (24, 32), 0), (8, (24, 32), 0)],
)
def test_a_flir_file_is_oriented_like_its_preview(save_bytes, thumbnail, preview, quarter_turns):
    path = save_bytes(
        camera_files.build_flir_jpeg(PLANE, JPEG, thumbnail=thumbnail, preview=preview)
    )
    thermal, visible = read_pair(path)
    np.testing.assert_array_equal(thermal.plane, np.rot90(PLANE, quarter_turns))
    assert compute_mean_error(visible.rgb, np.rot90(VISIBLE, quarter_turns)) < 4


def test_a_real_flir_file_in_portrait_orientation(shared):
    path = shared / "data" / "camera" / "flir" / "c2_rotated.jpg"
    thermal, visible = read_pair(path)
    assert len(visible.rgb) > visible.rgb.shape[1]
    with Image.open(path) as image:
        preview = np.asarray(image.convert("L").resize(thermal.plane.shape[::-1]))
    assert np.corrcoef(preview.ravel(), thermal.plane.ravel())[0, 1] > 0.5
