"""Pairing of the infrared and visible files in one or two directories."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from daaf.io.formats import uni_t
from daaf.io.formats.registry import READERS
from daaf.io.pairing.camera_filenames import (
    get_autel_number,
    is_single_modality,
    match_adjacent_numbers,
)
from daaf.io.pairing.drone_filenames import match_by_sequence
from daaf.io.pairing.listing import IMAGE_SUFFIXES, get_natural_key, list_images, normalize_filename
from daaf.io.pairing.redundant_files import find_redundant_files
from daaf.io.pairing.timestamps import find_nearest_frames

# Modality labels in filenames, as regular expressions: (words, abbreviations).
INFRARED_WORDS = "infrared|radiometric|thermal|therm|lwir|mwir|tir|inf|ir", "th|t"
VISIBLE_WORDS = "visible|visual|colour|color|photo|rgb|vis|vi|eo|dc", "v|w|z"

_EMBEDDED_VISIBLE_SUFFIXES = frozenset(
    suffix for reader in READERS if reader.may_embed_visible for suffix in reader.suffixes
)

# Files with equal keys belong together. A key of None excludes a file from a rule.
type _KeyFunction = Callable[[Path], str | None]


@dataclass(frozen=True)
class Pair:
    """Two files of one capture. `name` is the visible file's relative POSIX path, less suffix."""

    name: str
    infrared: Path
    visible: Path


@dataclass
class Pairing:
    """The result of pairing, which accounts for every listed image.

    Attributes:
        pairs: The pairs, in natural order of their names.
        unpaired: The files without a partner, and those in `ambiguous`.
        ambiguous: Groups of files that have the same name, such as a.jpg and a.png.
        spare: Files that are not needed: a capture's other lenses, screenshots and copies, and
            the surplus frames of a faster thermal camera.
    """

    pairs: list[Pair] = field(default_factory=list)
    unpaired: list[Path] = field(default_factory=list)
    ambiguous: list[list[Path]] = field(default_factory=list)
    spare: list[Path] = field(default_factory=list)


def pair_folders(
    infrared: str | os.PathLike,
    visible: str | os.PathLike,
    recursive: bool = False,
    skip: Iterable[Path] = (),
    suffixes: frozenset[str] = IMAGE_SUFFIXES,
) -> Pairing:
    """Pair files by equal stems, cameras' naming rules, stems without labels, and then time.

    Args:
        infrared: The directory of the infrared files.
        visible: The directory of the visible files, which may be the same.
        recursive: Whether to also pair within subdirectories that have equal relative paths.
        skip: Subdirectories to exclude.
        suffixes: The lowercase file suffixes to include.
    """
    infrared, visible = Path(infrared), Path(visible)
    thermal_paths = list_images(infrared, recursive, [*skip, visible], suffixes)
    visible_paths = list_images(visible, recursive, [*skip, infrared], suffixes)
    matcher = _Matcher(infrared, visible, thermal_paths, visible_paths)
    if infrared.samefile(visible):
        matcher.match_mixed_directory()
    else:
        matcher.match_by_key(_get_stem, _get_stem)
        matcher.match_camera_names()
        matcher.match_by_key(
            lambda path: _get_unlabeled_stem(path, _INFRARED_LABEL_PATTERN),
            lambda path: _get_unlabeled_stem(path, _VISIBLE_LABEL_PATTERN),
        )
        matcher.match_by_time(lambda _: "", lambda _: "")
    return matcher.build_pairing()


def pair_camera_folder(
    folder: str | os.PathLike, recursive: bool = False, skip: Iterable[Path] = ()
) -> Pairing:
    """Pair the files of one directory. A remaining file that may hold both images pairs itself."""
    directory = Path(folder)
    paths = list_images(directory, recursive, skip)
    matcher = _Matcher(directory, directory, paths, paths)
    matcher.match_mixed_directory()
    for path in matcher.filter_unmatched(paths):
        if path.suffix.lower() in _EMBEDDED_VISIBLE_SUFFIXES and not is_single_modality(path):
            matcher.add_pair(path, path)
    return matcher.build_pairing()


