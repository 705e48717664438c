"""Measures the throughput of a directory job, and the time of each stage for one pair.

    python benchmarks/directories.py [IR_DIRECTORY VI_DIRECTORY]

Without arguments, it fuses 200 generated 640x480 JPEG pairs.
"""

import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from daaf.fuser import Fuser
from daaf.io import pair_folders, write_image
from daaf.jobs.folders import fuse_folders
from daaf.synthetic.demo import night_scene

GENERATED_PAIR_COUNT = 200
PROFILED_PAIR_COUNT = 20


def generate_pairs(root: Path) -> list[Path]:
    """Write the generated pairs, and return the infrared and visible directories."""
    scene = night_scene()
    for index in range(GENERATED_PAIR_COUNT):
        write_image(root / "ir" / f"{index}.jpg", scene.infrared)
        write_image(root / "vi" / f"{index}.jpg", scene.visible)
    return [root / "ir", root / "vi"]


def time_call(function, *args, **kwargs):
    """Return the result of the call, and its duration in seconds."""
    start = time.perf_counter()
    return function(*args, **kwargs), time.perf_counter() - start


def print_throughput(directories: list[Path], output_directory: Path) -> None:
    for label, options in (("png", {}), ("jpg", {"format": "jpg"}), ("resume", {"resume": True})):
        report, seconds = time_call(fuse_folders, *directories, output_directory, **options)
        pair_count = len(report.written) + len(report.skipped)
        print(f"{label:8}{pair_count / seconds:8.1f} pairs per second")


def print_stage_times(directories: list[Path], output: Path) -> None:
    fuser, durations = Fuser(threads=1), []
    for paths in pair_folders(*directories).pairs[:PROFILED_PAIR_COUNT]:
        pair, read_seconds = time_call(fuser.load_pair, paths.infrared, paths.visible)
        result, fuse_seconds = time_call(fuser.render_pair, pair)
        _, write_seconds = time_call(write_image, output, result.rgb)
        durations.append({"read": read_seconds, "fuse": fuse_seconds, "write": write_seconds})
    for stage in durations[0]:
        milliseconds = 1000 * median(duration[stage] for duration in durations)
        print(f"{stage:8}{milliseconds:8.1f} ms per pair, median")


def main() -> None:
    with TemporaryDirectory() as temporary_directory:
        root = Path(temporary_directory)
        directories = list(map(Path, sys.argv[1:3])) or generate_pairs(root)
        print_throughput(directories, root / "out")
        print_stage_times(directories, root / "single.png")


if __name__ == "__main__":
    main()
