import os
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms
from PIL.TiffImagePlugin import IFDRational
from support import camera_files

from daaf.errors import OutputError
from daaf.io import Photo, atomic_write, check_output, read_photo, write_image
from daaf.io.atomic import remove_partial_files

VISIBLE = camera_files.generate_visible(47, 63)
ICC = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes() + bytes(70000)
XMP = (
    b'<x:xmpmeta><rdf:Description tiff:Orientation="6" drone-dji:GimbalYawDegree="+12.30"'
    b' GImage:Data="AAAA"><xmp:Thumbnails><rdf:Alt>AAAA</rdf:Alt></xmp:Thumbnails>'
    b"<dc:title>roof</dc:title></rdf:Description></x:xmpmeta>"
)
KEPT_XMP = (
    b'<x:xmpmeta><rdf:Description drone-dji:GimbalYawDegree="+12.30">'
    b"<dc:title>roof</dc:title></rdf:Description></x:xmpmeta>"
)


@pytest.fixture
def tagged_image(save_bytes):
    exif = camera_files.build_orientation_exif(6)
    exif[271] = "DJI"
    exif[34665] = {37386: IFDRational(45, 10), 37500: b"maker's preview", 40962: 63, 40963: 47}
    exif[34853] = {1: "N", 2: (IFDRational(48), IFDRational(8), IFDRational(1234, 100))}
    return read_photo(
        save_bytes(
            camera_files.encode_with_pillow(VISIBLE, "JPEG", exif=exif, xmp=XMP, icc_profile=ICC)
        )
    )


@pytest.mark.parametrize("suffix", ["png", "tif", "bmp", "jpg"])
@pytest.mark.parametrize(
    "pixels", [VISIBLE, VISIBLE[..., 0], VISIBLE[:1, :1], camera_files.generate_visible(400, 300)]
)
def test_other_readers_get_the_same_pixels(tmp_path, suffix, pixels):
    write_image(tmp_path / f"a.{suffix}", pixels)
    with Image.open(tmp_path / f"a.{suffix}") as image:
        np.testing.assert_allclose(np.asarray(image, float), pixels, atol=9 * (suffix == "jpg"))


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp"])
def test_metadata_is_kept_without_stale_tags(tmp_path, tagged_image, suffix):
    path = tmp_path / f"out.{suffix}"
    write_image(path, tagged_image.rgb, tagged_image)
    with Image.open(path) as image:
        exif = image.getexif()
        assert image.size == (47, 63)
        assert (exif[271], exif.get(274)) == ("DJI", None)
        assert exif.get_ifd(34665) == {37386: 4.5, 40962: 47, 40963: 63}
        assert exif.get_ifd(34853) == {1: "N", 2: (48, 8, 12.34)}
        assert (image.info["xmp"], image.info["icc_profile"]) == (KEPT_XMP, ICC)
    reread = read_photo(path).metadata
    assert (reread.xmp, reread.icc) == (KEPT_XMP, ICC)
    assert reread.directories[34853] == tagged_image.metadata.directories[34853]


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp"])
def test_the_adobe_rgb_tags_are_kept(tmp_path, save_bytes, suffix):
    exif = Image.Exif()
    exif[34665] = {40961: 65535, 40965: {1: "R03", 2: b"0100", 4097: 63}}
    visible = read_photo(save_bytes(camera_files.encode_with_pillow(VISIBLE, "JPEG", exif=exif)))
    write_image(path := tmp_path / f"out.{suffix}", visible.rgb, visible)
    with Image.open(path) as image:
        assert image.getexif().get_ifd(34665)[40961] == 65535
        assert image.getexif().get_ifd(40965) == {1: "R03", 2: b"0100"}


def test_a_gps_pointer_to_the_exif_directory_is_dropped(tmp_path, save_bytes):
    pointers = b"".join(struct.pack("<HHII", tag, 4, 1, 38) for tag in (34665, 34853))
    block = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + pointers + bytes(4)
    block += struct.pack("<HHHIII", 1, 40961, 3, 1, 1, 0)
    visible = read_photo(save_bytes(camera_files.encode_with_pillow(VISIBLE, "JPEG", exif=block)))
    write_image(tmp_path / "a.jpg", visible.rgb, visible)
    with Image.open(tmp_path / "a.jpg") as image:
        assert list(image.getexif()) == [34665]
        assert image.getexif().get_ifd(34665)[40961] == 1


def test_a_real_result_has_no_thumbnail_or_raw_data(shared, tmp_path):
    source = shared / "data" / "camera" / "flir" / "c2_rotated.jpg"
    visible = read_photo(source)
    write_image(tmp_path / "a.jpg", visible.rgb, visible)
    data = (tmp_path / "a.jpg").read_bytes()
    assert b"FLIR C2" in data
    assert b"FFF\0" not in data
    assert data.count(b"\xff\xd8\xff") == 1


