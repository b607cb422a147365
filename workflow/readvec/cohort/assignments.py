"""assignments/: each row's cluster and label. These files outlive the tables, and lead back to the reads."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from readvec.common.files import atomic

_SCHEMA = pa.schema(
    {"read_index": pa.int64(), "mate": pa.int8(), "cluster": pa.string(), "distance": pa.float32()}
)
_ROWS_A_GROUP = 1 << 19


@contextmanager
def assignment_writer(
    path: Path, names: list[str], has_labels: bool, record: dict[str, Any]
) -> Iterator[Callable[[pa.RecordBatch, np.ndarray, np.ndarray], None]]:
    """Yields the function that takes some rows of a table, with their clusters and distances."""
    schema = _SCHEMA.append(pa.field("label", pa.string())) if has_labels else _SCHEMA
    by_number, held = pa.array(names, pa.string()), [schema.empty_table()]

    def flush() -> None:
        writer.write_table(pa.concat_tables(held))
        del held[1:]

    def write(rows: pa.RecordBatch, clusters: np.ndarray, distances: np.ndarray) -> None:
        columns = [rows["read_index"], rows["mate"], by_number.take(clusters), distances]
        held.append(pa.table([*columns, rows["label"]] if has_labels else columns, schema=schema))
        if len(held) * len(rows) > _ROWS_A_GROUP:
            flush()

    with (
        atomic(path) as partial,
        pq.ParquetWriter(
            partial,
            schema.with_metadata({"readvec": json.dumps(record)}),
            compression="zstd",
            use_dictionary=["mate", "cluster", "label"],
            column_encoding={"read_index": "DELTA_BINARY_PACKED"},
            write_page_checksum=True,
        ) as writer,
    ):
        yield write
        flush()


def reads_with(wanted: Mapping[str, Collection[str]], path: Path) -> np.ndarray:
    """The `read_index`, in order, of each read or pair that has a row with a wanted value in every column."""
    values = {column: pa.array(own, pa.string()) for column, own in wanted.items()}
    found = [np.zeros(0, np.int64)]
    for batch in pq.ParquetFile(path, page_checksum_verification=True).iter_batches(
        columns=["read_index", *values]
    ):
        is_wanted = reduce(pc.and_, (pc.is_in(batch[column], own) for column, own in values.items()))
        found.append(batch["read_index"].filter(is_wanted).to_numpy())
    return np.unique(np.concatenate(found))
