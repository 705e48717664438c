"""Recipes that train in about a second, and helpers for the training tests."""

import torch
from safetensors.torch import load_file

import daaf
from daaf.io import write_image

TINY_RECIPES = {
    "fast": """base = "fast"
        config.thermal = { widths = [8, 8], depths = [1, 1] }
        config.photo = { widths = [8, 8], depths = [1, 1] }
        stages.stripes = { steps = 3, batch = 2, crop = 48 }
        stages.thermal = { steps = 4, batch = 2, crop = 64 }
        stages.photo = { steps = 3, batch = 2, crop = 64 }""",
    "paper": """base = "paper"
        config = { channels = 4, statistics = 32 }
        stages.reference = { steps = 2, batch = 1, crop = 32 }
        stages.adon = { steps = 3, batch = 1, crop = 32, losses = { perceptual = 0 } }
        stages.start.steps = 0
        stages.filgf = { steps = 4, batch = 1, crop = 32 }""",
}


def write_pairs(infrared_directory, visible_directory, count=3):
    for index in range(count):
        scene = daaf.night_scene(96, 64, index)
        write_image(infrared_directory / f"{index}.png", scene.clean_infrared)
        write_image(visible_directory / f"{index}.jpg", scene.visible)


def write_recipe(directory, text):
    path = directory / "recipe.toml"
    path.write_text(text)
    return str(path)


def are_weights_equal(first_path, second_path, prefix=""):
    """Compare the tensors whose names start with `prefix`, of which there must be some."""
    first, second = load_file(first_path), load_file(second_path)
    names = [name for name in first if name.startswith(prefix)]
    assert names
    return all(torch.equal(first[name], second[name]) for name in names)


def create_interrupter(prefix):
    """Return a `report` callback that interrupts the run at the line that starts with `prefix`."""

    def report_line(line):
        if line.startswith(prefix):
            raise KeyboardInterrupt

    return report_line
