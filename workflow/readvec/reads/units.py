"""Turning reads into the rows of `unit: window` and `unit: joined`."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from readvec.reads.bases import flat, from_flat, window_bounds


def as_windows(batches: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """Each read in consecutive windows of `size` bases; the last holds what is left."""
    for reads in batches:
        letters, offsets = flat(reads["sequence"].combine_chunks())
        bounds, counts = window_bounds(offsets, size)
        owners = np.repeat(np.arange(len(reads)), counts)
        yield _rows(reads, letters, offsets, bounds, owners, owners)


def as_joined(batches: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """All reads end to end, in windows of `size` bases; the last holds what is left."""
    # The reads that reach past the last full window, and how much of the first does not.
    waiting, used = None, 0
    for reads in batches:
        reads = reads.filter(pc.greater(reads["length"], 0))
        waiting = pa.concat_tables([waiting, reads]) if waiting else reads
        if waiting:
            rows, waiting, used = _cut_joined(waiting, used, size)
            yield rows
    if waiting:
        yield _cut_joined(waiting, used, pc.sum(waiting["length"]).as_py() - used)[0]


def _cut_joined(reads: pa.Table, used: int, size: int) -> tuple[pa.Table, pa.Table, int]:
    letters, offsets = flat(reads["sequence"].combine_chunks())
    bounds = np.arange(used, offsets[-1] + 1, size)
    holding = np.searchsorted(offsets, bounds, side="right") - 1
    lasts = np.searchsorted(offsets, bounds[1:], side="left") - 1
    rows = _rows(reads, letters, offsets, bounds, holding[:-1], lasts)
    for name in ("read_index", "mate"):
        rows = rows.add_column(rows.num_columns - 1, f"last_{name}", reads[name].take(lasts))
    return rows, reads[int(holding[-1]) :], int(bounds[-1] - offsets[holding[-1]])


def _rows(
    reads: pa.Table,
    letters: np.ndarray,
    offsets: np.ndarray,
    bounds: np.ndarray,
    firsts: np.ndarray,
    lasts: np.ndarray,
) -> pa.Table:
    """A row between each two `bounds`, which starts in read `firsts` and ends in read `lasts`."""
    return pa.table(
        {
            **{name: reads[name].take(firsts) for name in ("read_index", "read_id", "mate")},
            "length": np.diff(bounds).astype(np.int32),
            "start": (bounds[:-1] - offsets[firsts]).astype(np.int32),
            "end": (bounds[1:] - offsets[lasts]).astype(np.int32),
            "sequence": from_flat(letters, bounds),
        }
    )
