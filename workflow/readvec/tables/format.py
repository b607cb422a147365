"""Format version 2 of the Parquet files that users keep. docs/outputs.md describes it."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from readvec.common.errors import ReadvecError
from readvec.common.files import atomic
from readvec.models.provenance import FORMAT_VERSION, Provenance
from readvec.models.source import KMER

Columns = list[pa.ChunkedArray | pa.Array | np.ndarray]  # vectors are a matrix


def vector_type(width: int) -> pa.DataType:
    """Always float32: R reads float16 as raw bits, and the zeros that rounding leaves compress away."""
    return pa.list_(pa.field("element", pa.float32(), nullable=False), width)


def vector_field(name: str, width: int) -> pa.Field:
    """Declaring that nothing is null saves a sixth of the time that encoding takes."""
    return pa.field(name, vector_type(width), nullable=False)


def read_provenance(path: Path) -> Provenance:
    try:
        metadata = pq.read_schema(path).metadata or {}
    except (OSError, pa.ArrowException) as error:
        raise ReadvecError(f"cannot read {path} as Parquet: {error}") from error
    if b"readvec" not in metadata:
        raise ReadvecError(f"{path} was not written by readvec: it has no 'readvec' metadata")
    provenance = json.loads(metadata[b"readvec"])
    if (version := provenance["format_version"]) > FORMAT_VERSION:
        raise ReadvecError(f"{path} has format version {version}; upgrade readvec to read it")
    return provenance


def as_float32(vectors: np.ndarray) -> pa.FloatArray:
    """Row after row."""
    values = vectors.reshape(-1)
    if values.dtype == np.float16:
        return _every_float16().take(values.view(np.uint16))
    return pa.array(values, pa.float32())


@cache
def _every_float16() -> pa.FloatArray:
    """By their bits. Looking a value up takes a quarter of the time of converting it."""
    return pa.array(np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32))


def table_of(columns: Columns, schema: pa.Schema) -> pa.Table:
    arrays = [embedding_column(own) if isinstance(own, np.ndarray) else own for own in columns]
    return pa.table(arrays, schema=schema)


def embedding_column(vectors: np.ndarray) -> pa.ChunkedArray:
    """In small pieces, which keeps the Parquet encoder's scratch space in cache."""
    column = pa.FixedSizeListArray.from_arrays(as_float32(vectors), type=vector_type(vectors.shape[1]))
    return pa.chunked_array(
        [column[start : start + 128] for start in range(0, len(column), 128)], column.type
    )


def embedding_matrix(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    width = column.type.list_size
    # Format 1 has a null vector for a sample without reads, which comes out as NaN.
    return (
        column.values.slice(column.offset * width, len(column) * width)
        .to_numpy(zero_copy_only=False)
        .reshape(-1, width)
    )


def write_table(path: Path, table: pa.Table, provenance: Provenance) -> None:
    with atomic(path) as partial, table_writer(partial, table.schema, provenance) as writer:
        writer.write_table(table)


def has_few_values(provenance: Provenance) -> bool:
    """As shares of 4-mers do. A network's take many, and compress best with their bytes apart."""
    return provenance["model"]["family"] == KMER


def table_writer(path: Path | pa.NativeFile, schema: pa.Schema, provenance: Provenance) -> pq.ParquetWriter:
    values, few_values = ["embedding.list.element"], has_few_values(provenance)
    return pq.ParquetWriter(
        path,
        schema.with_metadata({"readvec": json.dumps(provenance)}),
        compression="zstd",
        use_dictionary=values if few_values else False,
        use_byte_stream_split=False if few_values else values,
        write_statistics=[name for name in schema.names if name == "read_index"],
        write_page_checksum=True,
        write_page_index=False,  # joining.py could not move it
        write_batch_size=1 << 16,
    )
