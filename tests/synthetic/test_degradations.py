import json

import numpy as np
import pytest

import daaf
from daaf.io import read_gray, write_image
from daaf.synthetic.degradations import (
    DEGRADATIONS,
    apply_degradations,
    degrade_image,
    sample_severities,
)
from daaf.synthetic.demo import night_scene

SCENE = night_scene(96, 64)


@pytest.mark.parametrize("name", DEGRADATIONS)
def test_each_degradation_is_seeded_and_changes_the_image_but_not_its_shape(name):
    image = SCENE.visible if DEGRADATIONS[name].modality == "visible" else SCENE.clean_infrared
    severities = {name: DEGRADATIONS[name].severity_range[1]}
    first, second = (degrade_image(image, np.random.default_rng(1), severities) for _ in range(2))
    assert first.shape == image.shape and first.dtype == np.uint8
    assert np.array_equal(first, second) and not np.array_equal(first, image)
    rng = np.random.default_rng(0)
    assert (
        degrade_image(image[:1, :1], rng, sample_severities([name], rng)).shape
        == image[:1, :1].shape
    )


@pytest.mark.parametrize(("name", "constant_axis"), [("stripes", 0), ("row-stripes", 1)])
def test_stripes_span_whole_lines_at_the_given_severity(name, constant_axis):
    offsets = apply_degradations(np.zeros((800, 800)), np.random.default_rng(0), {name: 10})
    assert np.ptp(offsets, axis=constant_axis).max() == 0
    assert offsets.std() == pytest.approx(10, rel=0.08)


@pytest.fixture
def input_directory(tmp_path):
    for name in "ab":
        write_image(tmp_path / "in" / f"{name}.png", np.full((200, 200), 128, np.uint8))
    return tmp_path / "in"


def test_severities_are_recorded_and_independent_of_other_files(input_directory, tmp_path):
    severities = daaf.degrade_folder(input_directory, tmp_path / "one", ["gaussian"], seed=3)
    assert json.loads((tmp_path / "one/degradations.json").read_text())["levels"] == severities
    assert read_gray(tmp_path / "one/b.png").std() == pytest.approx(
        severities["b.png"]["gaussian"], rel=0.03
    )
    (input_directory / "a.png").unlink()
    for seed, is_equal in ((3, True), (4, False)):
        daaf.degrade_folder(input_directory, tmp_path / "two", ["gaussian"], seed, overwrite=True)
        assert (
            (tmp_path / "one/b.png").read_bytes() == (tmp_path / "two/b.png").read_bytes()
        ) == is_equal


def test_the_command_continues_after_an_invalid_file(input_directory, tmp_path, run_daaf):
    (input_directory / "0.png").write_bytes(b"not an image")
    process = run_daaf("degrade", input_directory, "-o", tmp_path / "out")
    assert process.returncode == 1 and "0.png" in process.stderr and process.stderr.count("\n") == 1
    assert sorted(p.name for p in (tmp_path / "out").iterdir()) == [
        "a.png",
        "b.png",
        "degradations.json",
    ]


@pytest.mark.parametrize(
    "degradations", [["rain"], ["jpeg=0"], ["gaussian=x"], ["haze", "stripes"]]
)
def test_invalid_degradations_write_nothing(input_directory, tmp_path, degradations):
    with pytest.raises(daaf.InputError):
        daaf.degrade_folder(input_directory, tmp_path / "out", degradations)
    assert not (tmp_path / "out").exists()
