"""A stream of rows, cut anew into tables of about equal cost."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa


def regrouped(
    tables: Iterable[pa.Table], costs_of: Callable[[pa.Table], np.ndarray], size: int
) -> Iterator[pa.Table]:
    """Each table ends with the row that brings its cost to `size`."""
    pieces: list[pa.Table] = []
    filled = 0
    for rows in tables:
        costs = np.cumsum(costs_of(rows), dtype=np.int64) + filled
        start = spent = 0
        while (last := int(np.searchsorted(costs, spent + size))) < len(rows):
            yield pa.concat_tables([*pieces, rows[start : last + 1]])
            pieces, start, spent = [], last + 1, costs[last]
        if start < len(rows):
            pieces.append(rows[start:])
        filled = (costs[-1] if len(rows) else filled) - spent
    if pieces:
        yield pa.concat_tables(pieces)
