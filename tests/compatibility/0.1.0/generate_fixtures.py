"""The script that wrote this directory. It runs only on release 0.1.0.

PYTHONPATH=SOURCE_OF_0.1.0/src python generate_fixtures.py OUTPUT_DIRECTORY
"""

import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

import daaf
from daaf.io import write_image

# For each network: its recipe, and the report line at which the run is interrupted.
RUNS = {
    "fast": (
        """base = "fast"
        config = { widths = [8, 8], depths = [1, 1] }
        stages.stripes = { steps = 60, batch = 2, crop = 64 }
        stages.fusion = { steps = 300, batch = 2, crop = 64 }""",
        "fusion 240/",
    ),
    "paper": (
        """base = "paper-cpu"
        config = { channels = 4, repeats = 1, statistics = 32 }
        stages.reference = { steps = 60, batch = 1, crop = 32 }
        stages.adon = { steps = 600, batch = 1, crop = 32, losses = { perceptual = 0 } }
        stages.start = { steps = 60, batch = 1, crop = 32 }
        stages.filgf = { steps = 180, batch = 1, crop = 32 }""",
        "filgf 120/",
    ),
}
DEGRADATIONS = {
    "paper-mix": [],
    "infrared": [
        "misregistration", "low-resolution", "column-gain", "stripes", "row-stripes", "banding",
        "streaks", "gaussian", "dead-pixels=0.01",
    ],
    "visible": ["haze", "over-exposure", "grain", "colour-noise", "jpeg"],
}  # fmt: skip


def generate_blobs(seed, gamma):
    """Return a 96x72 image of smooth blobs at two scales that spans 0..255."""
    rng = np.random.default_rng(seed)
    plane = sum(
        cv2.resize(
            rng.standard_normal((rows, rows * 4 // 3)), (96, 72), None, 0, 0, cv2.INTER_CUBIC
        )
        / divisor
        for rows, divisor in ((3, 1), (9, 2))
    )
    low, high = np.percentile(plane, [2, 98])
    return (255 * ((plane - low) / (high - low)).clip(0, 1) ** gamma).round().astype(np.uint8)


def train_until_interrupted(data_directory, run, recipe_text, last_line):
    def interrupt_training(line):
        if line.startswith(last_line):
            raise KeyboardInterrupt

    recipe = run.with_suffix(".toml")
    recipe.write_text(recipe_text)
    with suppress(KeyboardInterrupt):
        daaf.train(
            data_directory, out=run, recipe=str(recipe), save_every=60, report=interrupt_training
        )
    return run / "checkpoint.safetensors"


def generate_fixtures(output_directory, temporary_directory):
    pair = output_directory / "pair/infrared.png", output_directory / "pair/visible.png"
    write_image(pair[0], generate_blobs(1, 1))
    write_image(pair[1], generate_blobs(2, 1.5))
    for seed in range(4):
        scene = daaf.night_scene(128, 96, seed)
        write_image(temporary_directory / f"data/ir/{seed}.png", scene.clean_infrared)
        write_image(temporary_directory / f"data/vi/{seed}.png", scene.visible)

    for architecture, run in RUNS.items():
        model = output_directory / f"{architecture}.safetensors"
        shutil.copy(
            train_until_interrupted(
                temporary_directory / "data", temporary_directory / architecture, *run
            ),
            model,
        )
        restored = daaf.restore(*pair, model=model)
        write_image(
            output_directory / f"expected/{architecture}-fused.png",
            daaf.fuse(*pair, model=model)[..., 1],
        )
        write_image(output_directory / f"expected/{architecture}-infrared.png", restored.infrared)
        write_image(
            output_directory / f"expected/{architecture}-visible.png", restored.visible[..., 1]
        )
    daaf.export(output_directory / "fast.safetensors", output_directory / "exported")

    rig = daaf.Rig.identity((96, 72)).resized((96, 72), (320, 240))
    rig.nudged(x=21, y=-13, scale=0.6, degrees=4).save(output_directory / "rig.json")

    for name, degradations in DEGRADATIONS.items():
        daaf.degrade_folder(
            output_directory / "pair", output_directory / "degraded" / name, degradations, seed=7
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        generate_fixtures(Path(sys.argv[1]), Path(temporary_directory))
