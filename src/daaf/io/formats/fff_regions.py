"""The spots and boxes that a FLIR camera saves in the measurement record of an FFF container."""

import re
import struct
from collections.abc import Iterator

from daaf.core.geometry import Size
from daaf.core.regions import LABEL_PREFIXES, Region, RegionKind

_RECORD_HEADER_BYTES, _TOOL_HEADER_BYTES = 12, 36
# The offset of the next tool (0 in the last), the byte counts of the coordinates and of the
# label, and the tool's type.
_TOOL_LAYOUT = "H 2x H H 2x H"
# Type -> (kind, coordinate count). The others are ellipses, lines, alarms and differences.
_TOOL_TYPES: dict[int, tuple[RegionKind, int]] = {1: ("spot", 2), 2: ("box", 4)}


def parse_saved_regions(record: bytes, size: Size) -> tuple[Region, ...]:
    """Return the regions that lie in a raw plane of `size`, in that plane's stored orientation.

    A malformed record gives the regions before the damage, because the image is still usable.
    """
    return tuple(region for region in _iter_regions(record) if region.is_inside(size))


def _iter_regions(record: bytes) -> Iterator[Region]:
    byte_order, encoding = ("<", "utf-16-le") if record[:1] != b"\0" else (">", "utf-16-be")
    offset = _RECORD_HEADER_BYTES
    while offset + _TOOL_HEADER_BYTES <= len(record):
        length, coordinate_bytes, label_bytes, tool_type = struct.unpack_from(
            byte_order + _TOOL_LAYOUT, record, offset
        )
        coordinates_offset = offset + _TOOL_HEADER_BYTES
        label_offset = coordinates_offset + coordinate_bytes
        kind, coordinate_count = _TOOL_TYPES.get(tool_type, (None, 0))
        if kind and coordinate_bytes == 2 * coordinate_count and label_offset <= len(record):
            layout = f"{byte_order}{coordinate_count}h"
            x, y, width, height = (*struct.unpack_from(layout, record, coordinates_offset), 1, 1)[
                :4
            ]
            text = record[label_offset : label_offset + label_bytes].decode(encoding, "replace")
            label = re.split(r"[\0-\x1f]", text)[0]
            if label.isdigit() or not label:  # The camera's screen adds the prefix.
                label = LABEL_PREFIXES[kind] + label
            yield Region(kind, x, y, width, height, label)
        if length < _TOOL_HEADER_BYTES:
            return
        offset += length
