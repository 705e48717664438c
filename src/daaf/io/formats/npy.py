"""NumPy's .npy format, without pickled objects."""

from pathlib import Path

import numpy as np

from daaf.core.geometry import Size, get_image_size
from daaf.errors import InputError
from daaf.io.images import DecodedImage, validate_image_array


def read_size(path: Path) -> Size:
    return get_image_size(_map_array(path))


def decode_file(path: Path) -> DecodedImage:
    return DecodedImage("NumPy", np.array(_map_array(path)))


def _map_array(path: Path) -> np.ndarray:
    """Memory-map the file, so that its shape is validated before any data is read."""
    try:
        return validate_image_array(np.load(path, mmap_mode="r", allow_pickle=False))
    except ValueError as error:
        if "Python objects" in str(error):
            raise InputError(
                t"it holds pickled objects, which are never loaded", code="pickled_data"
            ) from error
        raise
