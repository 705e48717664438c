"""Choose and validate the output files of a detection run, before the detector is loaded."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from daaf.errors import OutputError, Parameter
from daaf.evaluation.detection.dataset import Dataset, ImageFile
from daaf.io import check_output
from daaf.io.text_files import check_output_paths


class OutputPaths(NamedTuple):
    """The files to write. An output that was not requested is empty or None."""

    annotated_images: dict[ImageFile, Path]
    csv: Path | None
    coco: dict[str, Path]
    """By directory name."""


def resolve_output_paths(
    dataset: Dataset,
    output_directory: Path | None,
    csv_path: Path | None,
    coco_path: Path | None,
    overwrite: bool,
) -> OutputPaths:
    """Return the path of every output file.

    Raises:
        OutputError: A path is an input, is used twice, or exists and `overwrite` is false.
    """
    image_paths = {}
    if output_directory is not None:
        image_paths = _resolve_image_paths(dataset.images, output_directory, overwrite)
    coco_paths = {} if coco_path is None else _build_coco_paths(coco_path, dataset.directory_names)
    exports = [(Parameter("coco"), path) for path in coco_paths.values()]
    if csv_path is not None:
        exports.insert(0, (Parameter("csv"), csv_path))
    check_output_paths(exports, dataset.input_paths, overwrite)
    _check_export_conflicts([path for _, path in exports], image_paths.values())
    return OutputPaths(image_paths, csv_path, coco_paths)


def _resolve_image_paths(
    images: Sequence[ImageFile], output_directory: Path, overwrite: bool
) -> dict[ImageFile, Path]:
    """Return a PNG path per image. Several input directories each get a subdirectory."""
    use_subdirectories = len({image.directory_name for image in images}) > 1
    # A lookup by file id avoids comparing every output with every input.
    inputs_by_id = {_get_file_id(image.path): image.path for image in images if image.path.exists()}
    paths = {}
    for image in images:
        directory = output_directory / (image.directory_name if use_subdirectories else "")
        path = paths[image] = directory / f"{image.path.stem}.png"
        matching_input = inputs_by_id.get(_get_file_id(path)) if path.exists() else None
        check_output(path, [matching_input], overwrite)
    return paths


def _get_file_id(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _build_coco_paths(path: Path, directory_names: Sequence[str]) -> dict[str, Path]:
    """COCO has no field for a method's name, so several directories each get STEM-NAME.json."""
    if len(directory_names) == 1:
        return {directory_names[0]: path}
    return {
        name: path.parent / f"{path.stem}-{name.replace('/', '-')}{path.suffix}"
        for name in directory_names
    }


def _check_export_conflicts(export_paths: Iterable[Path], image_paths: Iterable[Path]) -> None:
    """Reject an export path that is also an annotated image or one of its parent directories."""
    reserved = {path.resolve() for path in image_paths}
    reserved |= {parent for path in reserved for parent in path.parents}
    for path in export_paths:
        if path.resolve() in reserved:
            raise OutputError(
                t"cannot write {path}: {Parameter('output')} uses that path for annotated images",
                code="duplicate_output",
            )
