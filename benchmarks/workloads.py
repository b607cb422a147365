"""Reads to measure on. All are distinct, but for those of `amplicon-repeats`."""

from collections.abc import Callable

import numpy as np

from readvec.reads.bases import random_sequences

# Each gives the lengths of n reads, from a generator, n, and the bases of a full window.
LENGTHS: dict[str, Callable[[np.random.Generator, int, int], np.ndarray]] = {
    "150-base": lambda rng, n, window: np.full(n, 150),
    "trimmed": lambda rng, n, window: rng.integers(35, 267, n).clip(max=151),
    "amplicon": lambda rng, n, window: rng.integers(249, 252, n),
    "amplicon-repeats": lambda rng, n, window: rng.integers(249, 252, n),
    "nanopore": lambda rng, n, window: rng.lognormal(7.5, 0.9, n).clip(100, 50_000).astype(int),
    "windows": lambda rng, n, window: np.full(n, window),
}
REPEATED_SHARE = 0.6  # as in the first mates of the mothur MiSeq SOP's 16S run


def make_reads(workload: str, bases: float, window_bases: int) -> list[str]:
    """Of about that many bases in all, and at least four. A longer list begins with a shorter one."""
    lengths, repeats, picks = (np.random.default_rng(seed) for seed in range(3))
    count = max(4, int(bases / LENGTHS[workload](lengths, 1000, window_bases).mean()))
    reads = random_sequences(LENGTHS[workload](lengths, count, window_bases))
    if workload == "amplicon-repeats":
        for index in np.flatnonzero(repeats.random(count) < REPEATED_SHARE):
            reads[index] = reads[picks.integers(min(int(index) + 1, 20))]
    return reads
