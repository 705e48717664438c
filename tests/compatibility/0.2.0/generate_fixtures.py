"""The script that wrote this directory. It runs only on release 0.2.0 (commit edee048).

PYTHONPATH=SOURCE_OF_0.2.0/src python generate_fixtures.py
"""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np

import daaf
from daaf.align import warp
from daaf.io import write_image

FIXTURES = Path(__file__).parent


def train_until_interrupted(data_directory, run_directory):
    """Return a checkpoint that is two steps before the end of the last stage."""

    def interrupt_training(line):
        if line.startswith("photo 22/"):  # Reported before that step's checkpoint is saved.
            raise KeyboardInterrupt

    recipe = FIXTURES / "recipe.toml"
    with suppress(KeyboardInterrupt):
        daaf.train(
            data_directory,
            out=run_directory,
            recipe=recipe,
            save_every=20,
            report=interrupt_training,
        )
    return run_directory / "checkpoint.safetensors"


def generate_fixtures(temporary_directory):
    assert daaf.__version__ == "0.2.0"
    scene = daaf.night_scene(96, 72)
    noise = np.random.default_rng(0).normal(0, 8, scene.visible.shape)
    visible = (2.0 * scene.visible + 20 + noise).round().clip(0, 255).astype(np.uint8)
    for name, image in {"ir": scene.infrared, "vi": visible}.items():
        write_image(FIXTURES / f"pair/{name}.png", image)
        for stem in "ab":
            write_image(temporary_directory / f"data/{name}/{stem}.png", image)

    checkpoint = FIXTURES / "checkpoint.safetensors"
    run_directory = temporary_directory / "run"
    shutil.copy(train_until_interrupted(temporary_directory / "data", run_directory), checkpoint)
    restored = daaf.restore(scene.infrared, visible, model=checkpoint, brighten=0)
    write_image(FIXTURES / "expected/infrared.png", restored.infrared)
    write_image(FIXTURES / "expected/visible.png", restored.visible)
    daaf.export(checkpoint, FIXTURES / "exported")
    daaf.export(checkpoint, FIXTURES / "whole.onnx", whole=True)

    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    session = onnxruntime.InferenceSession(FIXTURES / "whole.onnx")
    [fused] = session.run(["fused"], {"infrared": scene.infrared, "visible": visible})
    write_image(FIXTURES / "expected/whole.png", fused)

    rig = daaf.Rig.identity((96, 72)).resized((96, 72), (160, 120))
    rig = rig.nudged(x=9, y=-5, scale=0.8, degrees=4).with_lens(-0.08)
    rig.save(FIXTURES / "rig.json")
    warped = warp(rig, scene.infrared)[0]
    write_image(FIXTURES / "expected/warped.png", warped.round().clip(0, 255).astype(np.uint8))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        generate_fixtures(Path(directory))
