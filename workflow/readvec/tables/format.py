"""Format version 1 of the Parquet files that users keep. docs/outputs.md describes it."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from readvec.common.errors import ReadvecError
from readvec.common.files import atomic
from readvec.common.settings import Settings
from readvec.models.info import ModelInfo

FORMAT_VERSION = 1
Provenance = dict[str, Any]


def vector_provenance(model: ModelInfo, settings: Settings) -> Provenance:
    """The part that every kind of file carries."""
    return {
        "format_version": FORMAT_VERSION,
        "model": model.provenance(),
        "settings": settings.shaping_a_table(),
    }


def with_provenance(schema: pa.Schema, provenance: Provenance) -> pa.Schema:
    return schema.with_metadata({"readvec": json.dumps(provenance)})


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


def differences(ours: Provenance, theirs: Provenance) -> list[str]:
    """Why two sets of vectors may not be combined; empty if they may. Rounding does not count."""
    a, b = _vector_space(ours), _vector_space(theirs)
    if a["weights"] != b["weights"]:
        names = [
            f"{p['model']['name']} (weights {p['model']['weights_sha256'][:12]})" for p in (ours, theirs)
        ]
        return [f"model is {names[0]} against {names[1]}"]
    return [f"{name} is {a[name]} against {b[name]}" for name in a if a[name] != b[name]]


def _vector_space(provenance: Provenance) -> dict[str, Any]:
    model, settings = provenance["model"], provenance["settings"]
    return {
        "weights": model["weights_sha256"],
        "max_tokens": model["context"],
        "layer": settings["layer"] % (model["layers"] + 1),
        **{name: settings[name] for name in ("unit", "pooling", "strand")},
    }


def embedding_column(vectors: np.ndarray) -> pa.ChunkedArray:
    """In small pieces, which keeps the Parquet encoder's scratch space in cache."""
    column = pa.FixedSizeListArray.from_arrays(pa.array(vectors.reshape(-1)), vectors.shape[1])
    return pa.chunked_array(
        [column[start : start + 128] for start in range(0, len(column), 128)], column.type
    )


def embedding_matrix(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    width = column.type.list_size
    # A null vector, which is a sample without reads, comes out as NaN.
    return (
        column.values.slice(column.offset * width, len(column) * width)
        .to_numpy(zero_copy_only=False)
        .reshape(-1, width)
    )


def write_table(path: Path, table: pa.Table, provenance: Provenance) -> None:
    with atomic(path) as partial, table_writer(partial, with_provenance(table.schema, provenance)) as writer:
        writer.write_table(table)


def table_writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    """Vectors gain nothing from dictionaries or statistics.

    Splitting their bytes into streams would save another tenth, but DuckDB cannot read float16 stored so.
    """
    return pq.ParquetWriter(
        path,
        schema,
        compression="zstd",
        use_dictionary=False,
        write_statistics=[name for name in schema.names if name == "read_index"],
        write_page_checksum=True,
        write_batch_size=1 << 16,
    )
