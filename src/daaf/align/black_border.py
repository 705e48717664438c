"""Mask the black border with which some cameras pad their embedded visible image."""

from dataclasses import replace

import numpy as np

from daaf.align.config import DEFAULT_CONFIG, BlackBorderConfig
from daaf.io import Photo, Thermal


def is_embedded_visible(thermal: Thermal, visible: Photo) -> bool:
    """Return whether `visible` is the image that is embedded in the thermal file."""
    embedded = thermal.photo
    if embedded is None:
        return False
    return embedded is visible or np.array_equal(embedded.rgb, visible.rgb)


def unframed(
    thermal: Thermal, photo: Photo, *, config: BlackBorderConfig = DEFAULT_CONFIG.black_border
) -> Photo:
    """Return `photo` with its black border marked as invalid.

    Only the image embedded in `thermal` is examined. Any other image, and one that already has a
    validity mask or has no border, is returned unchanged.
    """
    if photo.valid is not None or not is_embedded_visible(thermal, photo):
        return photo
    valid_mask = _detect_content_mask(photo.rgb, config)
    return photo if valid_mask is None else replace(photo, valid=valid_mask)


def _detect_content_mask(rgb: np.ndarray, config: BlackBorderConfig) -> np.ndarray | None:
    """Return the HxW mask of a bright rectangle with black on all four sides, or None."""
    if _get_perimeter(rgb).max() > config.max_black_intensity:
        return None
    is_bright = rgb[..., 1] > config.max_black_intensity
    rows, columns = (
        np.flatnonzero(counts > counts.max() / 2)
        for counts in (is_bright.sum(axis=1), is_bright.sum(axis=0))
    )
    if not len(rows):
        return None
    content = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    if _get_perimeter(is_bright[content]).mean() < config.min_bright_perimeter_fraction:
        return None
    mask = np.zeros_like(is_bright)
    mask[content] = True
    return mask if is_bright[~mask].mean() < config.max_bright_border_fraction else None


def _get_perimeter(image: np.ndarray) -> np.ndarray:
    """Return the values of the first and last rows and columns, flattened."""
    return np.concatenate([image[[0, -1]], image[:, [0, -1]]], axis=None)
