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

    def errors(self, forward: Forward) -> dict[str, Error]:
        """By the reads that they were measured on."""
        expected_probe, *expected_own = self._reference
        probe, *own = self._vectors(forward)
        found = {"fixed reads": error_of(probe, expected_probe)}
        if own:
            found["this job's reads"] = error_of(own[0], expected_own[0], self._least_spread)
        return found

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
    def _least_spread(self) -> float:
        """Half of what unrelated reads of that length have, for own reads that are few or nearly alike."""
        probe = [read for reads in probe_sets() for read in reads]
        ours, theirs = (
            np.mean([1 / max(len(read), 30) for read in reads]) for reads in (self.own_reads, probe)
        )
        return spread_of(self._reference[0]) * math.sqrt(ours / theirs) / 2
