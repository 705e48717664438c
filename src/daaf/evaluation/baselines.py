"""Pixel-wise baseline fusions of two (H, W) uint8 images."""

from collections.abc import Callable, Iterable

import numpy as np

from daaf.errors import InputError, Parameter


def _average_images(infrared: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """Return the pixel-wise mean, with halves rounded to even."""
    return np.rint(np.add(infrared, visible, dtype=np.float32) / 2).astype(np.uint8)


BASELINES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "mean": _average_images,
    "max": np.maximum,
}


def select_baselines(names: Iterable[str] | str) -> list[str]:
    """Return `names` without duplicates. Raise `InputError` for one that is not in `BASELINES`."""
    unique_names = list(dict.fromkeys([names] if isinstance(names, str) else names))
    for name in unique_names:
        if name not in BASELINES:
            choices = " or ".join(BASELINES)
            raise InputError(
                t"expected {Parameter('baselines')} to be {choices}; got {name!r}",
                code="invalid_choice",
            )
    return unique_names
