"""Retries pairs that fail to register with the consensus rig of pairs from the same cameras."""

import re
from collections.abc import Callable
from contextlib import closing
from functools import cache
from typing import NamedTuple

import numpy as np

from daaf.align import Rig, consensus_rig
from daaf.core.geometry import Size, get_image_size
from daaf.errors import AlignmentError, DaafError
from daaf.io import Pair, read_pair
from daaf.io.ifd import EXIF
from daaf.io.metadata import Metadata
from daaf.jobs.config import BatchConfig
from daaf.jobs.task import Task, TaskResult, TaskResults

_FOCAL_LENGTH_TAG = 37386
_DIGITAL_ZOOM_RATIO_TAG = 41988
_FOCAL_LENGTH_35MM_TAG = 41989
_BODY_SERIAL_NUMBER_TAG = 42033
_LENS_MODEL_TAG = 42036
# A drone marks its visible, wide and zoom lenses in the filename, as in DJI_0001_Z.JPG.
_LENS_LABEL_PATTERN = re.compile(r"_([VWZ])(?=_|$)")


class _CameraSignature(NamedTuple):
    """The tags that determine one camera's field of view. A missing tag is empty."""

    make_and_model: str
    serial_number: str
    lens_model: str
    focal_length: tuple[float, ...]
    focal_length_35mm: tuple[float, ...]
    digital_zoom_ratio: tuple[float, ...]


class _PairSignature(NamedTuple):
    """Everything that must be equal for two pairs to share a rig."""

    sizes: tuple[Size, Size]
    thermal_camera: _CameraSignature
    visible_camera: _CameraSignature
    lens_label: str


def run_with_consensus(
    tasks: list[Task],
    run_tasks: Callable[[list[Task]], TaskResults],
    config: BatchConfig,
    is_rig_optional: bool = False,
) -> TaskResults:
    """Run `tasks`, then retry those that raised `AlignmentError` with a consensus rig.

    The rig is estimated only from pairs with the same image sizes, cameras and focal lengths. It
    depends only on the input files, so a resumed job computes the same one. With
    `is_rig_optional`, a task for which there is none is retried without `must_register`.

    Yields:
        Each of `tasks` once, with its final result.
    """
    if not tasks:
        return
    unregistered: dict[Task, TaskResult] = {}
    with closing(run_tasks(tasks)) as results:
        for task, result in results:
            if isinstance(result.error, AlignmentError):
                unregistered[task] = result
            else:
                yield task, result

    other_pairs = [task.pair for task in tasks if task not in unregistered]
    read_signature = cache(_read_signature)

    @cache
    def estimate_rig(signature: _PairSignature) -> Rig | None:
        # The filename test is free, so it comes before the sample, which decodes each pair.
        candidates = [pair for pair in other_pairs if _get_lens_label(pair) == signature.lens_label]
        sample_count = min(len(candidates), config.consensus_sample_count)
        sample = [candidates[round(i)] for i in np.linspace(0, len(candidates) - 1, sample_count)]
        matching_pairs = [pair for pair in sample if read_signature(pair) == signature]
        return consensus_rig(matching_pairs, signature.sizes)

    retries = []
    for task, result in unregistered.items():
        signature = read_signature(task.pair)
        if signature and (rig := estimate_rig(signature)):
            retries.append(task._replace(consensus_rig=rig))
        elif is_rig_optional:
            retries.append(task._replace(must_register=False))
        else:
            yield task, result
    if retries:
        with closing(run_tasks(retries)) as results:
            for task, result in results:
                yield task._replace(consensus_rig=None, must_register=True), result


def _read_signature(pair: Pair) -> _PairSignature | None:
    """Return the pair's signature, or None if the pair cannot share a rig."""
    try:
        thermal, visible = read_pair(
            pair.infrared, None if pair.visible == pair.infrared else pair.visible
        )
    except DaafError:
        return None
    if thermal.georeference and visible.georeference:
        return None  # Georeferences take precedence over any other pair's geometry.
    visible_camera, lens_label = _get_camera_signature(visible.metadata), _get_lens_label(pair)
    if lens_label == "Z" and not (visible_camera.focal_length or visible_camera.focal_length_35mm):
        return None  # A zoom lens at an unknown focal length.
    return _PairSignature(
        sizes=(get_image_size(thermal.plane), get_image_size(visible.rgb)),
        thermal_camera=_get_camera_signature(thermal.metadata),
        visible_camera=visible_camera,
        lens_label=lens_label,
    )


def _get_lens_label(pair: Pair) -> str:
    match = _LENS_LABEL_PATTERN.search(pair.visible.stem.upper())
    return match[1] if match else ""


def _get_camera_signature(metadata: Metadata | None) -> _CameraSignature:
    metadata = metadata or Metadata()
    exif = metadata.directories.get(EXIF, {})

    def get_text(tag: int) -> str:
        return exif[tag].text if tag in exif else ""

    def get_numbers(tag: int) -> tuple[float, ...]:
        """A rational stays a numerator and a denominator: one camera always writes it alike."""
        return tuple(exif[tag].numbers) if tag in exif else ()

    return _CameraSignature(
        make_and_model=metadata.camera,
        serial_number=get_text(_BODY_SERIAL_NUMBER_TAG),
        lens_model=get_text(_LENS_MODEL_TAG),
        focal_length=get_numbers(_FOCAL_LENGTH_TAG),
        focal_length_35mm=get_numbers(_FOCAL_LENGTH_35MM_TAG),
        digital_zoom_ratio=get_numbers(_DIGITAL_ZOOM_RATIO_TAG),
    )
