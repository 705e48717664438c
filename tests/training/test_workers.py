"""Batches that worker processes prepare."""

import multiprocessing
import pickle
import shutil

import numpy as np
import pytest
from support.training_runs import TINY_RECIPES, are_weights_equal, write_recipe
from torch import nn

import daaf
from daaf.io import write_image
from daaf.models.architectures.custom import CustomNetwork, CustomNetworkConfig
from daaf.models.serialization import build_network
from daaf.training.data import PairCollection, find_datasets
from daaf.training.recipe import load_recipe
from daaf.training.stages import TASKS
from daaf.training.tasks import paper_losses
from daaf.training.tasks.custom import CustomNetworkTask

STAGES = [(architecture_id, stage) for architecture_id, tasks in TASKS.items() for stage in tasks]


@pytest.fixture
def spawn_start_method():
    previous_method = multiprocessing.get_start_method(allow_none=True)
    multiprocessing.set_start_method("spawn", force=True)
    yield
    multiprocessing.set_start_method(previous_method, force=True)


def test_a_spawned_worker_reproduces_the_run(data_directory, tmp_path, spawn_start_method):
    text = TINY_RECIPES["paper"].replace("steps = 2", "steps = 0").replace("steps = 4", "steps = 0")
    path = write_recipe(tmp_path, text)
    single_process = daaf.train(data_directory, out=tmp_path / "single_process", recipe=path)
    assert are_weights_equal(
        single_process,
        daaf.train(data_directory, out=tmp_path / "with_worker", recipe=path, workers=1),
    )


@pytest.mark.parametrize(("architecture_id", "stage"), [*STAGES, ("own", "any")])
def test_a_sampler_is_pickled_without_its_task(data_directory, monkeypatch, architecture_id, stage):
    monkeypatch.setattr(paper_losses, "load_vgg16_features", nn.Identity)
    if architecture_id == "own":
        task = CustomNetworkTask(CustomNetwork(CustomNetworkConfig("a:b", {}), nn.PReLU), {})
    else:
        config = load_recipe("upscale").config if stage == "upscale" else {}
        task = TASKS[architecture_id][stage](
            build_network(architecture_id, config), {"perceptual": 1}
        )
    task.unpicklable = lambda: None
    pickled = pickle.dumps(task.sampler)
    assert len(pickled) < 100_000
    first, second = (
        sampler(PairCollection(find_datasets(data_directory)), np.random.default_rng(0), 64)
        for sampler in (task.sampler, pickle.loads(pickled))
    )
    assert first and all(np.array_equal(first[name], second[name]) for name in first)


def test_an_error_in_a_worker_keeps_its_one_line_message(data_directory, tmp_path):
    invalid_directory = shutil.copytree(data_directory, tmp_path / "data")
    for name in ("0.png", "2.png"):
        write_image(invalid_directory / "ir" / name, np.zeros((40, 40), np.uint8))
    with pytest.raises(daaf.InputError, match=r"\A[^\n]*differ in size[^\n]*\Z"):
        daaf.train(
            invalid_directory,
            out=tmp_path / "run",
            recipe=write_recipe(tmp_path, TINY_RECIPES["fast"]),
            workers=1,
        )
