"""Pairing of frames that are named by their capture times."""

from datetime import UTC, datetime

import pytest

from daaf.io import pair_camera_folder, pair_folders

START = 1_730_285_915  # The minute changes within each test's frames.


def format_date(seconds, pattern):
    return datetime.fromtimestamp(seconds, UTC).strftime(pattern)


STEM_FORMATS = {
    "seconds": lambda seconds: f"{seconds:.6f}",
    "milliseconds": lambda seconds: f"frame_{seconds * 1e3:.0f}",
    "nanoseconds": lambda seconds: f"{seconds * 1e9:.0f}",
    "compact": lambda seconds: format_date(seconds, "%Y%m%d_%H%M%S_%f"),
    "digits": lambda seconds: format_date(seconds, "%Y%m%d%H%M%S%f")[:-3],
    "ISO": lambda seconds: format_date(seconds, "cam0_%Y-%m-%dT%H-%M-%S.%fZ"),
    "time of day": lambda seconds: format_date(seconds, "%H-%M-%S-%f")[:-3],
}


def create_frames(directory, offsets, format_stem=STEM_FORMATS["seconds"], label=""):
    directory.mkdir(exist_ok=True)
    paths = [directory / f"{format_stem(START + 24.7 + offset)}{label}.png" for offset in offsets]
    for path in paths:
        path.touch()
    return paths


def get_path_pairs(pairing):
    return [(pair.infrared, pair.visible) for pair in pairing.pairs]


@pytest.mark.parametrize("format_stem", STEM_FORMATS.values(), ids=STEM_FORMATS)
def test_each_visible_frame_gets_the_nearest_thermal_frame(tmp_path, format_stem):
    thermals = create_frames(tmp_path / "ir", [0, 0.2, 0.4, 0.6], format_stem)
    visibles = create_frames(tmp_path / "vi", [0, 0.09, 0.19, 0.31, 0.58, 0.9], format_stem)
    pairing = pair_folders(tmp_path / "ir", tmp_path / "vi")
    expected = [thermals[index] for index in (0, 0, 1, 2, 3)]
    assert get_path_pairs(pairing) == list(zip(expected, visibles[:5], strict=True))
    assert pairing.unpaired == visibles[5:]


def test_dropped_thermal_frame_is_not_replaced(tmp_path):
    create_frames(tmp_path / "ir", [0, 0.1, 0.3, 0.4])
    visibles = create_frames(tmp_path / "vi", [0.01, 0.11, 0.21, 0.31, 0.41])
    assert pair_folders(tmp_path / "ir", tmp_path / "vi").unpaired == [visibles[2]]


def test_surplus_frames_of_a_faster_thermal_camera_are_spare(tmp_path):
    thermals = create_frames(tmp_path, [0, 0.1, 0.2, 9], label="_ir")
    visibles = create_frames(tmp_path, [0.01, 0.21], label="_rgb")
    pairing = pair_camera_folder(tmp_path)
    assert get_path_pairs(pairing) == [(thermals[0], visibles[0]), (thermals[2], visibles[1])]
    assert (pairing.spare, pairing.unpaired) == ([thermals[1]], [thermals[3]])


@pytest.mark.parametrize(
    "stems",
    [
        ("0000000001", "0000000002"),
        ("DJI_20250530121638_0003_T", "DJI_20250530121638_0007_W"),
        ("20250530_121638", "20250530_121641"),
    ],
)
def test_other_captures_are_not_paired(tmp_path, stems):
    for name, stem in zip(("ir", "vi"), stems, strict=True):
        create_frames(tmp_path / name, [0], lambda _, stem=stem: stem)
    assert not pair_folders(tmp_path / "ir", tmp_path / "vi").pairs
