"""`model: kmer`: the frequencies of the 136 canonical 4-mers. Those with an N are not counted."""

from itertools import product

import numpy as np
import pyarrow as pa

from readvec.reads.bases import flat

_KMERS = ["".join(bases) for bases in product("ACGT", repeat=4)]
# The list is in order, so read backwards it holds each one's complement.
_CANONICAL = [min(kmer, other[::-1]) for kmer, other in zip(_KMERS, reversed(_KMERS), strict=True)]
COLUMNS = sorted(set(_CANONICAL))

_DIGITS = bytes.maketrans(b"ACGTN", b"\0\1\2\3\0")
_COLUMN_BY_CODE = bytes(map(COLUMNS.index, _CANONICAL))
_UNCOUNTED = len(COLUMNS)
_SLAB = 1 << 16  # bases at a time, which keeps the counts in cache


def kmer_frequencies(sequences: pa.LargeStringArray) -> np.ndarray:
    letters, offsets = flat(sequences)
    columns = _column_at_each_position(letters, offsets)
    counts = np.zeros((len(sequences), _UNCOUNTED + 1), np.float32)
    for start in range(0, len(letters), _SLAB):
        stop = min(start + _SLAB, len(letters))
        first, last = np.searchsorted(offsets, start, side="right") - 1, np.searchsorted(offsets, stop)
        rows = counts[first:last]
        cells = np.repeat(
            np.arange(0, rows.size, rows.shape[1]), np.diff(offsets[first : last + 1].clip(start, stop))
        )
        cells += columns[start:stop]
        rows += np.bincount(cells, minlength=rows.size).reshape(rows.shape)
    counts = counts[:, :_UNCOUNTED]
    return counts / np.maximum(1, counts.sum(axis=1, keepdims=True))


def _column_at_each_position(letters: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    digits = np.frombuffer(letters.tobytes().translate(_DIGITS) + bytes(3), np.uint8)
    pairs = digits[:-1] * np.uint8(4) + digits[1:]
    codes = pairs[:-2] * np.uint8(16) + pairs[2:]
    columns = np.frombuffer(bytearray(codes).translate(_COLUMN_BY_CODE), np.uint8)
    unknown = np.flatnonzero(letters == ord("N"))
    for back in range(4):
        columns[unknown[unknown >= back] - back] = _UNCOUNTED
    for back in range(1, 4):  # these would run into the next sequence
        columns[offsets[offsets >= back] - back] = _UNCOUNTED
    return columns
