"""A test case: one source pair with the result of every method."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from daaf.errors import InputError
from daaf.evaluation.baselines import BASELINES
from daaf.evaluation.cropping import check_result_size, crop_to_common_region
from daaf.evaluation.image_loading import check_same_size, read_infrared, read_luma

type ImageReader = Callable[[Path], np.ndarray]


class InvalidResultsError(InputError):
    """One or more results of a case are invalid. The message is that of the first of `errors`."""

    errors: Sequence[InputError] = ()


class CaseImages(NamedTuple):
    """Images of equal size. `fused` and `degraded` are ordered by method, baselines last."""

    infrared: np.ndarray
    visible: np.ndarray
    fused: list[np.ndarray]
    degraded: list[np.ndarray]
    is_cropped: bool


class Case(NamedTuple):
    """The files of one source pair and of each method's results."""

    name: str
    infrared: Path
    visible: Path
    fused: list[Path]
    degraded: list[Path]
    """Each method's result from degraded input, or an empty list."""
    baselines: Sequence[str] = ()
    degraded_sources: tuple[Path, Path] | None = None
    """The infrared and visible images from which the baselines compute their degraded results."""
    crop: str | None = None

    @property
    def paths(self) -> list[Path]:
        sources = self.infrared, self.visible, *(self.degraded_sources or ())
        return [*sources, *self.fused, *self.degraded]

    def read_images(self, read_image: ImageReader = read_luma) -> CaseImages:
        """Read the files, compute the baselines, and crop all images to their common region.

        Args:
            read_image: Reads the visible image and the results.

        Raises:
            InvalidResultsError: Results are unreadable or of the wrong size.
            InputError: A source is.
        """
        infrared, visible = read_infrared(self.infrared), read_image(self.visible)
        check_same_size(self.infrared, infrared, visible)
        results = self._read_results(read_image, visible)
        fused, degraded = results[: len(self.fused)], results[len(self.fused) :]
        if self.baselines:
            fused += self._fuse_baselines((self.infrared, self.visible), visible)
        if self.degraded_sources:
            degraded += self._fuse_baselines(self.degraded_sources, visible)

        source_shape, method_count = visible.shape, len(fused)
        images = [infrared, visible, *fused, *degraded]
        infrared, visible, *results = crop_to_common_region(images, self.crop)
        fused, degraded = results[:method_count], results[method_count:]
        return CaseImages(infrared, visible, fused, degraded, visible.shape != source_shape)

    def _read_results(self, read_image: ImageReader, visible: np.ndarray) -> list[np.ndarray]:
        """Read every result before raising, so that one run reports all invalid files."""
        results, errors = [], []
        for path in (*self.fused, *self.degraded):
            try:
                results.append(read_image(path))
                check_result_size(path, results[-1], visible, self.crop)
            except InputError as error:
                errors.append(error)
        if errors:
            combined_error = InvalidResultsError(errors[0].template, code=errors[0].code)
            combined_error.errors = errors
            raise combined_error
        return results

    def _fuse_baselines(self, paths: tuple[Path, Path], visible: np.ndarray) -> list[np.ndarray]:
        sources = read_infrared(paths[0]), read_luma(paths[1])
        for path, source in zip(paths, sources, strict=True):
            check_same_size(path, source, visible)
        return [BASELINES[name](*sources) for name in self.baselines]
