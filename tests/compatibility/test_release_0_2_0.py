"""Files that release 0.2.0 wrote must work in every later release. Never regenerate them."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image
from safetensors.numpy import load_file

import daaf
from daaf.align import warp

FIXTURES = Path(__file__).with_name("0.2.0")
PAIR = FIXTURES / "pair/ir.png", FIXTURES / "pair/vi.png"
CHECKPOINT = FIXTURES / "checkpoint.safetensors"
# In 8-bit levels. The steps around a network may improve between releases.
MAX_MEAN_ERROR = 1.0


def read_pixels(path):
    with Image.open(path) as image:
        return np.asarray(image)


def compute_error(actual, expected_name):
    return np.abs(actual.astype(float) - read_pixels(FIXTURES / f"expected/{expected_name}.png"))


def compute_restoration_errors(model):
    restored = daaf.restore(*PAIR, model=model, brighten=0)
    return [compute_error(getattr(restored, name), name).mean() for name in ("infrared", "visible")]


@pytest.fixture
def data_directory(tmp_path):
    """The training pairs of the stored checkpoint."""
    for path in PAIR:
        (tmp_path / "data" / path.stem).mkdir(parents=True)
        for stem in "ab":
            shutil.copy(path, tmp_path / "data" / path.stem / f"{stem}.png")
    return tmp_path / "data"


@pytest.mark.parametrize("model", [CHECKPOINT.name, "exported", "exported/weights.safetensors"])
def test_a_stored_model_restores_and_fuses(model):
    assert max(compute_restoration_errors(FIXTURES / model)) < MAX_MEAN_ERROR
    fused = daaf.fuse(*PAIR, model=FIXTURES / model).astype(int)
    assert np.abs(fused - daaf.fuse(*PAIR, model=CHECKPOINT)).mean() < 0.05


def test_other_weights_exceed_the_tolerance():
    assert min(compute_restoration_errors("fast")) > MAX_MEAN_ERROR


def test_a_checkpoint_exports_to_graphs_equivalent_to_the_stored_ones(tmp_path):
    exported = daaf.export(CHECKPOINT, tmp_path / "model")
    manifest = json.loads((FIXTURES / "exported/model.json").read_text())
    assert json.loads((exported / "model.json").read_text()) == manifest | {"architecture": "fast"}
    rng = np.random.default_rng(0)
    for graph_name in manifest["graphs"]:
        stored, current = (
            onnxruntime.InferenceSession(directory / f"{graph_name}.onnx")
            for directory in (FIXTURES / "exported", exported)
        )
        inputs = {}
        for spec in stored.get_inputs():
            shape = [size if isinstance(size, int) else 48 for size in spec.shape]
            low, high = (1, 8) if spec.name in ("noise", "finest") else (80, 120)
            inputs[spec.name] = rng.uniform(low, high, shape).astype(np.float32)
        outputs = zip(current.run(None, inputs), stored.run(None, inputs), strict=True)
        for actual, expected in outputs:
            np.testing.assert_allclose(actual, expected, atol=2e-3)


def test_a_checkpoint_resumes_with_its_recipe(data_directory, tmp_path):
    run_directory = tmp_path / "run"
    run_directory.mkdir()
    shutil.copy(CHECKPOINT, run_directory)
    lines = []
    recipe = FIXTURES / "recipe.toml"
    daaf.train(data_directory, out=run_directory, recipe=recipe, report=lines.append)
    assert "resuming photo at step 20" in lines

    before, after = load_file(CHECKPOINT), load_file(run_directory / CHECKPOINT.name)
    assert before.keys() == after.keys()
    changed = {name for name in before if not np.array_equal(before[name], after[name])}
    assert {name.partition(".")[0] for name in changed} == {"photo", "training"}
    step_counts = {after[name].item() for name in after if name.endswith(".step")}
    assert step_counts == {22}  # The optimizer's state was restored.


def test_a_recipe_starts_a_new_run(data_directory, tmp_path):
    recipe = FIXTURES / "recipe.toml"
    weights = daaf.train(data_directory, out=tmp_path / "run", recipe=recipe, steps=1)
    actual, expected = (
        {name: tensor.shape for name, tensor in load_file(path).items()}
        for path in (weights, FIXTURES / "exported/weights.safetensors")
    )
    assert actual == expected


def test_an_end_to_end_graph_runs_on_the_current_onnx_runtime():
    session = onnxruntime.InferenceSession(FIXTURES / "whole.onnx")
    assert session.get_modelmeta().custom_metadata_map["format_version"] == "1"
    infrared, visible = map(read_pixels, PAIR)
    [fused] = session.run(["fused"], {"infrared": infrared, "visible": visible})
    assert compute_error(fused, "whole").mean() < 0.05


def test_a_rig_keeps_its_lens_distortion(tmp_path):
    rig = daaf.Rig.load(FIXTURES / "rig.json")
    warped, coverage = warp(rig, read_pixels(PAIR[0]))
    assert compute_error(warped, "warped")[coverage == 1].mean() < 0.5
    rig.save(tmp_path / "rig.json")
    stored = json.loads((FIXTURES / "rig.json").read_text())
    assert (stored["version"], stored["lens"]) == (2, -0.08)
    assert json.loads((tmp_path / "rig.json").read_text()) == stored
