"""Writes the demo: generated image pairs, their fusions and before/after sheets."""

from pathlib import Path

import numpy as np

from daaf.core.contact_sheet import build_before_after_sheet
from daaf.fuser import Fuser
from daaf.io import check_output, write_image
from daaf.io.write import encode_image
from daaf.synthetic.demo import day_scene, night_scene


def write_demo(output_directory: Path, overwrite: bool = False) -> list[Path]:
    """Write four images each for a night and a day scene, and return their paths.

    Raises:
        OutputError: If a file exists with different content, and `overwrite` is false.
    """
    fuser = Fuser()
    images: dict[Path, np.ndarray] = {}
    for prefix, scene in (("", night_scene()), ("day-", day_scene())):
        # No rig is passed, so that `daaf fuse` on the written pair gives the same image.
        fused = fuser(scene.infrared, scene.visible)
        sheet = build_before_after_sheet(scene.infrared, scene.visible, fused)
        images |= {
            output_directory / f"{prefix}infrared.png": scene.infrared,
            output_directory / f"{prefix}visible.png": scene.visible,
            output_directory / f"{prefix}fused.png": fused,
            output_directory / f"{prefix}before-after.png": sheet,
        }
    for path, image in images.items():
        # Replacing an identical file loses nothing, so the demo can be run twice.
        is_identical = path.is_file() and path.read_bytes() == encode_image(path, image)
        check_output(path, overwrite=overwrite or is_identical)
    for path, image in images.items():
        write_image(path, image)
    return list(images)
