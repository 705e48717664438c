"""The time that super-resolution adds to a frame; with --figure, the manual's comparison image."""

import argparse
import time
import warnings
from pathlib import Path
from statistics import median

import cv2
import numpy as np

import daaf
from daaf.core.contact_sheet import build_captioned_row
from daaf.io import write_image

SENSOR_SIZES = (80, 60), (160, 120), (256, 192), (640, 512)
RUN_COUNT = 21


def simulate_frame(size: tuple[int, int]) -> np.ndarray:
    """Return the demo's night scene as a sensor of `size` sees it, with lens blur and noise."""
    scene = daaf.night_scene(4 * size[0], 4 * size[1]).clean_infrared.astype(np.float32)
    frame = cv2.resize(cv2.GaussianBlur(scene, (0, 0), 1), size, interpolation=cv2.INTER_AREA)
    return frame + np.random.default_rng(0).normal(0, 1, frame.shape).astype(np.float32)


def print_timings(fusers: list[daaf.Fuser]) -> None:
    print("| Sensor | Interpolated, ms | Super-resolved, ms | Added, ms |\n|---|---|---|---|")
    for width, height in SENSOR_SIZES:
        frame, seconds = simulate_frame((width, height)), [list[float]() for _ in fusers]
        visible_size = 3 * width, 3 * height
        visible = np.zeros((*visible_size[::-1], 3), np.uint8)
        rig = daaf.Rig.identity((width, height)).resized((width, height), visible_size)
        for _ in range(RUN_COUNT):  # Interleaved, so that background load affects both alike.
            for fuser, durations in zip(fusers, seconds, strict=True):
                start = time.perf_counter()
                fuser.with_settings(rig=rig)(frame, visible)
                durations.append(time.perf_counter() - start)
        before, after = (1000 * median(durations) for durations in seconds)
        print(f"| {width}x{height} | {before:.0f} | {after:.0f} | {after - before:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--figure", type=Path, help="The image file to write.")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", daaf.NoDegreesWarning)
    fuser = daaf.Fuser(threads=arguments.threads, style="thermogram", scale=False, marks=False)
    fusers = [fuser.with_settings(super_resolution=False), fuser]
    if arguments.figure:
        frame, captions = simulate_frame((128, 96)), ("Interpolated", "Super-resolved")
        images = {caption: fuser(frame) for caption, fuser in zip(captions, fusers, strict=True)}
        write_image(arguments.figure, build_captioned_row(images, height=480))
    else:
        print_timings(fusers)


if __name__ == "__main__":
    main()
