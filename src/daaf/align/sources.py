"""Estimate rigs from files, arrays and directories."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from daaf.align.config import DEFAULT_CONFIG, RegistrationConfig
from daaf.align.registration import align_pair, build_tag_rig
from daaf.align.rig import Rig
from daaf.align.search import search_rig
from daaf.core.geometry import Size, get_image_size
from daaf.errors import InputError
from daaf.io import Pair, Photo, Source, Thermal, read_pair
from daaf.radiometry.normalization import normalize_unless_uint8


@dataclass(frozen=True)
class ImagePair:
    """A decoded pair. `infrared` is the thermal image's values scaled to 0..255."""

    thermal: Thermal
    visible: Photo
    infrared: np.ndarray

    @classmethod
    def read(cls, infrared: Source, visible: Source | None = None) -> Self:
        thermal, visible_image = read_pair(infrared, visible)
        return cls(thermal, visible_image, normalize_unless_uint8(thermal))

    @property
    def sizes(self) -> tuple[Size, Size]:
        """The infrared and the visible size."""
        return get_image_size(self.infrared), get_image_size(self.visible.rgb)

    def find_rig(self, config: RegistrationConfig = DEFAULT_CONFIG) -> Rig:
        alignment = align_pair(self.thermal, self.visible, search=True, config=config)
        return alignment.rig or Rig.identity(get_image_size(self.infrared))


@dataclass
class MultiPairResult:
    """A rig that was estimated from several pairs.

    Attributes:
        rig: The joint estimate.
        confirmed: The pairs whose own edges confirm it.
        unconfirmed: The other pairs that were used.
        unreadable: The error message of each pair that could not be read.
    """

    rig: Rig
    confirmed: list[Pair]
    unconfirmed: list[Pair]
    unreadable: list[str]


def find_rig(infrared: Source, visible: Source | None = None) -> Rig:
    """Estimate a rig from georeferences, or else by a search that camera tags guide.

    Args:
        infrared: A path or an array.
        visible: A path or an array, or None for the image that is embedded in `infrared`.

    Raises:
        AlignmentError: There is no reliable match.
        InputError: An input cannot be read.
    """
    return ImagePair.read(infrared, visible).find_rig()


def sample_evenly(pairs: Sequence[Pair], max_count: int) -> list[Pair]:
    """Return up to `max_count` evenly spaced pairs, including the first and the last."""
    positions = np.linspace(0, len(pairs) - 1, min(len(pairs), max_count))
    return [pairs[round(position)] for position in positions]


def register_pairs(
    pairs: Sequence[Pair], *, config: RegistrationConfig = DEFAULT_CONFIG
) -> MultiPairResult:
    """Estimate one rig jointly from an evenly spaced sample of `pairs`.

    Raises:
        AlignmentError: There is no reliable match, or no majority confirms it.
        InputError: No pair can be read, or the pairs have different sizes.
    """
    used_pairs: list[Pair] = []
    read_errors: list[InputError] = []

    def read_images() -> Iterator[ImagePair]:
        """Read lazily, because the search keeps only downscaled copies."""
        expected_sizes = None
        for pair in sample_evenly(pairs, config.multi_pair.max_joint_pairs):
            try:
                images = ImagePair.read(pair.infrared, pair.visible)
            except InputError as error:
                read_errors.append(error)
                continue
            used_pairs.append(pair)
            expected_sizes = expected_sizes or images.sizes
            _check_same_sizes(used_pairs[0].name, expected_sizes, pair.name, images.sizes)
            yield images

    remaining = read_images()
    first = next(remaining, None)
    if first is None:
        message = t"there is no pair to align"
        if read_errors:
            cause = read_errors[0]
            message += t"; {cause}"
        raise InputError(message, code="no_readable_pairs")
    arrays = ((images.infrared, images.visible.rgb) for images in chain([first], remaining))
    prior = build_tag_rig(first.thermal, first.visible, config.search)
    result = search_rig(arrays, prior, config=config)
    outcomes = list(zip(used_pairs, result.confirmed, strict=True))
    return MultiPairResult(
        rig=result.rig,
        confirmed=[pair for pair, is_confirmed in outcomes if is_confirmed],
        unconfirmed=[pair for pair, is_confirmed in outcomes if not is_confirmed],
        unreadable=[str(error) for error in read_errors],
    )


def _check_same_sizes(
    first_name: str, first_sizes: tuple[Size, Size], name: str, sizes: tuple[Size, Size]
) -> None:
    if sizes != first_sizes:
        first_infrared_size, first_visible_size = first_sizes
        infrared_size, visible_size = sizes
        raise InputError(
            t"one rig needs pairs of the same sizes, but {first_name} is "
            t"{first_infrared_size:size} and {first_visible_size:size}, "
            t"and {name} is {infrared_size:size} and {visible_size:size}",
            code="pair_size_mismatch",
        )
