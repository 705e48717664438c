"""The input of a detection run: the images of each directory, and their ground truth."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from daaf.errors import InputError
from daaf.evaluation.detection.labels import ImageLabels, list_label_files, read_labels
from daaf.evaluation.image_index import ImageIndex, build_unique_names
from daaf.evaluation.image_loading import read_infrared
from daaf.io import read_photo
from daaf.io.read import decode_source
from daaf.radiometry.channels import to_rgb


class ImageFile(NamedTuple):
    """An image to run the detector on."""

    directory_name: str
    stem: str
    """Case-folded. It identifies the same scene in every directory and in the labels."""
    path: Path


class Dataset(NamedTuple):
    """The result of `load_dataset`."""

    directory_names: list[str]
    images: list[ImageFile]
    labels: dict[str, ImageLabels]
    """By stem; empty if no labels were given."""
    unlabeled_count: int
    """The number of stems that the given labels do not cover."""
    input_paths: list[Path]
    """Every image and label file, including those that are skipped."""
    errors: list[InputError]
    """Images that are ambiguous, or missing from one of the compared directories."""

    def read_rgb(self, image: ImageFile) -> np.ndarray:
        """Read `image` as (H, W, 3) uint8. Raw thermal values are normalized to 0..255.

        Raises:
            InputError: The file is unreadable, or its labels are for another image size.
        """
        path = image.path
        is_single_channel = decode_source(path).pixels.ndim == 2
        rgb = to_rgb(read_infrared(path)) if is_single_channel else read_photo(path).rgb
        size = rgb.shape[1::-1]
        expected_size = self.labels[image.stem].size if image.stem in self.labels else None
        if expected_size not in (None, size):
            raise InputError(
                t"{path} is {size:size}, but its labels are for {expected_size:size}",
                code="label_size_mismatch",
            )
        return rgb


def load_dataset(
    paths: Sequence[Path], labels_path: Path | None, include_unlabeled: bool
) -> Dataset:
    """List the images and read the labels.

    Args:
        paths: Directories or single images.
        labels_path: COCO or VOC labels, if the directories are to be compared.
        include_unlabeled: Whether to keep images that the labels do not cover.
    """
    indexes = dict(zip(build_unique_names(paths), map(ImageIndex, paths), strict=True))
    input_paths = [
        path
        for index in indexes.values()
        for matches in index.paths_by_stem.values()
        for path in matches
    ]
    stems = list(dict.fromkeys(stem for index in indexes.values() for stem in index.paths_by_stem))

    labels, unlabeled_count = {}, 0
    if labels_path is not None:
        labels = read_labels(labels_path, set(stems))
        input_paths += list_label_files(labels_path)
        unlabeled_count = len(stems) - len(labels)
        if not include_unlabeled:
            stems = [stem for stem in stems if stem in labels]

    images, errors = [], []
    for name, index in indexes.items():
        # Without labels nothing is compared, so the directories may contain different images.
        expected_stems = stems if labels else [s for s in stems if s in index.paths_by_stem]
        for stem in expected_stems:
            try:
                images.append(ImageFile(name, stem, index.find_image(stem)))
            except InputError as error:
                errors.append(error)
    return Dataset(list(indexes), images, labels, unlabeled_count, input_paths, errors)
