"""The chunk_reads step: a sample's files to Parquet chunks of about equal cost, and a manifest."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa

from readvec.common.errors import ReadvecError
from readvec.common.settings import Settings
from readvec.common.threads import ahead, in_threads
from readvec.reads.chunks import write_chunk
from readvec.reads.examples import Examples
from readvec.reads.lanes import SampleReads
from readvec.reads.manifest import MIN_ROW_COST, Manifest
from readvec.reads.repeats import RepeatFinder
from readvec.reads.selection import Selection
from readvec.reads.units import as_joined, as_windows
from readvec.samples.sample import Sample

_WRITERS = 2  # which mostly wait for the disk
log = logging.getLogger(__name__)


def chunk_sample(
    sample: Sample,
    folder: Path,
    settings: Settings,
    window_bases: int,
    fewest_bases: int = 1,
    threads: int = 2,
) -> Manifest:
    """`window_bases` and `fewest_bases` are the model's."""
    files = sample.seen()
    reads, selection = SampleReads(sample), Selection(sample, settings, window_bases, fewest_bases)
    # This makes the step half as long again, which pays only where the bases outweigh their vectors.
    compress = settings.model == "kmer"
    repeats, examples = RepeatFinder(), Examples(window_bases)

    def marked(chunk: pa.Table) -> pa.Table:
        examples.offer(chunk)
        return repeats.mark(chunk)

    def write(numbered: tuple[int, pa.Table]) -> int:
        write_chunk(folder, *numbered, compress)
        return len(numbered[1])

    with closing(selection.kept(ahead(reads), threads)) as kept:  # which ends Kraken2 after a failure
        rows: Iterable[pa.Table] = kept
        if settings.unit != "read":
            windows = (as_windows if settings.unit == "window" else as_joined)(kept, window_bases)
            rows = map(selection.without_blind_windows, windows)
        chunks = map(marked, _chunks(rows, settings.chunk_bases))
        chunk_rows = list(in_threads(write, enumerate(chunks), _WRITERS))
    examples.save(folder)
    if sample.seen() != files:
        raise ReadvecError(
            f"the files of sample {sample.name} changed while they were read; is a copy still running?"
        )

    manifest = Manifest(
        sample=sample.name,
        inputs=reads.inputs,
        files=files,
        settings=settings.shaping_a_table(),
        chunk_bases=settings.chunk_bases,
        chunk_rows=chunk_rows,
        reads_in=selection.reads_in,
        reads_embedded=selection.lengths.total(),
        reads_dropped=_by_reason(selection.dropped.reads),
        bases_in=selection.bases_in,
        bases_embedded=selection.bases_kept,
        read_lengths={str(length): count for length, count in sorted(selection.lengths.items())},
        bases_dropped=_by_reason(selection.dropped.bases),
        reads_cut=_by_reason(selection.cut.reads),
        bases_cut=_by_reason(selection.cut.bases),
        measures=selection.measures(),
        software=selection.software(),
    )
    manifest.save(folder)
    log.info(
        "%s reads in, %s kept, in %s chunks",
        *(f"{n:,}" for n in (manifest.reads_in, manifest.reads_embedded, len(chunk_rows))),
    )
    return manifest


def _by_reason(counts: Mapping[str, int]) -> dict[str, int]:
    return {reason: count for reason, count in sorted(counts.items()) if count}


def _chunks(batches: Iterable[pa.Table], chunk_bases: int) -> Iterator[pa.Table]:
    """Each chunk ends with the row that brings it to `chunk_bases`."""
    pieces: list[pa.Table] = []
    filled = 0
    for rows in batches:
        costs = np.cumsum(np.maximum(rows["length"].to_numpy(), MIN_ROW_COST), dtype=np.int64) + filled
        start = spent = 0
        while (last := int(np.searchsorted(costs, spent + chunk_bases))) < len(rows):
            yield pa.concat_tables([*pieces, rows[start : last + 1]])
            pieces, start, spent = [], last + 1, int(costs[last])
        if start < len(rows):
            pieces.append(rows[start:])
        filled = (int(costs[-1]) if len(rows) else filled) - spent
    if pieces:
        yield pa.concat_tables(pieces)
