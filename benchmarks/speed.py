"""Time and peak memory of each model and command, on generated scenes.

    python benchmarks/speed.py [--rounds N]

Requires Linux and an idle machine.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

# Name: the scene, the visible size, and the thermal size if the images are not registered.
PAIRS = {
    "160x120": ("night", (160, 120), None),
    "640x480": ("night", (640, 480), None),
    "1920x1080": ("night", (1920, 1080), None),
    "8000x6000": ("night", (8000, 6000), None),
    "day rig": ("day", (1920, 1080), (640, 512)),
    "night rig": ("night", (1920, 1080), (640, 512)),
    "12 MP day": ("day", (4000, 3000), (640, 512)),
    "12 MP night": ("night", (4000, 3000), (640, 512)),
}
STILL_NAMES = "160x120", "640x480", "1920x1080", "8000x6000"
CALLS = [
    *product(("edge", "fast"), ["still"], STILL_NAMES),
    *product(("edge", "fast"), ["stream"], ("640x480", "day rig", "night rig")),
    *product(["fine"], ["still"], STILL_NAMES[:3]),
    *product(["paper"], ["still"], STILL_NAMES[:2]),
]
MIN_TIMED_SECONDS = 1.0


def write_pairs(root):
    import cv2

    import daaf
    from daaf.io import write_image

    for name, (scene_name, size, thermal_size) in PAIRS.items():
        scene = getattr(daaf, f"{scene_name}_scene")(*(size if size[1] <= 1080 else (1440, 1080)))
        directory = Path(root, name)
        directory.mkdir(parents=True)
        if thermal_size:
            rig = scene.rig or daaf.Rig.identity(scene.infrared.shape[::-1])
            rig.resized(thermal_size, size).save(directory / "rig.json")
        infrared = cv2.resize(scene.infrared, thermal_size or size, interpolation=cv2.INTER_AREA)
        write_image(directory / "infrared.jpg", infrared)
        write_image(directory / "visible.jpg", cv2.resize(scene.visible, size))


def print_call_duration(model, interface, directory):
    """Run in a process of its own, to isolate its peak memory. A stream pans."""
    import numpy as np

    import daaf
    from daaf.io import read_photo, read_thermal

    infrared = read_thermal(Path(directory, "infrared.jpg")).plane
    visible = read_photo(Path(directory, "visible.jpg")).rgb
    fuser = daaf.Fuser(model, rig=next(Path(directory).glob("rig.json"), None))
    fuse = daaf.Stream(fuser) if interface == "stream" else fuser
    durations = []
    while len(durations) < 2 or sum(durations[1:]) < MIN_TIMED_SECONDS:
        pair = infrared, visible
        if interface == "stream":
            shift = len(durations)
            visible_shift = shift * len(visible) // len(infrared)
            pair = np.roll(infrared, shift, 1), np.roll(visible, visible_shift, 1)
        start = time.perf_counter()
        fuse(*pair)
        durations.append(time.perf_counter() - start)
    print(statistics.median(durations[1:]))


def measure_process(*arguments):
    """Return the seconds that a timed call prints (or else wall time), and peak megabytes."""
    command, start = [sys.executable, *map(str, arguments)], time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {command}")
    seconds = float(output) if "--call" in arguments else time.perf_counter() - start
    return seconds, usage.ru_maxrss / 1024


def print_median(label, round_count, *arguments):
    seconds, megabytes = statistics.median_low(
        measure_process(*arguments) for _ in range(round_count)
    )
    print(f"{label:32}{1000 * seconds:9.1f} ms{megabytes:6.0f} MB", flush=True)


def build_commands(root):
    small, day, night = (
        [root / name / "infrared.jpg", root / name / "visible.jpg"]
        for name in ("640x480", "12 MP day", "12 MP night")
    )
    day += ["--rig", root / "12 MP day/rig.json"]
    night += ["--rig", root / "12 MP night/rig.json"]
    output, graph, tiny = ("--overwrite", "-o"), root / "edge.onnx", root / "160x120/infrared.jpg"
    return {
        "--help": ["--help"],
        "demo": ["demo", *output, root / "demo"],
        "fuse 640x480": ["fuse", *small, *output, root / "small.png"],
        "fuse 640x480 highlight": ["fuse", *small, "--style=highlight", *output, root / "a.png"],
        "fuse 640x480 edge": ["fuse", *small, "--model=edge", *output, root / "a.png"],
        "fuse 12 MP rig to PNG": ["fuse", *day, *output, root / "large.png"],
        "fuse 12 MP rig to JPEG": ["fuse", *day, *output, root / "large.jpg"],
        "fuse 12 MP at night": ["fuse", *night, *output, root / "large.jpg"],
        "fuse 12 MP at night, edge": ["fuse", *night, "--model=edge", *output, root / "large.jpg"],
        "export edge 640x480": ["export", "edge", "--whole", "--size=640x480", *output, graph],
        "export edge 12 MP rig": ["export", "edge", "--whole", *day[2:], *output, graph],
        "restore --upscale 160x120": ["restore", tiny, "--upscale=4", *output, root / "restored"],
        "restore --upscale 640x480": [
            "restore",
            small[0],
            "--upscale=4",
            *output,
            root / "restored",
        ],
        "restore 640x480": ["restore", *small, *output, root / "restored"],
        "measure 640x480": ["measure", small[0], "--input-unit", "C"],
        "layers 640x480": ["layers", small[0], "--input-unit", "C", *output, root / "layers"],
        "score 640x480": ["score", *small, root / "small.png"],
        "info 640x480": ["info", small[0]],
    }


def run_benchmarks(root, round_count):
    measure_process(__file__, "--write-pairs", root)
    for model, interface, name in CALLS:
        label = f"{model} {interface} {name}"
        print_median(label, round_count, __file__, "--call", model, interface, root / name)
    for label, arguments in build_commands(root).items():
        print_median(f"daaf {label}", round_count, "-m", "daaf", *arguments)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--write-pairs", help=argparse.SUPPRESS)
    parser.add_argument("--call", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write_pairs:
        write_pairs(options.write_pairs)
    elif options.call:
        print_call_duration(*options.call)
    else:
        with tempfile.TemporaryDirectory() as temporary_directory:
            run_benchmarks(Path(temporary_directory), options.rounds)
