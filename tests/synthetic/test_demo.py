import cv2
import numpy as np
import pytest

import daaf.jobs.demo
from daaf.core.contact_sheet import build_comparison
from daaf.errors import OutputError
from daaf.fuser import fuse
from daaf.io import read_gray, read_photo
from daaf.jobs.demo import write_demo
from daaf.synthetic.demo import night_scene


@pytest.fixture(scope="module")
def demo_paths(run_daaf, tmp_path_factory):
    process = run_daaf("demo", "-o", tmp_path_factory.mktemp("demo") / "new")
    assert process.returncode == 0, process.stderr
    paths = process.stdout.splitlines()
    return {"night": paths[:4], "day": paths[4:]}


@pytest.mark.parametrize("scene", ["night", "day"])
def test_the_command_writes_a_pair_its_fusion_and_a_sheet(demo_paths, scene):
    infrared, visible, fused, sheet = demo_paths[scene]
    result = read_photo(fused).rgb
    assert np.array_equal(result, fuse(infrared, visible))
    assert np.array_equal(read_photo(sheet).rgb[-488:-8, -648:-8], result)


def test_people_in_the_dark_are_visible_in_the_night_result(demo_paths):
    infrared, visible, fused, _ = demo_paths["night"]
    people = cv2.blur(read_gray(infrared), (5, 5)) > 180
    people[:, :320] = False  # The lit side of the street.
    assert people.sum() > 2000
    assert read_gray(visible)[people].mean() < 20
    assert read_gray(fused)[people].mean() > 130


def test_a_second_run_succeeds_but_does_not_overwrite_other_content(tmp_path, monkeypatch):
    scene = night_scene(64, 48)
    monkeypatch.setattr(daaf.jobs.demo, "night_scene", lambda: scene)
    monkeypatch.setattr(daaf.jobs.demo, "day_scene", lambda: scene)
    assert write_demo(tmp_path) == write_demo(tmp_path)
    (tmp_path / "visible.png").write_bytes(b"mine")
    with pytest.raises(OutputError, check=lambda error: error.code == "output_exists"):
        write_demo(tmp_path)
    assert (tmp_path / "visible.png").read_bytes() == b"mine"
    write_demo(tmp_path, overwrite=True)
    assert np.array_equal(read_photo(tmp_path / "visible.png").rgb, scene.visible)


def test_the_scene_is_seeded_noisy_and_striped():
    scene, repeated, other = (night_scene(160, 120, seed) for seed in (0, 0, 1))
    assert np.array_equal(scene.infrared, repeated.infrared)
    assert not np.array_equal(scene.clean_infrared, other.clean_infrared)
    noise = scene.infrared.astype(float) - scene.clean_infrared
    assert noise.mean(axis=0).std() > 5
    assert noise.std(axis=0).mean() > 5


@pytest.mark.parametrize("size", [(1, 1), (33, 91), (301, 7)])
def test_the_scene_has_any_size(size):
    scene = night_scene(*size)
    assert scene.infrared.shape == scene.visible.shape[:2] == size[::-1]


def test_the_comparison_resizes_each_image_to_the_fused_height():
    color = np.full((20, 30, 3), (1, 2, 3), np.uint8)
    sheet = build_comparison(np.full((10, 10), 99.7, np.float32), color, color + 3)
    assert sheet.shape == (20, 80, 3)
    assert sheet[0, [0, 20, 50]].tolist() == [[100] * 3, [1, 2, 3], [4, 5, 6]]
