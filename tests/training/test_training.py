import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from support.training_runs import (
    TINY_RECIPES,
    are_weights_equal,
    create_interrupter,
    write_pairs,
    write_recipe,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import daaf
from daaf.models.serialization import build_network, load_network
from daaf.synthetic.demo import night_scene
from daaf.training.data import PairCollection, find_datasets, load_pair, split_validation
from daaf.training.recipe import BUILTIN_RECIPE_DIRECTORY, load_recipe
from daaf.training.tasks.paper import PairSampler


@pytest.mark.parametrize(
    ("architecture_id", "last_line"), [("fast", "thermal 4"), ("paper", "adon 3")]
)
def test_a_resumed_run_equals_an_uninterrupted_one(
    data_directory, tmp_path, architecture_id, last_line
):
    options = {"recipe": write_recipe(tmp_path, TINY_RECIPES[architecture_id]), "save_every": 2}
    uninterrupted = daaf.train(data_directory, out=tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        daaf.train(
            data_directory,
            out=tmp_path / "interrupted",
            report=create_interrupter(last_line),
            **options,
        )
    lines = []
    assert are_weights_equal(
        uninterrupted,
        daaf.train(data_directory, out=tmp_path / "interrupted", report=lines.append, **options),
    )
    assert lines[0] == f"resuming {last_line.split()[0]} at step 2"
    with pytest.raises(daaf.InputError, match="another recipe"):
        daaf.train(data_directory, out=tmp_path / "interrupted", learning_rate=0.5, **options)


def test_a_run_without_data_trains_on_scenes_generated_from_its_seed(tmp_path):
    def train_with_seed(name, seed):
        path = write_recipe(tmp_path, f"seed = {seed}\n{TINY_RECIPES['fast']}")
        return daaf.train(out=tmp_path / name, recipe=path, steps=1)

    first = train_with_seed("first", 0)
    load_pair.cache_clear()
    assert are_weights_equal(first, train_with_seed("again", 0))
    assert not are_weights_equal(first, train_with_seed("other", 1))


def test_stage_two_leaves_adon_unchanged_and_logs_scalars_and_images(data_directory, tmp_path):
    first = write_recipe(tmp_path, TINY_RECIPES["paper"].replace("steps = 4", "steps = 0"))
    before = daaf.train(data_directory, out=tmp_path / "one", recipe=first)
    after = daaf.train(
        data_directory, out=tmp_path / "two", recipe=write_recipe(tmp_path, TINY_RECIPES["paper"])
    )
    assert are_weights_equal(before, after, "adon.")
    assert not are_weights_equal(before, after, "filgf.")
    tags = EventAccumulator(str(tmp_path / "two" / "tensorboard")).Reload().Tags()
    assert {"adon/validation/total", "filgf/training/texture"} <= set(tags["scalars"])
    assert "filgf/samples" in tags["images"]


def test_fine_tuning_skips_initialization_stages_and_never_ignores_start(data_directory, tmp_path):
    path = write_recipe(
        tmp_path,
        TINY_RECIPES["paper"].replace("start.steps = 0", "start = { batch = 1, crop = 32 }"),
    )
    first = daaf.train(data_directory, out=tmp_path / "first", recipe=path, steps=1)
    options, lines = {"recipe": path, "steps": 1, "start": first}, []
    tuned = daaf.train(data_directory, out=tmp_path / "tuned", report=lines.append, **options)
    validated = [line.split(":")[0] for line in lines if " step " not in line]
    assert validated == ["adon 0/1", "adon 1/1", "filgf 0/1", "filgf 1/1"]
    assert are_weights_equal(first, tuned, "reference.")
    assert daaf.train(data_directory, out=tmp_path / "tuned", **options) == tuned
    with pytest.raises(daaf.InputError, match="did not start from the weights"):
        daaf.train(data_directory, out=tmp_path / "first", **options | {"start": tuned})
    with pytest.raises(daaf.InputError, match="did not start from the weights"):
        daaf.train(data_directory, out=tmp_path / "tuned", **options | {"start": tuned})


@pytest.mark.parametrize("switch", ["adon", "filgf"])
def test_structural_ablations_train_and_fuse(data_directory, tmp_path, switch):
    text = TINY_RECIPES["paper"].replace("channels = 4", f"channels = 4, {switch} = false")
    weights = daaf.train(
        data_directory, out=tmp_path / "run", recipe=write_recipe(tmp_path, text), steps=1
    )
    assert not any(".swin." in name and name.startswith(switch) for name in load_file(weights))
    assert daaf.fuse(
        data_directory / "ir/0.png", data_directory / "vi/0.jpg", model=weights
    ).shape == (64, 96, 3)


def test_two_processes_train_one_model(data_directory, tmp_path):
    path = write_recipe(tmp_path, TINY_RECIPES["fast"])
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
    ]
    command = ["--nproc-per-node=2", "-m", "daaf", "train", data_directory, "--recipe", path]
    subprocess.run([*launcher, *command, "-o", tmp_path / "two"], check=True, timeout=300)
    single_process = load_file(daaf.train(data_directory, out=tmp_path / "one", recipe=path))
    two_processes = load_file(tmp_path / "two" / "weights.safetensors")
    # The first process has the batches of a single process, so the second causes any difference.
    assert (
        1e-4
        < (single_process["thermal.raw.weight"] - two_processes["thermal.raw.weight"]).abs().max()
        < 0.1
    )


def test_fine_tuning_starts_from_the_shipped_weights_and_exports(data_directory, tmp_path):
    options = {"start": "fast", "steps": 1, "learning_rate": 1e-6}
    weights = daaf.train(
        data_directory / "ir", data_directory / "vi", out=tmp_path / "run", **options
    )
    exported = daaf.export(weights, tmp_path / "model")
    scene = night_scene(150, 110)
    shipped, tuned, onnx = (
        daaf.fuse(scene.infrared, scene.visible, model=model).astype(int)
        for model in ("fast", weights, exported)
    )
    assert np.abs(tuned - shipped).mean() < 3
    assert np.abs(tuned - onnx).mean() < 0.01
    assert sys.prefix.encode() not in (exported / "restore.onnx").read_bytes()
    with pytest.raises(daaf.OutputError, match="exists"):
        daaf.export(weights, exported)
    with pytest.raises(daaf.InputError, match="do not match"):
        daaf.train(data_directory, out=tmp_path / "other", recipe="fast", start="paper")


@pytest.mark.parametrize(
    ("infrared", "visible", "excluded"),
    [
        (
            "LLVIP/infrared/train",
            "LLVIP/visible/train",
            ("LLVIP/infrared/test", "LLVIP/visible/test"),
        ),
        ("M3FD_Fusion/Ir", "M3FD_Fusion/Vis", None),
        ("MSRS/train/ir", "MSRS/train/vi", ("MSRS/test/ir", "MSRS/test/vi")),
        ("Road/cropinfrared", "Road/crop_LR_visible", ("Road/infrared", "Road/crop_HR_visible")),
    ],
)
def test_published_layouts_are_found(tmp_path, infrared, visible, excluded):
    write_pairs(tmp_path / infrared, tmp_path / visible)
    if excluded:
        write_pairs(*(tmp_path / name for name in excluded), count=1)
    [pairs] = find_datasets(tmp_path)
    assert {(a.parent, b.parent) for a, b in pairs} == {(tmp_path / infrared, tmp_path / visible)}
    training, validation = split_validation([pairs])
    assert sorted([*training.datasets[0], *validation.datasets[0]]) == sorted(pairs)


def test_every_recipe_loads_and_paper_has_the_published_settings():
    recipes = {
        path.stem: load_recipe(path.stem) for path in BUILTIN_RECIPE_DIRECTORY.glob("*.toml")
    }
    _, adon, _, filgf = recipes["paper"].stages.values()
    assert {(s.batch, s.crop, s.learning_rate, s.decay) for s in (adon, filgf)} == {
        (16, 128, 1e-3, False)
    }
    assert [adon.losses[n] for n in ("illumination", "variation", "perceptual")] == [1, 100, 1]
    assert filgf.losses == {"intensity": 1, "texture": 5}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("base = 'fast'\nstages.photo.stpes = 3", "stpes"),
        ("base = 'fast'\nstages.stripes.losses.colums = 3", "colums"),
        ("base = 'fast'\nconfig.photo.cel = 2", "cel"),
        ("base = 'recipe.toml'", "invalid recipe"),
        ("base = 'fast'\nstages.fusion.steps = 3", r"stages\.fusion .* by stages\.thermal"),
        ("base = 'fine'\nstages.polish.steps = 3", r"stages\.polish .* by stages\.thermal"),
        ("base = 'fast'\nstages.phto.steps = 3", "stages.phto is missing the keys: batch, crop"),
        ("base = 'fast'\nstages.photo.crop = 50", "stages.photo: expected .* crop=50"),
        ("network = 'joint'", "unknown network 'joint'"),
        ("steps = = 3", "invalid recipe"),
    ],
)
def test_an_error_in_a_recipe_is_named(data_directory, tmp_path, text, message):
    with pytest.raises(daaf.DaafError, match=message):
        daaf.train(data_directory, out=tmp_path / "run", recipe=write_recipe(tmp_path, text))


