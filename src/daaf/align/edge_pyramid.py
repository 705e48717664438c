"""An image pyramid that computes edge fields at any resolution and under any affine transform."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Self

import cv2
import numpy as np

from daaf.align.config import RegistrationConfig
from daaf.align.edge_field import compute_edge_field
from daaf.align.geometry import (
    build_resize_transform,
    build_similarity,
    build_translation,
    get_center,
)
from daaf.align.preprocessing import (
    estimate_noise_sigma,
    find_content_slices,
    limit_image_size,
    remove_stripes,
    resize_antialiased,
    scale_size,
)
from daaf.core.geometry import Size, get_image_size
from daaf.core.parallel import run_pair

_LEVEL_FACTOR = math.sqrt(2)
# A square-root curve: at night, the useful edges are in the shadows, not around the lamps.
_SHADOW_LUT = 255 * np.sqrt((np.arange(256, dtype=np.float32) + 4) / 259)


class EdgePyramid:
    """A lazy half-octave pyramid of one grayscale image.

    Attributes:
        size: The original image's size. All transforms refer to its pixels.
        side: The square root of its area.
    """

    def __init__(
        self,
        gray: np.ndarray,
        max_length: int,
        preprocess: Callable[[np.ndarray], np.ndarray],
        config: RegistrationConfig,
    ) -> None:
        self.size = get_image_size(gray)
        self.side = math.sqrt(gray.size)
        self._config = config.edge_field
        base = limit_image_size(gray, max_length)
        rows, columns = find_content_slices(base, config.preprocessing)
        crop = build_translation(-columns.start, -rows.start)
        self._image_to_base = crop @ build_resize_transform(self.size, get_image_size(base))
        self._levels = {0: preprocess(base[rows, columns])}
        self._noise_sigma = estimate_noise_sigma(self._levels[0])
        self._fields_by_grid_side: dict[int, np.ndarray] = {}

    @classmethod
    def from_infrared(cls, infrared: np.ndarray, config: RegistrationConfig) -> Self:
        """Build the pyramid of an HxW image on 0..255, destriped."""
        destripe = partial(remove_stripes, config=config.preprocessing)
        return cls(infrared, config.preprocessing.max_infrared_length, destripe, config)

    @classmethod
    def from_visible(cls, visible: np.ndarray, config: RegistrationConfig) -> Self:
        """Build the pyramid of an HxWx3 uint8 RGB image, with its shadows brightened."""
        gray = cv2.cvtColor(visible, cv2.COLOR_RGB2GRAY)
        max_length = config.preprocessing.max_visible_length
        return cls(gray, max_length, lambda image: cv2.LUT(image, _SHADOW_LUT), config)

    def build_grid(self, grid_side: float) -> tuple[Size, np.ndarray]:
        """Return the size of a grid of about `grid_side` squared pixels, and its map to the image.

        The grid's pixels are exactly square: a stretch due to rounding would end up in the rig.
        """
        grid_size = scale_size(self.size, grid_side / self.side)
        return grid_size, build_similarity(grid_size, get_center(self.size), self.side / grid_side)

    def get_field(self, grid_side: int) -> np.ndarray:
        """Return the cached 2xHxW edge field on `build_grid(grid_side)`."""
        if grid_side not in self._fields_by_grid_side:
            grid_size, grid_to_image = self.build_grid(grid_side)
            self._fields_by_grid_side[grid_side] = self.sample_field(grid_to_image, grid_size)
        return self._fields_by_grid_side[grid_side]

    def sample_field(self, grid_to_image: np.ndarray, grid_size: Size) -> np.ndarray:
        """Return the 2xHxW edge field on a grid, given its affine map; 0 outside the image."""
        grid_to_base = self._image_to_base @ grid_to_image
        downsample_factor = max(math.sqrt(abs(cv2.determinant(grid_to_base))), 1)
        level = self._get_level(int(math.log(downsample_factor, _LEVEL_FACTOR)))
        base_to_level = build_resize_transform(
            get_image_size(self._levels[0]), get_image_size(level)
        )
        warp = partial(
            cv2.warpAffine,
            M=(base_to_level @ grid_to_base)[:2],
            dsize=grid_size,
            flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR,
        )
        image = warp(level, borderMode=cv2.BORDER_REPLICATE)
        valid_mask = warp(np.ones(level.shape, np.uint8))
        field = compute_edge_field(image, self._noise_sigma / downsample_factor, self._config)
        field *= cv2.erode(valid_mask, np.ones((3, 3)))
        return field

    def _get_level(self, index: int) -> np.ndarray:
        if index not in self._levels:
            size = scale_size(get_image_size(self._levels[0]), _LEVEL_FACTOR**-index)
            self._levels[index] = resize_antialiased(self._get_level(max(index - 2, 0)), size)
        return self._levels[index]


def build_pyramids(
    infrared: np.ndarray, visible: np.ndarray, config: RegistrationConfig
) -> tuple[EdgePyramid, EdgePyramid]:
    """Build the infrared and the visible pyramid of a pair in parallel."""
    return run_pair(
        lambda: EdgePyramid.from_infrared(infrared, config),
        lambda: EdgePyramid.from_visible(visible, config),
    )


def sample_fields(
    pyramids: Sequence[EdgePyramid], grid_to_image: np.ndarray, grid_size: Size
) -> np.ndarray:
    """Stack the fields of several images from one camera as the channels of one field."""
    return np.concatenate([pyramid.sample_field(grid_to_image, grid_size) for pyramid in pyramids])
