"""Parquet files of one schema joined into one, without decoding them.

Arrow encodes a column in one thread. So threads each encode some rows as a file in memory, and this gives the
very bytes that one writer would have. A file is MAGIC, pages, a footer, the footer's length and MAGIC again.
Only the footer says where the pages lie.
"""

import os
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from thrift.protocol.TCompactProtocol import TCompactProtocol
from thrift.Thrift import TType
from thrift.transport.TTransport import TMemoryBuffer

_MAGIC = b"PAR1"
# By the fields' numbers in parquet.thrift: where a row group starts, and a column's data and dictionary.
_OFFSETS = {(4, 5), (4, 1, 3, 9), (4, 1, 3, 11)}
_SCALARS = {
    TType.BOOL: "Bool",
    TType.BYTE: "Byte",
    TType.I16: "I16",
    TType.I32: "I32",
    TType.I64: "I64",
    TType.STRING: "Binary",
}


def join_files(files: Iterable[pa.Buffer], path: Path) -> None:
    """There must be at least one. They may have neither a page index nor Bloom filters."""
    whole = None
    with path.open("wb") as joined:
        joined.write(_MAGIC)
        for file in files:
            footer_start = len(file) - 8 - int.from_bytes(file[-8:-4], "little")
            moved = _moved(file[footer_start:-8].to_pybytes(), by=joined.tell() - len(_MAGIC))
            joined.write(file[len(_MAGIC) : footer_start])
            os.fsync(joined.fileno())  # while threads encode, and not all at the end
            if whole is None:
                whole = moved
            else:
                whole.append_row_groups(moved)
        assert whole is not None
        whole.write_metadata_file(without_pages := pa.BufferOutputStream())
        joined.write(without_pages.getvalue()[len(_MAGIC) :])


def _moved(footer: bytes, by: int) -> pq.FileMetaData:
    source, target = TCompactProtocol(TMemoryBuffer(footer)), TCompactProtocol(TMemoryBuffer())

    def copy(kind: int, fields: tuple[int, ...]) -> None:
        if kind == TType.STRUCT:
            source.readStructBegin()
            target.writeStructBegin("")
            while (field := source.readFieldBegin())[1] != TType.STOP:
                target.writeFieldBegin(*field)
                copy(field[1], (*fields, field[2]))
                source.readFieldEnd()
                target.writeFieldEnd()
            target.writeFieldStop()
            source.readStructEnd()
            target.writeStructEnd()
        elif kind == TType.LIST:
            item_kind, count = source.readListBegin()
            target.writeListBegin(item_kind, count)
            for _ in range(count):
                copy(item_kind, fields)
            source.readListEnd()
            target.writeListEnd()
        else:
            value = getattr(source, f"read{_SCALARS[kind]}")()
            getattr(target, f"write{_SCALARS[kind]}")(value + by if fields in _OFFSETS else value)

    copy(TType.STRUCT, ())
    footer = target.trans.getvalue()
    return pq.read_metadata(pa.BufferReader(_MAGIC + footer + len(footer).to_bytes(4, "little") + _MAGIC))
