"""The optimization step, and its CUDA graph."""

import pytest
import torch
from support.training_runs import TINY_RECIPES, write_recipe

from daaf.training.batches import BatchDataset
from daaf.training.data import PairCollection, find_datasets
from daaf.training.initialization import initialize_network
from daaf.training.recipe import load_recipe
from daaf.training.stages import TASKS, create_task
from daaf.training.step import CAPTURE_WARMUP_STEPS, CudaGraphStep, TrainingStep

RECIPES = TINY_RECIPES | {
    "upscale": 'base = "upscale"\nkeep = []\nstages.upscale = { steps = 3, batch = 1, crop = 128 }'
}
STAGES = [
    ("upscale" if stage_name == "upscale" else name, stage_name)
    for name in TINY_RECIPES
    for stage_name in TASKS[name]
]


def compute_loss_history(step_class, device, recipe, stage_name, data_directory, step_count):
    stage = recipe.stages[stage_name]
    task = create_task(initialize_network(recipe, None).network, recipe, stage_name)
    training_step = step_class(task, stage, torch.device(device))
    data = BatchDataset(task.sampler, PairCollection(find_datasets(data_directory)), stage, (0,))
    return [
        training_step.run_batch(data[step], 1e-4 * step).losses["total"].clone()
        for step in range(step_count)
    ]


@pytest.mark.parametrize(("name", "stage_name"), STAGES)
def test_a_task_reads_no_tensor_value_on_the_host(
    data_directory, tmp_path, monkeypatch, name, stage_name
):
    """A CUDA graph cannot contain such a read, and on the meta device it raises."""
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda *_: False)  # Undefined for "meta".
    recipe = load_recipe(write_recipe(tmp_path, RECIPES[name]))
    task = create_task(initialize_network(recipe, None).network, recipe, stage_name)
    pairs = PairCollection(find_datasets(data_directory))
    batch = BatchDataset(task.sampler, pairs, recipe.stages[stage_name], (0,))[0]
    losses, _ = task.to("meta")({key: tensor.to("meta") for key, tensor in batch.items()})
    assert losses and all(loss.is_meta and loss.ndim == 0 for loss in losses.values())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="requires a CUDA device")
@pytest.mark.parametrize(("name", "stage_name"), STAGES)
def test_a_captured_step_matches_an_eager_one(data_directory, tmp_path, name, stage_name):
    recipe = load_recipe(write_recipe(tmp_path, RECIPES[name]))
    arguments = "cuda", recipe, stage_name, data_directory, CAPTURE_WARMUP_STEPS + 5
    expected = compute_loss_history(TrainingStep, *arguments)
    actual = compute_loss_history(CudaGraphStep, *arguments)
    torch.testing.assert_close(actual, expected, rtol=0.03, atol=0.01)
