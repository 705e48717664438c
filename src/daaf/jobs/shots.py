"""Lists the shots in the files and directories that a user names."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

from daaf.errors import InputError
from daaf.io import list_images, pair_camera_folder
from daaf.io.pairing.listing import IMAGE_SUFFIXES, get_natural_key, list_unused_files
from daaf.thermography.thermal_only import is_visible_filename

_RECORDING_SUFFIXES = frozenset({".seq", ".csq"})


@dataclass(frozen=True)
class Shot:
    """One capture.

    Attributes:
        infrared: The thermal file.
        visible: The visible file, if it is a separate one.
        name: What a report calls the shot, and its key in annotations. By default, the filename.
        settings: Fields of `Settings` that apply to this shot only.
    """

    infrared: Path
    visible: Path | None = None
    name: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "infrared", Path(self.infrared))
        object.__setattr__(self, "name", self.name or self.infrared.name)


type ShotSource = str | PathLike[str] | Shot


def list_shots(sources: ShotSource | Iterable[ShotSource], recursive: bool = False) -> list[Shot]:
    """List each thermal file once, with the visible file that its directory pairs it with.

    A directory's shots are in natural order. A named file that is another named file's visible
    image or screenshot is not a shot, so that `card/*` gives the same as `card`.

    Raises:
        InputError: A directory cannot be listed, or there is no shot.
    """
    sources = [sources] if isinstance(sources, str | PathLike | Shot) else list(sources)
    pair_directory = cache(_pair_directory)
    shots: list[Shot] = []
    redundant_paths: set[Path] = set()
    for source in sources:
        if isinstance(source, Shot):
            shots.append(source)
        elif (path := Path(source)).is_dir():
            shots += _list_directory(path, recursive)
        else:
            partners, spare_paths = pair_directory(path.parent)
            shots.append(Shot(path, partners.get(path)))
            if path in partners:
                redundant_paths.add(partners[path])
            if path not in spare_paths:
                redundant_paths |= spare_paths
    shots_by_path = {
        os.path.realpath(shot.infrared): shot
        for shot in shots
        if shot.infrared not in redundant_paths
    }
    if not shots_by_path:
        paths = " or ".join(map(str, sources))
        raise InputError(
            t"no thermal images in {paths}",
            code="no_images" if recursive else "no_images_at_top_level",
        )
    return list(shots_by_path.values())


def list_omitted_files(paths: Iterable[Path], recursive: bool) -> list[Path]:
    """List the camera files in the directories among `paths` that `list_shots` leaves out."""
    directories = [path for path in paths if path.is_dir()]
    return list_unused_files(directories, recursive, [], IMAGE_SUFFIXES | _RECORDING_SUFFIXES)


def _list_directory(directory: Path, recursive: bool) -> list[Shot]:
    pairing = pair_camera_folder(directory, recursive)
    partners: dict[Path, Path | None] = {
        path: None for path in pairing.unpaired if not is_visible_filename(path)
    }
    partners |= dict.fromkeys(list_images(directory, recursive, suffixes=_RECORDING_SUFFIXES))
    for pair in pairing.pairs:
        partners[pair.infrared] = None if pair.visible == pair.infrared else pair.visible
    shots = [
        Shot(infrared, visible, infrared.relative_to(directory).as_posix())
        for infrared, visible in partners.items()
    ]
    return sorted(shots, key=lambda shot: get_natural_key(shot.name))


def _pair_directory(directory: Path) -> tuple[dict[Path, Path], set[Path]]:
    """Return each thermal file's separate visible file, and the files that repeat a capture."""
    try:
        pairing = pair_camera_folder(directory)
    except InputError:  # The named file is still readable, or is reported by itself.
        return {}, set()
    pairs = (pair for pair in pairing.pairs if pair.visible != pair.infrared)
    return {pair.infrared: pair.visible for pair in pairs}, set(pairing.spare)
