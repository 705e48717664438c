"""The image pairs and random seeds that samples.json lists."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.tables.dataset_layouts import find_pair
from benchmarks.tables.pairs import Pair
from daaf.io import read_gray, read_photo

MANIFEST_PATH = Path(__file__).with_name("samples.json")


class Samples:
    """Named subsets of public data sets, such as "llvip", located under `data_directory`."""

    def __init__(self, data_directory: Path) -> None:
        manifest = json.loads(MANIFEST_PATH.read_bytes())
        self.data_directory = data_directory
        self.seeds: dict[str, int] = manifest["seeds"]
        self._paths = {
            sample: {name: find_pair(data_directory, sample, name) for name in names}
            for sample, names in manifest["names"].items()
        }

    def list_available(self, sample: str) -> list[str]:
        return [name for name, paths in self._paths[sample].items() if paths]

    def describe_missing(self, sample: str) -> str:
        """Return a phrase that names the missing pairs, or "" if there are none."""
        pair_count = len(self._paths[sample])
        missing = [name for name, paths in self._paths[sample].items() if not paths]
        if not missing:
            return ""
        return f"{len(missing)} of the {pair_count} {sample} pairs ({', '.join(missing)})"

    def iter_pairs(self, sample: str) -> Iterator[Pair]:
        """Read the available pairs one at a time, showing progress on a terminal."""
        for name, paths in self._paths[sample].items():
            if paths:
                if sys.stderr.isatty():
                    print(f"{sample} {name}\033[K", end="\r", file=sys.stderr)
                infrared_path, visible_path = paths
                yield Pair(name, read_gray(infrared_path), read_photo(visible_path).rgb)
