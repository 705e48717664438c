import pytest

from daaf.io import list_images, pair_camera_folder, pair_folders


def create_files(directory, names):
    directory.mkdir(exist_ok=True)
    for name in names.split():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()
    return directory


def summarize_pairing(pairing):
    pairs = {pair.infrared.name: pair.visible.name for pair in pairing.pairs}
    return pairs, sorted(path.name for path in pairing.unpaired)


def test_listing_is_in_natural_order_without_hidden_or_system_files(tmp_path):
    create_files(
        tmp_path, "f10.png f2.JPG ._f2.JPG Thumbs.db a.txt s/f1.tif .git/x.png __MACOSX/y.png"
    )
    (tmp_path / "s" / "loop").symlink_to(tmp_path)
    assert [path.name for path in list_images(tmp_path)] == ["f2.JPG", "f10.png"]
    assert [path.name for path in list_images(tmp_path, True)] == ["f2.JPG", "f10.png", "f1.tif"]


@pytest.mark.parametrize(
    ("infrared", "visible"),
    [
        ("Yard.TIF", "yard.jpg"),
        ("cafe\u0301.png", "caf\u00e9.png"),
        ("a.1_ir.png", "a.1_rgb.jpg"),
        ("a-thermal.png", "a.jpg"),
        ("IR_007.png", "VIS_007.png"),
        ("IR7.png", "VIS7.png"),
        ("cam_lwir_7.png", "cam_rgb_7.png"),
        ("DJI_20250530121659_0003_T.JPG", "DJI_20250530121700_0003_Z.JPG"),
    ],
)
def test_two_directories_pair_despite_case_and_labels(tmp_path, infrared, visible):
    directories = (
        create_files(tmp_path / "ir", f"{infrared} stair.png"),
        create_files(tmp_path / "vi", f"{visible} sta.png"),
    )
    assert summarize_pairing(pair_folders(*directories)) == (
        {infrared: visible},
        ["sta.png", "stair.png"],
    )


def test_equal_stems_come_before_labels(tmp_path):
    directories = [
        create_files(tmp_path / modality, "a.png a_t.png a_v.png") for modality in ("ir", "vi")
    ]
    pairs, unpaired = summarize_pairing(pair_folders(*directories))
    assert (list(pairs), unpaired) == (list(pairs.values()), [])


def test_files_with_the_same_stem_are_ambiguous(tmp_path):
    pairing = pair_folders(
        create_files(tmp_path / "ir", "a.png b.png"),
        create_files(tmp_path / "vi", "a.jpg A.png b.png"),
    )
    assert summarize_pairing(pairing) == ({"b.png": "b.png"}, ["A.png", "a.jpg", "a.png"])
    assert len(pairing.ambiguous) == 1


def test_subdirectories_pair_by_relative_path(tmp_path):
    directories = (
        create_files(tmp_path / "ir", "x/a.png y/a.png z/a.png"),
        create_files(tmp_path / "vi", "x/a.jpg y/a.jpg"),
    )
    pairing = pair_folders(*directories, recursive=True)
    assert [pair.name for pair in pairing.pairs] == ["x/a", "y/a"]
    assert pairing.unpaired == [tmp_path / "ir/z/a.png"]


def test_one_directory_of_drone_flir_and_labeled_files(tmp_path):
    pairs = {
        "DJI_20250530121638_0003_T.JPG": "DJI_20250530121639_0003_Z.JPG",
        "DJI_20250530150000_0003_T.JPG": "DJI_20250530150000_0003_W.JPG",
        "DJI_20250530150009_0004_T_point2.JPG": "DJI_20250530150009_0004_V_point2.JPG",
        "DJI_0007_T.JPG": "DJI_0007_W.JPG",
        "roof_ir.tif": "roof_rgb.jpg",
        "wall_thermal.png": "wall.jpg",
        "FLIR0001.jpg": "FLIR0001.jpg",
    }
    other_lenses = ["DJI_20250530150000_0003_Z.JPG", "DJI_20250530150000_0003_S.JPG"]
    unmatched = ["DJI_20250530160000_0005_T.JPG", "DJI_20250530170000_0005_W.JPG", "plan.png"]
    create_files(tmp_path, " ".join([*pairs, *pairs.values(), *other_lenses, *unmatched]))
    assert summarize_pairing(pair_camera_folder(tmp_path)) == (pairs, unmatched)


