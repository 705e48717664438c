"""The weights and the recipe that a run takes from `start`."""

from dataclasses import replace

import pytest
from support.training_runs import TINY_RECIPES, are_weights_equal, create_interrupter, write_recipe

import daaf
from daaf.models.registry import resolve_weights_path
from daaf.models.serialization import build_network, save_network
from daaf.training.initialization import initialize_network
from daaf.training.model_recipe import infer_recipe
from daaf.training.recipe import load_recipe

SMALL_SETTINGS = """
    config = { channels = 4, statistics = 32 }
    stages.reference = { batch = 1, crop = 32 }
    stages.adon = { batch = 1, crop = 32, losses = { perceptual = 0 } }
    stages.start = { batch = 1, crop = 32 }
    stages.filgf = { batch = 1, crop = 32 }"""


def write_small_recipe(directory, base, extra_settings=""):
    return write_recipe(directory, f"base = '{base}'\n{extra_settings}{SMALL_SETTINGS}")


def save_untrained_network(directory, recipe):
    save_network(directory / "untrained", initialize_network(recipe, None).network)
    return directory / "untrained"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    directory = tmp_path_factory.mktemp("source")
    return save_untrained_network(
        directory, load_recipe(write_small_recipe(directory, "paper", "seed = 7"))
    )


@pytest.mark.parametrize(
    ("ablation", "kept"),
    [
        ("full", ("reference", "adon")),
        ("no-text", ("reference", "adon")),
        ("no-filgf", ("reference", "adon")),
        ("no-adon", ("reference",)),
        ("no-re", ("reference",)),
    ],
)
def test_an_ablation_keeps_its_components_and_initializes_the_rest_from_its_seed(
    source, tmp_path, ablation, kept
):
    recipe = load_recipe(write_small_recipe(tmp_path, f"ablation-{ablation}"))
    state = initialize_network(recipe, source)
    assert state.skipped_stages == kept
    save_network(tmp_path / "initialized", state.network)
    from_seed = save_untrained_network(
        tmp_path, load_recipe(write_small_recipe(tmp_path, f"ablation-{ablation}", "keep = []"))
    )
    for component in ("reference", "adon", "filgf", "head"):
        assert are_weights_equal(
            tmp_path / "initialized", source if component in kept else from_seed, f"{component}."
        )


def test_kept_components_stay_frozen_after_resuming_without_start(data_directory, source, tmp_path):
    options = {
        "recipe": write_small_recipe(tmp_path, "ablation-full"),
        "steps": 1,
        "out": tmp_path / "run",
    }
    with pytest.raises(KeyboardInterrupt):
        daaf.train(data_directory, start=source, report=create_interrupter("filgf 0"), **options)
    weights = daaf.train(data_directory, **options)
    assert not are_weights_equal(weights, source, "filgf.")
    assert are_weights_equal(weights, source, "adon.") and are_weights_equal(
        weights, source, "reference."
    )


def test_kept_components_without_start_are_trained_or_rejected(data_directory, tmp_path):
    stages = "network = 'paper'\nkeep = ['adon']\nconfig.channels = 4\n[stages.adon]\n"
    stages += "batch = 1\ncrop = 32\nlearning_rate = 1e-3\nlosses.infrared = 1\nsteps = "
    with pytest.raises(daaf.InputError, match=r"keeps adon .* set start"):
        daaf.train(
            data_directory, out=tmp_path / "run", recipe=write_recipe(tmp_path, stages + "0")
        )
    assert not (tmp_path / "run").exists()
    lines = []
    daaf.train(
        data_directory,
        out=tmp_path / "run",
        recipe=write_recipe(tmp_path, stages + "1"),
        report=lines.append,
    )
    assert lines[0] == "there are no initial weights, so this run also trains adon"
    assert lines[-1].startswith("adon 1/1")


def test_an_initialization_stage_runs_if_its_weights_were_not_loaded(source, tmp_path):
    assert initialize_network(
        load_recipe(write_small_recipe(tmp_path, "paper")), source
    ).skipped_stages == ("reference", "start")
    plain = load_recipe(write_small_recipe(tmp_path, "ablation-no-filgf", "keep = []"))
    assert initialize_network(plain, source).skipped_stages == ("reference",)


def test_an_unknown_or_missing_component_is_named(source, tmp_path):
    with pytest.raises(daaf.InputError, match=r"'adno' in keep; .* of: reference, adon"):
        initialize_network(
            load_recipe(write_small_recipe(tmp_path, "paper", "keep = ['adno']")), source
        )
    bare = save_untrained_network(
        tmp_path, load_recipe(write_small_recipe(tmp_path, "ablation-no-adon", "keep = []"))
    )
    with pytest.raises(daaf.InputError, match="lacks the component adon"):
        initialize_network(load_recipe(write_small_recipe(tmp_path, "ablation-full")), bare)


@pytest.mark.parametrize(
    ("model", "name", "last_recipe"),
    [("fast", "fast", "fast"), ("fine", "fine", "upscale"), ("paper", "paper-cpu", "paper-cpu")],
)
def test_a_shipped_model_selects_its_recipe(model, name, last_recipe):
    shipped_recipe = load_recipe(last_recipe)
    inferred_name, recipe = infer_recipe(resolve_weights_path(model))
    assert (inferred_name, recipe.stages) == (name, load_recipe(name).stages)
    assert (
        initialize_network(recipe, model).network.config
        == build_network(shipped_recipe.network, shipped_recipe.config).config
    )


def test_a_run_selects_its_recipe_and_plain_weights_keep_their_config(
    data_directory, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    recipe = load_recipe(write_recipe(tmp_path, TINY_RECIPES["fast"])).override_stages(steps=1)
    weights = daaf.train(data_directory, out="first", recipe="recipe.toml", steps=1)
    for source in (weights, weights.with_name("checkpoint.safetensors")):
        assert replace(infer_recipe(source)[1], config=recipe.config) == recipe
    tuned = daaf.train(data_directory, start="first")
    assert tuned.parts == ("runs", "fast", "weights.safetensors")
    assert not are_weights_equal(weights, tuned)
    bare = infer_recipe(weights.rename("bare.safetensors"))[1]
    assert bare.stages == load_recipe("fast").stages
    assert bare.config["thermal"]["widths"] == [8, 8]
