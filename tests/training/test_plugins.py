"""Custom networks and losses, which a recipe can import and a model file cannot."""

import re
import shutil
import sys

import numpy as np
import pytest
import torch
from support.manual_fixtures import write_custom_network_example
from support.training_runs import TINY_RECIPES, are_weights_equal, create_interrupter, write_recipe

import daaf
from daaf.models.serialization import load_network, read_weights
from daaf.synthetic.demo import night_scene
from daaf.training.checkpoint import CHECKPOINT_FILENAME
from daaf.training.recipe import load_recipe

IMPORT_MARKER_CODE = "\nopen(__file__ + '.imported', 'w').close()\n"
EXTRA_PLUGIN_CODE = """
class Irregular(Net):
    def __init__(self, width):
        super().__init__(width)
        self.gain, self.unused = nn.Parameter(torch.tensor(1.0)), nn.Linear(16, 16)
        self.tied, self.frozen = self.unused, nn.Parameter(torch.ones(1), requires_grad=False)

    def forward(self, infrared, visible):
        dropped = nn.functional.dropout(infrared, 0.1, self.training)
        return self.gain * self.frozen * super().forward(dropped, visible)

class Cropped(Net):
    def forward(self, infrared, visible):
        return super().forward(infrared, visible)[..., 1:]

class Fixed(Net):
    def forward(self, infrared, visible):
        return super().forward(infrared, visible) * (2 if infrared.shape[2] == 176 else 1)

class Branching(Net):
    def forward(self, infrared, visible):
        return super().forward(infrared, visible) * (2 if infrared.mean() > 0.5 else 1)

class Distance(nn.Module):
    def forward(self, restored, clean, power=2):
        return (restored - clean).abs().pow(power).mean()

def return_image(fused): return fused
def ignore_output(visible): return visible.mean()
"""


def unload_plugin_module(directory):
    sys.modules.pop("mine", None)
    (directory / "mine.py.imported").unlink(missing_ok=True)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The manual's example, in the working directory; importing it creates a marker file."""
    write_custom_network_example(tmp_path)
    with (tmp_path / "mine.py").open("a") as module:
        module.write(EXTRA_PLUGIN_CODE + IMPORT_MARKER_CODE)
    monkeypatch.chdir(tmp_path)
    unload_plugin_module(tmp_path)
    yield tmp_path
    unload_plugin_module(tmp_path)


def write_changed_recipe(project, old, new):
    return write_recipe(project, (project / "mine.toml").read_text().replace(old, new))


def test_the_documented_network_trains_and_exports_and_no_file_imports_it(
    data_directory, project, monkeypatch
):
    lines, recipe_option = [], {"recipe": "mine.toml"}
    weights = daaf.train(data_directory, out="run", steps=20, report=lines.append, **recipe_option)
    before, after = (float(re.search(r"mine:brightest (\S+)", lines[i])[1]) for i in (0, -1))
    assert after < before
    tuned = daaf.train(
        data_directory, out="tuned", start="run", steps=1, learning_rate=0, **recipe_option
    )
    assert are_weights_equal(weights, tuned)
    with pytest.raises(daaf.ModelError, match=r"'width': 16}, not {'width': 8"):
        daaf.export("run", "model", recipe=write_changed_recipe(project, "width = 16", "width = 8"))
    with pytest.raises(daaf.InputError, match="whole"):
        daaf.export("run", "model.onnx", whole=True, **recipe_option)
    exported = daaf.export("run", "model", **recipe_option)
    network = load_network(weights, load_recipe("mine.toml").build_custom_network())
    assert (project / "mine.py.imported").exists()

    unload_plugin_module(project)
    monkeypatch.syspath_prepend(project)
    scene = night_scene(150, 110)
    fuser = daaf.Fuser(exported)
    assert fuser(scene.infrared, scene.visible).shape == (110, 150, 3)
    planes = np.random.default_rng(0).uniform(0, 255, (2, 48, 80)).astype(np.float32)
    expected = network.fuse(*torch.from_numpy(planes)[:, None, None])[0, 0].detach().numpy()
    assert np.allclose(
        fuser.model.fuse({"raw": planes[0], "visible": planes[1]}), expected, atol=0.01
    )
    loaders = [
        lambda model: daaf.fuse(scene.infrared, scene.visible, model=model),
        daaf.nn.Fusion,
        lambda model: daaf.export(model, "other"),
        lambda model: daaf.export(model, "other", recipe="paper"),
        lambda model: daaf.export(model, "other.onnx", whole=True),
        lambda model: daaf.train(data_directory, out="other", start=model),
        lambda model: daaf.train(data_directory, out="other", start=model, recipe="fast"),
    ]
    for model in ("run", f"run/{CHECKPOINT_FILENAME}", exported):
        for load_model in loaders[model == exported :]:
            with pytest.raises(daaf.ModelError, match=r"\A.*'mine:Net'.*recipe.*\Z"):
                load_model(model)
    with pytest.raises(daaf.InputError, match='network changed from "mine:Net" to "fast"'):
        daaf.train(data_directory, out="run")
    assert "mine" not in sys.modules and not (project / "mine.py.imported").exists()
    assert not list(project.glob("other*"))


