"""What each shortcut of the execution plan saves, and how far it changes the output.

    python benchmarks/execution_plan.py INFRARED VISIBLE

Takes a noiseless daylight pair from a thermal camera and a 1080p one. Shortcuts for oversampled
images are timed with the visible image enlarged to 4000 pixels. A shortcut stays only if it saves
a tenth of the time, and changes the output by less than one level on average.
"""

import statistics
import sys
import time
from dataclasses import replace

import cv2
import numpy as np

import daaf
from daaf.io import read_pair

# Name: the config that turns it off, and whether it needs the enlarged image.
SHORTCUTS = {
    "skip the visible denoiser": ({"visible_skip_rms": 0}, False),
    "skip the thermal denoiser": ({"thermal_skip_rms": 0}, False),
    "warp to the half-size grid": ({"half_grid_min_scale": np.inf}, False),
    "fuse only the footprint": ({"restrict_to_footprint": False}, False),
    "composite at half size": ({"half_size_min_scale": np.inf}, True),
}
ROUND_COUNT = 11


def measure_duration(fuser, pair):
    start = time.perf_counter()
    fuser(*pair)
    return time.perf_counter() - start


def main(infrared_path, visible_path):
    thermal, visible = read_pair(infrared_path, visible_path)
    rig = daaf.find_rig(thermal, visible)
    enlarged = cv2.resize(visible.rgb, None, fx=(scale := 4000 / visible.rgb.shape[1]), fy=scale)
    enlarged_rig = rig.resized(rig.infrared_size, enlarged.shape[1::-1])
    for name, (disabled, is_enlarged) in SHORTCUTS.items():
        pair = thermal, enlarged if is_enlarged else visible.rgb
        fuser = daaf.Fuser(rig=enlarged_rig if is_enlarged else rig)
        reference = fuser.with_settings()
        reference.execution_config = replace(fuser.execution_config, **disabled)
        change = cv2.absdiff(fuser(*pair), reference(*pair)).mean()
        ratio = statistics.median(
            measure_duration(fuser, pair) / measure_duration(reference, pair)
            for _ in range(ROUND_COUNT)
        )
        print(f"{name:32}saves {1 - ratio:4.0%}, changes {change:.2f} levels", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
