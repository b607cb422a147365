"""A network's vectors as Parquet pages, in the encoding that `table_writer` would give them.

Arrow takes more than twice as long. It works out the place of each value in its list, which never varies
here, and has zstd search noise for matches. The layout is that of a version 1 data page in parquet.thrift.
"""

from typing import NamedTuple

import numpy as np
from compression import zstd
from isal.isal_zlib import crc32
from thrift.protocol.TCompactProtocol import TCompactProtocol, writeVarint
from thrift.Thrift import TType
from thrift.transport.TTransport import TMemoryBuffer

from readvec.tables.format import as_float32

_VALUES_A_PAGE = 1 << 17  # so one byte of each fills a block of zstd
_DATA_PAGE, _RLE, _BYTE_STREAM_SPLIT = 0, 3, 9
# With hardly a table for matches, what is left is Huffman coding, which does better here too.
_ZSTD: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.hash_log: 6,
}


class Pages(NamedTuple):
    stored: list[bytes]
    values: int
    uncompressed_bytes: int


def vector_pages(vectors: np.ndarray) -> Pages:
    rows, compressor = -(-_VALUES_A_PAGE // vectors.shape[1]), zstd.ZstdCompressor(options=_ZSTD)
    stored, uncompressed_bytes = [], 0
    for start in range(0, len(vectors), rows):
        some = vectors[start : start + rows]
        streams = [_levels(*some.shape), *_bytes_apart(as_float32(some).to_numpy().view(np.uint32))]
        compressor.set_pledged_input_size(size := sum(map(len, streams)))
        blocks = [compressor.compress(stream, compressor.FLUSH_BLOCK) for stream in streams]
        content = b"".join([*blocks, compressor.flush()])
        stored += [header := _header(some.size, size, content), content]
        uncompressed_bytes += len(header) + size
    return Pages(stored, vectors.size, uncompressed_bytes)


def _bytes_apart(words: np.ndarray) -> list[bytes]:
    """The lowest byte of each, then the next, and so on."""
    halves = words.astype(np.uint16), (words >> 16).astype(np.uint16)
    return [byte.astype(np.uint8).tobytes() for half in halves for byte in (half, half >> 8)]


def _levels(rows: int, width: int) -> bytes:
    """They say that a row's first value starts a list, and that every value is there."""
    repetition = (_run(0, 1) + _run(1, width - 1) * (width > 1)) * rows
    return b"".join(len(runs).to_bytes(4, "little") + runs for runs in (repetition, _run(1, rows * width)))


def _run(level: int, count: int) -> bytes:
    writeVarint(length := TMemoryBuffer(), count << 1)
    return length.getvalue() + bytes([level])


def _header(values: int, uncompressed_bytes: int, content: bytes) -> bytes:
    protocol = TCompactProtocol(TMemoryBuffer())

    def write_struct(*fields: int | tuple[int, ...]) -> None:
        protocol.writeStructBegin("")
        for number, field in enumerate(fields, start=1):
            if isinstance(field, tuple):
                protocol.writeFieldBegin("", TType.STRUCT, number)
                write_struct(*field)
            else:
                protocol.writeFieldBegin("", TType.I32, number)
                protocol.writeI32(field)
            protocol.writeFieldEnd()
        protocol.writeFieldStop()
        protocol.writeStructEnd()

    checksum = int(np.uint32(crc32(content)).view(np.int32))
    write_struct(
        _DATA_PAGE, uncompressed_bytes, len(content), checksum, (values, _BYTE_STREAM_SPLIT, _RLE, _RLE)
    )
    return protocol.trans.getvalue()
