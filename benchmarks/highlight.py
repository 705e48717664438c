"""Recall, false alarms, flicker and run time of the highlight style.

python benchmarks/highlight.py people DIRECTORY    # With ir/, vi/ and people.coco.json.
python benchmarks/highlight.py flicker INFRARED_CLIP VISIBLE_CLIP
python benchmarks/highlight.py speed
"""

import json
import sys
import time
from itertools import pairwise
from pathlib import Path

import av
import cv2
import numpy as np

import daaf
from daaf.core.tiling import crop_window
from daaf.stream import StreamConfig
from daaf.thermography.highlight.config import HighlightConfig
from daaf.thermography.highlight.detection import fill_contours
from daaf.thermography.highlight.renderer import HighlightRenderer

MIN_BOX_COVERAGES = 0.02, 0.05, 0.1, 0.2  # Fractions of a labeled box that outlines enclose.
MATCH_RADIUS = 4  # Pixels by which a target may move between frames.
RUN_COUNT = 9


def measure_people(directory: str) -> None:
    """Print the recall, and the outlined fraction of the pixels outside all labeled boxes."""
    root, fuser = Path(directory), daaf.Fuser(style="highlight", align=False)
    labels = json.loads((root / "people.coco.json").read_text(encoding="utf-8"))
    coverages, pixel_counts = [], np.zeros(3)
    for image in labels["images"]:
        pair = fuser.load_pair(*(root / name / image["file_name"] for name in ("ir", "vi")))
        renderer = fuser.create_renderer(pair)
        assert isinstance(renderer, HighlightRenderer)
        target_mask = fill_contours(renderer.detect_contours(), renderer.extent)
        line_mask = renderer.add_outlines(np.zeros((*target_mask.shape, 3), np.uint8)).any(2)
        # The line, and every area that it separates from the background and that holds a target.
        _, areas = cv2.connectedComponents((~line_mask).view(np.uint8), connectivity=4)
        enclosed_mask = line_mask | np.isin(areas, np.unique(areas[target_mask > 0]))
        is_outside = np.ones_like(line_mask)
        for annotation in labels["annotations"]:
            if annotation["image_id"] == image["id"]:
                x, y, width, height = map(round, annotation["bbox"])
                coverages.append(crop_window(enclosed_mask, (x, y, width, height)).mean())
                crop_window(is_outside, (x, y, width, height))[:] = False
        pixel_counts += [mask[is_outside].sum() for mask in (line_mask, enclosed_mask, is_outside)]
    for minimum in MIN_BOX_COVERAGES:
        count = sum(coverage >= minimum for coverage in coverages)
        print(f"People with at least {minimum:.0%} of the box outlined: {count}/{len(coverages)}")
    line_fraction, enclosed_fraction = pixel_counts[:2] / pixel_counts[2]
    print(f"Outside the boxes: line {line_fraction:.2%}, line and interior {enclosed_fraction:.2%}")


def measure_flicker(infrared_path: str, visible_path: str) -> None:
    """Print how often a target appears or disappears, with and without temporal hysteresis."""
    fuser = daaf.Fuser(style="highlight", align=False)
    for name, config in (
        ("Hysteresis", HighlightConfig()),
        ("No hysteresis", HighlightConfig(hysteresis_ratio=1)),
    ):
        stream, frames = daaf.Stream(fuser, StreamConfig(highlight=config)), []
        with av.open(infrared_path) as infrared_clip, av.open(visible_path) as visible_clip:
            for infrared, visible in zip(
                infrared_clip.decode(video=0), visible_clip.decode(video=0), strict=False
            ):
                stream(infrared.to_ndarray(format="gray"), visible.to_ndarray(format="rgb24"))
                frames.append(np.array([target.box for target in stream.targets]).reshape(-1, 4))
        change_count = sum(count_unmatched(*boxes) for boxes in pairwise(frames))
        target_count = sum(map(len, frames))
        print(
            f"{name}: {target_count / len(frames):.1f} targets per frame; "
            f"{change_count / max(target_count, 1):.1%} appear or disappear per frame"
        )


def count_unmatched(first: np.ndarray, second: np.ndarray) -> int:
    """Count the (N, 4) boxes of either frame that are near no box of the other."""
    starts = np.maximum(first[:, None, :2], second[:, :2])
    stops = np.minimum(first[:, None, :2] + first[:, None, 2:], second[:, :2] + second[:, 2:])
    is_near = (starts - stops < MATCH_RADIUS).all(2)
    return int((~is_near.any(0)).sum() + (~is_near.any(1)).sum())


def measure_speed() -> None:
    """Print the median CPU time of the natural and highlight styles, on one thread."""
    cv2.setNumThreads(1)
    for scene in daaf.night_scene(), daaf.night_scene(1280, 1024), daaf.day_scene(1920, 1080):
        natural = daaf.Fuser(threads=1, rig=scene.rig)
        fusers = natural, natural.with_settings(style="highlight")
        seconds = np.zeros((RUN_COUNT, len(fusers)))
        for run_index, fuser_index in np.ndindex(seconds.shape):
            start = time.process_time()
            fusers[fuser_index](scene.infrared, scene.visible)
            seconds[run_index, fuser_index] = time.process_time() - start
        natural_ms, highlight_ms = 1000 * np.median(seconds, axis=0)
        height, width = scene.visible.shape[:2]
        print(f"{width}x{height}: natural {natural_ms:.1f} ms, highlight {highlight_ms:.1f} ms")


def main() -> None:
    match sys.argv[1:]:
        case ["people", directory]:
            measure_people(directory)
        case ["flicker", infrared_path, visible_path]:
            measure_flicker(infrared_path, visible_path)
        case ["speed"]:
            measure_speed()
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
