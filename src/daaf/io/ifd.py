"""Reading and writing of TIFF image file directories (IFDs), which hold EXIF and GeoTIFF tags.

Values are kept as bytes with their declared field type. Pillow infers types again when it writes
EXIF, and tifffile cannot write EXIF, so neither can copy a camera's tags unchanged.
"""

import os
import struct
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike

# Field types.
BYTE, ASCII, SHORT, LONG, UNDEFINED, DOUBLE = 1, 2, 3, 4, 7, 12
# Tags that point to a child directory.
EXIF, GPS, INTEROPERABILITY = 34665, 34853, 40965
THUMBNAIL = -1  # The key of IFD1, which follows the first directory and has no pointer tag.

# Field type -> (NumPy type code, numbers per value). A rational is two numbers.
_FIELD_TYPES = {
    1: ("u1", 1), 2: ("u1", 1), 3: ("u2", 1), 4: ("u4", 1), 5: ("u4", 2), 6: ("i1", 1),
    7: ("u1", 1), 8: ("i2", 1), 9: ("i4", 1), 10: ("i4", 2), 11: ("f4", 1), 12: ("f8", 1),
    13: ("u4", 1), 16: ("u8", 1), 18: ("u8", 1),
}  # fmt: skip
_BIGTIFF_VERSION = 43
_HEADER_BYTES = 8
_MAX_ENTRY_COUNT = 1024
_MAX_DIRECTORY_BYTES = 16 << 20


@dataclass(frozen=True)
class Entry:
    """The value of one tag: its TIFF field `type`, and its `data` in little-endian order."""

    type: int
    data: bytes

    @classmethod
    def from_numbers(cls, field_type: int, numbers: ArrayLike) -> Entry:
        return cls(field_type, np.asarray(numbers, "<" + _FIELD_TYPES[field_type][0]).tobytes())

    @property
    def numbers(self) -> list:
        return np.frombuffer(self.data, "<" + _FIELD_TYPES[self.type][0]).tolist()

    @property
    def text(self) -> str:
        return self.data.split(b"\0")[0].decode(errors="replace").strip()


Directory = dict[int, Entry]


def read_directories(file: BinaryIO) -> tuple[Directory, dict[int, Directory]]:
    """Read the directories of a TIFF or BigTIFF stream.

    Unreadable entries are skipped, because editors often leave broken tags in intact images.

    Returns:
        The first directory, and its descendants by `EXIF`, `GPS`, `INTEROPERABILITY` and
        `THUMBNAIL`.
    """
    reader = _DirectoryReader(file)
    main = reader.read_directory(reader.first_offset)
    children = reader.read_child(main, EXIF) | reader.read_child(main, GPS)
    children[THUMBNAIL] = reader.read_directory(reader.read_next_offset(reader.first_offset))
    return main, children | reader.read_child(children.get(EXIF, {}), INTEROPERABILITY)


