"""Time and peak memory of `daaf report` for a card of generated shots.

    python benchmarks/report.py [SHOT_COUNT]

Each shot is a 320x240 FLIR radiometric JPEG with a 640x480 photo, which is registered by its edges.
"""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

import daaf

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import camera_files

DEFAULT_SHOT_COUNT = 200
SENSOR_SIZE, VISIBLE_SIZE = (320, 240), (640, 480)


def generate_card(directory: Path, shot_count: int) -> None:
    """Write shots that all differ, because a PDF stores equal images once."""
    scene, rng = daaf.day_scene(*VISIBLE_SIZE), np.random.default_rng(0)
    infrared = cv2.resize(scene.clean_infrared, SENSOR_SIZE, interpolation=cv2.INTER_AREA)
    left, _ = scene.rig.project_corners().min(axis=0)
    right, _ = scene.rig.project_corners().max(axis=0)
    offset = (scene.rig.center - np.divide(VISIBLE_SIZE, 2)).round().astype(int).tolist()
    tags = VISIBLE_SIZE[0] / (right - left), *offset
    for index in range(shot_count):
        counts = camera_files.compute_flir_counts(
            0.15 * infrared - 3 + rng.normal(0, 0.08, infrared.shape)
        )
        visible = (scene.visible + rng.normal(0, 2, scene.visible.shape)).clip(0, 255)
        jpeg = camera_files.encode_with_pillow(visible.astype(np.uint8), "JPEG", quality=90)
        (directory / f"FLIR{index + 1:04}.jpg").write_bytes(
            camera_files.build_flir_jpeg(
                counts, jpeg, tags=tags, camera=camera_files.build_flir_camera_record()
            )
        )


def main() -> None:
    shot_count = int(sys.argv[1]) if sys.argv[1:] else DEFAULT_SHOT_COUNT
    with TemporaryDirectory() as directory:
        generate_card(Path(directory), shot_count)
        output = Path(directory, "report.pdf")
        command = "report", directory, "--spot", "160,120", "--box", "40,40,80,60", "-o", output
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "daaf", *command], check=True)
        seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        peak_megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        print(
            f"{shot_count} shots: {seconds:.0f} s, {usage.ru_utime + usage.ru_stime:.0f} s of CPU, "
            f"{peak_megabytes:.0f} MB of memory, a PDF of {output.stat().st_size / 1e6:.0f} MB"
        )


if __name__ == "__main__":
    main()
