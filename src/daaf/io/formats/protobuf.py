"""Parsing of the Protocol Buffers wire format, for messages whose schema is not published."""

from collections import defaultdict
from io import BytesIO

_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_LENGTHS = {1: 8, 5: 4}  # By wire type.


def parse_fields(message: bytes) -> defaultdict[int, list[bytes]]:
    """Return the payloads of each field number, in order. Varint fields are skipped.

    Raises:
        ValueError: `message` is malformed.
    """
    stream, fields = BytesIO(message), defaultdict(list)
    while stream.tell() < len(message):
        number, wire_type = divmod(_read_varint(stream), 8)
        if wire_type == _VARINT:
            _read_varint(stream)
            continue
        is_delimited = wire_type == _LENGTH_DELIMITED
        length = _read_varint(stream) if is_delimited else _FIXED_LENGTHS.get(wire_type)
        if length is None or stream.tell() + length > len(message):
            raise ValueError(f"protobuf field {number} is malformed")
        fields[number].append(stream.read(length))
    return fields


def _read_varint(stream: BytesIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        if not (byte := stream.read(1)):
            break
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise ValueError("a protobuf integer is malformed")
