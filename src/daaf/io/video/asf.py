"""Validation of ASF (WMV) packet framing. FFmpeg skips corrupt ASF packets silently."""

import io
import struct
import uuid
from pathlib import Path

from daaf.errors import InputError

_FILE_PROPERTIES_GUID = uuid.UUID("8CABDCA1-A947-11CF-8EE4-00C00C205365").bytes_le
_FILE_PROPERTIES = struct.Struct("<40xQ24xII")  # Packet count, flags and packet size.
_DATA_HEADER_SIZE = 50
_BROADCAST_FLAG = 1
_MAX_OBJECT_SIZE = 1 << 24  # Bytes in a header or a packet.


def validate_asf(path: Path) -> None:
    """Raise `InputError` unless the file has every fixed-size packet that its header declares."""
    with path.open("rb") as file:
        header_size = int.from_bytes(file.read(24)[16:], "little")
        header = file.read(min(header_size, _MAX_OBJECT_SIZE))
        properties = header.partition(_FILE_PROPERTIES_GUID)[2]
        if len(properties) < _FILE_PROPERTIES.size:
            return
        packet_count, flags, packet_size = _FILE_PROPERTIES.unpack_from(properties)
        # A broadcast file has no valid packet count.
        if flags & _BROADCAST_FLAG or not 0 < packet_size < _MAX_OBJECT_SIZE:
            return

        data_offset = header_size + _DATA_HEADER_SIZE
        actual_size, expected_size = path.stat().st_size - data_offset, packet_count * packet_size
        if actual_size < expected_size:
            fraction = max(actual_size, 0) / max(expected_size, 1)
            raise InputError(
                t"{path} is truncated: it contains {fraction:.0%} of its data",
                code="video_truncated",
            )
        file.seek(data_offset)
        for offset in range(data_offset, data_offset + expected_size, packet_size):
            if not _is_valid_packet(file.read(packet_size)):
                raise InputError(
                    t"{path} is damaged: frames are lost at byte {offset}", code="video_damaged"
                )


def _is_valid_packet(data: bytes) -> bool:
    """Return whether every payload has a stream number and ends inside the packet."""
    packet = io.BytesIO(data)

    def read_field(length_type: int = 1) -> int:
        """The low two bits of `length_type` select a field of 0, 1, 2 or 4 bytes."""
        return int.from_bytes(packet.read((0, 1, 2, 4)[length_type & 3]), "little")

    length_flags = read_field()
    if length_flags & 0x80:  # Error correction data precedes the real length flags.
        packet.read(length_flags & 0x0F)
        length_flags = read_field()
    property_flags = read_field()
    for shift in (5, 1, 3):  # Packet length, sequence and padding length.
        read_field(length_flags >> shift)
    packet.read(6)  # Send time and duration.
    payload_flags = read_field() if length_flags & 1 else 1
    for _ in range(payload_flags & 0x3F):
        stream_number = read_field() & 0x7F
        if not stream_number:
            return False
        for shift in (4, 2):  # Media object number, and offset into that object.
            read_field(property_flags >> shift)
        packet.seek(read_field(property_flags), io.SEEK_CUR)  # Replicated data.
        packet.seek(read_field(payload_flags >> 6), io.SEEK_CUR)  # Payload data.
    return packet.tell() <= len(data)
