"""Writes an inspection report: one PDF for the shots of a memory card."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, Unpack

import cv2
import numpy as np
from PIL import Image

from daaf.align.preprocessing import limit_image_size
from daaf.errors import DaafError, InputError, OutputError, Parameter, require_extra
from daaf.fuser import Fuser
from daaf.io import atomic_write, check_output, read_thermal
from daaf.io.formats import is_recording, read_timeline
from daaf.io.pairing.listing import normalize_filename
from daaf.jobs.measure import name_file_in_error
from daaf.jobs.pair import ProgressCallback
from daaf.jobs.shots import Shot, ShotSource, list_shots
from daaf.settings import Settings, SettingsKeywords
from daaf.thermography.annotations import Annotation, read_annotations
from daaf.thermography.report.content import describe_shot, render_visible
from daaf.thermography.thermogram import ThermogramRenderer

DEFAULT_TITLE = "Thermal inspection report"


@dataclass(frozen=True)
class ReportConfig:
    """The size of a report and of its job.

    Attributes:
        max_thermogram_side: In pixels; about 220 per inch on the page.
        max_visible_side: In pixels.
        thermogram_quality: JPEG quality, without chroma subsampling, since color is the data.
        visible_quality: JPEG quality.
        max_worker_count: Shots in progress at once. Each may hold a 48-megapixel image.
    """

    max_thermogram_side: int = 1200
    max_visible_side: int = 1000
    thermogram_quality: int = 85
    visible_quality: int = 75
    max_worker_count: int = 4


DEFAULT_CONFIG = ReportConfig()


@dataclass(frozen=True)
class ReportResult:
    """The result of `write_report`.

    Attributes:
        output: The path that was written.
        shot_count: The number of shots that have a page.
        errors: Why each other shot has none, by its name. The report lists them too.
    """

    output: Path
    shot_count: int
    errors: dict[str, DaafError]


def write_report(
    sources: ShotSource | Iterable[ShotSource],
    output: str | PathLike[str],
    *,
    annotations: str | PathLike[str] | Mapping[str, Annotation] | None = None,
    title: str | None = None,
    logo: str | PathLike[str] | None = None,
    recursive: bool = False,
    overwrite: bool = False,
    model: str | PathLike[str] = "fast",
    device: str = "auto",
    progress: ProgressCallback | None = None,
    config: ReportConfig = DEFAULT_CONFIG,
    **settings: Unpack[SettingsKeywords],
) -> ReportResult:
    """Write a PDF with a summary table, and then a page for each shot. It needs `[report]`.

    Args:
        sources: Thermal files, directories or `Shot`s.
        output: The .pdf file to write atomically.
        annotations: An annotations file, or each file's `Annotation` by its name.
        title: The heading of the first page.
        logo: An image for the first page.
        recursive: Include subdirectories.
        overwrite: Replace `output` if it exists.
        model: A built-in model's name, or a path. It affects colors, and never figures.
        device: "auto", "cpu" or "cuda".
        progress: Called with the completed and total shot counts.
        config: Image sizes and the number of threads.
        **settings: Fields of `Settings`, for the thermograms of all shots.

    Raises:
        InputError: An argument is invalid, an annotation names no shot, or every shot fails.
        OutputError: `output` exists or cannot be written, or no font has a character.
    """
    require_extra("report", "typst", "pymupdf_fonts", "noto_cjk_sans_jp_regular")
    from daaf.thermography.report.pdf import PdfBuilder

    output, title = Path(output), title or DEFAULT_TITLE
    if output.suffix.lower() != ".pdf":
        raise OutputError(
            t"cannot write {output}: its name must end in .pdf", code="unsupported_output_format"
        )
    shots = list_shots(sources, recursive)
    check_output(output, [annotations, logo, *(shot.infrared for shot in shots)], overwrite)
    if isinstance(annotations, str | PathLike):
        annotations = read_annotations(annotations)
    shot_annotations = _match_annotations(shots, annotations or {})
    core_count = cv2.getNumberOfCPUs()
    worker_count = min(core_count, len(shots), config.max_worker_count)
    fuser = Fuser(model, device, core_count // worker_count, **settings)

    with TemporaryDirectory(prefix="daaf-report-") as temporary_directory:
        directory = Path(temporary_directory)
        builder = PdfBuilder(directory, title, None if logo is None else Path(logo))
        builder.check_texts(_list_texts(shots, shot_annotations))

        def render_shot(index: int) -> dict[str, Any] | InputError:
            shot, prefix = shots[index], directory / str(index)
            try:
                return _render_shot(fuser, shot, shot_annotations[index], prefix, config)
            except InputError as error:
                return name_file_in_error(error, shot.infrared)

        results = _map_with_progress(render_shot, len(shots), worker_count, progress)
        pages = [result for result in results if isinstance(result, dict)]
        failed = [
            (shot, result)
            for shot, result in zip(shots, results, strict=True)
            if isinstance(result, InputError)
        ]
        if not pages:
            error = failed[0][1]
            raise InputError(t"no file could be included: {error}", code=error.code)
        pdf = builder.compile_pdf(pages, [_describe_failure(*failure) for failure in failed])
    with atomic_write(output) as partial_path:
        partial_path.write_bytes(pdf)
    return ReportResult(output, len(pages), {shot.name: error for shot, error in failed})


def _match_annotations(
    shots: list[Shot], annotations: Mapping[str, Annotation]
) -> list[Annotation]:
    """Return each shot's annotation. Its key is the shot's name or path, or an end of that path.

    The suffix may be omitted, and case is ignored.
    """
    indices_by_key = defaultdict(set)
    for index, shot in enumerate(shots):
        for path in (PurePosixPath(shot.name), PurePosixPath(shot.infrared.absolute().as_posix())):
            for start in range(len(path.parts)):
                tail = PurePosixPath(*path.parts[start:])
                for alias in (tail, tail.parent / tail.stem):
                    indices_by_key[normalize_filename(str(alias))].add(index)
    indices_by_name = {shot.name: {index} for index, shot in enumerate(shots)}
    matched: dict[int, Annotation] = {}
    for name, annotation in annotations.items():
        key = normalize_filename(str(PurePosixPath(name.replace("\\", "/"))))
        indices = indices_by_name.get(name) or indices_by_key[key]
        if (shot_count := len(indices)) != 1:
            raise InputError(
                t"{Parameter('annotations')} names {name!r}, which matches {shot_count} of the "
                t"thermal files; expected 1",
                code="unmatched_annotation",
            )
        [index] = indices
        if index in matched:
            raise InputError(
                t"{Parameter('annotations')} names {name!r} in two ways; use one for all its rows",
                code="unmatched_annotation",
            )
        matched[index] = annotation
    return [matched.get(index, Annotation()) for index in range(len(shots))]


def _list_texts(shots: list[Shot], annotations: list[Annotation]) -> list[str]:
    labels = [region.label for annotation in annotations for region in annotation.regions]
    return [*(shot.name for shot in shots), *(item.note for item in annotations), *labels]


def _map_with_progress[T](
    function: Callable[[int], T], count: int, worker_count: int, progress: ProgressCallback | None
) -> list[T]:
    """Call `function` with each index below `count`. An exception cancels the pending calls."""
    pool, results = ThreadPoolExecutor(worker_count), []
    try:
        for result in pool.map(function, range(count)):
            results.append(result)
            if progress:
                progress(len(results), count)
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def _render_shot(
    fuser: Fuser, shot: Shot, annotation: Annotation, path_prefix: Path, config: ReportConfig
) -> dict[str, Any]:
    """Write the shot's images under `path_prefix`, and return its data for the template."""
    settings: Settings = annotation.apply_to(fuser.settings.with_overrides(shot.settings))
    # A unit makes temperatures mandatory, because a report of raw values would mislead.
    overrides: dict[str, Any] = vars(settings) | {
        "style": "thermogram",
        "unit": settings.display_unit,
    }
    fuser = fuser.with_settings(**overrides)
    thermal = read_thermal(shot.infrared)
    renderer = fuser.create_renderer(fuser.load_pair(thermal, shot.visible))
    assert isinstance(renderer, ThermogramRenderer)
    content = describe_shot(shot.name, renderer, thermal.metadata, annotation)
    if is_recording(shot.infrared) and (count := read_timeline(shot.infrared).frame_count) > 1:
        content.remarks.append(f"This is the first of the recording's {count:,} frames.")

    def write_jpeg(image: np.ndarray, role: str, caption: str, **options: int) -> dict[str, Any]:
        # Typst keeps every JPEG decoded in memory, but copies one that is wrapped in a PDF.
        path = path_prefix.with_suffix(f".{role}.pdf")
        Image.fromarray(image).save(path, "PDF", **options)
        return {"path": path.name, "aspect": image.shape[1] / image.shape[0], "caption": caption}

    image = limit_image_size(renderer.render_annotated(), config.max_thermogram_side)
    quality = config.thermogram_quality
    images: dict[str, Any] = {
        "thermogram": write_jpeg(image, "thermal", "Thermogram", quality=quality, subsampling=0),
        "visible": None,
    }
    if (visible := render_visible(renderer.pair, config.max_visible_side)) is not None:
        is_outlined = renderer.pair.alignment and renderer.pair.alignment.rig
        caption = "Visible image, with the thermogram's area" if is_outlined else "Visible image"
        images["visible"] = write_jpeg(visible, "visible", caption, quality=config.visible_quality)
    return asdict(content) | images


def _describe_failure(shot: Shot, error: InputError) -> dict[str, str]:
    """Word the reason for a client: without the remedy, or the inspector's directories."""
    reason = str(error).removeprefix(f"{shot.infrared}: ")
    for path in map(Path, filter(None, (shot.infrared, shot.visible))):
        reason = reason.replace(str(path.absolute()), path.name).replace(str(path), path.name)
    return {"name": shot.name, "reason": reason.partition("; ")[0]}
