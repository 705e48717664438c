"""Score directories of fusion results against their sources, in parallel."""

import copy
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from daaf.errors import InputError, Parameter
from daaf.evaluation.baselines import select_baselines
from daaf.evaluation.cases import Case, InvalidResultsError
from daaf.evaluation.cropping import check_crop_anchor
from daaf.evaluation.image_index import ImageIndex, build_unique_names, check_path_exists
from daaf.evaluation.metrics import PAPER_METRICS, Metric, select_metrics
from daaf.evaluation.scores import Scores
from daaf.io import pair_folders
from daaf.io.pairing.listing import normalize_filename
from daaf.io.pairing.matching import Pair

type PathArgument = str | os.PathLike[str]
type ProgressCallback = Callable[[int, int], None]


class Comparison:
    """Matches source pairs with each method's results, without reading any image.

    The arguments are those of `score_folders`, and are either all files or all directories.
    """

    def __init__(
        self,
        infrared: Path,
        visible: Path,
        fused: Sequence[Path],
        degraded: Sequence[Path] = (),
        *,
        baselines: Iterable[str] = (),
        degraded_infrared: Path | None = None,
        degraded_visible: Path | None = None,
        crop: str | None = None,
    ) -> None:
        check_crop_anchor(crop)
        self._crop = crop
        self._baselines = select_baselines(baselines)
        self._fused, self._degraded = list(fused), list(degraded)
        self._degraded_infrared, self._degraded_visible = degraded_infrared, degraded_visible
        self._degraded_sources = [path for path in (degraded_infrared, degraded_visible) if path]
        self._has_degraded = bool(self._degraded or self._degraded_sources)
        self._check_method_arguments()
        run_paths = [*fused, *degraded, *self._degraded_sources]
        _check_path_types(infrared, [visible, *run_paths])

        self.methods = _build_method_names(fused, self._baselines)
        self.cases: list[Case] = []
        self._errors: list[InputError] = []
        if infrared.is_dir():
            self._match_directories(infrared, visible, run_paths)
        else:
            pair = Pair(visible.stem, infrared, visible)
            self._add_case(pair, {path: path for path in run_paths})

    @property
    def input_paths(self) -> list[Path]:
        return [path for case in self.cases for path in case.paths]

    def add_thermal_metrics(self, metrics: Iterable[str]) -> list[str]:
        """Return `metrics` with `heat`, and with `noise` and `quiet` if degraded results exist."""
        return [*metrics, "heat", *(("noise", "quiet") if self._has_degraded else ())]

    def compute_scores(
        self, metrics: Iterable[str] | None = None, progress: ProgressCallback | None = None
    ) -> Scores:
        """Score every case. A case with an invalid image is skipped for all methods.

        Args:
            metrics: Metric names. The default is `add_thermal_metrics(PAPER_METRICS)`.
            progress: Called with the number of completed cases and their total.

        Raises:
            InputError: No case can be scored.
        """
        if metrics is None:
            metrics = self.add_thermal_metrics(PAPER_METRICS)
        selected = select_metrics(metrics, self._has_degraded)
        results: list[_CaseResult] = []
        # NumPy and OpenCV release the GIL, so threads use every core.
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for result in pool.map(partial(_score_case, selected), self.cases):
                results.append(result)
                if progress:
                    progress(len(results), len(self.cases))

        errors = [*self._errors, *(error for result in results for error in result.errors)]
        scored = [result for result in results if not result.errors]
        if not scored:
            error, other_count = errors[-1], len(errors) - 1
            suffix = t" (and {other_count} more)" if other_count else t""
            raise InputError(t"no image can be scored: {error}" + suffix, code="nothing_to_score")
        cases = [result.case for result in scored]
        values = np.array([result.values for result in scored]).swapaxes(0, 1)
        notes = self._build_input_notes(sum(result.is_cropped for result in scored))
        return Scores(self.methods, cases, selected, values, errors, notes)

    def _check_method_arguments(self) -> None:
        """Require a degraded result of all methods or of none: a partial column has no ranking."""
        baselines, degraded = Parameter("baselines"), Parameter("degraded")
        infrared, visible = Parameter("degraded_infrared"), Parameter("degraded_visible")
        if not self._fused and not self._baselines:
            raise InputError(
                t"expected at least one result to score, or {baselines}", code="no_methods"
            )
        if self._degraded_sources and not self._baselines:
            raise InputError(
                t"{infrared} and {visible} are used only with {baselines}",
                code="unused_degraded_input",
            )
        expected_count, count = len(self._fused), len(self._degraded)
        if self._has_degraded and count != expected_count:
            raise InputError(
                t"expected one {degraded} path per result, {expected_count} in all; got {count}",
                code="degraded_count_mismatch",
            )
        if self._degraded and self._baselines and not self._degraded_sources:
            raise InputError(
                t"{baselines} with {degraded} requires {infrared}, {visible} or both",
                code="missing_degraded_input",
            )

    def _match_directories(self, infrared: Path, visible: Path, run_paths: Iterable[Path]) -> None:
        """Add a case for each source pair that has exactly one image in each of `run_paths`."""
        indexes = list(map(ImageIndex, dict.fromkeys(run_paths)))
        pairing = pair_folders(infrared, visible)
        if not pairing.pairs:
            raise InputError(t"no image in {infrared} matches one in {visible}", code="no_pairs")
        self._errors += [
            InputError(t"{path} has no unique matching image", code="unpaired_image")
            for path in pairing.unpaired
        ]
        paired = (path for pair in pairing.pairs for path in (pair.infrared, pair.visible))
        source_stems = {normalize_filename(path.stem) for path in (*paired, *pairing.unpaired)}
        for pair in pairing.pairs:
            files, pair_stems = {}, (pair.visible.stem, pair.infrared.stem)
            for index in indexes:
                try:
                    files[index.path] = index.find_result(pair_stems, source_stems)
                except InputError as error:
                    self._errors.append(error)
            if len(files) == len(indexes):
                self._add_case(pair, files)

    def _add_case(self, pair: Pair, files: Mapping[Path, Path]) -> None:
        """`files` maps each result or degraded-source argument to its file for `pair`."""
        degraded_sources = None
        if self._degraded_sources:
            degraded_sources = (
                files[self._degraded_infrared] if self._degraded_infrared else pair.infrared,
                files[self._degraded_visible] if self._degraded_visible else pair.visible,
            )
        case = Case(
            pair.name,
            pair.infrared,
            pair.visible,
            fused=[files[path] for path in self._fused],
            degraded=[files[path] for path in self._degraded],
            baselines=self._baselines,
            degraded_sources=degraded_sources,
            crop=self._crop,
        )
        self.cases.append(case)

    def _build_input_notes(self, cropped_count: int) -> list[str]:
        notes = []
        if cropped_count:
            notes.append(
                f"Cropped at the {self._crop} to the region common to all methods: "
                f"{cropped_count} of the images."
            )
        if self._has_degraded:
            baseline_run = f"computed from {' and '.join(map(str, self._degraded_sources))}"
            runs = [*map(str, self._degraded), *[baseline_run] * len(self._baselines)]
            for method, run in zip(self.methods, runs, strict=True):
                notes.append(f"Degraded run of {method}: {run}.")
        return notes


