"""A rank's loop: read a chunk, embed it, write its part, with all three under way at once."""

import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from readvec.inference.embedder import Advance, Embedder
from readvec.jobs.job import Job
from readvec.jobs.parts import KEY_COLUMNS, Part, Work, write_part
from readvec.reads.chunks import read_chunk
from readvec.reads.examples import examples_in
from readvec.reads.repeats import without_repeats


def embed_chunks(job: Job, embedder: Embedder, claims: Iterable[int], rank: int, advance: Advance) -> None:
    # By the whole sample, so that neither the number of ranks nor a restart changes the arithmetic.
    embedder.expect(job.manifest.rows, job.manifest.bases_embedded, examples_in(job.chunks))

    def write(index: int, part: Part) -> None:
        write_part(job.parts, index, part, compress=not job.model.is_network)

    def to_embed() -> Iterator[tuple[tuple[int, pa.Table], pa.LargeStringArray]]:
        for index in claims:
            rows = without_repeats(read_chunk(job.chunks, index, [*KEY_COLUMNS, "sequence", "is_repeat"]))
            keys = rows.select(KEY_COLUMNS)
            if len(rows):
                yield (index, keys), rows["sequence"].combine_chunks()
            else:
                no_vectors = np.empty((0, job.model.width), job.settings.output_dtype)
                no_scores = np.empty((0, len(job.model.labels)), np.float32)
                write(index, Part(keys, no_vectors, no_scores, Work(rank, 0, 0, embedder.method, 0)))

    written: Future[None] | None = None
    with ThreadPoolExecutor(1) as writer:
        since = time.perf_counter()
        for (index, keys), computed, waited in embedder.stream(to_embed(), advance):
            now = time.perf_counter()
            work = Work(rank, now - since, waited, computed.method, computed.sequences)
            since = now
            advance(job.manifest.chunk_rows[index] - len(keys))
            if written:
                written.result()
            written = writer.submit(write, index, Part(keys, computed.vectors, computed.scores, work))
    if written:
        written.result()
