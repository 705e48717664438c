"""Files that repeat a capture's thermal image, such as a screenshot beside the radiometric file."""

import re
from collections import defaultdict
from pathlib import Path

from daaf.io.pairing.listing import normalize_filename

_WORKSWELL_PATTERN = re.compile(r"(.+)-(radiometric|screenshot)")
# These hold temperatures. Another image with the same stem is a screenshot or an export of them.
_PRIMARY_SUFFIXES = ".irg", ".is2"


def find_redundant_files(paths: list[Path]) -> list[Path]:
    """Return those of `paths` whose capture has a better thermal file in the same directory."""
    ranked_by_capture = defaultdict(list)
    for path in paths:
        capture, rank = _rank_file(path)
        ranked_by_capture[path.parent, capture].append((rank, path))
    redundant: set[Path] = set()
    for ranked in ranked_by_capture.values():
        best_rank = min(rank for rank, _ in ranked)
        redundant.update(path for rank, path in ranked if rank > best_rank)
    return [path for path in paths if path in redundant]


def _rank_file(path: Path) -> tuple[str, int]:
    """Return the capture's name, and the file's rank within it, from 0 for the best."""
    stem, suffix = normalize_filename(path.stem), path.suffix.lower()
    if match := _WORKSWELL_PATTERN.fullmatch(stem):
        # The JPEG and the TIFF hold the same plane, and the JPEG has more metadata.
        rank = 2 if match[2] == "screenshot" else int(suffix not in (".jpg", ".jpeg"))
        return f"{match[1]}-radiometric", rank
    return stem, int(suffix not in _PRIMARY_SUFFIXES)
