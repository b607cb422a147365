"""The merge step: the ranks' parts to one table in input order, proven against the manifest."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from readvec.common.errors import ReadvecError
from readvec.common.files import as_json, atomic_together, remove_partials
from readvec.common.threads import ahead
from readvec.jobs.job import Job, part_path
from readvec.jobs.parts import KEY_COLUMNS, Part, read_part, read_work
from readvec.models.labels import labels_of
from readvec.models.provenance import Provenance
from readvec.reads.chunks import ROW_SCHEMAS, read_chunk
from readvec.reads.repeats import RepeatedVectors, without_repeats
from readvec.tables.draw import Draw
from readvec.tables.format import Columns, table_of, table_writer, vector_field
from readvec.tables.stats import provenance_of, stats_of


def merge_parts(
    job: Job, table: Path, stats_to: Path | None = None, draw_to: Path | None = None, threads: int = 2
) -> dict[str, Any]:
    """Write the table and, if wanted, its stats and a draw of it: all of them or none. Returns the stats."""
    works = [
        read_work(job.parts, index) or _lost(job, index) for index in range(len(job.manifest.chunk_rows))
    ]
    provenance = provenance_of(job, works)
    stats = stats_of(job, works, provenance)
    schema = ROW_SCHEMAS[job.settings.unit].append(vector_field("embedding", job.model.width))
    draw = Draw(schema, job.manifest.rows)
    if labels := job.model.labels:
        schema = pa.schema([*schema, ("label", pa.string()), vector_field("scores", len(labels))])
    paths = [path for path in (stats_to, draw_to, table) if path]
    for path in paths:
        remove_partials(path)
    with atomic_together(paths) as partials:
        partial_of = dict(zip(paths, partials, strict=True))
        _write(ahead(_columns(job, draw)), partial_of[table], schema, provenance, threads)
        if draw_to:
            draw.save(partial_of[draw_to], provenance)
        if stats_to:
            partial_of[stats_to].write_text(as_json(stats))
    return stats


def _write(
    row_groups: Iterable[Columns], path: Path, schema: pa.Schema, provenance: Provenance, threads: int
) -> None:
    if threads > 1:
        from readvec.tables.joining import write_in_threads  # the GPU check does without its libraries

        return write_in_threads(row_groups, path, schema, provenance, threads)
    with table_writer(path, schema, provenance) as writer:
        for columns in row_groups:
            writer.write_table(table_of(columns, schema))


def _columns(job: Job, draw: Draw) -> Iterator[Columns]:
    """Those of each row group."""
    ids, model = ROW_SCHEMAS[job.settings.unit].names, job.model
    repeated = RepeatedVectors(model.width, job.settings.output_dtype)
    repeated_scores = RepeatedVectors(len(model.labels), "float32")
    for chunk, part in _proven(job):
        vectors = repeated.complete(chunk, part.vectors)
        draw.offer(chunk.select([*ids, "sequence"]), vectors)
        columns = [*chunk.select(ids).columns, vectors]
        if model.labels:
            scores = repeated_scores.complete(chunk, part.scores)
            columns += [labels_of(scores, model), scores]
        yield columns


def _proven(job: Job) -> Iterator[tuple[pa.Table, Part]]:
    """Each chunk with its part. Ends in an error unless they hold every read once, in order."""
    manifest, unit = job.manifest, job.settings.unit
    last, reads, bases = -1, 0, 0
    for index, rows in enumerate(manifest.chunk_rows):
        chunk, part = read_chunk(job.chunks, index), read_part(job.parts, index)
        if part is None or not part.keys.equals(without_repeats(chunk).select(KEY_COLUMNS)):
            _lost(job, index)
        order = 2 * chunk["read_index"].to_numpy() + chunk["mate"].to_numpy()
        steps = np.diff(order, prepend=last)
        if len(chunk) != rows or (steps < (1 if unit == "read" else 0)).any():
            raise ReadvecError(
                f"chunk {index} in {job.chunks} is not the manifest's. Delete that folder and run again."
            )
        last, reads, bases = (
            order[-1],
            reads + int(np.count_nonzero(steps)),
            bases + pc.sum(chunk["length"]).as_py(),
        )
        yield chunk, part
    if bases != manifest.bases_embedded or (unit != "joined" and reads != manifest.reads_embedded):
        raise ReadvecError(
            f"the chunks in {job.chunks} do not add up to the manifest. Delete that folder and run again."
        )


def _lost(job: Job, index: int) -> NoReturn:
    path = part_path(job.parts, index)
    path.unlink(missing_ok=True)
    raise ReadvecError(f"{path} is missing or damaged. Run again: only that chunk will be embedded anew.")
