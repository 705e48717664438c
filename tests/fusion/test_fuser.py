"""Settings, fingerprints, and a Fuser in other processes."""

import copy
import os
import pickle
import shutil
import subprocess
import sys
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pytest

import daaf
from daaf.fuser import OUTPUT_REVISION
from daaf.io import Photo, read_photo, write_image
from daaf.io.metadata import Metadata
from daaf.models.registry import resolve_model_path
from daaf.settings import Settings, SettingsKeywords, _define_setting

SCENE = daaf.night_scene(160, 120)
PAIR = SCENE.infrared, SCENE.visible


@pytest.fixture
def files(tmp_path):
    paths = tmp_path / "ir.png", tmp_path / "vi.png"
    for path, pixels in zip(paths, PAIR, strict=True):
        write_image(path, pixels)
    return paths


def test_every_setting_has_a_keyword_and_a_row_in_the_manual():
    names = [field.name for field in fields(Settings)]
    assert sorted(SettingsKeywords.__optional_keys__) == sorted(names)
    manual = (Path(__file__).parents[2] / "docs/fusing.md").read_text(encoding="utf-8")
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_mypy_rejects_a_mistyped_keyword(tmp_path):
    (tmp_path / "user.py").write_text(
        "import daaf\n"
        "daaf.Fuser(thermal=2, rig='rig.json', range=[1, 2])\n"
        "daaf.Fuser(themal=2)\n"
        "daaf.fuse('a', 'b', thermal='much')\n"
        "daaf.fuse_file('a', 'b', 'c', stile='iron')\n"
    )
    command = [sys.executable, "-m", "mypy", tmp_path / "user.py"]
    root = Path(__file__).parents[2]
    lines = subprocess.run(command, capture_output=True, text=True, cwd=root).stdout.splitlines()
    assert [n for n in range(1, 6) if any(f"user.py:{n}: error" in x for x in lines)] == [3, 4, 5]


def test_a_mistyped_keyword_is_named(files, tmp_path):
    calls = (
        daaf.Fuser,
        daaf.Fuser().with_settings,
        lambda **k: daaf.fuse(*PAIR, **k),
        lambda **k: daaf.restore(*PAIR, **k),
        lambda **k: daaf.fuse_file(*files, tmp_path / "out.png", **k),
        lambda **k: daaf.fuse_folders(tmp_path, tmp_path, tmp_path / "out", **k),
    )
    for call in calls:
        with pytest.raises(daaf.InputError, match="no setting 'themal'; did you mean 'thermal'"):
            call(themal=2)


@pytest.mark.parametrize(
    "bad", [{"thermal": "1"}, {"crop": "false"}, {"range": 5}, {"range": (1, 2, 3)}, {"rig": 3}]
)
def test_a_value_of_the_wrong_type_is_a_named_error(bad):
    with pytest.raises(daaf.InputError, match=next(iter(bad))):
        Settings(**bad)


def test_a_range_may_be_an_array():
    fuser = daaf.Fuser(range=np.array([10, 200], np.uint8))
    assert np.array_equal(daaf.Stream(fuser)(*PAIR), daaf.fuse(*PAIR, range=(10, 200)))


def test_the_fingerprint_depends_on_values_and_not_on_spelling(monkeypatch):
    fuser = daaf.Fuser(thermal=2, range=[0, 200])
    before = fuser.fingerprint
    assert (
        fuser.with_settings(thermal=2.0, range=np.array([0.0, 200]), brighten=1).fingerprint
        == before
    )

    @dataclass(frozen=True)
    class Later(Settings):
        new_option: bool = _define_setting(False, "A later release's.")

    fuser.settings = Later(**vars(fuser.settings))
    assert fuser.fingerprint == before
    monkeypatch.setattr("daaf.fuser.OUTPUT_REVISION", OUTPUT_REVISION + 1)
    assert fuser.fingerprint != before


def test_a_directory_of_graphs_alone_resumes(files, tmp_path):
    model, output = tmp_path / "model", tmp_path / "out"
    shutil.copytree(
        resolve_model_path("fast"), model, ignore=shutil.ignore_patterns("*.safetensors")
    )
    for path in files:
        (tmp_path / path.stem).mkdir()
        path.rename(tmp_path / path.stem / "a.png")
    directories = tmp_path / "ir", tmp_path / "vi", output
    assert daaf.fuse_folders(*directories, model=model, thermal=1).written
    assert daaf.fuse_folders(*directories, model=model, thermal=1.0, resume=True).skipped
    shutil.copy(resolve_model_path("fine") / "restore.onnx", model)
    assert daaf.fuse_folders(*directories, model=model, resume=True).written


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda f: pickle.loads(pickle.dumps(f))]
)
def test_a_fuser_can_be_copied_and_pickled(clone):
    fuser = daaf.Fuser(style="iron", rig=daaf.Rig.identity((160, 120)).nudged(x=3))
    expected = fuser(*PAIR)
    assert np.array_equal(clone(fuser)(*PAIR), expected)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
def test_a_fuser_is_used_and_replaced_in_a_forked_child():
    code = """
import gc, os, sys, daaf
scene = daaf.night_scene(800, 600)
fuser = daaf.Fuser(threads=2)
expected = fuser(scene.infrared, scene.visible)
if pid := os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
assert (fuser(scene.infrared, scene.visible) == expected).all()
fuser = daaf.Fuser(threads=2)
gc.collect()
assert (fuser(scene.infrared, scene.visible) == expected).all()
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


def test_threads_follow_the_cores_that_the_process_may_use(monkeypatch):
    monkeypatch.setattr("cv2.getNumberOfCPUs", lambda: 3)  # which reads the container's quota
    assert daaf.Fuser().model.threads == 3


def test_one_call_fuses_files_to_a_file(files, tmp_path):
    write_image(files[1], SCENE.visible, Photo(SCENE.visible, Metadata(xmp=b"<x>mine</x>")))
    output = daaf.fuse_file(*files, tmp_path / "new/out.png", thermal=1.5).output
    result = read_photo(output)
    assert np.array_equal(result.rgb, daaf.fuse(*PAIR, thermal=1.5))
    assert b"mine" in result.metadata.xmp
    with pytest.raises(daaf.OutputError, match="exists"):
        daaf.fuse_file(*files, output)


def test_restore_takes_a_range_and_black_hot(files, tmp_path, run_daaf):
    flags = "--model", "fast", "--range", 20, 180, "--black-hot"
    assert run_daaf("restore", *files, "-o", tmp_path / "out", *flags).returncode == 0
    expected = ((180 - SCENE.clean_infrared.astype(float)) * 255 / 160).clip(0, 255)
    assert np.abs(read_photo(tmp_path / "out/infrared.png").rgb[..., 0] - expected).mean() < 12


@pytest.mark.parametrize("span", [(0, 40), (150, 255)])
def test_the_users_range_does_not_move_the_alignment(span):
    day, fuser = daaf.day_scene(640, 480), daaf.Fuser()
    rigs = [
        f.load_pair(day.infrared, day.visible).rig for f in (fuser, fuser.with_settings(range=span))
    ]
    assert rigs[0] == rigs[1]
    assert np.abs(rigs[0].project_corners() - day.rig.project_corners()).max() < 3