@pytest.mark.parametrize("suffix", ["tif", "png", "jpg"])
@pytest.mark.parametrize("anchor", ["Area", "Point"])
@pytest.mark.parametrize("shear", [0, 0.25])
def test_gdal_reads_the_georeference_of_a_cropped_output(tmp_path, suffix, anchor, shear):
    rasterio = pytest.importorskip("rasterio")
    transform = rasterio.Affine(2, shear, 500000, shear, -2, 4000)
    shape = {"width": 63, "height": 47, "count": 3, "dtype": "uint8"}
    with rasterio.open(
        tmp_path / "in.tif", "w", crs="EPSG:32622", transform=transform, **shape
    ) as file:
        file.update_tags(AREA_OR_POINT=anchor)
        file.write(np.moveaxis(VISIBLE, 2, 0))
    georeference = read_photo(tmp_path / "in.tif").georeference
    assert (georeference.pixel_to_world @ [0, 0, 1])[:2] == pytest.approx(
        transform @ (0.5, 0.5), abs=1e-6
    )
    write_image(
        tmp_path / f"out.{suffix}",
        VISIBLE[5:, 3:],
        Photo(VISIBLE, None, georeference.translate(3, 5)),
    )
    with rasterio.open(tmp_path / f"out.{suffix}") as result:
        assert result.crs.to_epsg() == 32622
        assert result.transform.almost_equals(transform @ transform.translation(3, 5))


def test_replacing_a_georeferenced_png_removes_its_sidecar(save_bytes, tmp_path):
    visible = read_photo(save_bytes(camera_files.encode_geotiff(VISIBLE)))
    write_image(tmp_path / "out" / "a.png", VISIBLE, visible)
    assert sorted(camera_files.read_directory_files(tmp_path / "out")) == ["a.png", "a.png.aux.xml"]
    write_image(tmp_path / "out" / "a.png", VISIBLE)
    assert list(camera_files.read_directory_files(tmp_path / "out")) == ["a.png"]


def test_a_georeference_is_never_dropped_silently(save_bytes, tmp_path):
    visible = read_photo(
        save_bytes(camera_files.encode_geotiff(VISIBLE, keys=(*camera_files.UTM_KEYS[:-1], 32767)))
    )
    with pytest.raises(OutputError, match="only TIFF"):
        write_image(tmp_path / "out" / "a.png", VISIBLE, visible)
    assert camera_files.read_directory_files(tmp_path / "out") == {}


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    path = tmp_path / ("n" * 250 + ".png")
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as partial:
        partial.write_bytes(b"half")
        raise KeyboardInterrupt
    assert camera_files.read_directory_files(tmp_path) == {path.name: b"old"}


@pytest.mark.parametrize("shape", [(1, 1), (1, 600_000), (2, 600_000), (1024, 511), (701, 801, 3)])
def test_a_png_of_any_strip_count_is_one_valid_zlib_stream(tmp_path, shape):
    pixels = np.random.default_rng(0).integers(0, 40, shape, np.uint8)
    write_image(tmp_path / "a.png", pixels)
    data, stream, offset = (tmp_path / "a.png").read_bytes(), b"", 8
    while offset < len(data):
        end = offset + 8 + int.from_bytes(data[offset : offset + 4], "big")
        assert zlib.crc32(data[offset + 4 : end]) == int.from_bytes(data[end : end + 4], "big")
        stream += data[offset + 8 : end] * (data[offset + 4 : offset + 8] == b"IDAT")
        offset = end + 4
    assert len(zlib.decompress(stream)) == len(pixels) + pixels.size  # Verifies the Adler-32.
    with Image.open(tmp_path / "a.png") as image:
        assert np.array_equal(image, pixels)


def test_check_output(tmp_path, save_bytes):
    source, other = save_bytes(b"", "in.png"), save_bytes(b"", "other.png")
    os.link(source, tmp_path / "alias.png")
    cases = [
        (source, True, "is an input"),
        (tmp_path / "alias.png", True, "is an input"),
        (other, False, "already exists"),
        (tmp_path, True, "a directory"),
        (other / "a.png", True, "not a directory"),
    ]
    for path, overwrite, message in cases:
        with pytest.raises(OutputError, match=message):
            check_output(path, [None, VISIBLE, source], overwrite)
    check_output(other, [source], overwrite=True)


def test_only_the_partial_files_of_the_given_outputs_are_removed(tmp_path):
    partial_paths = []
    for name in ("a.png", "a.png", "b.png"):
        with pytest.raises(KeyboardInterrupt), atomic_write(tmp_path / name) as partial_path:
            raise KeyboardInterrupt
        partial_paths.append(partial_path)
    removable, unremovable, unrelated = partial_paths
    removable.touch()
    unremovable.mkdir()  # Unlinking it raises OSError, as for another user's file.
    unrelated.touch()
    remove_partial_files([tmp_path / "a.png"])
    assert set(tmp_path.iterdir()) == {unremovable, unrelated}
