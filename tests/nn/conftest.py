from pathlib import Path

import cv2
import numpy as np
import pytest

import daaf
from daaf.align.warping import warp
from daaf.synthetic.degradations import (
    add_dead_pixels,
    add_luma_noise,
    apply_degradations,
    compress_jpeg,
)

WIDTH, HEIGHT = 203, 141


@pytest.fixture(scope="session")
def models():
    version_1 = Path(__file__).parents[1] / "compatibility/0.1.0/fast.safetensors"
    return {"fast": "fast", "fine": "fine", "paper": "paper", "version 1": version_1}


@pytest.fixture(scope="session")
def pairs():
    """Registered uint8 pairs of one odd size, for every branch of the pipeline."""
    night, day = daaf.night_scene(WIDTH, HEIGHT), daaf.day_scene(WIDTH, HEIGHT)
    warm_day, rng = warp(day.rig, day.infrared)[0], np.random.default_rng(0)
    severities = {"gaussian": 6, "stripes": 12, "row-stripes": 4, "column-gain": 0.05}
    striped = apply_degradations(night.clean_infrared.astype(np.float32), rng, severities)
    noisy = compress_jpeg(add_luma_noise(day.visible.astype(np.float32) / 4, 5, rng), 30, rng)
    float_pairs = {
        "night": (night.infrared, night.visible),
        "day": (warm_day, day.visible),
        "dusk": (warm_day, 0.6 * day.visible),
        "narrow": (night.clean_infrared // 5 + 90, night.visible),
        "only noise": (rng.normal(120, 1.2, warm_day.shape), day.visible),
        "drift": (np.linspace(100, 106, WIDTH) + rng.normal(0, 0.5, warm_day.shape), day.visible),
        "degraded": (add_dead_pixels(striped, 0.02, rng), noisy),
        "black": (0 * warm_day, 0 * day.visible),
        "flat": (np.full_like(warm_day, 90), np.full_like(day.visible, 255)),
    }
    return {
        name: [image.round().clip(0, 255).astype(np.uint8) for image in pair]
        for name, pair in float_pairs.items()
    }


@pytest.fixture(scope="session")
def sized_pairs(pairs):
    """Sizes below each step's minimum, and one at which statistics are subsampled."""
    sizes = (1, 1), (40, 3), (15, 17), (31, 64), (97, 61), (1000, 45)
    return {
        f"{name} {width}x{height}": [cv2.resize(image, (width, height)) for image in pairs[name]]
        for width, height in sizes
        for name in ("degraded", "narrow")
    }
