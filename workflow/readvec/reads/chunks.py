"""A chunk: a Parquet file of rows that are yet to be embedded."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from readvec.common.errors import ReadvecError
from readvec.common.files import atomic

_READ = [("read_index", pa.int64()), ("read_id", pa.string()), ("mate", pa.int8()), ("length", pa.int32())]
# A row's bases run from `start` in its first read up to, and not including, `end` in its last.
_WINDOW = [*_READ, ("start", pa.int32()), ("end", pa.int32())]
_JOINED = [*_WINDOW, ("last_read_index", pa.int64()), ("last_mate", pa.int8())]

# The columns that say what a row is, by unit. Chunks add `sequence`, and tables `embedding`.
ROW_SCHEMAS = {"read": pa.schema(_READ), "window": pa.schema(_WINDOW), "joined": pa.schema(_JOINED)}


def chunk_path(folder: Path, index: int) -> Path:
    return folder / f"chunk-{index:06}.parquet"


def read_chunk(folder: Path, index: int, columns: list[str] | None = None) -> pa.Table:
    path = chunk_path(folder, index)
    try:
        return pq.ParquetFile(path, page_checksum_verification=True).read(columns, use_threads=False)
    except (OSError, pa.ArrowException) as error:
        raise ReadvecError(f"{path} is damaged ({error}). Delete {folder} and run again.") from error


def write_chunk(folder: Path, index: int, chunk: pa.Table, compress: bool = False) -> None:
    write_intermediate(chunk_path(folder, index), chunk, compress)


def write_intermediate(path: Path, table: pa.Table, compress: bool) -> None:
    with atomic(path) as partial:
        pq.write_table(
            table,
            partial,
            compression="zstd" if compress else "none",
            use_dictionary=False,
            write_statistics=False,
            write_page_checksum=True,
        )
