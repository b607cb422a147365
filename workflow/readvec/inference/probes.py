"""The reads on which a job checks its arithmetic. Each round is needed only if those before leave a doubt."""

from collections.abc import Iterator, Sequence

import numpy as np

from readvec.reads.bases import random_sequences
from readvec.reads.examples import USUAL_EXAMPLES

# Batches of reads that are kept apart, so that each size of attention kernel gets its turn.
Round = list[list[str]]

_FIXED_LENGTHS = [[151] * 4 + [150, 101, 76], [60, 45], [300, 125], [900, 90]]
_FIXED_COPIES = [1, 3, 12]
# Besides the longest window, by the end of each round: the fewest reads, and the bases to fill with more.
_OWN_AMOUNTS = [(1, 1_700), (3, 10_000), (7, 40_000)]


def fixed_rounds() -> Iterator[Round]:
    for copies in _FIXED_COPIES:
        batches = [random_sequences(own * copies, seed=own[0] + copies) for own in _FIXED_LENGTHS]
        batches[0][0] = batches[0][0][:70] + "N" + batches[0][0][71:]
        yield batches


def own_rounds(reads: Sequence[str], window_bases: int) -> list[Round]:
    """The first holds the longest window. None depends on how large the job is."""
    if not reads:
        return []
    spaced = list(reads[:: max(1, len(reads) // USUAL_EXAMPLES)])
    np.random.default_rng(0).shuffle(spaced)
    windows = list(dict.fromkeys(read[:window_bases] for read in [max(reads, key=len), *spaced]))
    bases = np.cumsum(list(map(len, windows[1:])))
    ends = [1 + max(fewest, int(np.searchsorted(bases, most, "right"))) for fewest, most in _OWN_AMOUNTS]
    return [[own] for start, end in zip([0, *ends], ends, strict=False) if (own := windows[start:end])]
