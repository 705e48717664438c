"""The compared methods: models, the pixel-wise maximum, and each source image by itself."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import daaf
from benchmarks.tables.pairs import Pair
from benchmarks.tables.published import ABLATIONS
from daaf.align import Rig, warp
from daaf.core.arrays import to_uint8
from daaf.radiometry.channels import to_gray, to_rgb

CANARY_SIZE = 160, 128


@dataclass(frozen=True)
class Method:
    label: str
    """The row or column label in tables."""
    cache_id: str
    """The name of its cache directory, which changes whenever its results do."""
    fuse: Callable[..., np.ndarray]
    """Maps a `Pair` to RGB. Fusion methods also take `rig`, and `thermal=0` to ignore infrared."""


def format_model_label(name: str) -> str:
    return ABLATIONS[name].label if name in ABLATIONS else f"`{name}`"


def load_model(name: str, source: str | Path, threads: int | None) -> Method:
    fuser = daaf.Fuser(source, "cpu", threads)

    def fuse_pair(pair: Pair, rig: Rig | None = None, thermal: float = 1) -> np.ndarray:
        return fuser.with_settings(rig=rig, thermal=thermal)(pair.infrared, pair.visible)

    return Method(format_model_label(name), f"{name}-{_compute_model_id(fuser)}", fuse_pair)


def _compute_model_id(fuser: daaf.Fuser) -> str:
    """Hash the fingerprint, and the output for two generated pairs to detect changed code."""
    digest = hashlib.sha256(fuser.fingerprint.encode())
    night, day = daaf.night_scene(*CANARY_SIZE), daaf.day_scene(*CANARY_SIZE)
    for visible in (night.visible, day.visible):  # The day scene's infrared is not registered.
        digest.update(fuser(night.infrared, visible).tobytes())
    return digest.hexdigest()[:16]


def _fuse_maximum(pair: Pair, rig: Rig | None = None, thermal: float = 1) -> np.ndarray:
    infrared, coverage = warp(rig, pair.infrared) if rig else (pair.infrared, 1)
    infrared = to_uint8(infrared.astype(np.float32) * coverage * thermal)
    return to_rgb(np.maximum(infrared, to_gray(pair.visible)))


MAXIMUM = Method("Pixel-wise maximum", "maximum", _fuse_maximum)
VISIBLE = Method("Visible only", "visible", lambda pair: pair.visible)
INFRARED = Method("Infrared only", "infrared", lambda pair: to_rgb(pair.infrared))
