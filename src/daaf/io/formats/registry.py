"""The table of readable formats. A reader is selected by a file's content, never by its name.

To add a format, write a module in this package and add its row to `READERS`. The module defines:

    def decode_file(path: Path) -> DecodedImage
    def read_size(path: Path) -> Size

It calls `check_size` before it allocates. It raises `InputError` for an unsupported variant, and
any other exception for corrupt data; the caller adds the path to the message. A format that is
stored inside a JPEG goes into `jpeg.VENDOR_DECODERS` instead.
"""

import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

from daaf.errors import InputError

_HEADER_BYTES = 4096
# Text that has a run of `%d` delimited numbers.
_NUMBER_RUN = rb"""[^\0-\x08]*?\d"?(?:(?:[;\t ][,;\t ]*+|,++ *+)"?[-+]?\d[\d.eE+-]*+"?){%d}"""
_MIN_SENSOR_WIDTH = 24


@dataclass(frozen=True)
class Reader:
    """One readable format.

    Attributes:
        name: The format's name in the error message for an unknown file.
        module_name: The module in this package, which is imported on first use.
        signature: A regular expression that matches at the start of the first 4 KiB.
        suffixes: The lowercase suffixes by which directory jobs list such still images.
        may_embed_visible: Whether one file can hold both a thermal and a visible image.
    """

    name: str
    module_name: str
    signature: bytes
    suffixes: tuple[str, ...]
    may_embed_visible: bool = False

    @property
    def module(self) -> ModuleType:
        return import_module(f"{__package__}.{self.module_name}")


# The first matching row is used.
READERS = (
    Reader("JPEG", "jpeg", rb"\xff\xd8\xff", (".jpg", ".jpeg", ".rjpg"), may_embed_visible=True),
    Reader("PNG", "png", rb"\x89PNG", (".png",)),
    Reader("TIFF", "tiff", rb"II[*+]\0|MM\0[*+]", (".tif", ".tiff")),
    Reader("BMP", "pillow", rb"BM.{13}\0\0\0", (".bmp",)),
    Reader("WebP", "pillow", rb"RIFF....WEBP", (".webp",)),
    Reader("PGM", "netpbm", rb"P[25]\s", (".pgm",)),
    Reader("PPM", "netpbm", rb"P[36]\s", (".ppm",)),
    Reader(".npy", "npy", rb"\x93NUMPY", (".npy",)),
    Reader("FLIR", "recording", rb"FFF\0", (".fff",), may_embed_visible=True),
    Reader(".irg", "irg", rb"\xca\xac|\xba\xab|\x04\xa0", (".irg",), may_embed_visible=True),
    Reader("Fluke .IS2", "fluke", rb"PK\x03\x04", (".is2",), may_embed_visible=True),
    Reader("CSV", "csv_grid", _NUMBER_RUN % 2, (".csv",)),
)

# Files that are often passed by mistake: (signature, error code, message).
_UNSUPPORTED_FILES = (
    (rb"\Z", "empty_file", t"the file is empty"),
    (
        rb"....ftyp(hei|mif|avif)",
        "unsupported_format",
        t"HEIC and AVIF are not supported; save it as JPEG, PNG or TIFF",
    ),
    (
        rb"....ftyp|RIFF....AVI|\x1aE\xdf\xa3",
        "not_a_still_image",
        t"the file is a video, not a still image",
    ),
    (
        rb"version https://",
        "git_lfs_pointer",
        t"the file is a Git LFS pointer, not the image; run git lfs pull",
    ),
    (rb"\xff\xfe|\xfe\xff", "unsupported_encoding", t"it is UTF-16 text; save it as UTF-8 CSV"),
)
# Camera files that have no known signature and no reader, by suffix.
_UNSUPPORTED_VARIANTS = {
    ".is2": "only Fluke .IS2 files that are ZIP archives are read; export this one as CSV",
    ".irb": "InfraTec .irb files are not read; export the temperatures as CSV or TIFF",
    ".raw": "a .raw file states no size or data type; convert it to TIFF or .npy",
}


def is_sensor_grid(path: Path) -> bool:
    """Return whether `path` is text with rows as wide as a sensor's, unlike a log or a table."""
    try:
        return bool(
            path.is_file() and re.match(_NUMBER_RUN % (_MIN_SENSOR_WIDTH - 1), _read_header(path))
        )
    except OSError:
        return False


def select_reader(path: Path) -> Reader:
    """Return the reader for the content of `path`.

    Raises:
        InputError: `path` is not a regular file in a readable format.
        OSError: It cannot be opened.
    """
    if path.exists() and not path.is_file():
        if path.is_dir():
            raise InputError(t"it is a directory, not an image", code="not_a_file")
        raise InputError(t"it is not a regular file", code="not_a_file")
    header = _read_header(path)
    for signature, code, message in _UNSUPPORTED_FILES:
        if re.match(signature, header, re.DOTALL):
            raise InputError(message, code=code)
    for reader in READERS:
        if re.match(reader.signature, header, re.DOTALL):
            return reader
    if reason := _UNSUPPORTED_VARIANTS.get(path.suffix.lower()):
        raise InputError(t"{reason}", code="unsupported_format")
    format_names = ", ".join(reader.name for reader in READERS[:-1]) + f" or {READERS[-1].name}"
    raise InputError(t"not a {format_names} image", code="unsupported_format")


def _read_header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEADER_BYTES)
