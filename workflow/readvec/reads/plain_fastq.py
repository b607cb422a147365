"""FASTQ as sequencers write it, parsed a block at a time, with no Python object for a record.

That is four lines of ASCII to a record. This explains nothing: whatever else it meets is a ValueError, and is
left to the parsers that go record by record.
"""

import io
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from readvec.reads.bases import from_flat, normalise

BLOCK_BYTES = 1 << 22  # and so the most that a record may have
_NEWLINE = ord("\n")


def plain_fastq(content: io.BufferedReader) -> Iterator[pa.Table]:
    """Tables of `read_id` and normalised `sequence`."""
    block, held = np.empty(BLOCK_BYTES + 1, np.uint8), 0
    while count := content.readinto(block[held:-1].data):
        held += count
        if block[held - 1] != _NEWLINE and not content.peek(1):
            block[held], held = _NEWLINE, held + 1
        records, used = _whole_records(block[:held])
        yield records
        block[: held - used], held = block[used:held], held - used
    if content.peek(1) or (block[:held] != _NEWLINE).any():
        raise ValueError("a record is incomplete, or longer than a block")


def _whole_records(text: np.ndarray) -> tuple[pa.Table, int]:
    """Those that the text starts with, and how many bytes they take."""
    gaps = np.flatnonzero(text.view(np.int8) <= ord(" "))  # bytes past ASCII are negative
    kinds = text[gaps]
    is_newline = kinds == _NEWLINE
    if not (is_newline | (kinds == ord(" ")) | (kinds == ord("\t"))).all():
        raise ValueError("not plain text")
    newlines = np.flatnonzero(is_newline)
    # Where each line starts, as the count of gaps before it and of bytes, and where the last one ends.
    gaps_before = np.append(0, newlines[: len(newlines) // 4 * 4] + 1)
    bounds = np.append(0, gaps[gaps_before[1:] - 1] + 1)
    title, bases, plus, qualities = bounds[:-1].reshape(-1, 4).T

    def between(starts: np.ndarray, stops: np.ndarray) -> pa.LargeStringArray:
        wanted_and_not = from_flat(text, np.append(0, np.stack([starts, stops], axis=1)))
        return wanted_and_not.take(np.arange(1, len(wanted_and_not), 2))

    repeats = qualities - plus > 2  # the title, as files from the SRA do
    if not (
        (text[title] == ord("@")).all()
        and (text[plus] == ord("+")).all()
        and np.array_equal(plus - bases, bounds[4::4] - qualities)
        and between(title[repeats] + 1, bases[repeats]).equals(between(plus[repeats] + 1, qualities[repeats]))
    ):
        raise ValueError("not four lines to a record")
    ids = between(title + 1, gaps[gaps_before[:-1:4]]).cast(pa.string())
    return pa.table({"read_id": ids, "sequence": normalise(between(bases, plus - 1))}), int(bounds[-1])
