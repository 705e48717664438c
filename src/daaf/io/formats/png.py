"""PNG decoding and encoding. The encoder uses ISA-L: libpng takes longer than the fusion."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

import imagecodecs
import numpy as np
from isal import isal_zlib

from daaf.core.geometry import Size
from daaf.core.parallel import map_parallel
from daaf.io.images import DecodedImage, check_size
from daaf.io.metadata import Metadata

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER_BYTES = 24  # Up to the end of the size in IHDR.
_CHUNK_OVERHEAD_BYTES = 12  # Length, type and CRC.
_XMP_KEYWORD = b"XML:com.adobe.xmp\0"
_MAX_PIXELS_PER_BYTE = 1032 * 8  # Deflate's best ratio, at one bit per pixel.
_MAX_METADATA_BYTES = 16 << 20
_STRIP_BYTES = 1 << 19  # Some readers limit the size of a chunk.
_ZLIB_HEADER = b"\x78\x01"
_FILTER_UP = 2
_COLOR_TYPE_BY_CHANNEL_COUNT = {1: 0, 2: 4, 3: 2, 4: 6}


def read_size(path: Path) -> Size:
    with path.open("rb") as file:
        return _parse_size(file.read(_HEADER_BYTES))


def decode_file(path: Path) -> DecodedImage:
    read_size(path)  # Rejects an oversized image before the file is read.
    data = path.read_bytes()
    return DecodedImage("PNG", decode_pixels(data), _parse_metadata(data))


def decode_pixels(data: bytes) -> np.ndarray:
    """Decode a PNG stream to (H, W) or (H, W, C), uint8 or uint16."""
    width, height = _parse_size(data)
    if width * height > len(data) * _MAX_PIXELS_PER_BYTE:
        raise ValueError("the PNG ends within its image data")
    return imagecodecs.png_decode(data)


def encode_image(pixels: np.ndarray, metadata: Metadata) -> bytes:
    """Encode uint8 `pixels` with 1 to 4 channels."""
    height, width = pixels.shape[:2]
    color_type = _COLOR_TYPE_BY_CHANNEL_COUNT[pixels[0, 0].size]
    chunks = [pack_chunk(b"IHDR", struct.pack(">IIBBxxx", width, height, 8, color_type))]
    if metadata.icc:
        chunks.append(pack_chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(metadata.icc)))
    if exif := metadata.build_exif(width, height):
        chunks.append(pack_chunk(b"eXIf", exif))
    if metadata.xmp:
        chunks.append(pack_chunk(b"iTXt", _XMP_KEYWORD + b"\0\0\0\0" + metadata.xmp))
    chunks += _compress_rows(pixels.reshape(height, -1))
    return b"".join([SIGNATURE, *chunks, pack_chunk(b"IEND")])


def pack_chunk(chunk_type: bytes, payload: bytes = b"") -> bytes:
    """Serialize a PNG chunk with its length and CRC."""
    crc = isal_zlib.crc32(payload, zlib.crc32(chunk_type))
    return b"".join([struct.pack(">I", len(payload)), chunk_type, payload, struct.pack(">I", crc)])


def _compress_rows(rows: np.ndarray) -> list[bytes]:
    """Filter and deflate strips of `rows` in parallel, as IDAT chunks of one zlib stream."""
    scanlines = np.empty((len(rows), 1 + rows.shape[1]), np.uint8)
    scanlines[:, 0], scanlines[0, 1:] = _FILTER_UP, rows[0]
    rows_per_strip = max(_STRIP_BYTES // scanlines.shape[1], 1)

    def compress_strip(top: int) -> bytes:
        start, stop = max(top, 1), min(top + rows_per_strip, len(rows))
        np.subtract(rows[start:stop], rows[start - 1 : stop - 1], out=scanlines[start:stop, 1:])
        compressor = isal_zlib.compressobj(wbits=-zlib.MAX_WBITS)
        flush_mode = zlib.Z_FINISH if stop == len(rows) else zlib.Z_SYNC_FLUSH
        deflated = compressor.compress(scanlines[top:stop].data) + compressor.flush(flush_mode)
        return pack_chunk(b"IDAT", deflated)

    strips = map_parallel(compress_strip, range(0, len(rows), rows_per_strip))
    checksum = struct.pack(">I", isal_zlib.adler32(scanlines.data))
    return [pack_chunk(b"IDAT", _ZLIB_HEADER), *strips, pack_chunk(b"IDAT", checksum)]


def _parse_size(data: bytes) -> Size:
    if len(data) < _HEADER_BYTES or data[12:16] != b"IHDR":
        raise ValueError("the PNG has no header")
    width, height = struct.unpack_from(">II", data, 16)
    check_size(width, height)
    return width, height


def _iter_metadata_chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield (type, payload) for each chunk other than image data."""
    offset = len(SIGNATURE)
    while offset + _CHUNK_OVERHEAD_BYTES <= len(data):
        length, chunk_type = struct.unpack_from(">I4s", data, offset)
        if chunk_type == b"IEND":
            return
        if chunk_type != b"IDAT":
            yield chunk_type, data[offset + 8 : offset + 8 + length]
        offset += length + _CHUNK_OVERHEAD_BYTES


def _parse_metadata(data: bytes) -> Metadata:
    exif = xmp = icc = b""
    for chunk_type, payload in _iter_metadata_chunks(data):
        if chunk_type == b"eXIf":
            exif = payload
        elif chunk_type == b"iCCP" and not icc:
            icc = _inflate_metadata(payload.partition(b"\0")[2][1:])
        elif chunk_type == b"iTXt" and payload.startswith(_XMP_KEYWORD) and not xmp:
            # The keyword is followed by a compression flag and method, and two strings.
            is_compressed = payload[len(_XMP_KEYWORD)]
            text = payload[len(_XMP_KEYWORD) + 2 :].split(b"\0", 2)[-1]
            xmp = _inflate_metadata(text) if is_compressed else text
    return Metadata.from_blocks(exif, xmp, icc)


def _inflate_metadata(data: bytes) -> bytes:
    decompressor = zlib.decompressobj()
    block = decompressor.decompress(data, _MAX_METADATA_BYTES)
    if not decompressor.eof:
        raise ValueError("a compressed metadata block is truncated or too large")
    return block