def _compile_label_pattern(words: str, abbreviations: str) -> re.Pattern[str]:
    """Match a label at either end of a stem, or a word inside it. Letters need a separator."""
    labels = f"{words}|{abbreviations}"
    return re.compile(
        rf"[-_. ](?:{labels})$|(?<=\d)(?:{words})$|^(?:{labels})[-_. ]|^(?:{words})(?=\d)"
        rf"|[-_. ](?:{words})(?=[-_. ])|^(?:{words})$"
    )


_INFRARED_LABEL_PATTERN = _compile_label_pattern(*INFRARED_WORDS)
_VISIBLE_LABEL_PATTERN = _compile_label_pattern(*VISIBLE_WORDS)


def _get_stem(path: Path) -> str:
    return normalize_filename(path.stem)


def _get_unlabeled_stem(path: Path, label_pattern: re.Pattern[str]) -> str:
    """Return the stem without its last label."""
    stem = _get_stem(path)
    matches = list(label_pattern.finditer(stem))
    return stem[: matches[-1].start()] + stem[matches[-1].end() :] if matches else stem


def _get_mixed_key(path: Path, is_infrared: bool) -> str | None:
    """In a directory of both modalities, only a file with an infrared label is infrared."""
    if bool(_INFRARED_LABEL_PATTERN.search(_get_stem(path))) != is_infrared:
        return None
    label_pattern = _INFRARED_LABEL_PATTERN if is_infrared else _VISIBLE_LABEL_PATTERN
    return _get_unlabeled_stem(path, label_pattern)


def _get_hikmicro_key(path: Path) -> str | None:
    """HM123.VIS.jpeg is the visible image of HM123.jpeg."""
    stem, dot, label = _get_stem(path).rpartition(".")
    return stem if dot and label == "vis" else None


def _get_rjpg_key(path: Path, is_infrared: bool) -> str | None:
    """a.RJPG is the infrared image of a.JPG."""
    return _get_stem(path) if (path.suffix.lower() == ".rjpg") == is_infrared else None


def _get_uni_t_key(path: Path) -> str | None:
    """A UNI-T camera writes the thermal image to a.bmp, and the visible image to a.jpg."""
    with suppress(OSError):
        if path.suffix.lower() == ".bmp" and path.is_file() and uni_t.find_layout(path):
            return _get_stem(path)
    return None


def _get_jpeg_key(path: Path) -> str | None:
    return _get_stem(path) if path.suffix.lower() in (".jpg", ".jpeg") else None


def _get_label_key(path: Path, label_pattern: re.Pattern[str]) -> str | None:
    """Put all files that have a label of `label_pattern` into one group."""
    return "" if label_pattern.search(_get_stem(path)) else None


