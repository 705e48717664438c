"""Reading a corrupt file gives an image or an `InputError`, in bounded memory."""

import json
import struct
import tracemalloc

import numpy as np
import pytest
from support import camera_files, maker_files

from daaf.errors import InputError
from daaf.io import read_photo, read_thermal, scale_range
from daaf.io.describe import describe_file
from daaf.io.formats.png import pack_chunk
from daaf.io.write import encode_image

PLANE, VISIBLE = camera_files.generate_counts(), camera_files.generate_visible(24, 32)
TAGS = {
    "exif": camera_files.build_orientation_exif(6),
    "xmp": b"<x tiff:Orientation='6'/>",
    "icc_profile": b"RGB " * 9,
}
FILES = {
    "png": camera_files.encode_with_pillow(PLANE, "PNG", **TAGS),
    "jpeg": camera_files.encode_with_pillow(VISIBLE, "JPEG", **TAGS),
    "progressive": camera_files.encode_with_pillow(VISIBLE, "JPEG", progressive=True),
    "tiff": camera_files.encode_tiff(PLANE.astype(np.float32), byteorder=">"),
    "geotiff": camera_files.encode_geotiff(
        PLANE, no_data=0, compression="lzw", predictor=True, rowsperstrip=8
    ),
    "bigtiff": camera_files.encode_tiff(VISIBLE, bigtiff=True, tile=(16, 16), compression="zlib"),
    "npy": camera_files.encode_npy(PLANE),
    "bmp": camera_files.encode_with_pillow(VISIBLE, "BMP"),
    "pgm": camera_files.encode_with_pillow(PLANE, "PPM"),
    "webp": camera_files.encode_with_pillow(VISIBLE, "WEBP", **TAGS),
    "flir": camera_files.build_flir_jpeg(PLANE, camera_files.encode_with_pillow(VISIBLE, "JPEG")),
    "flir plain": camera_files.build_flir_jpeg(
        PLANE, camera_files.encode_with_pillow(VISIBLE, "PNG"), raw="plain"
    ),
    "flir jpeg-ls": camera_files.build_flir_jpeg(PLANE, raw="jpeg-ls"),
    "dji": camera_files.build_dji_jpeg(PLANE),
}
CELSIUS = maker_files.generate_celsius(32, 24)
FLUKE_MEMBERS = maker_files.build_fluke_members(maker_files.generate_celsius(200, 8), VISIBLE)
FILES |= {
    "infiray": maker_files.build_infiray(CELSIUS, visible=VISIBLE),
    "workswell jpeg": maker_files.build_workswell_jpeg(CELSIUS),
    "workswell tiff": maker_files.build_workswell_tiff(CELSIUS),
    "fluke": maker_files.build_zip(FLUKE_MEMBERS),
}
# Truncation can leave a valid file of these: a screenshot, or a grid with fewer rows.
APPENDED_FILES = {
    "hti": maker_files.build_hti(CELSIUS, VISIBLE),
    "uni-t": maker_files.build_uni_t(CELSIUS),
    "csv": maker_files.build_csv(CELSIUS).encode(),
}
MUTATION_COUNT = 60


def mutate_bytes(data, rng):
    """Overwrite a few runs with random or extreme bytes, mostly in the headers."""
    mutated = bytearray(data)
    for _ in range(rng.integers(1, 4)):
        start, length = int(len(data) * rng.random() ** 3), rng.integers(1, 5)
        replacement = [rng.bytes(length), b"\xff" * length, bytes(length)][rng.integers(3)]
        mutated[start : start + length] = replacement
    return bytes(mutated)


def try_read(read, path):
    try:
        return read(path)
    except InputError as error:
        assert str(path) in str(error)
        assert r"\index" not in str(error)
        assert error.code != "unspecified"
        return None


@pytest.mark.parametrize("format_name", FILES)
def test_a_truncated_file_is_rejected_unless_its_image_is_complete(save_bytes, format_name):
    data = FILES[format_name]
    expected = describe_file(save_bytes(data))
    lengths = [*range(24), *np.random.default_rng(0).integers(24, len(data), MUTATION_COUNT)]
    results = [try_read(describe_file, save_bytes(data[:length])) for length in lengths]
    assert results.count(None) > len(results) // 2
    assert all(result in (None, expected) for result in results)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("format_name", FILES)