CAMERA_PAIRS = {
    "number before": {"DJI_0900_T.JPG": "DJI_0899_W.JPG", "DJI_0902_T.JPG": "DJI_0901_W.JPG"},
    "XT2": {"DJI_0001_R.JPG": "DJI_0002.jpg", "DJI_0003_R.JPG": "DJI_0004.jpg"},
    "XT2 RJPG": {"DJI_0001.RJPG": "DJI_0002.JPG", "DJI_0003.RJPG": "DJI_0004.JPG"},
    "RJPG of one stem": {"DJI_0001.RJPG": "DJI_0001.JPG", "DJI_0002.RJPG": "DJI_0002.JPG"},
    "Autel": {"IRX_0001.JPG": "MAX_0001.JPG", "IRX_0002.JPG": "MAX_0002.JPG"},
    "HIKMICRO": {"HM123.jpeg": "HM123.VIS.jpeg", "HM124.jpeg": "HM124.VIS.jpeg"},
}


def pair_in_both_layouts(tmp_path, thermals, visibles):
    """Pair the same files in one directory, and in two."""
    thermals, visibles = " ".join(thermals), " ".join(visibles)
    mixed = pair_camera_folder(create_files(tmp_path / "card", f"{thermals} {visibles}"))
    separate = pair_folders(
        create_files(tmp_path / "ir", thermals), create_files(tmp_path / "vi", visibles)
    )
    return [summarize_pairing(mixed), summarize_pairing(separate)]


@pytest.mark.parametrize("pairs", CAMERA_PAIRS.values(), ids=CAMERA_PAIRS)
def test_camera_naming_rules(tmp_path, pairs):
    assert pair_in_both_layouts(tmp_path, pairs, pairs.values()) == [(pairs, [])] * 2


@pytest.mark.parametrize(
    ("thermals", "visibles", "pair_indices"),
    [
        ("DJI_0900_T DJI_0902_T DJI_0904_T", "DJI_0899_W DJI_0903_W", [(0, 0), (2, 1)]),
        ("DJI_0001_T DJI_0003_T", "DJI_0001_W DJI_0002_W", [(0, 0)]),
        ("DJI_0001_T DJI_0003_T", "DJI_0002_W DJI_0004_W", []),
        ("DJI_0001_R DJI_0003_R DJI_0005_R", "DJI_0002 DJI_0006", [(0, 0), (2, 1)]),
        ("DJI_0002_R DJI_0004_R", "DJI_0001 DJI_0003", []),
        ("IRX_0002", "MAX_0001 MAX_0003", []),
    ],
    ids=["missing file", "shared numbers", "reversed", "XT2 missing file", "XT2 reversed", "Autel"],
)
def test_a_file_of_an_adjacent_capture_is_never_paired(tmp_path, thermals, visibles, pair_indices):
    thermals, visibles = (
        [f"{stem}.JPG" for stem in modality.split()] for modality in (thermals, visibles)
    )
    pairs = {thermals[thermal]: visibles[visible] for thermal, visible in pair_indices}
    expected_unpaired = sorted({*thermals, *visibles} - {*pairs, *pairs.values()})
    (mixed_pairs, unpaired), separate_summary = pair_in_both_layouts(tmp_path, thermals, visibles)
    assert separate_summary == (pairs, expected_unpaired)
    # In one directory, a file that may embed a visible image is paired with itself.
    self_paired = [name for name in mixed_pairs if mixed_pairs[name] == name]
    assert (mixed_pairs, sorted(self_paired + unpaired)) == (
        pairs | {name: name for name in self_paired},
        expected_unpaired,
    )


def test_every_image_is_accounted_for(tmp_path):
    create_files(tmp_path, "DJI_0001_W.JPG DJI_0002_Z.JPG DJI_0003_T.JPG DJI_0009.RJPG a.fff b.IRG")
    pairing = pair_camera_folder(tmp_path)
    pairs = {"DJI_0003_T.JPG": "DJI_0001_W.JPG", "a.fff": "a.fff", "b.IRG": "b.IRG"}
    assert summarize_pairing(pairing) == (pairs | {"DJI_0009.RJPG": "DJI_0009.RJPG"}, [])
    assert pairing.spare == [tmp_path / "DJI_0002_Z.JPG"]
