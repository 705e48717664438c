"""Pairing rules for cameras whose two filenames of one capture differ by more than a label."""

import re
from collections import defaultdict
from pathlib import Path

from daaf.io.pairing.drone_filenames import is_drone_file

_AUTEL_PATTERN = re.compile(r"(IRX|MAX)_(\d+)", re.IGNORECASE)
_DJI_PATTERN = re.compile(r"DJI_(\d{4})(?:_([RTVWZ]))?", re.IGNORECASE)
# Thermal lens letter -> (step to its visible files' numbers, their lens letters by preference).
_ADJACENT_NUMBERING = {"T": (-1, ("V", "W", "Z")), "R": (+1, ("",))}


def is_single_modality(path: Path) -> bool:
    """Return whether the filename shows that the capture's other image is a separate file."""
    is_workswell = path.stem.lower().endswith(("-radiometric", "-visible"))
    return is_workswell or is_drone_file(path) or bool(_AUTEL_PATTERN.fullmatch(path.stem))


def get_autel_number(path: Path, prefix: str) -> str | None:
    """Return the number of an Autel file with `prefix`. IRX_0001 pairs with MAX_0001."""
    match = _AUTEL_PATTERN.fullmatch(path.stem)
    return match[2] if match and match[1].upper() == prefix else None


def match_adjacent_numbers(
    thermal_paths: list[Path], visible_paths: list[Path]
) -> list[tuple[Path, list[Path]]]:
    """Match the files of a DJI camera that gives each file its own number.

    DJI_0900_T pairs with DJI_0899_W. The XT2's DJI_0001_R or DJI_0001.RJPG pairs with DJI_0002.

    Returns:
        Each matched thermal file with its visible files, preferred lens first.
    """
    thermals, visibles = _group_by_number(thermal_paths), _group_by_number(visible_paths)
    matches = []
    for thermal_lens, (step, visible_lenses) in _ADJACENT_NUMBERING.items():
        thermal_numbers = [number for number, lens in thermals if lens == thermal_lens]
        visible_numbers = {number for number, lens in visibles if lens in visible_lenses}
        if not _is_numbered_by_file(thermal_numbers, visible_numbers, step):
            continue
        for number in thermal_numbers:
            groups = _collect_adjacent_files(visibles, number, step, visible_lenses)
            if groups and len(thermals[number, thermal_lens]) == len(groups[0]) == 1:
                paths = [path for group in groups for path in group]
                matches.append((thermals[number, thermal_lens][0], paths))
    return matches


def _is_numbered_by_file(thermal_numbers: list[int], visible_numbers: set[int], step: int) -> bool:
    """Return whether the visible file at `step` from a thermal file is of the same capture."""
    if visible_numbers.intersection(thermal_numbers):  # The camera numbers captures, not files.
        return False
    # More neighbors on the opposite side mean a reversed numbering, or missing files.
    expected_count, opposite_count = (
        len(visible_numbers.intersection(number + offset for number in thermal_numbers))
        for offset in (step, -step)
    )
    return expected_count >= opposite_count


def _collect_adjacent_files(
    visibles: dict[tuple[int, str], list[Path]], number: int, step: int, lenses: tuple[str, ...]
) -> list[list[Path]]:
    """Walk from `number` by `step` while each number adds a lens; return the files by lens."""
    paths_by_lens: dict[str, list[Path]] = {}
    number += step
    while new_lenses := [
        lens for lens in lenses if (number, lens) in visibles and lens not in paths_by_lens
    ]:
        paths_by_lens[new_lenses[0]] = visibles[number, new_lenses[0]]
        number += step
    return [paths_by_lens[lens] for lens in lenses if lens in paths_by_lens]


def _group_by_number(paths: list[Path]) -> dict[tuple[int, str], list[Path]]:
    """Group DJI files by (number, lens letter)."""
    groups = defaultdict(list)
    for path in paths:
        if match := _DJI_PATTERN.fullmatch(path.stem):
            lens = "R" if path.suffix.lower() == ".rjpg" else (match[2] or "").upper()
            groups[int(match[1]), lens].append(path)
    return dict(groups)
