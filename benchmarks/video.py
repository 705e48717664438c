"""Video speed, memory and temporal stability: `python benchmarks/video.py [IR VI]`.

The clips are generated. If two are given, speed is measured on those. Requires Linux or macOS.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

import av
import numpy as np

from daaf.fuser import Fuser
from daaf.io.video.clips import VideoClip
from daaf.jobs.video import fuse_video
from daaf.stream import Stream
from daaf.synthetic.degradations import degrade_image
from daaf.synthetic.demo import night_scene

FRAME_COUNT = 30
SCENE = night_scene()
RNG = np.random.default_rng(0)
COLUMN_OFFSETS = RNG.normal(0, 8, 640)
PRINT_CHILD_PEAK_RSS = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)

type ImagePair = tuple[np.ndarray, np.ndarray]


def simulate_capture(infrared: np.ndarray) -> ImagePair:
    """Add fixed stripes and new noise to `infrared`, and new noise to the visible image."""
    striped = np.clip(infrared + COLUMN_OFFSETS, 0, 255).astype(np.uint8)
    return (
        degrade_image(striped, RNG, {"gaussian": 10}),
        degrade_image(SCENE.visible, RNG, {"gaussian": 2}),
    )


def generate_moving_object() -> Iterator[ImagePair]:
    """Yield frames in which a warm object, 30 pixels wide, moves 6 pixels per frame."""
    for index in range(FRAME_COUNT):
        infrared = SCENE.clean_infrared.copy()
        infrared[390:470, 300 + 6 * index : 330 + 6 * index] = 210
        yield simulate_capture(infrared)


def fuse_sequence(fuse: Callable[..., np.ndarray], pairs: Iterable[ImagePair]) -> np.ndarray:
    return np.array([fuse(*pair) for pair in pairs], np.int16)


def measure_stability(fuser: Fuser) -> dict[str, float]:
    """Compare `Stream` with frame-by-frame fusion. Differences are in gray levels."""
    static_pairs = [simulate_capture(SCENE.clean_infrared) for _ in range(FRAME_COUNT)]
    stream_flicker, per_frame_flicker = (
        np.abs(np.diff(fuse_sequence(fuse, static_pairs), axis=0)).mean()
        for fuse in (Stream(fuser), fuser)
    )

    # A very hot object enters the left half, and the brightness of the right half is measured.
    hot_pairs = [(7000 + 4 * infrared.astype(np.uint16), rgb) for infrared, rgb in static_pairs]
    for index, (counts, _) in enumerate(hot_pairs[5:]):
        counts[300:420, : min(20 * index, 160)] = 14000
    stream_range, per_frame_range = (
        np.ptp(fuse_sequence(fuse, hot_pairs)[:, :, 320:].mean((1, 2, 3)))
        for fuse in (Stream(fuser), fuser)
    )

    moving_pairs = list(generate_moving_object())
    difference = fuse_sequence(Stream(fuser), moving_pairs) - fuse_sequence(fuser, moving_pairs)
    column_errors = difference[:, 395:465].mean((1, 3))
    trailing_errors = [column_errors[i, 270 + 6 * i : 300 + 6 * i] for i in range(6, FRAME_COUNT)]
    return {
        "flicker_ratio": stream_flicker / per_frame_flicker,
        "brightness_range": stream_range,
        "brightness_range_frame_by_frame": per_frame_range,
        "trail_error": np.abs(np.mean(trailing_errors, axis=0)).max(),
    }


def write_clips(directory: Path, repeat_count: int) -> list[Path]:
    paths = [directory / f"{modality}{repeat_count}.mp4" for modality in ("infrared", "visible")]
    for path, frames in zip(paths, zip(*generate_moving_object(), strict=True), strict=True):
        with av.open(str(path), "w") as output:
            stream = output.add_stream(
                "libx264", 30, {"preset": "ultrafast"}, width=640, height=480
            )
            for pixels in frames * repeat_count:
                pixel_format = "gray" if pixels.ndim == 2 else "rgb24"
                output.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, pixel_format)))
            output.mux(stream.encode())
    return paths


def measure_frame_rates(fuser: Fuser, clip_paths: list[Path], output: Path) -> dict[str, float]:
    infrared_path, visible_path = clip_paths
    frame_pairs = zip(
        VideoClip(infrared_path, is_thermal=True).iter_frames(),
        VideoClip(visible_path, is_thermal=False).iter_frames(),
        strict=False,
    )
    pairs = [(thermal.load(), visible.load()) for thermal, visible in islice(frame_pairs, 60)]
    fuser(*pairs[0])  # Warm-up.
    frame_rates = {}
    for name, fuse in (("in_memory_fps", fuser), ("stream_fps", Stream(fuser))):
        start = time.perf_counter()
        for pair in pairs:
            fuse(*pair)
        frame_rates[name] = len(pairs) / (time.perf_counter() - start)
    start = time.perf_counter()
    frame_count = fuse_video(fuser, infrared_path, visible_path, output).frames
    return frame_rates | {"file_to_file_fps": frame_count / (time.perf_counter() - start)}


def measure_peak_megabytes(clip_paths: list[Path], output: Path) -> float:
    """Run the command from a small launcher, because a child inherits its parent's peak RSS."""
    command = [sys.executable, "-m", "daaf", "fuse", *clip_paths, "-o", output, "--overwrite"]
    peak_rss = int(subprocess.check_output([sys.executable, "-c", PRINT_CHILD_PEAK_RSS, *command]))
    return peak_rss / (2**20 if sys.platform == "darwin" else 2**10)


def main(*input_paths: str) -> None:
    fuser = Fuser()
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        output = directory / "out.mp4"
        short_clips, long_clips = write_clips(directory, 4), write_clips(directory, 40)
        results = measure_frame_rates(fuser, list(map(Path, input_paths)) or short_clips, output)
        results["peak_mb"] = measure_peak_megabytes(short_clips, output)
        results["peak_mb_ten_times_as_long"] = measure_peak_megabytes(long_clips, output)
    results |= measure_stability(fuser)
    print(json.dumps({name: round(float(value), 2) for name, value in results.items()}, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
