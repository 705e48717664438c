"""The provenance digest: a SHA-256 of an output's inputs and settings, stored at its end.

A separate manifest could disagree with the outputs after a job is killed, and would need locks on
a cluster. An embedded digest is published by the same atomic rename as its image.
"""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from daaf.io.formats import png

_DIGEST_PREFIX = "daaf-stamp-1:"  # Stored in users' files. The number is the format version.
_DIGEST_PATTERN = re.compile(rb"daaf-stamp-\d+:[0-9a-f]{64}")
_TAIL_BYTES = 128  # The digest lies within this distance of the end of the file.
_PNG_END_CHUNK = png.pack_chunk(b"IEND", b"")
# The letter cases mean ancillary, private and unsafe to copy: an image editor drops the chunk.
_PNG_CHUNK_TYPE = b"daAF"
_READ_BLOCK_BYTES = 1 << 20


def compute_provenance_digest(parameters: str, input_paths: Iterable[Path]) -> str:
    """Hash `parameters` and the content of each input file.

    Modification times are not used: copying changes them, and editing may preserve them.
    """
    digest = hashlib.sha256(parameters.encode())
    for path in input_paths:
        with path.open("rb") as file:
            while block := file.read(_READ_BLOCK_BYTES):
                digest.update(block)
            digest.update(file.tell().to_bytes(8, "big"))  # The length delimits the files.
    return _DIGEST_PREFIX + digest.hexdigest()


def append_provenance_digest(path: Path, digest: str) -> None:
    """Append `digest` to an image: as a chunk in PNG, and as ignored trailing bytes otherwise."""
    with path.open("r+b") as file:
        file.seek(-len(_PNG_END_CHUNK), os.SEEK_END)
        if file.read() == _PNG_END_CHUNK:
            file.seek(-len(_PNG_END_CHUNK), os.SEEK_END)
            file.write(png.pack_chunk(_PNG_CHUNK_TYPE, digest.encode()) + _PNG_END_CHUNK)
        else:
            file.write(digest.encode())


def read_provenance_digest(path: Path) -> str | None:
    """Return the stored digest, or None if the file is missing, edited or not a job's output."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        file_size = file.seek(0, os.SEEK_END)
        file.seek(max(0, file_size - _TAIL_BYTES))
        match = _DIGEST_PATTERN.search(file.read())
    return match[0].decode() if match else None
