"""A uniform draw of a table's rows with their bases, which cluster learning and the report work from."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from readvec.common.files import atomic
from readvec.models.provenance import Provenance
from readvec.reads.chunks import ROW_SCHEMAS
from readvec.tables.format import embedding_column, embedding_matrix, table_writer, vector_field
from readvec.tables.reader import Table

DRAW_ROWS = 10_000
DRAW_BASES = 2_000  # enough for BLAST; the rest of a longer read is left out


class Draw:
    """Is shown a table piece by piece. Its rows are saved shuffled, so any first n are a uniform draw too."""

    def __init__(self, schema: pa.Schema, table_rows: int) -> None:
        self._schema = schema.append(pa.field("sequence", pa.large_string()))
        self._wanted = np.random.default_rng(0).choice(table_rows, min(table_rows, DRAW_ROWS), replace=False)
        self._in_table_order = np.sort(self._wanted)
        self._pieces = [self._schema.empty_table()]
        self._seen = 0

    def offer(self, chunk: pa.Table, vectors: np.ndarray) -> None:
        first, last = np.searchsorted(self._in_table_order, [self._seen, self._seen + len(chunk)])
        here = self._in_table_order[first:last] - self._seen
        *ids, sequences = chunk.take(here).columns
        bases = pc.utf8_slice_codeunits(sequences, 0, DRAW_BASES)
        self._pieces.append(pa.table([*ids, embedding_column(vectors[here]), bases], schema=self._schema))
        self._seen += len(chunk)

    def save(self, path: Path, provenance: Provenance) -> None:
        shuffled = pa.concat_tables(self._pieces).take(np.searchsorted(self._in_table_order, self._wanted))
        with table_writer(path, self._schema, provenance) as writer:
            writer.write_table(shuffled)


def draw_without_bases(table: Path, provenance: Provenance, path: Path) -> None:
    """In place of a draw that was deleted. It is empty where the table is gone too."""
    columns = ROW_SCHEMAS[provenance["settings"]["unit"]]
    schema = columns.append(vector_field("embedding", provenance["model"]["width"]))
    source = Table(table) if table.exists() else None
    draw = Draw(schema, len(source) if source else 0)
    for batch in source.arrow_batches() if source else ():
        rows = pa.table(batch).select(columns.names)
        draw.offer(
            rows.append_column("sequence", pa.nulls(len(rows), pa.large_string())),
            embedding_matrix(batch["embedding"]),
        )
    with atomic(path) as partial:
        draw.save(partial, provenance)
