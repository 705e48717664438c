"""Extending a run, resuming those of earlier releases, and rejecting a different run."""

import json
import shutil
import zlib
from dataclasses import asdict, replace
from itertools import pairwise

import pytest
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from support.training_runs import (
    TINY_RECIPES,
    are_weights_equal,
    create_interrupter,
    write_pairs,
    write_recipe,
)

import daaf
from daaf.models.serialization import load_network
from daaf.training.checkpoint import (
    CHECKPOINT_FILENAME,
    CheckpointMetadata,
    read_checkpoint_metadata,
)
from daaf.training.recipe import load_recipe
from daaf.training.schedule import PendingStage, compute_learning_rate, list_pending_stages


@pytest.fixture(scope="module")
def runs(data_directory, tmp_path_factory):
    """One run of `paper`: `uninterrupted`, and `interrupted` at step 2 of `adon`."""
    directory = tmp_path_factory.mktemp("runs")
    options = {"recipe": write_recipe(directory, TINY_RECIPES["paper"]), "save_every": 2}
    with pytest.raises(KeyboardInterrupt):
        daaf.train(
            data_directory,
            out=directory / "interrupted",
            report=create_interrupter("adon 3"),
            **options,
        )
    daaf.train(data_directory, out=directory / "uninterrupted", **options)
    return directory


def continue_training(data_directory, run, text=TINY_RECIPES["paper"], **options):
    lines = []
    daaf.train(
        data_directory,
        out=run,
        recipe=write_recipe(run.parent, text),
        report=lines.append,
        **options,
    )
    return lines


def test_an_extended_run_equals_a_run_that_was_always_longer(data_directory, runs, tmp_path):
    shorter = TINY_RECIPES["paper"].replace("steps = 4", "steps = 2")
    run = shutil.copytree(runs / "interrupted", tmp_path / "run")
    continue_training(data_directory, run, shorter)
    assert continue_training(data_directory, run, shorter) == [
        "this run is finished; to extend it, raise its number of steps"
    ]
    assert continue_training(data_directory, run, steps=4)[:4] == [
        "resuming filgf at step 2",
        "reference stays at 2 steps, not 4, as filgf depends on it",
        "adon stays at 3 steps, not 4, as filgf depends on it",
        "filgf now ends at step 4, not 2",
    ]
    assert are_weights_equal(
        run / "weights.safetensors", runs / "uninterrupted/weights.safetensors"
    )


def test_a_paper_run_resumes_with_another_pooling_window(data_directory, runs, tmp_path):
    run = shutil.copytree(runs / "interrupted", tmp_path / "run")
    continue_training(
        data_directory, run, TINY_RECIPES["paper"].replace("statistics = 32", "statistics = 144")
    )
    assert are_weights_equal(
        run / "weights.safetensors", runs / "uninterrupted/weights.safetensors"
    )
    assert load_network(run / "weights.safetensors").config.statistics == 144


def test_every_fast_stage_is_extended_and_an_extension_resumes(data_directory, tmp_path):
    text = TINY_RECIPES["fast"].replace("batch = 2", "batch = 1").replace("steps = 4", "steps = 0")
    continue_training(data_directory, tmp_path / "run", text, steps=1)
    first, interrupted = (shutil.copytree(tmp_path / "run", tmp_path / name) for name in "ab")
    lines = continue_training(data_directory, tmp_path / "run", text, steps=3)
    assert "stripes now ends at step 3, not 1; its learning rate warms up again" in lines[1]
    options = {"recipe": write_recipe(tmp_path, text), "steps": 3, "save_every": 2}
    with pytest.raises(KeyboardInterrupt):
        daaf.train(data_directory, out=interrupted, report=create_interrupter("photo 3"), **options)
    assert read_checkpoint_metadata(interrupted / CHECKPOINT_FILENAME).warmup_start == 1
    extended = daaf.train(data_directory, out=interrupted, **options)
    assert read_checkpoint_metadata(interrupted / CHECKPOINT_FILENAME).completed_steps == {
        "stripes": 3,
        "photo": 3,
    }
    assert are_weights_equal(extended, tmp_path / "run/weights.safetensors")
    for part in ("stripes.", "photo."):
        assert not are_weights_equal(extended, first / "weights.safetensors", part)


@pytest.mark.parametrize(
    ("completed_steps", "warmup_start"), [(100, 0), (250, 0), (900, 900), (1000, 1000)]
)
def test_an_extension_never_raises_the_learning_rate_abruptly(completed_steps, warmup_start):
    old = load_recipe("fast").override_stages(steps=1000)
    old = replace(old, stages={"photo": old.stages["photo"]})
    new = old.override_stages(steps=3000)
    metadata = CheckpointMetadata(
        old, 0, 1, completed_steps={"photo": completed_steps}, current_stage="photo"
    )
    assert list_pending_stages(metadata, new, "fast", print) == [
        PendingStage("photo", completed_steps, warmup_start)
    ]
    rates = [compute_learning_rate(old.stages["photo"], completed_steps - 1)]
    rates += [
        compute_learning_rate(new.stages["photo"], step, warmup_start)
        for step in range(completed_steps, 3000)
    ]
    peak = old.stages["photo"].learning_rate
    assert max(b - a for a, b in pairwise(rates)) < peak / 100
    assert max(rates) > peak / 2 and rates[-1] < peak / 100


