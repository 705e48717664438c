"""PGM and PPM. Pillow is not used, because it rescales the counts by the header's maximum."""

import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from daaf.core.geometry import Size
from daaf.io.images import DecodedImage, check_size

_COMMENT = rb"#[^\r\n]*[\r\n]"
_HEADER_PATTERN = re.compile(rb"P([2356])" + rb"(?:\s|%s)+(\d{1,10})" % _COMMENT * 3 + rb"\s")
_MAX_HEADER_BYTES = 1 << 16
_ASCII_VARIANTS, _RGB_VARIANTS = (2, 3), (3, 6)


class _Header(NamedTuple):
    variant: int  # The digit after "P".
    width: int
    height: int
    max_value: int
    length: int


def read_size(path: Path) -> Size:
    header = _read_header(path)
    return header.width, header.height


def decode_file(path: Path) -> DecodedImage:
    header = _read_header(path)
    check_size(header.width, header.height)
    shape = (header.height, header.width, 3 if header.variant in _RGB_VARIANTS else 1)
    sample_count, dtype = math.prod(shape), np.dtype(">u2" if header.max_value > 255 else "u1")
    data = path.read_bytes()[header.length :]
    if header.variant in _ASCII_VARIANTS:
        tokens = re.sub(_COMMENT, b" ", data).split()[:sample_count]
        samples = np.array([int(token) for token in tokens], dtype)
    else:
        samples = np.frombuffer(data, dtype, sample_count).copy()
    # A maximum of 65535 states only the sample width, which cameras fill with 10 to 14 bits.
    white_level = None if header.max_value in (255, 65535) else header.max_value
    return DecodedImage("PPM", samples.reshape(shape), white_level=white_level)


def _read_header(path: Path) -> _Header:
    with path.open("rb") as file:
        match = _HEADER_PATTERN.match(file.read(_MAX_HEADER_BYTES))
    if not match or not 0 < int(match[4]) <= 65535:
        raise ValueError("its header is incomplete or invalid")
    variant, width, height, max_value = map(int, match.groups())
    return _Header(variant, width, height, max_value, match.end())
