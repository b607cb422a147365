"""Rows whose bases an earlier chunk holds are not embedded again, but take that row's vector in merge.

This is settled as the chunks are cut, so it depends on the reads alone, and never on ranks or restarts.
Chunking remembers sequences in a fixed number of slots, and merge keeps their vectors in the same slots.
"""

import hashlib
from collections import OrderedDict

import numpy as np
import pyarrow as pa

from readvec.reads.manifest import REPEAT_SLOTS

# Only a chunk that was searched has these. A repeat reads its slot; any other row fills it, or has -1.
REPEAT_COLUMNS = ["is_repeat", "slot"]

# Searching takes as long as parsing, so it must earn its keep. It starts with a credit of rows, and gets more
# for each repeat that it finds, and a little for every row, in case repeats begin late.
_FIRST_CREDIT = 1 << 15
_CREDIT_FOR_A_REPEAT = 10
_CREDIT_FOR_A_ROW = 1 / 64


class RepeatFinder:
    """Is shown a sample's chunks in order. The sequence that was met longest ago gives up its slot."""

    def __init__(self) -> None:
        self._slots: OrderedDict[bytes, int] = OrderedDict()  # by digest, since a read can be of any length
        self._credit = float(_FIRST_CREDIT)

    def mark(self, chunk: pa.Table) -> pa.Table:
        self._credit += _CREDIT_FOR_A_ROW * len(chunk)
        if self._credit <= 0:
            return chunk
        distinct = chunk["sequence"].combine_chunks().dictionary_encode()
        keys = [hashlib.sha256(bases).digest() for bases in distinct.dictionary.cast("large_binary").tolist()]
        slots = np.array([self._recall(key) for key in keys], np.int32)
        is_known = slots >= 0
        new = np.flatnonzero(~is_known)
        slots[new[:REPEAT_SLOTS]] = [self._remember(keys[at]) for at in new[:REPEAT_SLOTS].tolist()]
        self._credit += _CREDIT_FOR_A_REPEAT * (len(chunk) - len(new)) - len(chunk)
        rows = distinct.indices.to_numpy()
        return chunk.append_column("is_repeat", [is_known[rows]]).append_column("slot", [slots[rows]])

    def _recall(self, key: bytes) -> int:
        if key not in self._slots:
            return -1
        self._slots.move_to_end(key)
        return self._slots[key]

    def _remember(self, key: bytes) -> int:
        is_full = len(self._slots) == REPEAT_SLOTS
        slot = self._slots[key] = self._slots.popitem(last=False)[1] if is_full else len(self._slots)
        return slot


def without_repeats(chunk: pa.Table) -> pa.Table:
    """The rows that are to be embedded."""
    if "is_repeat" not in chunk.column_names or not (is_repeat := chunk["is_repeat"].to_numpy()).any():
        return chunk
    return chunk.filter(~is_repeat)


class RepeatedVectors:
    """Is shown the same chunks in the same order, each with the vectors of its rows that were embedded."""

    def __init__(self, width: int, dtype: str) -> None:
        self._kept = np.empty((REPEAT_SLOTS, width), dtype)  # takes memory only as slots are filled

    def complete(self, chunk: pa.Table, vectors: np.ndarray) -> np.ndarray:
        """A vector for every row."""
        if "is_repeat" not in chunk.column_names:
            return vectors
        is_repeat, slots = (chunk[name].to_numpy() for name in REPEAT_COLUMNS)
        if len(vectors) < len(chunk):
            embedded, vectors = vectors, self._kept[slots]
            vectors[~is_repeat] = embedded
        # Only now, since a slot may pass to another sequence in the very chunk that last reads it.
        is_kept = ~is_repeat & (slots >= 0)
        self._kept[slots[is_kept]] = vectors[is_kept]
        return vectors
