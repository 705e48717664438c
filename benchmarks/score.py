"""Time the metrics on a generated scene: python benchmarks/score.py [WIDTH HEIGHT]"""

import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from daaf.evaluation import ALL_METRICS, PAPER_METRICS, score, score_folders
from daaf.io import write_image
from daaf.synthetic.demo import night_scene

DIRECTORY_PAIR_COUNT = 16


def measure_milliseconds(function: Callable[[], object], repeat_count: int = 3) -> float:
    """Return the shortest duration of `repeat_count` calls."""
    return 1000 * min(timeit.repeat(function, number=1, repeat=repeat_count))


def main(width: int = 1280, height: int = 1024) -> None:
    scene = night_scene(width, height)
    visible = cv2.cvtColor(scene.visible, cv2.COLOR_RGB2GRAY)
    images = scene.infrared, visible, np.maximum(scene.infrared, visible)
    groups = {"the paper's six": PAPER_METRICS, "all 17": ALL_METRICS}
    groups |= {name: (name,) for name in (*ALL_METRICS, "heat")}
    print(f"{width}x{height}, ms per image")
    for label, metrics in groups.items():
        print(f"{label:<40}{measure_milliseconds(partial(score, *images, metrics)):8.1f}")

    with tempfile.TemporaryDirectory() as root:
        directories = [Path(root, name) for name in ("ir", "vi", "fused")]
        for directory, image in zip(directories, images, strict=True):
            for index in range(DIRECTORY_PAIR_COUNT):
                write_image(directory / f"{index}.png", image)
        total = measure_milliseconds(partial(score_folders, *directories), repeat_count=1)
    print(f"{'default metrics, directories of PNG':<40}{total / DIRECTORY_PAIR_COUNT:8.1f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
