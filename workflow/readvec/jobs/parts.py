"""A part holds the vectors of one chunk. It is named for the chunk, so any rank can make or keep it."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from readvec.inference.embedder import Method
from readvec.jobs.job import part_path
from readvec.reads.bases import contiguous
from readvec.reads.chunks import write_intermediate

KEY_COLUMNS = ["read_index", "mate", "length"]
_DAMAGE = (OSError, pa.ArrowException, ValueError, KeyError, TypeError)


@dataclass(frozen=True)
class Work:
    """Who made a part, at what cost, and how."""

    rank: int
    seconds: float
    waiting_seconds: float  # of those, spent waiting for reads
    method: Method
    sequences: int  # distinct ones, which is what the model saw


@dataclass(frozen=True)
class Part:
    keys: pa.Table  # KEY_COLUMNS of the embedded rows, by which merge proves that the vectors are theirs
    vectors: np.ndarray
    scores: np.ndarray
    work: Work


def write_part(folder: Path, index: int, part: Part, compress: bool = False) -> None:
    """Shares of 4-mers compress to a quarter. A network's vectors would hardly shrink."""
    table = part.keys.append_column("vector", _opaque(part.vectors))
    if part.scores.shape[1]:
        table = table.append_column("scores", _opaque(part.scores))
    metadata = {"work": json.dumps(asdict(part.work)), "dtype": part.vectors.dtype.name, "chunk": str(index)}
    write_intermediate(part_path(folder, index), table.replace_schema_metadata(metadata), compress)


def read_part(folder: Path, index: int) -> Part | None:
    """The finished part of a chunk, or None if it is missing or damaged."""
    with suppress(*_DAMAGE):
        table = pq.ParquetFile(part_path(folder, index), page_checksum_verification=True).read(
            use_threads=False
        )
        vectors = _matrix(table["vector"], table.schema.metadata[b"dtype"].decode())
        scores = _matrix(table["scores"], "float32") if "scores" in table.column_names else vectors[:, :0]
        return Part(table.select(KEY_COLUMNS), vectors, scores, _work(table.schema, index))
    return None


def read_work(folder: Path, index: int) -> Work | None:
    """From a part's footer alone."""
    with suppress(*_DAMAGE):
        return _work(pq.read_schema(part_path(folder, index)), index)
    return None


def _work(schema: pa.Schema, index: int) -> Work:
    if int(schema.metadata[b"chunk"]) != index:
        raise ValueError("another chunk's part")
    work = json.loads(schema.metadata[b"work"])
    return Work(**work | {"method": Method(**work["method"])})


def _opaque(matrix: np.ndarray) -> pa.Array:
    """Each row as one value, which Parquet writes many times faster than a list."""
    kind = pa.binary(matrix.shape[1] * matrix.itemsize)
    return pa.Array.from_buffers(kind, len(matrix), [None, pa.py_buffer(matrix)])


def _matrix(column: pa.ChunkedArray, dtype: str) -> np.ndarray:
    row = np.dtype((dtype, column.type.byte_width // np.dtype(dtype).itemsize))
    return np.frombuffer(contiguous(column).buffers()[1], row, len(column))
