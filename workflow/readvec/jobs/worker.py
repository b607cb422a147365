"""A rank's loop: read a chunk, embed it, write its part, with all three under way at once."""

import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import pyarrow as pa

from readvec.inference.embedder import Advance, Embedder
from readvec.jobs.job import Job
from readvec.jobs.parts import KEY_COLUMNS, Part, Work, write_part
from readvec.reads.chunks import read_chunk


def embed_chunks(job: Job, embedder: Embedder, claims: Iterable[int], rank: int, advance: Advance) -> None:
    # By the whole sample, so that neither the number of ranks nor a restart changes the arithmetic.
    embedder.expect(job.manifest.rows, job.manifest.bases_embedded)
    written: Future[None] | None = None
    with ThreadPoolExecutor(1) as writer:
        since = time.perf_counter()
        for (index, keys), computed, waited in embedder.stream(_read(job, claims), advance):
            now = time.perf_counter()
            work = Work(rank, now - since, waited, computed.method, computed.sequences)
            since = now
            if written:
                written.result()
            written = writer.submit(write_part, job.parts, index, Part(keys, computed.vectors, work))
    if written:
        written.result()


def _read(job: Job, claims: Iterable[int]) -> Iterator[tuple[tuple[int, pa.Table], pa.LargeStringArray]]:
    for index in claims:
        chunk = read_chunk(job.chunks, index, [*KEY_COLUMNS, "sequence"])
        yield (index, chunk.select(KEY_COLUMNS)), chunk["sequence"].combine_chunks()
