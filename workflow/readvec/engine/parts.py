"""A part holds the vectors of one chunk. It is named for the chunk, so any rank can make or keep it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from readvec.files import atomic

KEY_COLUMNS = ["read_index", "mate", "length"]


@dataclass(frozen=True)
class Work:
    """Who made a part, how, and at what cost."""

    rank: int
    device: str
    precision: str
    kernels: str
    drift: float
    stepped_down: list[str]
    sequences: int  # distinct ones, which is what the model saw
    seconds: float
    waiting_seconds: float  # of those, spent waiting for reads
    peak_gpu_bytes: int


@dataclass(frozen=True)
class Part:
    keys: pa.Table  # the chunk's KEY_COLUMNS, by which merge proves that the vectors are its own
    vectors: np.ndarray
    work: Work


def part_path(folder: Path, index: int) -> Path:
    return folder / f"part-{index:06}.parquet"


def write_part(folder: Path, index: int, part: Part) -> None:
    # A vector is one opaque value here: Parquet writes that many times faster than a list.
    rows, width = part.vectors.shape
    kind = pa.binary(width * part.vectors.itemsize)
    column = pa.Array.from_buffers(kind, rows, [None, pa.py_buffer(part.vectors)])
    metadata = {"work": json.dumps(asdict(part.work)), "dtype": part.vectors.dtype.name, "chunk": str(index)}
    table = part.keys.append_column("vector", column).replace_schema_metadata(metadata)
    with atomic(part_path(folder, index)) as partial:
        pq.write_table(
            table,
            partial,
            compression="none",
            use_dictionary=False,
            write_statistics=False,
            write_page_checksum=True,
        )


def read_part(folder: Path, index: int) -> Part | None:
    """The finished part of a chunk, or None if it is missing or damaged."""
    try:
        file = pq.ParquetFile(part_path(folder, index), page_checksum_verification=True)
        table = file.read(use_threads=False)
        metadata = table.schema.metadata
        if int(metadata[b"chunk"]) != index:
            return None
        values = table["vector"].combine_chunks().buffers()[1]
        vectors = np.frombuffer(values, metadata[b"dtype"].decode()).reshape(len(table), -1)
        return Part(table.select(KEY_COLUMNS), vectors, Work(**json.loads(metadata[b"work"])))
    except (OSError, pa.ArrowException, ValueError, KeyError, TypeError):
        return None
