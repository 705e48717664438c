"""Crop sources and slightly smaller results to their common region."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from daaf.errors import InputError, Parameter
from daaf.evaluation.image_loading import check_same_size

MAX_CROP = 31  # Pixels of height or width: the most that truncation to a multiple of 32 removes.
# For each anchor, the fraction of the removed rows and columns that precede the result's origin.
ANCHOR_OFFSETS = {"top-left": 0.0, "centre": 0.5}
_ANCHOR_CHOICES = " or ".join(ANCHOR_OFFSETS)


def check_crop_anchor(crop: str | None) -> None:
    if crop is not None and crop not in ANCHOR_OFFSETS:
        choices = _ANCHOR_CHOICES
        raise InputError(
            t"expected {Parameter('crop')} to be {choices}; got {crop!r}", code="invalid_choice"
        )


def check_result_size(
    name: Path | str, result: np.ndarray, visible: np.ndarray, crop: str | None
) -> None:
    """Raise `InputError` if `result` differs in size from `visible` by more than `crop` allows."""
    parameter, max_crop, choices = Parameter("crop"), MAX_CROP, _ANCHOR_CHOICES
    removed = np.subtract(visible.shape[:2], result.shape[:2])
    if removed.min() < 0 or removed.max() > max_crop:
        hint = t"; {parameter} accepts results up to {max_crop} pixels smaller"
        check_same_size(name, result, visible, hint)
    elif crop is None:
        hint = t"; to score their common region, set {parameter} to {choices}"
        check_same_size(name, result, visible, hint)


def crop_to_common_region(images: Sequence[np.ndarray], crop: str | None) -> list[np.ndarray]:
    """Crop (H, W) or (H, W, C) images, aligned at the anchor `crop`, to their intersection."""
    if crop is None:
        return list(images)
    shapes = np.array([image.shape[:2] for image in images])
    origins = ((shapes.max(axis=0) - shapes) * ANCHOR_OFFSETS[crop]).astype(int)
    offsets = origins.max(axis=0) - origins
    height, width = shapes.min(axis=0)
    return [
        np.ascontiguousarray(image[top : top + height, left : left + width])
        for image, (top, left) in zip(images, offsets, strict=True)
    ]
