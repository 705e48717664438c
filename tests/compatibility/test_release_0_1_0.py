"""Files that release 0.1.0 wrote must work in every later release. Never regenerate them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import daaf

FIXTURES = Path(__file__).with_name("0.1.0")
PAIR = FIXTURES / "pair/infrared.png", FIXTURES / "pair/visible.png"
# In 8-bit levels. The steps around a network may improve; the built-in models differ by over 5.
MAX_MEAN_ERROR = 2


def read_pixels(path):
    with Image.open(path) as image:
        return np.asarray(image, float)


def assert_outputs_match(model, architecture):
    restored = daaf.restore(*PAIR, model=model)
    results = {
        "fused": daaf.fuse(*PAIR, model=model),
        "infrared": restored.infrared[..., None],
        "visible": restored.visible,
    }
    errors = {
        name: np.abs(
            result - read_pixels(FIXTURES / f"expected/{architecture}-{name}.png")[..., None]
        ).mean()
        for name, result in results.items()
    }
    assert max(errors.values()) <= MAX_MEAN_ERROR, errors


@pytest.mark.parametrize("architecture", ["fast", "paper"])
def test_a_checkpoint_fuses_and_restores(architecture):
    assert_outputs_match(FIXTURES / f"{architecture}.safetensors", architecture)


def test_an_exported_model_fuses_and_restores():
    assert_outputs_match(FIXTURES / "exported", "fast")


def test_the_exported_weights_work_without_the_graphs():
    assert_outputs_match(FIXTURES / "exported/weights.safetensors", "fast")


def test_the_exported_graphs_work_without_the_weights(tmp_path):
    graphs = tmp_path / "graphs"
    shutil.copytree(FIXTURES / "exported", graphs, ignore=shutil.ignore_patterns("*.safetensors"))
    assert_outputs_match(graphs, "fast")


def test_a_checkpoint_exports(tmp_path):
    exported = daaf.export(FIXTURES / "fast.safetensors", tmp_path / "model")
    (exported / "weights.safetensors").unlink()  # Only the new graphs can run.
    assert_outputs_match(exported, "fast")


def test_a_recipe_is_rejected_with_the_new_name_of_its_stage(tmp_path):
    with pytest.raises(daaf.InputError, match=r"fusion.*thermal.*photo"):
        daaf.train(out=tmp_path / "run", recipe=FIXTURES / "recipe.toml")
    assert list(tmp_path.iterdir()) == []


def test_a_rig_aligns():
    rig = FIXTURES / "rig.json"
    stored = json.loads(rig.read_text())
    assert daaf.Rig.load(rig).infrared_to_visible.tolist() == stored["infrared_to_visible"]

    # Far from the center, so that a wrong scale or angle is detected as well as a wrong shift.
    spot = 72, 20
    y, x = np.ogrid[:72, :96]
    uniform, visible = np.full((72, 96), 60, np.uint8), np.full((240, 320, 3), 40, np.uint8)
    warm = uniform + (190 * np.exp(((x - spot[0]) ** 2 + (y - spot[1]) ** 2) / -32)).astype(
        np.uint8
    )
    fused_with_spot, fused_without_spot = (
        daaf.fuse(image, visible, rig=rig).mean(2) for image in (warm, uniform)
    )
    difference = fused_with_spot - fused_without_spot
    assert difference.max() > 50
    centroid = np.argwhere(difference > difference.max() / 2).mean(axis=0)[::-1]
    assert centroid == pytest.approx(
        (np.array(stored["infrared_to_visible"]) @ (*spot, 1))[:2], abs=1
    )


@pytest.mark.parametrize(
    ("name", "degradations"),
    [
        ("paper-mix", ""),
        (
            "infrared",
            "misregistration low-resolution column-gain stripes row-stripes banding streaks "
            "gaussian dead-pixels=0.01",
        ),
        ("visible", "haze over-exposure grain colour-noise jpeg"),
    ],
)
def test_a_degraded_set_is_reproduced_from_its_seed(tmp_path, name, degradations):
    stored = FIXTURES / "degraded" / name
    record = json.loads((stored / "degradations.json").read_text())
    severities = daaf.degrade_folder(
        FIXTURES / "pair", tmp_path, degradations.split(), seed=record["seed"]
    )
    new_record = json.loads((tmp_path / "degradations.json").read_text())
    assert new_record["seed"] == record["seed"]
    assert severities.keys() == record["levels"].keys() == {"infrared.png", "visible.png"}
    for image, expected in record["levels"].items():
        assert severities[image] == new_record["levels"][image] == pytest.approx(expected)
        # Another CPU or OpenCV version may round a few pixels differently.
        assert np.abs(read_pixels(tmp_path / image) - read_pixels(stored / image)).mean() < 0.1
