"""A table whose row groups are encoded side by side, where Arrow's writer would use one thread.

Each becomes a file in memory, and the files are joined without decoding them. A file is MAGIC, pages, a
footer, the footer's length and MAGIC again. Only the footer says where the pages lie.
"""

import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from thrift.protocol.TCompactProtocol import TCompactProtocol
from thrift.Thrift import TType
from thrift.transport.TTransport import TMemoryBuffer

from readvec.common.threads import ahead, in_threads
from readvec.models.provenance import Provenance
from readvec.tables.format import Columns, has_few_values, table_of, table_writer
from readvec.tables.pages import vector_pages

_MAGIC = b"PAR1"
_SCALARS = {
    TType.BOOL: "Bool",
    TType.BYTE: "Byte",
    TType.I16: "I16",
    TType.I32: "I32",
    TType.I64: "I64",
    TType.STRING: "Binary",
}

# A place in a footer is a path of fields, by their numbers in parquet.thrift, and of indexes in lists.
_Place = tuple[int, ...]
_GROUP = (4, 0)  # the only one of its file
_GROUP_UNCOMPRESSED, _GROUP_START, _GROUP_STORED = ((*_GROUP, field) for field in (2, 5, 6))
_VALUES, _UNCOMPRESSED, _STORED, _DATA_START, _DICTIONARY_START = 5, 6, 7, 9, 11  # of a column
_PAGE_COUNTS, _LEVEL_COUNTS = 13, 16  # which a column may go without


def write_in_threads(
    row_groups: Iterable[Columns], path: Path, schema: pa.Schema, provenance: Provenance, threads: int
) -> None:
    table_writer(empty := pa.BufferOutputStream(), schema, provenance).close()
    whole = pq.read_metadata(empty.getvalue())
    with path.open("wb") as joined:
        joined.write(_MAGIC)
        for pages, footer in ahead(in_threads(partial(_encoded, schema, provenance), row_groups, threads)):
            whole.append_row_groups(_moved(footer, by=joined.tell() - len(_MAGIC)))
            joined.writelines(pages)
            # This sets the disk to work now, and not all at the end.
            os.posix_fadvise(joined.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        joined.write(_without_pages(whole)[len(_MAGIC) :])


def _encoded(
    schema: pa.Schema, provenance: Provenance, columns: Columns
) -> tuple[list[bytes], pq.FileMetaData]:
    if has_few_values(provenance):
        content, footer = _by_arrow(table_of(columns, schema), provenance)
        return [content[len(_MAGIC) :]], footer

    # Arrow encodes the rows with empty lists, and our pages take the place of those.
    at = schema.get_field_index("embedding")
    pages, rows, field = vector_pages(columns[at]), len(columns[at]), schema.field(at)
    empty = pa.repeat(pa.scalar([], pa.list_(field.type.value_field)), rows)
    table = table_of([*columns[:at], empty, *columns[at + 1 :]], schema.set(at, field.with_type(empty.type)))
    content, footer = _by_arrow(table, provenance)
    old, column = footer.row_group(0).column(at), _column(at)
    start, end = old.data_page_offset, old.data_page_offset + old.total_compressed_size
    stored = sum(map(len, pages.stored)) - old.total_compressed_size
    uncompressed = pages.uncompressed_bytes - old.total_uncompressed_size
    added = dict.fromkeys([_GROUP_STORED, column(_STORED), *_starts(range(at + 1, len(schema)))], stored)
    added |= dict.fromkeys([_GROUP_UNCOMPRESSED, column(_UNCOMPRESSED)], uncompressed)
    added[column(_VALUES)] = pages.values - old.num_values
    footer = _edited(footer, added, dropped={column(_PAGE_COUNTS), column(_LEVEL_COUNTS)})
    return [content[len(_MAGIC) : start], *pages.stored, content[end:]], footer


def _by_arrow(table: pa.Table, provenance: Provenance) -> tuple[pa.Buffer, pq.FileMetaData]:
    """A file of one row group, up to its footer, and the footer."""
    with table_writer(sink := pa.BufferOutputStream(), table.schema, provenance) as writer:
        writer.write_table(table, row_group_size=len(table))
    file = sink.getvalue()
    return file[: len(file) - 8 - int.from_bytes(file[-8:-4], "little")], pq.read_metadata(file)


def _column(index: int) -> Callable[[int], _Place]:
    return lambda field: (*_GROUP, 1, index, 3, field)


def _starts(columns: range) -> list[_Place]:
    return [_column(index)(field) for index in columns for field in (_DATA_START, _DICTIONARY_START)]


def _moved(footer: pq.FileMetaData, by: int) -> pq.FileMetaData:
    return _edited(footer, dict.fromkeys([_GROUP_START, *_starts(range(footer.num_columns))], by), set())


def _without_pages(footer: pq.FileMetaData) -> pa.Buffer:
    footer.write_metadata_file(file := pa.BufferOutputStream())
    return file.getvalue()


def _edited(footer: pq.FileMetaData, added: dict[_Place, int], dropped: set[_Place]) -> pq.FileMetaData:
    assert footer.num_row_groups == 1
    source = TCompactProtocol(TMemoryBuffer(_without_pages(footer)[len(_MAGIC) :].to_pybytes()))
    target = TCompactProtocol(TMemoryBuffer())

    def copy(kind: int, place: _Place) -> None:
        if kind == TType.STRUCT:
            source.readStructBegin()
            target.writeStructBegin("")
            while (field := source.readFieldBegin())[1] != TType.STOP:
                if (*place, field[2]) in dropped:
                    source.skip(field[1])
                else:
                    target.writeFieldBegin(*field)
                    copy(field[1], (*place, field[2]))
                    target.writeFieldEnd()
                source.readFieldEnd()
            target.writeFieldStop()
            source.readStructEnd()
            target.writeStructEnd()
        elif kind == TType.LIST:
            item_kind, count = source.readListBegin()
            target.writeListBegin(item_kind, count)
            for index in range(count):
                copy(item_kind, (*place, index))
            source.readListEnd()
            target.writeListEnd()
        else:
            value = getattr(source, f"read{_SCALARS[kind]}")()
            getattr(target, f"write{_SCALARS[kind]}")(value + added[place] if place in added else value)

    copy(TType.STRUCT, ())
    content = target.trans.getvalue()
    return pq.read_metadata(pa.BufferReader(_MAGIC + content + len(content).to_bytes(4, "little") + _MAGIC))
