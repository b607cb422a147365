"""A job's proof that an arithmetic is near enough to float32: on fixed reads, and on some of its own."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from readvec.inference.accuracy import Error, drift_uncertainty, error_of, probe_sets, score_error, spread_of
from readvec.inference.forward import Forward
from readvec.inference.plan import Plan
from readvec.models.info import ModelCard


class SelfCheck:
    def __init__(
        self,
        model: ModelCard,
        own_reads: list[str],
        plan: Callable[[list[str]], Plan],
        reference: Callable[[], Forward],
    ) -> None:
        self._fixed, self._own = list(map(plan, probe_sets())), [plan(own_reads)] if own_reads else []
        self._model, self._make_reference = model, reference

    def prepare(self) -> None:
        """Compute the reference now, so that its weights never share the device with a candidate's."""
        _ = self._reference

    def of(self, forward: Forward, limits: Error) -> tuple[Error, str | None]:
        """The largest drift and bias, and which of them is too large, if any."""
        outputs = self._outputs(forward)
        error, problem = self._of_vectors([own[:, : self._model.width] for own in outputs], limits)
        return error, problem or self._problem_with_scores(outputs, limits)

    def _of_vectors(self, vectors: list[np.ndarray], limits: Error) -> tuple[Error, str | None]:
        (expected, *expected_own), (fixed, *own) = self._expected_vectors, vectors
        error = error_of(fixed, expected)
        if excess := error.excess_over(limits):
            return error, f"on fixed reads, {excess}"
        if not own:
            return error, None
        own_error = error_of(own[0], expected_own[0], self._own_spread())
        # Chance in a few reads must not give one sample another precision than the rest.
        lenient = round(limits.drift * (1 + 2 * min(0.1, drift_uncertainty(own[0], expected_own[0]))), 5)
        excess = own_error.excess_over(limits._replace(drift=lenient))
        return Error(*map(max, error, own_error)), excess and f"on this job's reads, {excess}"

    def _problem_with_scores(self, outputs: list[np.ndarray], limits: Error) -> str | None:
        width, scoring = self._model.width, self._model.scoring
        if not scoring:
            return None
        spread = spread_of(self._reference[0][:, width:])
        for reads, ours, expected in zip(("fixed", "this job's"), outputs, self._reference, strict=False):
            error = score_error(ours[:, width:], expected[:, width:], scoring, spread)
            # Scores are few numbers, so their bias on a few reads is mostly chance.
            if excess := error._replace(bias=0).excess_over(limits):
                return f"in the scores of {reads} reads, {excess}"
        return None

    @property
    def _expected_vectors(self) -> list[np.ndarray]:
        return [own[:, : self._model.width] for own in self._reference]

    @cached_property
    def _reference(self) -> list[np.ndarray]:
        return self._outputs(self._make_reference())

    def _outputs(self, forward: Forward) -> list[np.ndarray]:
        groups = filter(None, [self._fixed, self._own])
        return [np.concatenate([forward(plan).cpu().numpy() for plan in plans]) for plans in groups]

    def _own_spread(self) -> float:
        """Few or nearly alike reads count as spread about as far as unrelated ones of their length."""
        expected, own = self._expected_vectors
        # The variance of a mean over tokens goes with one over their number.
        ours, theirs = (
            np.mean(1 / np.concatenate([np.diff(plan.offsets) for plan in plans]))
            for plans in (self._own, self._fixed)
        )
        unrelated = spread_of(expected) * math.sqrt(ours / theirs)
        count = len(own)
        return max(
            spread_of(own) * math.sqrt(count / max(1, count - 1)), unrelated * (1 if count < 4 else 0.8)
        )
