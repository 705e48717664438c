"""Listing of the images in a directory, in natural order."""

import os
import re
import unicodedata
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from daaf.errors import InputError
from daaf.io.formats.registry import READERS, is_sensor_grid

IMAGE_SUFFIXES = frozenset(suffix for reader in READERS for suffix in reader.suffixes)
# Camera files that are not still images in a readable format. Jobs list them as unused.
OTHER_CAMERA_SUFFIXES = frozenset(
    {".avif", ".csq", ".dng", ".gif", ".heic", ".heif", ".irb", ".jp2", ".raw", ".seq"}
)
_GRID_SUFFIX = ".csv"
_SYSTEM_DIRECTORIES = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}


def list_images(
    folder: str | os.PathLike,
    recursive: bool = False,
    skip: Iterable[Path] = (),
    suffixes: frozenset[str] = IMAGE_SUFFIXES,
) -> list[Path]:
    """List images in natural order (2 before 10), without hidden and system files.

    A CSV file is listed only if it is a grid of numbers, and no other image has its stem.

    Args:
        folder: The directory to list.
        recursive: Whether to list subdirectories. Each is visited once, despite symbolic links.
        skip: Subdirectories to exclude.
        suffixes: The lowercase file suffixes to include.

    Raises:
        InputError: A directory cannot be listed.
    """
    visited = {os.path.realpath(path) for path in skip}
    images = []

    def visit_directory(directory: Path) -> None:
        visited.add(os.path.realpath(directory))
        try:
            with os.scandir(directory) as scan:
                entries = sorted(scan, key=lambda entry: (get_natural_key(entry.name), entry.name))
        except OSError as error:
            reason = error.strerror
            raise InputError(
                t"cannot list {directory}: {reason}", code="unreadable_directory"
            ) from error
        for entry in entries:
            path = directory / entry.name
            if entry.name.startswith(".") or entry.name in _SYSTEM_DIRECTORIES:
                continue
            if not _is_directory(entry):
                if path.suffix.lower() in suffixes:
                    images.append(path)
            elif recursive and os.path.realpath(path) not in visited:
                visit_directory(path)

    visit_directory(Path(folder))
    stems = {path.with_suffix("") for path in images if path.suffix.lower() != _GRID_SUFFIX}
    return [
        path
        for path in images
        if path.suffix.lower() != _GRID_SUFFIX
        or (path.with_suffix("") not in stems and is_sensor_grid(path))
    ]


def list_unused_files(
    directories: list[Path],
    recursive: bool,
    skip: Iterable[Path],
    used_suffixes: frozenset[str],
    other_suffixes: frozenset[str] = frozenset(),
) -> list[Path]:
    """List the camera files that a job on `used_suffixes` leaves out, for its report.

    These are images, files with `OTHER_CAMERA_SUFFIXES` or `other_suffixes`, and CSV grids.
    """
    all_suffixes = IMAGE_SUFFIXES | OTHER_CAMERA_SUFFIXES | other_suffixes
    unused = []
    for directory in dict.fromkeys(directories):
        list_files = partial(list_images, directory, recursive, [*skip, *directories])
        used = set(list_files(used_suffixes))
        for suffixes in (all_suffixes, frozenset({_GRID_SUFFIX})):
            unused += [path for path in list_files(suffixes) if path not in used]
    return list(dict.fromkeys(unused))


def normalize_filename(name: str) -> str:
    """Return `name` case-folded and in Unicode NFC, as case-insensitive file systems compare it."""
    return unicodedata.normalize("NFC", name).casefold()


def get_natural_key(name: str) -> list:
    """Return a sort key that compares runs of digits as numbers."""
    parts = re.split(r"(\d+)", normalize_filename(name))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _is_directory(entry: os.DirEntry) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A cyclic or inaccessible link is reported later, as one unreadable file.
        return False
