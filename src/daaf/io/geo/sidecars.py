"""The sidecar files that GDAL and GIS programs read together with an image."""

from pathlib import Path
from xml.etree import ElementTree

from daaf.errors import InputError

_MASK_SUFFIXES = (".msk", ".MSK")
_OVERVIEW_SUFFIXES = (
    ".ovr", ".OVR", ".aux", ".ovr.aux.xml", ".ovr.msk", ".msk.ovr", ".msk.aux.xml",
)  # fmt: skip


def get_sidecar_path(path: Path) -> Path:
    """Return the path of an image's `.aux.xml` file, which need not exist."""
    return _append_suffix(path, ".aux.xml")


def find_mask_path(path: Path) -> Path | None:
    """Return the path of an image's external mask, or None if it has none."""
    candidates = (_append_suffix(path, suffix) for suffix in _MASK_SUFFIXES)
    return next(filter(Path.is_file, candidates), None)


def list_input_files(path: Path) -> list[Path]:
    """Return `path`, followed by the existing sidecars that affect how it is read."""
    sidecars = find_mask_path(path), get_sidecar_path(path)
    return [path, *(sidecar for sidecar in sidecars if sidecar and sidecar.is_file())]


def read_sidecar_text(path: Path, element_path: str) -> str | None:
    """Return the text of an element of an image's `.aux.xml`, or None if either is missing."""
    sidecar_path = get_sidecar_path(path)
    if not sidecar_path.is_file():
        return None
    try:
        return ElementTree.parse(sidecar_path).findtext(element_path)
    except ElementTree.ParseError as error:
        sidecar_name = sidecar_path.name
        raise InputError(
            t"the sidecar file {sidecar_name} is damaged ({error})", code="corrupt_sidecar"
        ) from error


def remove_stale_sidecars(path: Path) -> None:
    """Delete the overviews and masks of an image that is being replaced."""
    sidecars = [_append_suffix(path, suffix) for suffix in (*_MASK_SUFFIXES, *_OVERVIEW_SUFFIXES)]
    if path.suffix.lower() in (".tif", ".tiff"):  # `write_sidecar` handles the other formats.
        sidecars.append(get_sidecar_path(path))
    for sidecar in filter(Path.is_file, sidecars):
        sidecar.unlink(missing_ok=True)


def _append_suffix(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)