def test_a_network_with_dropout_and_irregular_parameters_resumes_exactly(data_directory, project):
    path = write_recipe(
        project, "base = 'mine.toml'\nnetwork = 'mine:Irregular'\nstages.fusion.muon = true"
    )
    options = {"recipe": path, "steps": 4, "save_every": 2}
    uninterrupted = daaf.train(data_directory, out="whole", **options)
    with pytest.raises(KeyboardInterrupt):
        daaf.train(
            data_directory, out="interrupted", report=create_interrupter("fusion 4"), **options
        )
    assert are_weights_equal(
        uninterrupted, daaf.train(data_directory, out="interrupted", **options)
    )
    assert read_weights(uninterrupted)["own.frozen"] == 1


def test_a_custom_loss_trains_a_builtin_network_that_loads_without_it(
    data_directory, project, monkeypatch
):
    text = TINY_RECIPES["fast"].replace(
        "crop = 64", "crop = 32, losses = { error = 0, 'mine:Distance' = 1 }"
    )
    text = text.replace("steps = 3", "steps = 0", 1)
    weights = daaf.train(data_directory, out="run", recipe=write_recipe(project, text), steps=1)
    without = write_recipe(project, text.replace("Distance' = 1", "Distance' = 0"))
    plain = daaf.train(data_directory, out="plain", recipe=without, steps=1)
    assert not are_weights_equal(weights, plain, "thermal.") and not are_weights_equal(
        weights, plain, "photo."
    )

    unload_plugin_module(project)
    monkeypatch.syspath_prepend(project)
    assert daaf.fuse(
        data_directory / "ir/0.png", data_directory / "vi/0.jpg", model=f"run/{CHECKPOINT_FILENAME}"
    ).any()
    with pytest.raises(daaf.InputError, match=r"'mine:Distance'.* set recipe"):
        daaf.train(data_directory, out="tuned", start="run")
    with pytest.raises(daaf.InputError, match="mine:Distance changed from 1 to unset"):
        daaf.train(data_directory, out="run")
    assert not (project / "mine.py.imported").exists()


def test_a_plugin_is_found_in_the_directory_of_its_recipe(data_directory, project):
    (project / "code").mkdir()
    for name in ("mine.py", "mine.toml"):
        shutil.move(name, "code")
    path = sys.path.copy()
    assert daaf.train(
        data_directory, recipe=write_recipe(project, "base = 'code/mine.toml'"), steps=1
    ).is_file()
    assert sys.path == path


@pytest.mark.parametrize(
    ("name", "message"),
    [("Fixed", "different output at 96x64"), ("Branching", "PyTorch cannot export")],
)
def test_a_network_that_onnx_cannot_represent_is_not_exported(
    data_directory, project, capfd, name, message
):
    path = write_changed_recipe(project, "mine:Net", f"mine:{name}")
    with pytest.raises(daaf.ModelError, match=rf"\A.*{message}.*\Z"):
        daaf.export(daaf.train(data_directory, recipe=path, steps=1), "model", recipe=path)
    assert not (project / "model").exists() and not capfd.readouterr().err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("mine:Net", "mien:Net", "cannot import mien:Net: ModuleNotFoundError"),
        ("mine:Net", "mine:Nett", "cannot import mine:Nett: AttributeError"),
        ("mine:Net", "mine:torch", "neither a class nor a function"),
        ("mine:Net", "builtins:dict", "must make a torch.nn.Module"),
        ("config.width", "config.wdith", "cannot build mine:Net .*wdith"),
        ("mine:Net", "mine:Cropped", r"must return \(4, 1, 64, 64\), not \(4, 1, 64, 63\)"),
        ("mine:brightest", "mine:Distance", "'restored'; this stage provides: fused, infrared"),
        ("mine:brightest", "mine:return_image", "a tensor with one element; got shape"),
    ],
)
def test_an_invalid_plugin_raises_one_line_and_writes_nothing(
    data_directory, project, old, new, message
):
    with pytest.raises(daaf.DaafError, match=rf"\A.*{message}.*\Z"):
        daaf.train(data_directory, out="run", recipe=write_changed_recipe(project, old, new))
    assert not (project / "run").exists()


def test_a_loss_that_ignores_the_output_is_rejected(data_directory, project):
    path = write_changed_recipe(
        project, '"mine:brightest" = 1, texture = 1', '"mine:ignore_output" = 1'
    )
    with pytest.raises(daaf.InputError, match="losses mine:ignore_output depends on the network"):
        daaf.train(data_directory, out="run", recipe=path)