def test_pickles_and_newer_files_are_rejected(tmp_path):
    torch.save({"a": torch.ones(1)}, tmp_path / "model.pt")
    with pytest.raises(daaf.ModelError, match="not a DAAF safetensors"):
        load_network(tmp_path / "model.pt")
    save_file({}, tmp_path / "new", {"daaf": json.dumps({"format_version": 3})})
    with pytest.raises(daaf.ModelError, match="newer"):
        load_network(tmp_path / "new")


def test_every_crop_of_the_paper_sampler_is_degraded(data_directory):
    sampler = PairSampler.from_network(build_network("paper", {}))
    pairs, rng = PairCollection(find_datasets(data_directory)), np.random.default_rng(0)
    samples = [sampler(pairs, rng, 32) for _ in range(100)]
    assert min(255 * (sample["noisy"] - sample["infrared"]).std() for sample in samples) > 2


def test_a_diverged_run_stops_before_its_checkpoint(data_directory, tmp_path):
    path = write_recipe(tmp_path, TINY_RECIPES["fast"])
    with pytest.raises(daaf.ModelError, match=r"stripes diverged at step \d.* learning_rate"):
        daaf.train(data_directory, out=tmp_path / "run", recipe=path, learning_rate=1e30)
    assert not list((tmp_path / "run").glob("*.safetensors"))
