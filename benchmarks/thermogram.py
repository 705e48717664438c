"""Run time of the thermogram and natural styles, from arrays to an array, with a known rig."""

import sys
import time
from dataclasses import replace
from statistics import median

import cv2

import daaf

SIZES = (640, 480), (1920, 1080), (4000, 3000)
RUN_COUNT = 9


def main() -> None:
    threads = int(sys.argv[1]) if sys.argv[1:] else None
    print("| Visible | Thermal | Natural, ms | Thermogram, ms | Ratio |\n|---|---|---|---|---|")
    scenes = [daaf.night_scene(), *(daaf.day_scene(*size) for size in SIZES)]
    drone_scene, sensor_size = scenes[-1], (640, 480)
    infrared = cv2.resize(drone_scene.infrared, sensor_size, interpolation=cv2.INTER_AREA)
    scenes.append(
        replace(drone_scene, infrared=infrared, rig=drone_scene.rig.resized(sensor_size, SIZES[-1]))
    )
    for scene in scenes:
        natural = daaf.Fuser(threads=threads, rig=scene.rig)
        fusers = natural, natural.with_settings(style="thermogram", input_unit="0.2C-5")
        seconds: list[list[float]] = [[], []]
        for _ in range(
            RUN_COUNT
        ):  # Interleaved, so that background load affects both styles alike.
            for fuser, durations in zip(fusers, seconds, strict=True):
                start = time.perf_counter()
                fuser(scene.infrared, scene.visible)
                durations.append(time.perf_counter() - start)
        natural_ms, thermogram_ms = (1000 * median(durations) for durations in seconds)
        visible_size, thermal_size = (
            f"{v.shape[1]}x{len(v)}" for v in (scene.visible, scene.infrared)
        )
        print(
            f"| {visible_size} | {thermal_size} | {natural_ms:.0f} | {thermogram_ms:.0f} | "
            f"{thermogram_ms / natural_ms:.2f} |"
        )


if __name__ == "__main__":
    main()
