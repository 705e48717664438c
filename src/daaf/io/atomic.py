"""Atomic file writes, and checks that protect inputs and existing outputs."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Generator, Iterable
from contextlib import contextmanager, suppress
from pathlib import Path

from daaf.errors import OutputError
from daaf.io.geo.sidecars import remove_stale_sidecars

_PARTIAL_NAME_PATTERN = re.compile(r"\.daaf-([0-9a-f]{16})-[0-9a-f]{8}\.partial")


@contextmanager
def atomic_write(path: str | os.PathLike) -> Generator[Path]:
    """Yield a hidden temporary path that replaces `path` if the block succeeds.

    The temporary path has the directory and suffix of `path`. Missing directories are created.

    Raises:
        OutputError: The block or the replacement raised `OSError`.
    """
    path = Path(path)
    reject_stdout_path(path)
    partial_name = f".daaf-{_compute_name_digest(path)}-{os.urandom(4).hex()}.partial{path.suffix}"
    partial_path = path.with_name(partial_name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial_path
        remove_stale_sidecars(path)
        partial_path.replace(path)
    except OSError as error:
        reason = error.strerror or str(error)
        raise OutputError(t"cannot write {path}: {reason}", code="write_failed") from error
    finally:
        with suppress(OSError):
            partial_path.unlink()


def remove_partial_files(outputs: Iterable[Path]) -> None:
    """Delete the temporary files that killed writers of `outputs` left, and no others."""
    digests_by_directory = defaultdict(set)
    for output in outputs:
        digests_by_directory[output.parent].add(_compute_name_digest(output))
    for directory, digests in digests_by_directory.items():
        for partial_path in directory.glob(".daaf-*"):
            if _compute_name_digest(partial_path) in digests:
                with suppress(OSError):  # It may belong to another user.
                    partial_path.unlink()


def check_output(
    path: str | os.PathLike, inputs: Iterable[object] = (), overwrite: bool = False
) -> None:
    """Check, before any work is done, that `path` may be written.

    Args:
        path: The output file.
        inputs: The job's inputs. Those that are not paths are ignored.
        overwrite: Whether an existing file may be replaced. An input never may.

    Raises:
        OutputError: `path` is an input, cannot be a regular file, or exists without `overwrite`.
    """
    path = Path(path)
    reject_stdout_path(path)
    if not path.exists():
        ancestor = next((parent for parent in path.absolute().parents if parent.exists()), None)
        if ancestor and not ancestor.is_dir():
            raise OutputError(
                t"cannot write {path}: {ancestor} is not a directory", code="not_a_directory"
            )
        return
    if not path.is_file():
        file_type = "a directory" if path.is_dir() else "not a regular file"
        raise OutputError(t"cannot write {path}: it is {file_type}", code="not_a_file")
    input_paths = (Path(source) for source in inputs if isinstance(source, str | os.PathLike))
    if any(input_path.exists() and input_path.samefile(path) for input_path in input_paths):
        raise OutputError(
            t"{path} is an input, and inputs are never overwritten", code="output_is_input"
        )
    if not overwrite:
        raise OutputError(t"output file {path} already exists", code="output_exists")


def reject_stdout_path(path: Path) -> None:
    """Reject "-", which means standard output in other tools and must not become a file."""
    if path.parts[:1] == ("-",):
        raise OutputError(
            t"cannot write to standard output (-); expected a file or directory",
            code="stdout_not_supported",
        )


def _compute_name_digest(path: Path) -> str:
    """Identify an output in its temporary files' names, where its own name may be too long."""
    match = _PARTIAL_NAME_PATTERN.match(path.name)
    return match[1] if match else hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]
