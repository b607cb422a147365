"""What a sample's reads are made of, tallied as they pass, in constant memory."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from readvec.reads.bases import flat, sequences_of, stretches
from readvec.reads.tickets import mixed

_EXAMINED = 256  # bases of each read
_DISTINCT_KEPT = 1 << 17
_SKETCH = 256
_HASHED_AT_ONCE = 4096  # reads; more would have their scratch space mapped anew each time
_WORD_WEIGHTS = mixed(np.arange(1, _EXAMINED // 8 + 1, dtype=np.uint64)) | 1


class SpotChecks:
    """Estimates costly shares from many rows of a sample's first batch, and some of ever fewer later ones."""

    def __init__(self) -> None:
        self._rows = self._covered = 0
        self._totals: Counter[str] = Counter()

    def offer(self, reads: pa.Table, count: Callable[[pa.Table], Mapping[str, Any]]) -> None:
        self._rows += len(reads)
        uncovered = self._rows - self._covered
        if 8 * uncovered > self._covered:
            step = len(reads) // (300 if self._covered else 3000) | 1  # an odd one meets both mates
            some = reads.take(np.arange(0, len(reads), step))
            self._totals.update({name: n * uncovered // len(some) for name, n in count(some).items()})
            self._totals["reads"] += uncovered
            self._covered = self._rows

    def share(self, part: str, whole: str = "reads") -> float:
        return round(float(self._totals[part] / self._totals[whole]), 5)


def is_low_complexity(reads: pa.LargeStringArray) -> np.ndarray:
    """Whether two of a read's triplets are alike more than one time in eight, as in a short repeat."""
    letters = _beginnings(reads)
    digits, is_base = (letters >> 1) & 3, (letters != 0) & (letters != ord("N"))
    triplets = digits[:, :-2] * np.uint8(16) + digits[:, 1:-1] * np.uint8(4) + digits[:, 2:]
    cells = triplets + 64 * np.arange(len(reads))[:, None]
    is_known = is_base[:, :-2] & is_base[:, 1:-1] & is_base[:, 2:]
    counts = np.bincount(cells[is_known], minlength=64 * len(reads)).reshape(-1, 64)
    total = counts.sum(axis=1)
    return 8 * (counts * (counts - 1)).sum(axis=1) > total * (total - 1)


def hashes_of(reads: pa.LargeStringArray) -> np.ndarray:
    """Of each read's beginning and length. Stats files keep some, so this must never change."""
    words = _beginnings(reads).view("<u8")
    words ^= words >> 29
    return mixed(words @ _WORD_WEIGHTS[: words.shape[1]] + np.diff(flat(reads)[1]).astype(np.uint64))


class Composition:
    """Is shown every read that is kept."""

    def __init__(self) -> None:
        self._reads = self._sum_of_hashes = 0
        self._checks = SpotChecks()
        # The lowest hashes stand for the distinct reads: all that were met below the ceiling are here.
        self._lowest, self._held, self._ceiling = [np.empty(0, np.uint64)], 0, (1 << 64) - 1

    def offer(self, reads: pa.Table) -> None:
        self._checks.offer(reads, _counts)
        self._reads += len(reads)
        sequences = sequences_of(reads)
        pieces = (sequences[at : at + _HASHED_AT_ONCE] for at in range(0, len(reads), _HASHED_AT_ONCE))
        hashes = np.concatenate([hashes_of(piece) for piece in pieces])
        self._sum_of_hashes += int(hashes.sum())
        self._lowest.append(hashes[hashes <= self._ceiling])
        self._held += len(self._lowest[-1])
        if self._held > 2 * _DISTINCT_KEPT:
            self._distinct()

    def measures(self) -> dict[str, Any]:
        if not self._reads:
            return {}
        lowest = self._distinct()
        distinct = len(lowest) * 2**64 / (self._ceiling + 1)
        return {
            "gc": self._checks.share("gc", "known"),
            "low_complexity_share": self._checks.share("low_complexity"),
            "repeat_share": round(max(0, 1 - distinct / self._reads), 5),
            "fingerprint": f"{self._sum_of_hashes % 2**64:016x}",
            "sketch": lowest[:_SKETCH].astype(">u8").tobytes().hex(),
        }

    def _distinct(self) -> np.ndarray:
        held = np.sort(np.concatenate(self._lowest))
        lowest = held[np.append(True, held[1:] != held[:-1])]
        if len(lowest) > _DISTINCT_KEPT:
            lowest = lowest[:_DISTINCT_KEPT]
            self._ceiling = int(lowest[-1])
        self._lowest, self._held = [lowest], len(lowest)
        return lowest


def sketch_in(measures: dict[str, Any]) -> np.ndarray:
    """The lowest hashes of a sample's reads, in order."""
    return np.frombuffer(bytes.fromhex(measures.get("sketch", "")), ">u8").astype(np.uint64)


def _counts(reads: pa.Table) -> dict[str, Any]:
    letters = np.bincount(flat(sequences_of(reads))[0], minlength=128)
    return {
        "gc": letters[list(b"GC")].sum(),
        "known": letters[list(b"ACGT")].sum(),
        "low_complexity": is_low_complexity(sequences_of(reads)).sum(),
    }


def _beginnings(reads: pa.LargeStringArray) -> np.ndarray:
    """A row of letters for each, filled up with zeros to whole words."""
    letters, offsets = flat(reads)
    lengths = np.diff(offsets).clip(max=_EXAMINED)
    longest = int(lengths.max(initial=1))
    rows = stretches(letters, offsets[:-1], -(-longest // 8) * 8)
    rows[:, longest:] = 0
    shorter = np.flatnonzero(lengths < longest)
    rows[shorter] *= np.tri(longest, rows.shape[1], -1, np.uint8)[lengths[shorter]]
    return rows
