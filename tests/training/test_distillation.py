"""The training of `edge`: its scenes, the geometry of its crops, and a short run."""

import numpy as np
import torch
from torch.nn import functional as F

import daaf
from daaf.models.serialization import build_network, load_network, save_network
from daaf.synthetic.conditions import simulate_conditions
from daaf.synthetic.dead_leaves import generate_pair
from daaf.training.tasks.distillation import DistillationTask, interpolate_crop
from daaf.training.teacher_pool import CROPS_PER_SCENE


def test_conditions_are_seeded_and_cover_day_and_night():
    pair = generate_pair(0)
    scenes = [simulate_conditions(pair, (320, 240), np.random.default_rng(n)) for n in range(20)]
    brightness = [rgb.mean() for _, rgb in scenes]
    assert min(brightness) < 30 and max(brightness) > 120
    assert all(thermal.shape == (240, 320) and rgb.dtype == np.uint8 for thermal, rgb in scenes)
    repeated = simulate_conditions(pair, (320, 240), np.random.default_rng(0))
    assert all(map(np.array_equal, repeated, scenes[0], strict=True))


def test_a_crop_and_its_mirror_image_line_up_with_the_thumbnail():
    ramp = (torch.arange(640.0) + 3 * torch.arange(480.0)[:, None])[None, None]
    task = DistillationTask(build_network("edge", {}), {})
    task.training_pool = {
        "planes": ramp[..., 50:114, 100:164].repeat(CROPS_PER_SCENE, 1, 1, 1),
        "origin": torch.tensor([50, 100]).repeat(CROPS_PER_SCENE, 1)[..., None, None],
        "thumbnails": F.avg_pool2d(ramp, 4),
        "sample_size": torch.full((1, 1, 1, 1), 4),
    }
    scenes = task.select_scenes(torch.tensor([0.0, 0.9]), torch.tensor([0.0, 0.9]))
    cells = F.avg_pool2d(scenes["thumbnails"], 4)
    assert not torch.equal(*scenes["planes"])
    for step in (1, 8):
        actual = interpolate_crop(cells, scenes, 64 // step, step)
        assert torch.allclose(actual, F.avg_pool2d(scenes["planes"], step), atol=0.01)


def test_a_short_run_trains_every_part_and_gives_a_model(tmp_path):
    recipe = tmp_path / "recipe.toml"
    stages = (
        f"[stages.{name}]\nbatch = 2\ncrop = 64\nsteps = 2\n"
        for name in ("stripes", "distillation", "refinement")
    )
    recipe.write_text('base = "edge"\n' + "".join(stages))
    start = tmp_path / "start.safetensors"
    save_network(start, build_network("edge", {}))
    path = daaf.train(recipe=recipe, start=start, out=tmp_path / "run", report=lambda line: None)
    before, after = (dict(load_network(file).named_parameters()) for file in (start, path))
    changed = {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])}
    assert changed == {"stripes", "context", "fusion"}
    assert daaf.fuse(*generate_pair(0), model=path, align=False).shape == (384, 512, 3)
