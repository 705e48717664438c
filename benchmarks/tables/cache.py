"""A disk cache of fused images and measurements, with one directory per method.

Changing one model therefore invalidates none of the other methods' entries.
"""

import hashlib
import json
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.tables.methods import Method
from benchmarks.tables.pairs import Pair
from daaf.io import atomic_write, read_photo, write_image


def compute_code_digest(paths: Iterable[Path]) -> str:
    """Hash source files, for the key of a measurement that depends on their code."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(paths))).hexdigest()


class Cache:
    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def get_fused_image(self, method: Method, pair: Pair) -> np.ndarray:
        """Return `method.fuse(pair)`, computing it on a cache miss."""
        path = self._directory / method.cache_id / f"{pair.name}-{pair.digest[:16]}.png"
        if not path.exists():
            write_image(path, method.fuse(pair))
        return _read_rgb(path)

    def get_measurement(
        self, method: Method, key: Iterable[object], compute: Callable[[], Any]
    ) -> Any:
        """Return the result of `compute` after a JSON round trip, calling it on a cache miss.

        `key` lists everything but `method` that the result depends on: pairs and JSON values.
        """
        key_text = json.dumps([part.digest if isinstance(part, Pair) else part for part in key])
        key_digest = hashlib.sha256(key_text.encode()).hexdigest()[:32]
        path = self._directory / method.cache_id / "measurements" / f"{key_digest}.json"
        if not path.exists():
            text = json.dumps(compute())
            with atomic_write(path) as temporary_path:
                temporary_path.write_text(text)
        return json.loads(path.read_bytes())


@lru_cache(maxsize=2)  # Each metric reads the same clean and degraded results in turn.
def _read_rgb(path: Path) -> np.ndarray:
    return read_photo(path).rgb
