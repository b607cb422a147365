"""A quick measure of a model's speed on this machine."""

import time
from collections.abc import Sequence

from readvec.inference.embedder import Embedder


def timed_run(embedder: Embedder, sequences: Sequence[str], seconds: float) -> tuple[Sequence[str], float]:
    """Embed ever more of the sequences until a run lasts `seconds`. Returns that run's, and its time."""
    # On a GPU, time the kernels that a full-size sample gets.
    reads = 10**9 if embedder.computes_in_background else 1
    embedder.expect(reads, reads * len(sequences[0]), sequences)
    embedder.embed(sequences[:1])
    count = 2
    while True:
        start = time.perf_counter()
        embedder.embed(sequences[:count])
        taken = time.perf_counter() - start
        if taken >= seconds or count >= len(sequences):
            return sequences[:count], taken
        count = max(count + 1, int(count * min(8, 1.3 * seconds / taken)))
