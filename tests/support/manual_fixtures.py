"""The small generated files and the variables that the manual's examples use."""

import re
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import tifffile
from support import camera_files
from support.camera_files import encode_with_pillow
from support.video_files import write_clip

import daaf

WIDTH, HEIGHT = 192, 144  # Large enough for the registration search.


@cache
def _get_scene():
    return daaf.night_scene(WIDTH, HEIGHT)


def _encode_files():
    """Return each file's bytes, with the space-separated paths to write them to."""
    infrared, visible = _get_scene().clean_infrared, _get_scene().visible
    counts = 14000 + 8 * infrared.astype(np.uint16)
    jpeg = encode_with_pillow(visible, "JPEG", quality=95)
    flir_counts = camera_files.compute_flir_counts(5 + infrared / 5)
    flir = camera_files.build_flir_jpeg(
        flir_counts, jpeg, tags=(1.0, 0, 0), camera=camera_files.build_flir_camera_record()
    )
    dji = camera_files.build_dji_jpeg(counts)
    fused, gray = (
        encode_with_pillow(daaf.fuse(infrared, visible), "PNG"),
        encode_with_pillow(infrared, "PNG"),
    )
    recording = b"".join(
        camera_files.build_flir_frame(flir_counts, 500 * n, rate=2) for n in range(2)
    )
    drone_stem = "DCIM/100MEDIA/DJI_0007"
    return [
        (gray, "thermal.png ir.png infrared.png ir/1.png thermal-frames/1.png"),
        (
            encode_with_pillow(visible, "PNG"),
            "vi.png visible.png photo.png vi/1.png visible-frames/1.png",
        ),
        (jpeg, f"photo.jpg photos/1.jpg DJI_0007_W.JPG {drone_stem}_W.JPG"),
        (dji, f"DJI_0007_T.JPG {drone_stem}_T.JPG"),
        (flir, "FLIR0001.jpg FLIR0042.jpg survey/FLIR0001.jpg"),
        (camera_files.encode_tiff(28500 + 16 * infrared.astype(np.uint16)), "lepton.tif"),
        (camera_files.encode_tiff(5 + infrared.astype(np.float32) / 5), "celsius.tif"),
        (camera_files.encode_tiff(counts), "thermal.tif"),
        (encode_with_pillow(counts, "PNG"), "counts.png"),
        (camera_files.encode_geotiff(counts), "thermal-ortho.tif"),
        (camera_files.encode_geotiff(visible), "rgb-ortho.tif"),
        (recording, "flight.csq flight.seq"),
        (fused, "fused.png ours/1.png"),
        (gray, "theirs/1.png"),
        (_read_annotations_example(), "notes.csv"),
    ]


def _read_annotations_example():
    page = (Path(__file__).parents[2] / "docs/reports.md").read_bytes()
    return re.search(rb"^```csv\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[1]


def create_example_files(directory):
    for content, names in _encode_files():
        for name in names.split():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_bytes(content)
    infrared, visible = _get_scene().infrared, _get_scene().visible
    write_clip(directory / "thermal.mp4", [infrared] * 4, rate=2)
    for name in ("visible.mp4", "visible.mov"):
        write_clip(directory / name, [visible] * 4, rate=2)
    write_clip(
        directory / "both.mp4", [np.hstack([np.dstack([infrared] * 3), visible])] * 2, rate=2
    )
    tifffile.imwrite(directory / "thermal-stack.tif", np.array([infrared] * 2))
    for modality in ("thermal", "visible"):
        (directory / f"{modality}-clips").mkdir()
        shutil.copy(directory / f"{modality}.mp4", directory / f"{modality}-clips/1.mp4")
    daaf.Rig(np.eye(3), (WIDTH, HEIGHT), (WIDTH, HEIGHT)).save(directory / "rig.json")
    # Substitutes for the output of `daaf train`.
    (directory / "runs/fast").mkdir(parents=True)
    weights = Path(__file__).parents[1] / "compatibility/0.2.0/exported/weights.safetensors"
    shutil.copy(weights, directory / "runs/fast")
    _create_custom_network_run(directory)
    return directory


def write_custom_network_example(directory):
    """Extract `mine.py` and `mine.toml` from the manual."""
    page = (Path(__file__).parents[2] / "docs/training.md").read_text(encoding="utf-8")
    for code, name in re.findall(r"^(# (mine\.\w+)\n.*?)^```", page, re.MULTILINE | re.DOTALL):
        (directory / name).write_text(code)


def _create_custom_network_run(directory):
    from daaf.models.serialization import save_network
    from daaf.training.recipe import load_recipe

    write_custom_network_example(directory)
    network = load_recipe(directory / "mine.toml").build_custom_network()
    save_network(directory / "runs/mine/weights.safetensors", network)


def create_example_namespace():
    """Return the names that a Python example may use without defining them."""
    infrared, visible = _get_scene().infrared.copy(), _get_scene().visible.copy()
    return {
        "daaf": daaf,
        "infrared": infrared,
        "visible": visible,
        "fused": visible.copy(),
        "camera": [(infrared, visible)] * 2,
        "show": lambda frame: None,
    }