def test_a_corrupt_file_gives_an_image_or_an_input_error(save_bytes, format_name, capfd):
    rng = np.random.default_rng(1)
    describe_file(save_bytes(FILES[format_name]))  # Keeps imports out of the measurement.
    tracemalloc.start()
    try:
        for _ in range(MUTATION_COUNT):
            path = save_bytes(mutate_bytes(FILES[format_name], rng))
            if visible := try_read(read_photo, path):
                assert encode_image(path.with_suffix(".tif"), visible.rgb, visible)
            if format_name not in ("jpeg", "progressive", "bigtiff", "bmp", "webp") and (
                thermal := try_read(read_thermal, path)
            ):
                assert np.isfinite(scale_range(thermal)).all()
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 64 << 20
    assert capfd.readouterr().err == ""


def mutate_anywhere(data, rng):
    """Mutate a header, a trailer or any part between them, and sometimes truncate."""
    start = rng.choice([0, rng.integers(len(data)), max(len(data) - 30, 0)])
    mutated = data[:start] + mutate_bytes(data[start:], rng)
    return mutated[: rng.integers(len(mutated))] if rng.random() < 0.2 else mutated


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.filterwarnings("ignore::daaf.radiometry.approximation.ApproximateTemperatureWarning")
@pytest.mark.parametrize("target", [*APPENDED_FILES, *FLUKE_MEMBERS, "infiray", "workswell jpeg"])
def test_corrupt_thermal_data_gives_a_description_or_an_input_error(save_bytes, target):
    rng, error_count = np.random.default_rng(2), 0
    for _ in range(2 * MUTATION_COUNT):
        if target in FLUKE_MEMBERS:  # Mutated before compression, so that its CRC is valid.
            member = mutate_anywhere(FLUKE_MEMBERS[target], rng)
            data = maker_files.build_zip(FLUKE_MEMBERS | {target: member})
        else:
            data = mutate_anywhere((FILES | APPENDED_FILES)[target], rng)
        description = try_read(describe_file, save_bytes(data))
        error_count += description is None
        json.dumps(description, allow_nan=False)
    is_thumbnail = "00080006" in target  # It is never read.
    assert (error_count == 0) == is_thumbnail


def declare_size(format_name, width, height):
    data = FILES[format_name]
    if format_name == "png":
        return (
            data[:8]
            + pack_chunk(b"IHDR", struct.pack(">II", width, height) + data[24:29])
            + data[33:]
        )
    if format_name == "tiff":  # The first two entries are the width and the height.
        sides = [
            struct.pack(">HHII", 256 + index, 4, 1, side)
            for index, side in enumerate((width, height))
        ]
        return data[:10] + b"".join(sides) + data[34:]
    if format_name == "jpeg":
        return data.replace(struct.pack(">BHH", 8, 24, 32), struct.pack(">BHH", 8, height, width))
    if format_name == "bmp":
        return data[:18] + struct.pack("<II", width, height) + data[26:]
    return data.replace(struct.pack("<3H", 2, 32, 24), struct.pack("<3H", 2, width, height))


@pytest.mark.parametrize("format_name", ["png", "jpeg", "tiff", "bmp", "flir"])
def test_the_pixel_limit_is_applied_to_the_header(save_bytes, format_name):
    with pytest.raises(InputError, match="20000x20000 is past the limit of 250 megapixels"):
        read_thermal(save_bytes(declare_size(format_name, 20000, 20000)))
    with pytest.raises(InputError, match="damaged or cut short"):
        read_thermal(
            save_bytes(declare_size(format_name, 16320, 12240))
        )  # 200 megapixels are allowed.


def test_pickles_are_not_loaded(save_bytes):
    with pytest.raises(InputError, match="pickled"):
        read_thermal(save_bytes(camera_files.encode_npy(np.array([[{}, {}]]))))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\0\0\0\x18ftypheic", "HEIC"),
        (b"\0\0\0\x18ftypisom", "video"),
        (b"<html>", "not a JPEG"),
        (
            camera_files.encode_tiff(np.zeros((6, 8, 8), np.uint16), planarconfig="separate"),
            "6 bands",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unsupported_files_are_identified(save_bytes, data, cause):
    with pytest.raises(InputError, match=cause):
        read_photo(save_bytes(data))


def test_paths_that_are_not_files(tmp_path):
    with pytest.raises(InputError, match="a directory"):
        read_photo(tmp_path)
    with pytest.raises(InputError, match="No such file"):
        read_photo(tmp_path / "missing.png")


def test_a_reader_error_keeps_its_code_and_values(save_bytes):
    path = save_bytes(declare_size("png", 20000, 20000))
    with pytest.raises(InputError) as raised:
        read_thermal(str(path))
    assert raised.value.code == "image_too_large"
    assert raised.value.values.items() >= {"source": path, "size": (20000, 20000)}.items()
