"""Latency and memory of `daaf live`: `python benchmarks/live.py [MINUTES]`. Requires Linux.

Two cameras are served on loopback, and the visible one draws a binary timestamp into each frame.
The command records and shows them. The timestamp is decoded from its viewer's stream, so the
latency is end to end. The thermal camera is stopped for three seconds in each minute.
"""

import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from urllib.request import urlopen

import cv2
import numpy as np

from daaf.synthetic.demo import night_scene

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.live_cameras import HttpCamera, RtspCamera

BIT_COUNT = 20
BIT_SIZE = 16  # The side of one bit's square, in pixels.
FRAME_RATE = 25
SCENE = night_scene(BIT_COUNT * BIT_SIZE, 240)


def get_timestamp_ms() -> int:
    return int(time.monotonic() * 1000) % 2**BIT_COUNT


def create_timestamped_frame() -> np.ndarray:
    frame = SCENE.visible.copy()
    bits = get_timestamp_ms() >> np.arange(BIT_COUNT) & 1
    frame[:BIT_SIZE] = 255 * bits.repeat(BIT_SIZE)[:, None]
    return frame


def iter_latencies_ms(viewer_url: str) -> Iterator[int]:
    """Yield the age of each frame that the viewer sends."""
    with urlopen(f"{viewer_url}stream") as response:
        for line in response:
            if line.startswith(b"Content-Length"):
                response.readline()
                jpeg = np.frombuffer(response.read(int(line.split()[1])), np.uint8)
                gray = cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE)
                bits = gray[BIT_SIZE // 2, BIT_SIZE // 2 :: BIT_SIZE] > 160
                yield (get_timestamp_ms() - int(bits @ 2 ** np.arange(BIT_COUNT))) % 2**BIT_COUNT


def read_resident_megabytes(process: subprocess.Popen) -> float:
    page_count = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
    return page_count * os.sysconf("SC_PAGE_SIZE") / 2**20


def restart_every_minute(camera: HttpCamera) -> None:
    while True:
        time.sleep(30)
        camera.stop()
        time.sleep(3)
        camera.start()
        time.sleep(27)


def print_table(process: subprocess.Popen, minute_count: int) -> None:
    latencies = iter_latencies_ms(re.search(r"http://\S+", process.stderr.readline())[0])
    next(latencies)
    start = time.monotonic()
    print("minute  frames/s  median ms  99% ms  memory MB")
    for minute, group in groupby(latencies, lambda _: int(time.monotonic() - start) // 60):
        if minute >= minute_count:
            break
        samples = list(group)
        median, percentile_99 = np.percentile(samples, [50, 99])
        row = f"{minute + 1:6}{len(samples) / 60:10.1f}{median:11.0f}{percentile_99:8.0f}"
        print(f"{row}{read_resident_megabytes(process):11.1f}", flush=True)


def main(minutes: str = "10") -> None:
    os.environ["no_proxy"] = "127.0.0.1"
    infrared = HttpCamera(lambda: SCENE.infrared, FRAME_RATE).start()
    visible = RtspCamera(create_timestamped_frame, FRAME_RATE).start()
    threading.Thread(target=restart_every_minute, args=(infrared,), daemon=True).start()
    command = [sys.executable, "-m", "daaf", "live", infrared.get_url(), visible.get_url()]
    with tempfile.TemporaryDirectory() as directory:
        command += ["-o", f"{directory}/out.mp4", "--show"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                print_table(process, int(minutes))
            finally:
                process.terminate()
            print("reconnections:", process.stderr.read().count("reconnected"))


if __name__ == "__main__":
    main(*sys.argv[1:])
