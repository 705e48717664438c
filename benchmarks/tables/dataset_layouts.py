"""Locate a sample's files under the data directory, in a copy of the sample or in its data set."""

import re
from collections.abc import Iterator
from pathlib import Path

from daaf.errors import InputError

SAMPLE_DIRECTORIES = {
    "llvip": "test/llvip",
    "m3fd": "test/m3fd",
    "msrs": "test/msrs",
    "metu": "test/wide",
    "people": "detect/llvip",
}
# Glob patterns of the infrared and visible directories, as each data set is distributed.
_LLVIP_DIRECTORIES = [("LLVIP/infrared/test", "LLVIP/visible/test")]
PUBLISHED_DIRECTORIES = {
    "llvip": _LLVIP_DIRECTORIES,
    "people": _LLVIP_DIRECTORIES,
    "m3fd": [("M3FD*/Ir", "M3FD*/Vis"), ("M3FD*/ir", "M3FD*/vi")],
    "msrs": [("MSRS*/test/ir", "MSRS*/test/vi")],
}
LABEL_PATHS = (f"{SAMPLE_DIRECTORIES['people']}/people.coco.json", "LLVIP/Annotations")


def find_pair(data_directory: Path, sample: str, name: str) -> tuple[Path, Path] | None:
    """Return the infrared and visible files of the pair `name`, or None if either is missing."""
    for patterns in _iter_stem_patterns(sample, name):
        infrared, visible = (
            min(data_directory.glob(f"{pattern}.[jp][pn]g"), default=None) for pattern in patterns
        )
        if infrared and visible:
            return infrared, visible
    return None


def find_labels(data_directory: Path) -> Path:
    for relative_path in LABEL_PATHS:
        if (path := data_directory / relative_path).exists():
            return path
    expected = " or ".join(LABEL_PATHS)
    raise InputError(
        t"{data_directory} has no person labels; expected {expected}", code="file_not_found"
    )


def _iter_stem_patterns(sample: str, name: str) -> Iterator[list[str]]:
    """Yield glob patterns, without suffix, of the infrared and visible files in each layout."""
    root = SAMPLE_DIRECTORIES[sample]
    for directories in ((f"{root}/ir", f"{root}/vi"), *PUBLISHED_DIRECTORIES.get(sample, ())):
        yield [f"{directory}/{name}" for directory in directories]
    if sample == "metu" and (match := re.fullmatch(r"([a-z]+)(\d+)_(\d+)", name)):
        weather, scene, frame = match.groups()
        directory = f"METU?VisTIR*/{weather}/scene_{scene}"
        yield [f"{directory}/{modality}/images/IM_{frame}" for modality in ("thermal", "visible")]
