"""Directory jobs account for every camera file: it is processed, or listed."""

import pytest
from support import camera_files, maker_files

from daaf.errors import InputError
from daaf.io import list_images, pair_camera_folder, pair_folders
from daaf.jobs.clips import fuse_clips
from daaf.jobs.folders import fuse_folders

CELSIUS = maker_files.generate_celsius(200, 96)
JPEG = camera_files.encode_with_pillow(camera_files.generate_visible(96, 200), "JPEG")
RECORDING = camera_files.build_flir_frame(camera_files.compute_flir_counts(CELSIUS))
GRID = maker_files.build_csv(CELSIUS).encode()


def write_files(directory, data_by_name):
    directory.mkdir()
    for name, data in data_by_name.items():
        (directory / name).write_bytes(data)
    return directory


def get_names(paths):
    return sorted(path.name for path in paths)


@pytest.mark.parametrize(
    ("infrared", "visible", "spare"),
    [
        ("10-58-35-858-radiometric.tiff", "10-58-35-858-visible.jpg", []),
        ("9-radiometric.jpg", "9-visible.jpg", ["9-radiometric.tiff", "9-screenshot.jpg"]),
        ("IRX_0001.irg", "MAX_0001.JPG", ["IRX_0001.TIFF", "IRX_0001.jpg"]),
    ],
)
def test_capture_with_several_thermal_files_gives_one_pair(tmp_path, infrared, visible, spare):
    thermal_files, visible_files = dict.fromkeys([infrared, *spare], b""), {visible: b""}
    for pairing in (
        pair_camera_folder(write_files(tmp_path / "card", thermal_files | visible_files)),
        pair_folders(
            write_files(tmp_path / "ir", thermal_files), write_files(tmp_path / "vi", visible_files)
        ),
    ):
        [pair] = pairing.pairs
        assert (pair.infrared.name, pair.visible.name) == (infrared, visible)
        assert (get_names(pairing.spare), pairing.unpaired) == (spare, [])


def test_only_a_uni_t_bmp_pairs_with_the_jpeg_of_its_stem(tmp_path):
    plain_bmp = camera_files.encode_with_pillow(camera_files.generate_visible(), "BMP")
    files = {"a.bmp": maker_files.build_uni_t(CELSIUS), "a.jpg": JPEG}
    pairing = pair_camera_folder(
        write_files(tmp_path / "card", files | {"b.bmp": plain_bmp, "b.jpg": JPEG})
    )
    pairs = [(pair.infrared.name, pair.visible.name) for pair in pairing.pairs]
    assert pairs == [("a.bmp", "a.jpg"), ("b.jpg", "b.jpg")]


def test_only_a_csv_grid_without_an_image_of_its_stem_is_an_image(tmp_path):
    log = b"1730285915.25,47.1,8.5,412.0\n" * 99
    files = {"a.csv": GRID, "b.csv": GRID, "b.jpg": JPEG, "flight.csv": log}
    assert get_names(list_images(write_files(tmp_path / "card", files))) == ["a.csv", "b.jpg"]


def test_thermogram_directory_processes_or_lists_every_file(tmp_path):
    members = maker_files.build_fluke_members(CELSIUS, camera_files.generate_visible(96, 200))
    processed = {
        "a.irg": camera_files.build_irg(((CELSIUS + 273.15) * 16).astype("u2")),
        "b.IS2": maker_files.build_zip(members),
        "c-radiometric.jpg": maker_files.build_workswell_jpeg(CELSIUS),
    }
    unused = {"a.csv": GRID, "a.jpg": JPEG, "c-screenshot.jpg": JPEG, "d.seq": RECORDING}
    unused |= dict.fromkeys(["e.irb", "f.raw", "g.MP4"], b"\0")
    directory = write_files(tmp_path / "card", processed | unused)
    report = fuse_folders(directory, None, tmp_path / "out", style="thermogram", align=False)
    assert report.ok
    assert get_names(report.written) == ["a.png", "b.png", "c-radiometric.png"]
    assert get_names(report.unused) == sorted(unused)


def test_clip_directory_lists_other_camera_files(tmp_path):
    directory = write_files(tmp_path / "card", {"a.seq": RECORDING, "b.irb": b"\0", "c.IS2": b"\0"})
    report = fuse_clips(directory, None, tmp_path / "out", style="thermogram")
    assert (get_names(report.written), get_names(report.unused)) == (["a.mp4"], ["b.irb", "c.IS2"])


def test_directory_of_only_unsupported_files_names_one(tmp_path):
    with pytest.raises(InputError, match=r"other formats: 1, starting at .*a\.irb"):
        fuse_folders(write_files(tmp_path / "card", {"a.irb": b"\0"}), None, tmp_path / "out")
