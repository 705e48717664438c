"""Uploads and results in the server's temporary directory, each in its own subdirectory."""

import os
import secrets
import shutil
import threading
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from starlette.datastructures import UploadFile

_MAX_STORED_NAME_LENGTH = 60  # Characters of up to 4 bytes; file systems allow 255 bytes.


@dataclass(frozen=True)
class StoredFile:
    """An upload at `path`, which the client knows as `filename`."""

    path: Path
    filename: str


class FileStore:
    """Manages the files under `directory`. A file's key is the random name of its subdirectory."""

    def __init__(self, directory: Path, max_result_count: int) -> None:
        self.directory = directory
        self._max_result_count = max_result_count
        self._results: dict[str, Path] = {}
        self._lock = threading.Lock()

    @contextmanager
    def create_subdirectory(self) -> Generator[Path]:
        """Create a subdirectory, which is removed again if the `with` block raises."""
        subdirectory = self.directory / secrets.token_hex(16)
        subdirectory.mkdir()
        try:
            yield subdirectory
        except BaseException:
            shutil.rmtree(subdirectory, ignore_errors=True)
            raise

    def register_result(self, path: Path) -> str:
        """Register a result, evict the oldest if there are too many, and return the new key.

        A result cannot be evicted before it is registered.
        """
        key = path.parent.name
        with self._lock:
            self._results[key] = path
            if len(self._results) > self._max_result_count:
                oldest_path = self._results.pop(next(iter(self._results)))
                shutil.rmtree(oldest_path.parent, ignore_errors=True)
        return key

    def get_result(self, key: str) -> Path | None:
        """Return the path of a result, or None if `key` is unknown or was evicted."""
        return self._results.get(key)

    def redact_paths(self, text: str) -> str:
        """Shorten each path of this store in `text` to its file name."""
        head, *tails = text.split(f"{self.directory}{os.sep}")
        return head + "".join(tail.split(os.sep, 1)[-1] for tail in tails)


def save_upload(upload: UploadFile, directory: Path) -> StoredFile:
    """Write `upload` into `directory`. Its name is sanitized, and keeps its suffix."""
    basename = PureWindowsPath(upload.filename or "").name  # Splits at either kind of slash.
    filename = "".join(filter(str.isprintable, basename)) or "upload"
    safe_name = filename.replace(":", "").strip(". ")[-_MAX_STORED_NAME_LENGTH:]
    path = directory / (safe_name or "upload")
    with path.open("wb") as file:
        shutil.copyfileobj(upload.file, file)
    return StoredFile(path, filename)
