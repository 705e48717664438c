"""Training pairs: generated scenes, or registered images in the layouts of published datasets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.random import Generator

from daaf.errors import InputError
from daaf.io import pair_folders, read_gray, read_photo
from daaf.synthetic.dead_leaves import generate_pair

PAIR_CACHE_SIZE = 640
VALIDATION_INTERVAL = 20  # One pair in this many is used for validation.

# RoadScene's registered directories come first: it also has an uncropped "infrared" directory.
_DIRECTORY_NAMES = (
    ("cropinfrared", "crop_lr_visible"),
    ("infrared", "visible"),
    ("ir", "vi"),
    ("ir", "vis"),
)
_EXCLUDED_DIRECTORY_NAMES = {"test", "detection"}

type PathPair = tuple[Path, Path]  # Infrared, visible.
type PairKey = PathPair | int  # An integer is the seed of a generated scene.


@dataclass(frozen=True)
class PairCollection:
    """The keys of the pairs in one or more datasets."""

    datasets: Sequence[Sequence[PairKey]]

    @property
    def pair_count(self) -> int:
        return sum(map(len, self.datasets))

    def sample_key(self, rng: Generator) -> PairKey:
        """Sample a dataset uniformly, then a pair, so that large datasets do not dominate."""
        dataset = self.datasets[int(rng.integers(len(self.datasets)))]
        return dataset[int(rng.integers(len(dataset)))]


def find_datasets(directory: Path, visible_directory: Path | None = None) -> list[list[PathPair]]:
    """List the pairs of each dataset below `directory`.

    With `visible_directory`, `directory` contains the infrared images of a single dataset.

    Raises:
        InputError: There is no pair.
    """
    if visible_directory:
        directory_pairs = [(directory, visible_directory)]
    else:
        directory_pairs = list(_iter_directory_pairs(directory))
    datasets = [
        [(pair.infrared, pair.visible) for pair in pair_folders(*directories).pairs]
        for directories in directory_pairs
    ]
    if not any(datasets):
        raise InputError(
            t"no pairs in {directory}: expected the subdirectories ir/ and vi/, the layout of "
            t"LLVIP, M3FD, MSRS or RoadScene, or an infrared and a visible directory",
            code="no_training_pairs",
        )
    return [dataset for dataset in datasets if dataset]


def _list_subdirectories(directory: Path) -> dict[str, Path]:
    return {path.name.lower(): path for path in sorted(directory.iterdir()) if path.is_dir()}


def _select_training_split(directory: Path) -> Path:
    return _list_subdirectories(directory).get("train", directory)


def _iter_directory_pairs(root: Path) -> Iterator[PathPair]:
    children = _list_subdirectories(root)
    for infrared_name, visible_name in _DIRECTORY_NAMES:
        if infrared_name in children and visible_name in children:
            yield (
                _select_training_split(children[infrared_name]),
                _select_training_split(children[visible_name]),
            )
            return
    for name, child in children.items():
        if name not in _EXCLUDED_DIRECTORY_NAMES and not name.startswith("."):
            yield from _iter_directory_pairs(child)


def list_generated_datasets(seed: int) -> list[list[int]]:
    """Return one dataset of `PAIR_CACHE_SIZE` scene seeds, disjoint from any other `seed`'s."""
    return [list(range(seed * PAIR_CACHE_SIZE, (seed + 1) * PAIR_CACHE_SIZE))]


def split_validation(
    datasets: Sequence[Sequence[PairKey]],
) -> tuple[PairCollection, PairCollection]:
    """Return the training pairs and the validation pairs, one in `VALIDATION_INTERVAL`.

    Raises:
        InputError: No dataset has two pairs.
    """
    validation = [dataset[1::VALIDATION_INTERVAL] for dataset in datasets if len(dataset) > 1]
    if not validation:
        raise InputError(
            t"expected at least 2 pairs in a dataset, because one is used for validation; got 1",
            code="too_few_training_pairs",
        )
    training = [
        [key for index, key in enumerate(dataset) if index % VALIDATION_INTERVAL != 1]
        for dataset in datasets
    ]
    return PairCollection(training), PairCollection(validation)


@lru_cache(maxsize=PAIR_CACHE_SIZE)
def load_pair(key: PairKey) -> tuple[np.ndarray, np.ndarray]:
    """Return the infrared (H, W) and RGB (H, W, 3) uint8 images. They are cached; do not modify.

    Raises:
        InputError: The two images differ in size.
    """
    if isinstance(key, int):
        return generate_pair(key)
    infrared_path, visible_path = key
    infrared, visible = read_gray(infrared_path), read_photo(visible_path).rgb
    if infrared.shape != visible.shape[:2]:
        infrared_size, visible_size = infrared.shape[::-1], visible.shape[1::-1]
        raise InputError(
            t"{infrared_path} ({infrared_size:size}) and {visible_path} ({visible_size:size}) "
            t"differ in size; training requires registered pairs",
            code="unregistered_training_pair",
        )
    return infrared, visible


def sample_crops(images: Sequence[np.ndarray], rng: Generator, size: int) -> list[np.ndarray]:
    """Crop the same random square from each image, and flip all horizontally with probability 0.5.

    Args:
        images: Arrays of one shape, (H, W) or (H, W, C).
        rng: The source of the position and the flip.
        size: The square's side in pixels. Smaller images are padded by reflection.
    """
    top, left = (rng.integers(max(length - size, 0) + 1) for length in images[0].shape[:2])
    crops = np.stack([image[top : top + size, left : left + size] for image in images])
    if crops.shape[1:3] != (size, size):
        padding = [
            (0, size - length if axis in (1, 2) else 0) for axis, length in enumerate(crops.shape)
        ]
        crops = np.pad(crops, padding, mode="symmetric")
    if rng.random() < 0.5:
        crops = crops[:, :, ::-1]
    return list(np.ascontiguousarray(crops))
