"""A job's proof that an arithmetic is near enough to float32: on fixed reads, and on some of its own."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from readvec.inference.accuracy import Error, error_of, probe_sets, spread_of
from readvec.inference.forward import Forward
from readvec.inference.plan import Plan


class SelfCheck:
    def __init__(
        self, own_reads: list[str], plan: Callable[[list[str]], Plan], reference: Callable[[], Forward]
    ) -> None:
        self.own_reads, self._plan, self._make_reference = own_reads, plan, reference

    def of(self, forward: Forward, limits: Error) -> tuple[Error, str | None]:
        """The largest drift and bias, and which of them is too large, if any."""
        (expected, *expected_own), (probe, *own) = self._reference, self._vectors(forward)
        error = error_of(probe, expected)
        if excess := error.excess_over(limits):
            return error, f"on fixed reads, {excess}"
        if not own:
            return error, None
        own_error = error_of(own[0], expected_own[0], self._own_spread)
        # Chance in a few reads must not give one sample another precision than the rest.
        lenient = limits._replace(
            drift=round(limits.drift * (1 + 2 * _uncertainty(own[0], expected_own[0])), 5)
        )
        excess = own_error.excess_over(lenient)
        return Error(*map(max, error, own_error)), excess and f"on this job's reads, {excess}"

    def prepare(self) -> None:
        """Compute the reference now, so that its weights never share the device with a candidate's."""
        _ = self._reference

    @cached_property
    def _reference(self) -> list[np.ndarray]:
        return self._vectors(self._make_reference())

    def _vectors(self, forward: Forward) -> list[np.ndarray]:
        groups = [probe_sets(), [self.own_reads]] if self.own_reads else [probe_sets()]
        return [
            np.concatenate([forward(self._plan(reads)).cpu().numpy() for reads in sets]) for sets in groups
        ]

    @property
    def _own_spread(self) -> float:
        """For reads that are few or nearly alike, at least that of unrelated ones of their length."""
        (expected, own), count = self._reference, len(self.own_reads)
        probe = [read for reads in probe_sets() for read in reads]
        ours, theirs = (
            np.mean([1 / max(len(read), 30) for read in reads]) for reads in (self.own_reads, probe)
        )
        unrelated = spread_of(expected) * math.sqrt(ours / theirs)
        return max(
            spread_of(own) * math.sqrt(count / max(1, count - 1)), unrelated * (1 if count < 4 else 0.8)
        )


def _uncertainty(vectors: np.ndarray, reference: np.ndarray) -> float:
    """The standard error of a drift, as a share of it."""
    squares = [
        np.square(x.astype(np.float64)).sum(axis=1)
        for x in (vectors - reference, reference - reference.mean(axis=0))
    ]
    if not all(own.sum() > 0 for own in squares):
        return 0.0
    errors, spreads = (own / own.sum() for own in squares)
    return min(0.1, float(np.linalg.norm(errors - spreads)) / 2)
