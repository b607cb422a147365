"""FASTQ as sequencers write it, split in bulk. A parser's object for each read would hold up other threads.

That is ASCII, with four lines to a record and a line feed after each. Anything else is left to the parsers.
"""

import io
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from readvec.reads.bases import from_flat
from readvec.reads.manifest import MIN_ROW_COST

_MOST_BYTES = 1 << 26  # of a batch; the parsers know what to do with a longer record
_TAB, _LINE_FEED, _SPACE = b"\t\n "


class NotPlain(ValueError):
    pass


def plain_batches(file: io.BufferedReader, cost: int) -> Iterator[tuple[pa.Array, pa.LargeStringArray]]:
    """Ids and sequences. Each batch but the last ends with the record that brings it to `cost`."""
    text, size = np.empty(0, np.uint8), 5 * cost // 2
    while size <= _MOST_BYTES:
        text, is_last = _filled_up(text, file, size)
        if not len(text):
            return
        line_ends, id_ends = _ends(text)
        costs = np.cumsum(line_ends[:, 1] - line_ends[:, 0] - 1 + MIN_ROW_COST)
        count = int(np.searchsorted(costs, cost)) + 1
        used = int(line_ends[:count].max(initial=-1)) + 1
        if count <= len(costs) or (is_last and used == len(text)):
            yield _split(text, line_ends[:count], id_ends[:count])
            text, size = text[used:], used + used // 32
        elif is_last:
            break
        else:
            size = 2 * len(text)
    raise NotPlain


def _filled_up(start: np.ndarray, file: io.BufferedReader, size: int) -> tuple[np.ndarray, bool]:
    """And whether the file has ended. Then a single line feed ends the text, however many the file has."""
    text = np.empty(max(size, len(start) + 1), np.uint8)
    text[: len(start)] = start
    filled = len(start) + file.readinto(text[len(start) :].data)
    if filled == len(text):
        return text, False
    lines = text[:filled].tobytes().rstrip(b"\n")
    return np.frombuffer(lines and lines + b"\n", np.uint8), True


def _ends(text: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each whole record: where its four lines end, and where its id does."""
    # With control characters, and all that is not ASCII.
    breaks = np.flatnonzero(text.view(np.int8) <= _SPACE)
    kinds = text[breaks]
    is_line_end = kinds == _LINE_FEED
    if (text[:1] != ord("@")).any() or not (is_line_end | (kinds == _SPACE) | (kinds == _TAB)).all():
        raise NotPlain
    every = np.flatnonzero(is_line_end)
    lines = every[: len(every) // 4 * 4].reshape(-1, 4)
    return breaks[lines], breaks[np.append(0, lines[:, 3] + 1)[:-1]]


def _split(text: np.ndarray, line_ends: np.ndarray, id_ends: np.ndarray) -> tuple[pa.Array, pa.Array]:
    def between(starts: np.ndarray, ends: np.ndarray) -> pa.LargeStringArray:
        with_gaps = from_flat(text, np.column_stack([starts, ends]).ravel())
        return with_gaps.take(np.arange(0, len(with_gaps), 2))

    title, bases, plus, qualities = line_ends.T
    starts = np.append(0, qualities[:-1] + 1)
    is_record = (
        (text[starts] == ord("@")) & (text[bases + 1] == ord("+")) & (bases - title == qualities - plus)
    )
    if not is_record.all():
        raise NotPlain
    again = np.flatnonzero(plus > bases + 2)  # the third line may repeat the title
    if len(again) and between(starts[again] + 1, title[again]) != between(bases[again] + 2, plus[again]):
        raise NotPlain
    return between(starts + 1, id_ends).cast(pa.string()), between(title + 1, bases)
