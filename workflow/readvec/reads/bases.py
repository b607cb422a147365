"""The alphabet, and sequences as one flat array of bytes."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_MEANINGS = dict(zip("ACGTU", "ACGTT", strict=True)) | dict.fromkeys("NRYSWKMBDHV.", "N")
_NORMALISED = bytes(ord(_MEANINGS.get(chr(byte).upper(), "\0")) if byte < 128 else 0 for byte in range(256))
_COMPLEMENT = bytes.maketrans(b"ACGT", b"TGCA")


class NotABase(ValueError):
    def __init__(self, index: int, position: int, character: str) -> None:
        super().__init__(f"{character!r} at position {position + 1} is not a base")
        self.index = index


def normalise(sequences: Sequence[str] | pa.LargeStringArray) -> pa.LargeStringArray:
    """Upper case, with T for U and N for a dot and the other IUPAC codes. Anything else raises NotABase."""
    try:
        as_given = pa.array(sequences, pa.large_string())
    except UnicodeError:
        as_given = pa.array([text.encode("ascii", "replace") for text in sequences], pa.large_string())
    codes, offsets = flat(as_given)
    # Most reads are normal already. Counting shows that in half the time, and lets other threads run.
    if sum(np.count_nonzero(codes == base) for base in b"ACGTN") == len(codes):
        return as_given
    letters = codes.tobytes().translate(_NORMALISED)
    if (bad := letters.find(0)) >= 0:
        index = int(np.searchsorted(offsets, bad, side="right")) - 1
        position = bad - int(offsets[index])
        raise NotABase(index, position, str(sequences[index])[position])
    return from_flat(letters, offsets)


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """Where each of consecutive stretches starts, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ramps(lengths: np.ndarray) -> np.ndarray:
    """0, 1, ... up to each length in turn: [2, 3] gives [0, 1, 0, 1, 2]."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths)


def flat(sequences: pa.LargeStringArray) -> tuple[np.ndarray, np.ndarray]:
    """All the letters, not copied, and each sequence's offset in them."""
    _, offset_bytes, letters = sequences.buffers()
    offsets = np.frombuffer(offset_bytes, np.int64, len(sequences) + 1, sequences.offset * 8)
    return np.frombuffer(letters, np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]


def sequences_of(reads: pa.Table) -> pa.LargeStringArray:
    return contiguous(reads["sequence"])


def contiguous(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()  # which always copies


def from_flat(letters: bytes | np.ndarray, offsets: np.ndarray) -> pa.LargeStringArray:
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(letters))


def stretches(letters: np.ndarray, starts: np.ndarray, width: int) -> np.ndarray:
    """A row of `width` letters from each start, with zeros past the last letter."""
    padded = np.concatenate([letters, np.zeros(width, np.uint8)])
    return np.lib.stride_tricks.sliding_window_view(padded, width)[starts]


def shortened(sequences: pa.LargeStringArray, lengths: np.ndarray) -> pa.LargeStringArray:
    """The first `lengths` letters of each."""
    letters, offsets = flat(sequences)
    kept_and_cut = from_flat(letters, np.insert(offsets, np.arange(1, len(offsets)), offsets[:-1] + lengths))
    return kept_and_cut.take(np.arange(0, len(kept_and_cut), 2))


def matches(sequences: pa.LargeStringArray, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(sequences.view(pa.large_binary()), pattern).to_numpy(zero_copy_only=False)


def holds_known_bases(sequences: pa.LargeStringArray, count: int) -> np.ndarray:
    """Whether each has that many in a row. Most begin so, which is quicker to see."""
    letters, offsets = flat(sequences)
    holds = np.diff(offsets) >= count
    for position in range(count if len(letters) else 0):
        holds &= letters.take(offsets[:-1] + position, mode="clip") != ord("N")
    if len(rest := np.flatnonzero(~holds)):
        holds[rest] = matches(sequences.take(rest), f"[ACGT]{{{count}}}")
    return holds


def reverse_complement(sequences: pa.LargeStringArray) -> pa.LargeStringArray:
    letters, offsets = flat(sequences)
    last_first = from_flat(letters.tobytes().translate(_COMPLEMENT)[::-1], offsets[-1] - offsets[::-1])
    return last_first.take(np.arange(len(sequences))[::-1])


def window_bounds(offsets: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Cut each stretch into windows of `size` and a rest: the windows' offsets, and how many each has."""
    counts = np.maximum(1, -(-np.diff(offsets) // size))
    return np.append(np.repeat(offsets[:-1], counts) + ramps(counts) * size, offsets[-1]), counts


def spans(offsets: np.ndarray, size: int) -> list[tuple[int, int]]:
    """Group consecutive stretches into about `size` letters each: every group's start and stop."""
    starts = np.unique(offsets[:-1] // size, return_index=True)[1].tolist()
    return list(pairwise([*starts, len(offsets) - 1]))


def random_sequences(lengths: Sequence[int] | np.ndarray, seed: int = 0) -> list[str]:
    """The same on every machine and NumPy release, which RandomState promises."""
    offsets = offsets_of(np.asarray(lengths))
    digits = np.random.RandomState(seed).randint(4, size=offsets[-1], dtype=np.uint8)
    return from_flat(np.frombuffer(b"ACGT", np.uint8)[digits], offsets).to_pylist()
