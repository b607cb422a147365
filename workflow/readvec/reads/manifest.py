"""What a folder of chunks holds. The manifest is written last, so a folder without one is unfinished."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from readvec.errors import ReadvecError
from readvec.files import read_json, write_json

_READ = [("read_index", pa.int64()), ("read_id", pa.string()), ("mate", pa.int8()), ("length", pa.int32())]
# A row's bases run from `start` in its first read up to, and not including, `end` in its last.
_WINDOW = [*_READ, ("start", pa.int32()), ("end", pa.int32())]
_JOINED = [*_WINDOW, ("last_read_index", pa.int64()), ("last_mate", pa.int8())]

# The columns that say what a row is, by unit. Chunks add `sequence`, and tables `embedding`.
ROW_SCHEMAS = {"read": pa.schema(_READ), "window": pa.schema(_WINDOW), "joined": pa.schema(_JOINED)}


@dataclass(frozen=True)
class Manifest:
    sample: str
    stamp: str  # of the input files, taken before they were read
    inputs: list[dict[str, Any]]  # each file's path, bytes and sha256
    chunk_rows: list[int]
    reads_in: int  # each mate counts as a read
    reads_embedded: int
    reads_dropped: dict[str, int]  # reason -> count
    bases_in: int
    bases_embedded: int
    read_lengths: dict[str, int]  # of the embedded reads: length, rounded above 1,000 -> count

    @property
    def rows(self) -> int:
        return sum(self.chunk_rows)

    def save(self, folder: Path) -> None:
        write_json(manifest_path(folder), asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**read_json(manifest_path(folder)))


def manifest_path(folder: Path) -> Path:
    return folder / "manifest.json"


def chunk_path(folder: Path, index: int) -> Path:
    return folder / f"chunk-{index:06}.parquet"


def read_chunk(folder: Path, index: int, columns: list[str] | None = None) -> pa.Table:
    path = chunk_path(folder, index)
    try:
        return pq.ParquetFile(path, page_checksum_verification=True).read(columns, use_threads=False)
    except (OSError, pa.ArrowException) as error:
        raise ReadvecError(f"{path} is damaged ({error}). Delete {folder} and run again.") from error
