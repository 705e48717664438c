import numpy as np
import pytest
from click.testing import CliRunner
from support.camera_files import build_flir_jpeg, encode_with_pillow

import daaf
from daaf.align import Rig, overlap
from daaf.cli import cli
from daaf.errors import AlignmentError, DaafError, InputError
from daaf.io import read_photo, write_image


def run_align(arguments):
    return CliRunner().invoke(cli, ["align", *arguments.split()], catch_exceptions=False)


def write_pair(name, infrared, visible):
    write_image(f"ir/{name}.png", infrared)
    write_image(f"vi/{name}.png", visible)


@pytest.fixture
def pair(make_pair, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    generated = make_pair(gaussian=8, stripes=10)
    write_pair("a", generated.infrared, generated.visible)
    return generated


def test_one_pair_writes_a_rig_and_an_overlay(pair):
    result = run_align("ir/a.png vi/a.png -o out/rig.json --overlay out/check.png")
    assert pair.compute_corner_error(Rig.load("out/rig.json")) < 1
    assert read_photo("out/check.png").rgb.shape == pair.visible.shape
    assert "aligned by edges; scale 1.3" in result.output and "rotation +1." in result.output


def test_fuse_estimates_the_same_rig_as_align(pair):
    run_align("ir/a.png vi/a.png -o rig.json")
    fused = daaf.fuse("ir/a.png", "vi/a.png", rig="rig.json", crop=True)
    assert np.array_equal(fused, daaf.fuse("ir/a.png", "vi/a.png", crop=True))
    assert fused.shape[1::-1] == overlap(Rig.load("rig.json"))[2:]


def test_flir_file_with_embedded_visible_image(pair, tmp_path):
    counts = pair.infrared.astype(np.uint16) * 8 + 14000
    (tmp_path / "flir.jpg").write_bytes(
        build_flir_jpeg(counts, encode_with_pillow(pair.visible, "JPEG"))
    )
    run_align("flir.jpg -o rig.json")
    assert pair.compute_corner_error(Rig.load("rig.json")) < 1


def test_directory_reports_unconfirmed_and_unreadable_pairs(pair, make_pair, tmp_path):
    write_pair("b", make_pair(1).infrared, make_pair(1).visible)
    write_pair("unrelated", make_pair(2).infrared, make_pair(3).visible)
    write_pair("truncated", pair.infrared, pair.visible)
    (tmp_path / "ir/truncated.png").write_bytes(b"\x89PNG")
    output = run_align("ir vi -o rig.json --overlay check.jpg").output
    assert pair.compute_corner_error(Rig.load("rig.json")) < 1
    assert "does not confirm the rig: unrelated" in output and "truncated.png" in output
    assert "used 3 of 4 pairs; 2 confirm" in output
    assert (tmp_path / "check.jpg").exists()


def test_directory_of_mixed_sizes_is_rejected(pair):
    write_pair("b", pair.infrared[:90], pair.visible)
    with pytest.raises(InputError, match=r"a is 240x180.*b is 240x90"):
        run_align("ir vi -o rig.json")


def test_rig_from_points_file(pair, tmp_path):
    (tmp_path / "points.csv").write_text("0,0,10,20\n200,100,410,220\n")
    run_align("ir/a.png vi/a.png --points points.csv -o rig.json")
    expected = np.array([[2, 0, 10], [0, 2, 20], [0, 0, 1]])
    assert Rig.load("rig.json").infrared_to_visible == pytest.approx(expected)


def test_failed_registration_writes_no_files(pair, make_pair, tmp_path):
    write_pair("a", pair.infrared, make_pair(1).visible)
    with pytest.raises(AlignmentError):
        run_align("ir/a.png vi/a.png -o out/rig.json --overlay out/check.png")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("ir/a.png vi/a.png -o old.json", "exists"),
        ("ir vi -o rig.json --overlay vi/a.png --overwrite", "is an input"),
        ("ir/a.png vi/a.png -o rig.png", "JSON"),
        ("ir/a.png vi/a.png -o rig.json --overlay check.doc", "check.doc"),
        ("ir/a.png vi -o rig.json", "one of each"),
        ("ir/a.png vi/b.png -o rig.json", "no such file"),
        ("ir/a.png -o rig.json", "no embedded photo"),
        ("ir -o rig.json", "partner"),
        ("ir vi --points old.json -o rig.json", "one pair"),
    ],
)
def test_invalid_arguments_are_reported(pair, tmp_path, arguments, message):
    (tmp_path / "old.json").write_text("kept")
    with pytest.raises(DaafError, match=message):
        run_align(arguments)
    assert (tmp_path / "old.json").read_text() == "kept"
    assert not (tmp_path / "rig.json").exists()