@pytest.mark.parametrize(
    ("text", "change"),
    [
        (f"seed = 3\n{TINY_RECIPES['paper']}", "seed changed from 0 to 3"),
        (
            TINY_RECIPES["paper"].replace("channels = 4", "channels = 8"),
            "config.channels .* from 4 to 8",
        ),
        (
            TINY_RECIPES["paper"].replace("4, batch = 1", "4, batch = 2"),
            "stages.filgf.batch .* 1 to 2",
        ),
        (TINY_RECIPES["fast"], 'network changed from "paper" to "fast"'),
    ],
    ids=["seed", "config", "stage", "network"],
)
def test_a_changed_recipe_setting_is_named(data_directory, runs, tmp_path, text, change):
    with pytest.raises(daaf.InputError, match=f"other data: {change}; resume"):
        continue_training(
            data_directory, shutil.copytree(runs / "interrupted", tmp_path / "run"), text
        )


def test_a_change_of_the_data_is_named(runs, tmp_path):
    run, data_directory = shutil.copytree(runs / "interrupted", tmp_path / "run"), tmp_path / "data"
    write_pairs(data_directory / "ir", data_directory / "vi", count=4)
    with pytest.raises(daaf.InputError, match="the data changed from 2 training pairs to 3"):
        continue_training(data_directory, run)
    for path in data_directory.glob("*/0.*"):
        path.unlink()
    with pytest.raises(daaf.InputError, match="the training pairs have other names"):
        continue_training(data_directory, run)


def write_legacy_run(runs, directory, old_recipe=None, **header_entries):
    """`interrupted`, with the header that earlier releases wrote: the recipe is a `repr`."""
    with safe_open(runs / "interrupted" / CHECKPOINT_FILENAME, "pt") as file:
        config = json.loads(file.metadata()["daaf"])["config"]
    recipe = old_recipe or load_recipe(runs / "recipe.toml")
    table = {key: asdict(recipe)[key] for key in ("network", "stages", "config", "seed")}
    run = f"{table} {zlib.crc32(ascii(['0.png', '2.png']).encode())}"
    header = {"format_version": 1, "network": "paper", "run": run, "stage": "adon", "step": 2}
    (directory / "run").mkdir()
    metadata = {"daaf": json.dumps(header | {"config": config} | header_entries)}
    save_file(
        load_file(runs / "interrupted" / CHECKPOINT_FILENAME),
        directory / "run" / CHECKPOINT_FILENAME,
        metadata,
    )
    return directory / "run"


@pytest.mark.parametrize(
    "header_entries", [{}, {"format_version": 2, "start": None}], ids=["1", "2"]
)
def test_a_legacy_checkpoint_resumes_with_other_step_counts(
    data_directory, runs, tmp_path, header_entries
):
    old = load_recipe(runs / "recipe.toml")
    stages = {"reference": replace(old.stages["reference"], steps=800)}
    stages["adon"] = replace(old.stages["adon"], steps=2)
    run = write_legacy_run(
        runs, tmp_path, replace(old, stages=old.stages | stages), **header_entries
    )
    assert continue_training(data_directory, run)[:3] == [
        "resuming adon at step 2",
        "reference is finished: it has completed 800 steps of 2",
        "adon now ends at step 3, not 2",
    ]
    assert are_weights_equal(
        run / "weights.safetensors", runs / "uninterrupted/weights.safetensors"
    )


def test_a_legacy_checkpoint_resumes_with_other_reference_settings(data_directory, runs, tmp_path):
    old = load_recipe(runs / "recipe.toml")
    reference = replace(old.stages["reference"], learning_rate=0.5)
    run = write_legacy_run(
        runs, tmp_path, replace(old, stages=old.stages | {"reference": reference})
    )
    assert (
        "is not retrained, although stages.reference.learning_rate"
        in continue_training(data_directory, run)[1]
    )
    assert are_weights_equal(
        run / "weights.safetensors", runs / "uninterrupted/weights.safetensors"
    )


def test_a_legacy_fine_tuning_run_still_skips_its_initialization_stages(runs, tmp_path):
    run = write_legacy_run(runs, tmp_path, format_version=2, start="a digest")
    metadata = read_checkpoint_metadata(run / CHECKPOINT_FILENAME)
    stages = list_pending_stages(metadata, load_recipe("paper"), "paper", print)
    assert stages == [PendingStage("adon", 2), PendingStage("filgf", 0)]


def test_a_version_1_run_of_fast_is_rejected_with_the_upgrade_step(data_directory, runs, tmp_path):
    run = write_legacy_run(runs, tmp_path, load_recipe("fast"), network="fast", stage="fusion")
    with pytest.raises(daaf.InputError, match=r"version 1 network.* start set to fast"):
        continue_training(data_directory, run, TINY_RECIPES["fast"])


def test_a_header_is_never_evaluated(data_directory, runs, tmp_path):
    marker = tmp_path / "marker"
    run = write_legacy_run(runs, tmp_path, run=f"open({str(marker)!r}, 'w') 1")
    with pytest.raises(daaf.ModelError, match="metadata cannot be parsed"):
        continue_training(data_directory, run)
    assert not marker.exists()
