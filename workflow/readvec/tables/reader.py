from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from readvec.tables.format import embedding_matrix, read_provenance

if TYPE_CHECKING:
    import pandas as pd

_SCATTERED_GROUPS = 40


class Table:
    """A Parquet file of vectors that readvec wrote: per read, per sample or per cluster."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self.provenance = read_provenance(self.path)
        # Without these two options, pyarrow holds on to all that it has read.
        self._file = pq.ParquetFile(
            self.path, page_checksum_verification=True, pre_buffer=False, buffer_size=1 << 20
        )
        vector = self._file.schema_arrow.field("embedding").type
        self.width: int = vector.list_size
        # A read's values were rounded to `output_dtype`, so that type holds them exactly.
        is_per_read = "read_index" in self._file.schema_arrow.names
        self.dtype = np.dtype(self.provenance["settings"]["output_dtype"] if is_per_read else "float32")
        # A classifier's names for the values in `scores`.
        has_scores = "scores" in self._file.schema_arrow.names
        self.labels: list[str] = self.provenance["model"]["labels"] if has_scores else []

    def __len__(self) -> int:
        return self._file.metadata.num_rows

    def read(self) -> tuple["pd.DataFrame", np.ndarray]:
        """Every column but the vectors, and the vectors as an (n, width) array."""
        ids = self._file.read([name for name in self._file.schema_arrow.names if name != "embedding"])
        return ids.to_pandas(), self.vectors()

    def vectors(self) -> np.ndarray:
        vectors = np.empty((len(self), self.width), self.dtype)
        done = 0
        for batch in self.arrow_batches(columns=["embedding"]):
            vectors[done : done + len(batch)] = embedding_matrix(batch["embedding"])
            done += len(batch)
        return vectors

    def batches(self, rows: int = 8192) -> Iterator[tuple["pd.DataFrame", np.ndarray]]:
        """Like `read`, at most `rows` rows at a time."""
        for batch in self.arrow_batches(rows):
            vectors = embedding_matrix(batch["embedding"]).astype(self.dtype, copy=False)
            yield batch.drop_columns("embedding").to_pandas(), vectors

    def scattered(self, rows: int) -> np.ndarray:
        """The vectors of about that many rows from all over the table, without reading all of a large one."""
        count, rng = self._file.num_row_groups, np.random.default_rng(0)
        groups = np.unique(np.linspace(0, count - 1, _SCATTERED_GROUPS, dtype=int)).tolist()
        share = rows / sum(self._file.metadata.row_group(group).num_rows for group in groups)
        batches = self._file.iter_batches(8192, groups, ["embedding"], use_threads=False)
        return np.concatenate(
            [embedding_matrix(own["embedding"])[rng.random(len(own)) < share] for own in batches]
        )

    def arrow_batches(self, rows: int = 8192, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
        return self._file.iter_batches(rows, columns=columns, use_threads=False) if len(self) else iter(())


def open_table(path: str | PathLike[str]) -> Table:
    """Open a table that readvec wrote, to read it whole or in batches."""
    return Table(path)