class _Matcher:
    """Applies pairing rules in sequence, each to the files that are still unmatched."""

    def __init__(
        self,
        infrared_directory: Path,
        visible_directory: Path,
        thermal_paths: list[Path],
        visible_paths: list[Path],
    ) -> None:
        self._infrared_depth = len(infrared_directory.parts)
        self._visible_depth = len(visible_directory.parts)
        self._thermal_paths, self._visible_paths = thermal_paths, visible_paths
        self._spare = find_redundant_files(thermal_paths)
        self._matched = set(self._spare)
        self._pairs: list[Pair] = []
        self._ambiguous: list[list[Path]] = []

    def filter_unmatched(self, paths: list[Path]) -> list[Path]:
        return [path for path in paths if path not in self._matched]

    def add_pair(self, thermal_path: Path, visible_path: Path) -> None:
        name = "/".join([*visible_path.parts[self._visible_depth : -1], visible_path.stem])
        self._pairs.append(Pair(name, thermal_path, visible_path))
        self._matched.update((thermal_path, visible_path))

    def match_by_key(self, thermal_key: _KeyFunction, visible_key: _KeyFunction) -> None:
        """Pair files with equal keys. A key with several files on one side is ambiguous."""
        for thermal_paths, visible_paths in self._group_by_key(thermal_key, visible_key):
            if len(thermal_paths) == len(visible_paths) == 1:
                self.add_pair(thermal_paths[0], visible_paths[0])
            else:
                self._ambiguous.append(thermal_paths + visible_paths)
                self._matched.update(thermal_paths + visible_paths)

    def match_by_time(self, thermal_key: _KeyFunction, visible_key: _KeyFunction) -> None:
        """Within each key, pair the visible frames with the thermal frames nearest in time."""
        # Paired thermal frames remain candidates, but spare and ambiguous files do not.
        excluded = {*self._spare, *(path for group in self._ambiguous for path in group)}
        for thermal_paths, visible_paths in self._group_by_key(thermal_key, visible_key, excluded):
            unmatched = self.filter_unmatched(visible_paths)
            if not (nearest := find_nearest_frames(unmatched, thermal_paths)):
                continue
            for visible_path, thermal_path in nearest.items():
                self.add_pair(thermal_path, visible_path)
            surplus = find_nearest_frames(self.filter_unmatched(thermal_paths), visible_paths)
            self._spare += surplus
            self._matched.update(surplus)

    def match_camera_names(self) -> None:
        # Adjacent numbers come first, because that rule needs the numbers of the whole directory.
        for match_files in (match_adjacent_numbers, match_by_sequence):
            for thermal_paths, visible_paths in self._group_by_key(lambda _: "", lambda _: ""):
                for thermal_path, candidates in match_files(thermal_paths, visible_paths):
                    self.add_pair(thermal_path, candidates[0])
                    self._matched.update(candidates[1:])
                    self._spare += candidates[1:]
        self.match_by_key(
            partial(get_autel_number, prefix="IRX"), partial(get_autel_number, prefix="MAX")
        )

    def match_mixed_directory(self) -> None:
        """Apply the rules that tell the modalities apart by filename alone."""
        self.match_camera_names()
        self.match_by_key(
            partial(_get_mixed_key, is_infrared=True), partial(_get_mixed_key, is_infrared=False)
        )
        self.match_by_key(_get_stem, _get_hikmicro_key)
        self.match_by_key(
            partial(_get_rjpg_key, is_infrared=True), partial(_get_rjpg_key, is_infrared=False)
        )
        self.match_by_key(_get_uni_t_key, _get_jpeg_key)
        self.match_by_time(
            partial(_get_label_key, label_pattern=_INFRARED_LABEL_PATTERN),
            partial(_get_label_key, label_pattern=_VISIBLE_LABEL_PATTERN),
        )

    def build_pairing(self) -> Pairing:
        """Collect the results. Pairs that have the same name become ambiguous."""
        pairs_by_name = defaultdict(list)
        for pair in sorted(self._pairs, key=lambda pair: get_natural_key(pair.name)):
            pairs_by_name[normalize_filename(pair.name)].append(pair)
        ambiguous = self._ambiguous + [
            list(dict.fromkeys(path for pair in pairs for path in (pair.infrared, pair.visible)))
            for pairs in pairs_by_name.values()
            if len(pairs) > 1
        ]
        unpaired = self.filter_unmatched(self._thermal_paths + self._visible_paths)
        unpaired += [path for group in ambiguous for path in group]
        return Pairing(
            pairs=[pairs[0] for pairs in pairs_by_name.values() if len(pairs) == 1],
            unpaired=list(dict.fromkeys(unpaired)),
            ambiguous=ambiguous,
            spare=self._spare,
        )

    def _group_by_key(
        self,
        thermal_key: _KeyFunction,
        visible_key: _KeyFunction,
        excluded: set[Path] | None = None,
    ) -> list[tuple[list[Path], list[Path]]]:
        """Group files by subdirectory and key, and keep the groups that have both modalities.

        `excluded` files are left out. By default, those are the matched ones.
        """
        excluded = self._matched if excluded is None else excluded
        groups: dict[Hashable, tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
        modalities = (
            (self._thermal_paths, thermal_key, self._infrared_depth),
            (self._visible_paths, visible_key, self._visible_depth),
        )
        for modality_index, (paths, get_key, depth) in enumerate(modalities):
            for path in paths:
                if path not in excluded and (key := get_key(path)) is not None:
                    subdirectory = normalize_filename("/".join(path.parts[depth:-1]))
                    groups[subdirectory, key][modality_index].append(path)
        return [group for group in groups.values() if all(group)]
