"""Measure the accuracy and speed of registration.

    python benchmarks/align.py [IR_DIRECTORY VI_DIRECTORY]

The directories hold registered pairs; the default is generated night scenes. Each infrared image
is cropped to a field of view 1.2 to 1.8 times narrower, shifted, rotated by up to 2 degrees and
resized to a width of 320 pixels. Every second one also gets noise and stripes. Then each full
pair goes through the check of equal sizes, both unchanged and shifted.
"""

import sys
import time
from collections import Counter

import cv2
import numpy as np

from daaf.align import Rig, choose_rig, find_rig
from daaf.align.geometry import build_similarity
from daaf.align.preprocessing import scale_size
from daaf.core.geometry import get_image_size
from daaf.errors import AlignmentError
from daaf.io import Photo, Thermal, pair_folders, read_gray, read_photo
from daaf.synthetic.degradations import degrade_image, sample_paper_severities
from daaf.synthetic.demo import night_scene

MAX_CORRECT_ERROR, MAX_APPROXIMATE_ERROR = 3, 10  # Mean corner error in visible pixels.
INFRARED_WIDTH = 320
LARGE_VISIBLE_WIDTH = 3840
SHIFT_PIXELS = 30
OUTCOMES = "correct", "approximate", "wrong", "rejected"


def load_registered_pairs():
    if len(sys.argv) == 3:
        pairs = pair_folders(*sys.argv[1:]).pairs
        return ((read_gray(pair.infrared), read_photo(pair.visible).rgb) for pair in pairs)
    scenes = (night_scene(seed=seed) for seed in range(8))
    return ((scene.clean_infrared, scene.visible) for scene in scenes)


def misalign_infrared(infrared, rng):
    """Return a random crop of a registered infrared image, and its ground truth rig."""
    full_size = get_image_size(infrared)
    size = scale_size(full_size, INFRARED_WIDTH / full_size[0])
    fov_ratio = 1 / rng.uniform(1.2, 1.8)
    center = np.array(full_size) * (0.5 + (1 - fov_ratio) * rng.uniform(-0.25, 0.25, 2))
    scale = fov_ratio * full_size[0] / INFRARED_WIDTH
    matrix = build_similarity(size, center, scale, rng.uniform(-2, 2))
    crop = cv2.warpAffine(infrared, matrix[:2], size, flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)
    return crop, Rig(matrix, size, full_size)


def time_search(infrared, visible):
    """Return the estimated rig, or None if it was rejected, and the elapsed seconds."""
    start_time = time.perf_counter()
    try:
        rig = find_rig(infrared, visible)
    except AlignmentError:
        rig = None
    return rig, time.perf_counter() - start_time


def time_validation(infrared, visible):
    """Return whether the check of equal sizes realigns the pair, and the elapsed seconds."""
    start_time = time.perf_counter()
    rig = choose_rig(Thermal(infrared), Photo(visible))
    return rig is not None, time.perf_counter() - start_time


def classify_estimate(estimate, ground_truth):
    if estimate is None:
        return "rejected"
    error = np.linalg.norm(estimate.project_corners() - ground_truth.project_corners(), axis=1)
    if error.mean() <= MAX_CORRECT_ERROR:
        return "correct"
    return "approximate" if error.mean() <= MAX_APPROXIMATE_ERROR else "wrong"


def benchmark_search():
    rng, outcome_counts, durations = np.random.default_rng(0), Counter(), []
    for index, (infrared, visible) in enumerate(load_registered_pairs()):
        crop, ground_truth = misalign_infrared(infrared, rng)
        if index % 2:
            crop = degrade_image(crop, rng, sample_paper_severities(rng))
        estimate, duration = time_search(crop, visible)
        outcome_counts[classify_estimate(estimate, ground_truth)] += 1
        durations.append(duration)
    print(", ".join(f"{outcome_counts[outcome]} {outcome}" for outcome in OUTCOMES))
    print(f"per pair: median {np.median(durations):.2f} s, maximum {max(durations):.2f} s")
    large_size = scale_size(get_image_size(visible), LARGE_VISIBLE_WIDTH / visible.shape[1])
    large_duration = time_search(crop, cv2.resize(visible, large_size))[1]
    print(f"visible image {LARGE_VISIBLE_WIDTH} pixels wide: {large_duration:.2f} s")
    print(f"unrelated visible image: {time_search(crop, visible[::-1])[1]:.2f} s")


def benchmark_validation():
    unchanged_results, shifted_results = [], []
    for infrared, visible in load_registered_pairs():
        shifted = np.pad(infrared, ((0, 0), (SHIFT_PIXELS, 0)), "reflect")[:, :-SHIFT_PIXELS]
        unchanged_results.append(time_validation(infrared, visible))
        shifted_results.append(time_validation(shifted, visible))
    for label, results in (("unchanged", unchanged_results), ("shifted", shifted_results)):
        is_realigned, durations = np.transpose(results)
        median_ms = 1000 * np.median(durations)
        print(f"{label} pairs: {is_realigned.sum():.0f} realigned, median {median_ms:.1f} ms")


if __name__ == "__main__":
    benchmark_search()
    benchmark_validation()