def score_folders(
    infrared: PathArgument,
    visible: PathArgument,
    *fused: PathArgument,
    metrics: Iterable[str] | None = None,
    degraded: Sequence[PathArgument] = (),
    baselines: Iterable[str] = (),
    degraded_infrared: PathArgument | None = None,
    degraded_visible: PathArgument | None = None,
    crop: str | None = None,
) -> Scores:
    """Score and compare fusion methods, as `daaf score` does.

    Args:
        infrared: The directory of clean infrared images.
        visible: The directory of visible images.
        *fused: Each method's directory of results.
        metrics: Names from `METRICS`. The default is `PAPER_METRICS` and `heat`, with `noise` and
            `quiet` if there are degraded results.
        degraded: Each method's directory of results from degraded input, in the order of `fused`.
        baselines: Built-in methods to add: "mean" or "max".
        degraded_infrared: The degraded infrared input, for the baselines.
        degraded_visible: The degraded visible input, for the baselines.
        crop: "top-left" or "centre": the position of results that are up to 31 pixels smaller
            than their sources. With None, the sizes must be equal.

    Returns:
        The scores. An image that is missing or invalid for any method is skipped for all of them,
        and listed in `problems`.

    Raises:
        InputError: An argument is invalid, or no image can be scored.
    """
    degraded_paths = [degraded] if isinstance(degraded, str | os.PathLike) else degraded
    comparison = Comparison(
        Path(infrared),
        Path(visible),
        list(map(Path, fused)),
        list(map(Path, degraded_paths)),
        baselines=baselines,
        degraded_infrared=None if degraded_infrared is None else Path(degraded_infrared),
        degraded_visible=None if degraded_visible is None else Path(degraded_visible),
        crop=crop,
    )
    return comparison.compute_scores(metrics)


class _CaseResult(NamedTuple):
    case: Case
    values: Sequence[list[float]] = ()
    """Indexed by method, then metric."""
    is_cropped: bool = False
    errors: Sequence[InputError] = ()


def _score_case(metrics: list[Metric], case: Case) -> _CaseResult:
    try:
        images = case.read_images()
    except InputError as error:
        errors = error.errors if isinstance(error, InvalidResultsError) else [error]
        # A copy has no traceback, which would keep this case's images in memory.
        return _CaseResult(case, errors=list(map(copy.copy, errors)))
    values = []
    for method_index, fused in enumerate(images.fused):
        inputs = {"infrared": images.infrared, "visible": images.visible, "fused": fused}
        if images.degraded:
            inputs["degraded"] = images.degraded[method_index]
        values.append([metric.compute_value(inputs) for metric in metrics])
    return _CaseResult(case, values, images.is_cropped)


def _check_path_types(first_path: Path, other_paths: Iterable[Path]) -> None:
    check_path_exists(first_path)
    for path in other_paths:
        check_path_exists(path)
        if path.is_dir() != first_path.is_dir():
            raise InputError(
                t"expected all files or all directories; got {first_path} and {path}",
                code="mixed_input_types",
            )


def _build_method_names(fused: Sequence[Path], baselines: Iterable[str]) -> list[str]:
    names = build_unique_names(fused)
    reserved = set(map(normalize_filename, names))
    return names + [f"{name} (built-in)" if name in reserved else name for name in baselines]