class _DirectoryReader:
    """Parses directories in the byte order and offset width that a stream's header declares."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._file_size = file, file.seek(0, os.SEEK_END)
        header = self._read_bytes(0, 16).ljust(16, b"\0")
        self._byte_order = byte_order = "<" if header[:2] == b"II" else ">"
        is_bigtiff = struct.unpack_from(byte_order + "H", header, 2)[0] == _BIGTIFF_VERSION
        self._count_struct = struct.Struct(byte_order + ("Q" if is_bigtiff else "H"))
        self._offset_struct = struct.Struct(byte_order + ("Q" if is_bigtiff else "I"))
        self._entry_struct = struct.Struct(byte_order + ("HHQ8s" if is_bigtiff else "HHI4s"))
        (self.first_offset,) = self._offset_struct.unpack_from(header, self._offset_struct.size)

    def read_directory(self, offset: int) -> Directory:
        if not _HEADER_BYTES <= offset <= self._file_size - self._count_struct.size:
            return {}
        entry_count = min(self._read_number(self._count_struct, offset), _MAX_ENTRY_COUNT)
        entry_size = self._entry_struct.size
        table = self._read_bytes(offset + self._count_struct.size, entry_count * entry_size)
        table = table[: len(table) // entry_size * entry_size]
        entries, remaining_bytes = {}, _MAX_DIRECTORY_BYTES
        for tag, field_type, value_count, inline_value in self._entry_struct.iter_unpack(table):
            if field_type not in _FIELD_TYPES:
                continue
            type_code, numbers_per_value = _FIELD_TYPES[field_type]
            dtype = np.dtype(self._byte_order + type_code)
            length = value_count * numbers_per_value * dtype.itemsize
            if not 0 < length <= min(remaining_bytes, self._file_size):
                continue
            remaining_bytes -= length
            if length <= len(inline_value):
                data = inline_value[:length]
            else:
                data = self._read_bytes(self._offset_struct.unpack(inline_value)[0], length)
            if len(data) == length:
                entries[tag] = Entry.from_numbers(field_type, np.frombuffer(data, dtype))
        return entries

    def read_child(self, parent: Directory, pointer_tag: int) -> dict[int, Directory]:
        """Return {pointer_tag: directory}, or {} if `parent` has no such pointer."""
        offset = parent[pointer_tag].numbers[0] if pointer_tag in parent else None
        return {pointer_tag: self.read_directory(offset)} if isinstance(offset, int) else {}

    def read_next_offset(self, offset: int) -> int:
        """Return the offset of the directory after the one at `offset`, or 0."""
        table_size = self._read_number(self._count_struct, offset) * self._entry_struct.size
        return self._read_number(self._offset_struct, offset + self._count_struct.size + table_size)

    def _read_number(self, layout: struct.Struct, offset: int) -> int:
        data = self._read_bytes(offset, layout.size)
        return layout.unpack(data)[0] if len(data) == layout.size else 0

    def _read_bytes(self, offset: int, length: int) -> bytes:
        self._file.seek(min(offset, self._file_size))
        return self._file.read(length)


def pack_directories(main: Directory, children: dict[int, Directory], body: bytes = b"") -> bytes:
    """Serialize a little-endian TIFF stream.

    Args:
        main: The first directory, without its pointer tags.
        children: The child directories by pointer tag.
        body: The image data, which is written at offset 8.
    """
    parts = [body, b"\0" * (len(body) % 2)]
    offset = _HEADER_BYTES + sum(map(len, parts))
    main, children = dict(main), {tag: dict(child) for tag, child in children.items()}
    # The interoperability directory comes first, because the EXIF directory holds its offset.
    for pointer_tag in sorted(children, key=lambda tag: tag != INTEROPERABILITY):
        parent = children.get(EXIF, {}) if pointer_tag == INTEROPERABILITY else main
        parent[pointer_tag] = Entry.from_numbers(LONG, offset)
        parts.append(_pack_directory(children[pointer_tag], offset))
        offset += len(parts[-1])
    return b"".join([b"II*\0", struct.pack("<I", offset), *parts, _pack_directory(main, offset)])


def to_tifffile_tags(directory: Directory) -> list[tuple]:
    """Convert the non-empty entries of a directory to tifffile's `extratags` argument."""
    return [
        (tag, entry.type, len(entry.numbers), entry.data, True)
        for tag, entry in directory.items()
        if entry.data
    ]


def _pack_directory(directory: Directory, offset: int) -> bytes:
    """Serialize one directory, followed by its long values, for the file position `offset`."""
    table, values = bytearray(struct.pack("<H", len(directory))), bytearray()
    values_offset = offset + 2 + 12 * len(directory) + 4
    for tag, entry in sorted(directory.items()):
        type_code, numbers_per_value = _FIELD_TYPES[entry.type]
        value_count = len(entry.data) // (numbers_per_value * np.dtype(type_code).itemsize)
        inline_value = entry.data
        if len(inline_value) > 4:
            inline_value = struct.pack("<I", values_offset + len(values))
            values += entry.data + b"\0" * (len(entry.data) % 2)
        table += struct.pack("<HHI4s", tag, entry.type, value_count, inline_value)
    return bytes(table + b"\0\0\0\0" + values)
