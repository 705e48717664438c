"""The cases of the output regression test, and the command that updates their reference images.

    python tests/references/reference_images.py [--amend]

The inputs are generated scenes, stored once so that only the pipeline is under test. The command
adds missing references and replaces those that are out of tolerance. A replacement requires a
raised output revision, so that `--resume` recomputes the files of earlier releases.
"""

import argparse
import hashlib
import json
import sys
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import daaf
from daaf.fuser import OUTPUT_REVISION
from daaf.settings import STYLES

INPUT_DIRECTORY = Path(__file__).with_name("inputs")
REFERENCE_DIRECTORY = Path(__file__).with_name("images")
WIDTH, HEIGHT = 128, 96

# In 8-bit levels. Another CPU rounds a few pixels differently, and a palette amplifies that.
MAX_MEAN_ERROR = 0.02
MAX_PIXEL_ERROR = 2
MAX_PALETTE_PIXEL_ERROR = 8

load_fuser = cache(daaf.Fuser)


@dataclass(frozen=True)
class Case:
    model: str
    style: str
    scene: str
    has_rig: bool
    scale: int = 1  # Enlarges the inputs, for the code paths that only large images take.
    settings: dict = field(default_factory=dict)

    @property
    def name(self):
        parts = [self.model, self.style, self.scene, *["rig"] * self.has_rig, *self.settings]
        return "-".join([*parts, *[f"x{self.scale}"] * (self.scale > 1)])


CASES = [
    *(
        Case(*values)
        for values in product(("fast", "fine", "paper"), STYLES, ("day", "night"), (False, True))
    ),
    *(Case("edge", *values) for values in product(["natural"], ("day", "night"), (False, True))),
    *(Case(model, "natural", "dusk", False) for model in ("fast", "fine", "edge", "paper")),
    *(Case("fast", "natural", scene, False, scale=5) for scene in ("day", "night")),
    *(Case("fast", "natural", scene, True, scale=12) for scene in ("day", "night")),
    Case("fast", "natural", "dusk", False, settings={"thermal": 2, "brighten": 2, "denoise": 0.5}),
    Case("paper", "natural", "night", False, settings={"thermal": 0.5, "brighten": 0.5}),
]


def read_pixels(path):
    with Image.open(path) as image:
        return np.asarray(image)


def resize_exactly(image, size):
    """Bilinear resampling that is bit-exact on every CPU."""
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR_EXACT)


def render_case(case):
    """Fuse the inputs of `case`, and return at most WIDTH x HEIGHT samples of the result."""
    infrared = read_pixels(INPUT_DIRECTORY / f"{case.scene}-infrared.png")
    visible = read_pixels(INPUT_DIRECTORY / f"{case.scene}-visible.png")
    size = WIDTH * case.scale, HEIGHT * case.scale
    visible = resize_exactly(visible, size)
    # Text is left out, because its rasterization depends on the FreeType version.
    settings = {"style": case.style, "scale": False, "marks": False, **case.settings}
    if case.has_rig:
        infrared = infrared[12:84, 16:112]
        matrix = np.array([[1, -0.01, 16.6], [0.01, 1, 11.3], [0, 0, 1]])
        settings["rig"] = daaf.Rig(matrix, (96, 72), (WIDTH, HEIGHT)).resized((96, 72), size)
    else:
        infrared = resize_exactly(infrared, size)
        settings["align"] = False
    fused = load_fuser(case.model).with_settings(**settings)(infrared, visible)
    return fused[:: case.scale, :: case.scale]


def describe_mismatch(case, actual, expected):
    """Return how `actual` is out of tolerance, or None if it matches."""
    if actual.shape != expected.shape:
        return f"expected shape {expected.shape}; got {actual.shape}"
    error = np.abs(actual.astype(int) - expected)
    max_pixel_error = MAX_PIXEL_ERROR if case.style == "natural" else MAX_PALETTE_PIXEL_ERROR
    if error.max() > max_pixel_error or error.mean() > MAX_MEAN_ERROR:
        return f"maximum error {error.max()}, mean error {error.mean():.3f}"
    return None


def compute_manifest(directory, revision):
    """Return the record that binds the reference images in `directory` to `revision`."""
    paths = sorted(directory.glob("*.webp"))
    digests = {path.stem: hashlib.sha256(path.read_bytes()).hexdigest()[:16] for path in paths}
    return {"revision": revision, "digests": digests}


def update_references(cases, directory, revision, amend=False):
    """Write the references that are missing or out of tolerance, and return their names."""
    manifest_path = directory / "manifest.json"
    recorded = {"revision": 0, "digests": {}}
    if manifest_path.exists():
        recorded = json.loads(manifest_path.read_text())
    current_digests = compute_manifest(directory, revision)["digests"]
    updates = {}
    for case in cases:
        actual, path = render_case(case), directory / f"{case.name}.webp"
        is_intact = path.exists() and current_digests[case.name] == recorded["digests"].get(
            case.name
        )
        if not is_intact or describe_mismatch(case, actual, read_pixels(path)):
            updates[case.name] = actual
    replaced = updates.keys() & recorded["digests"].keys()
    if replaced and revision <= recorded["revision"] and not amend:
        sys.exit(
            f"{len(replaced)} outputs changed, such as {min(replaced)}: raise OUTPUT_REVISION in "
            f"fuser.py, or pass --amend if revision {revision} is not released yet"
        )
    directory.mkdir(exist_ok=True)
    for name in current_digests.keys() - {case.name for case in cases}:
        (directory / f"{name}.webp").unlink()
    for name, image in updates.items():
        Image.fromarray(image).save(directory / f"{name}.webp", lossless=True)
    manifest_path.write_text(json.dumps(compute_manifest(directory, revision), indent=1) + "\n")
    return list(updates)


def generate_inputs():
    """Write registered day, night and dusk pairs. Dusk adds noise, JPEG blocks and dead pixels."""
    night, day = daaf.night_scene(WIDTH, HEIGHT), daaf.day_scene(640, 480)
    day_infrared, coverage = daaf.align.warp(day.rig, day.infrared)
    window = np.s_[100:352, 160:496]
    assert coverage[window].min() == 1
    day_infrared, day_visible = (
        cv2.resize(image[window], (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
        for image in (day_infrared, day.visible)
    )
    rng = np.random.default_rng(0)
    dusk_infrared = day_infrared + rng.normal(0, 3, (HEIGHT, 1)) + rng.normal(0, 2, (HEIGHT, WIDTH))
    dusk_infrared.flat[rng.integers(dusk_infrared.size, size=24)] = [0, 255, 170] * 8
    dusk_visible = (0.4 * day_visible + rng.normal(0, 5, day_visible.shape)).clip(0, 255)
    _, jpeg = cv2.imencode(".jpg", dusk_visible.astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 60])
    pairs = {
        "night": (night.infrared, night.visible),
        "day": (day_infrared, day_visible),
        "dusk": (dusk_infrared, cv2.imdecode(jpeg, cv2.IMREAD_COLOR)),
    }
    INPUT_DIRECTORY.mkdir()
    for scene, pair in pairs.items():
        for modality, image in zip(("infrared", "visible"), pair, strict=True):
            pixels = image.round().clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(INPUT_DIRECTORY / f"{scene}-{modality}.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Update the reference images.")
    parser.add_argument("--amend", action="store_true", help="the revision is not released yet")
    amend = parser.parse_args().amend
    if not INPUT_DIRECTORY.exists():
        generate_inputs()
    names = update_references(CASES, REFERENCE_DIRECTORY, OUTPUT_REVISION, amend)
    print(f"wrote {len(names)} of {len(CASES)} reference images")
