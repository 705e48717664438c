"""Find images in directories by file name stem, and name the directories that are compared."""

import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from daaf.errors import InputError
from daaf.io import list_images
from daaf.io.pairing.listing import normalize_filename


def check_path_exists(path: Path) -> None:
    if not path.exists():
        raise InputError(t"{path} does not exist", code="file_not_found")


def build_unique_names(paths: Sequence[Path]) -> list[str]:
    """Name each path by its last components, using as few as make all names unique.

    Raises:
        InputError: Two paths are the same, ignoring letter case.
    """
    # Unlike `Path.resolve`, `abspath` keeps the names of symbolic links.
    components = [Path(os.path.abspath(path)).parts[1:] for path in paths]  # noqa: PTH100
    for depth in range(1, max(map(len, components), default=0) + 2):
        names = ["/".join(parts[-depth:]) for parts in components]
        keys = list(map(normalize_filename, names))
        if len(set(keys)) == len(keys):
            return names
    path = next(path for path, key in zip(paths, keys, strict=True) if keys.count(key) > 1)
    raise InputError(t"{path} is given twice", code="duplicate_input")


class ImageIndex:
    """The images of a directory, or a single image, indexed by case-folded stem."""

    def __init__(self, path: Path) -> None:
        check_path_exists(path)
        self.path = path
        self.paths_by_stem: dict[str, list[Path]] = defaultdict(list)
        for image_path in list_images(path) if path.is_dir() else [path]:
            self.paths_by_stem[normalize_filename(image_path.stem)].append(image_path)
        if not self.paths_by_stem:
            raise InputError(t"directory {path} contains no images", code="no_images")

    def find_image(self, *stems: str) -> Path:
        """Return the image with the first of `stems` that is present.

        Raises:
            InputError: No stem is present, or several images have that stem.
        """
        present = (key for key in map(normalize_filename, stems) if key in self.paths_by_stem)
        matches = next((self.paths_by_stem[key] for key in present), [])
        return self._get_single_match(matches, stems[0])

    def find_result(self, pair_stems: Sequence[str], source_stems: Collection[str]) -> Path:
        """Return a pair's fused image: named as a source, or else STEM_fused or fused_STEM.

        Args:
            pair_stems: The stems of the pair's two source images, the preferred one first.
            source_stems: The case-folded stems of the source images of all pairs.

        Raises:
            InputError: The result is missing or ambiguous.
        """
        keys = dict.fromkeys(map(normalize_filename, pair_stems))
        if any(key in self.paths_by_stem for key in keys):
            return self.find_image(*pair_stems)

        stem = pair_stems[0]
        matches = [
            path
            for key in keys
            for affixed in (f"{key}_fused", f"fused_{key}")
            if affixed not in source_stems  # Otherwise it is the exact name of another pair.
            for path in self.paths_by_stem.get(affixed, [])
        ]
        path = self._get_single_match(matches, stem)

        # "fused_a_fused" matches both the pair "fused_a" and the pair "a_fused".
        result_stem = normalize_filename(path.stem)
        for other_stem in (result_stem.removesuffix("_fused"), result_stem.removeprefix("fused_")):
            is_other_pair = other_stem in source_stems and other_stem not in keys
            if is_other_pair and other_stem not in self.paths_by_stem:
                raise InputError(
                    t"{path} could be the result of {stem} or of {other_stem}",
                    code="ambiguous_result",
                )
        return path

    def _get_single_match(self, matches: Sequence[Path], stem: str) -> Path:
        if not matches:
            directory = self.path
            raise InputError(t"{stem} is missing from {directory}", code="missing_image")
        if len(matches) > 1:
            path, other_path = matches[:2]
            raise InputError(
                t"{path} and {other_path} both match the name {stem}; expected one image",
                code="ambiguous_image",
            )
        return matches[0]
