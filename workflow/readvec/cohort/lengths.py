"""The lengths of reads, as stats files record them."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np


def median_length(stats: Iterable[dict[str, Any]]) -> int | None:
    """Over these samples' reads. None without any."""
    counts = Counter[int]()
    for own in stats:
        counts.update({int(length): count for length, count in own["read_lengths"].items()})
    if not counts:
        return None
    lengths, reads = np.array(sorted(counts.items())).T
    return int(lengths[np.searchsorted(reads.cumsum(), reads.sum() / 2)])
