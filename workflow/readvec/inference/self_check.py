"""A job's proof that an arithmetic is near enough to float32: on fixed reads, and on some of its own.

With trained weights, one read in a hundred can drift ten times as far as the rest. So a few reads decide
only where they leave no doubt, and otherwise more are added. Chance then seldom picks a sample's precision.
"""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from readvec.inference.accuracy import Error, drift_uncertainty, error_of, score_error, spread_of
from readvec.inference.forward import Forward
from readvec.inference.plan import Plan
from readvec.inference.probes import Round, fixed_rounds
from readvec.models.info import Scoring

_DOUBT = 2  # standard errors
_MOST_LENIENCY = 0.2  # of the limit, for a job's own reads


class _Outputs(NamedTuple):
    vectors: np.ndarray
    scores: np.ndarray
    tokens: np.ndarray  # of each window


class _Measure(NamedTuple):
    name: str  # of what was measured, as a message has it
    error: Error
    doubt: float  # as a share of the drift

    def excess_over(self, limits: Error, leniency: float) -> str | None:
        excess = self.error.excess_over(limits._replace(drift=round(limits.drift * (1 + leniency), 5)))
        return excess and f"{self.name}, {excess}"


class SelfCheck:
    def __init__(
        self,
        scoring: Scoring | None,
        own_rounds: list[Round],
        plan: Callable[[list[str]], Plan],
        reference: Callable[[], Forward],
    ) -> None:
        self._rounds = {"fixed": list(fixed_rounds()), "this job's": own_rounds}
        self._scoring, self._plan, self._make_reference = scoring, plan, reference
        self._expected: dict[str, list[_Outputs]] = {reads: [] for reads in self._rounds}

    def prepare(self) -> None:
        """Compute the first rounds' reference now, so that it need not share the device with a candidate."""
        if not self._expected["fixed"]:
            reference = self._make_reference()
            self._expected = {
                reads: [self._outputs(reference, _in_one(own)) for own in rounds[:1]]
                for reads, rounds in self._rounds.items()
            }

    def of(self, forward: Forward, limits: Error) -> tuple[Error, str | None]:
        """The largest drift and bias of the vectors, and what is too large, if anything."""
        largest = Error()
        for reads in filter(self._rounds.get, self._rounds):
            measures = self._measured_until_sure(reads, forward, limits)
            largest = Error(*map(max, largest, measures[0].error))
            for measure in measures:
                leniency = 0 if reads == "fixed" else min(_MOST_LENIENCY, measure.doubt)
                if problem := measure.excess_over(limits, leniency):
                    return largest, problem
        return largest, None

    def _measured_until_sure(self, reads: str, forward: Forward, limits: Error) -> list[_Measure]:
        ours: list[_Outputs] = []
        expected = self._expected[reads]
        for batches in self._rounds[reads]:
            ours.append(self._outputs(forward, batches))
            if len(expected) < len(ours):
                expected.append(self._outputs(self._make_reference(), _in_one(batches)))
            measures = self._measures(reads, _joined(ours), _joined(expected[: len(ours)]))
            passes = not any(own.excess_over(limits, -own.doubt) for own in measures)
            # Stepping down costs days, so it takes twice the certainty.
            fails = not all(own.error.drift * (1 - 2 * own.doubt) <= limits.drift for own in measures)
            if passes or fails:
                break
        return measures

    def _measures(self, reads: str, ours: _Outputs, expected: _Outputs) -> list[_Measure]:
        least_spread = 0 if reads == "fixed" else self._least_spread(expected)
        error = error_of(ours.vectors, expected.vectors, least_spread)
        doubt = _DOUBT * drift_uncertainty(ours.vectors, expected.vectors)
        measures = [_Measure(f"on {reads} reads", error, doubt)]
        if self._scoring:
            spread = spread_of(self._expected["fixed"][0].scores)
            drift = score_error(ours.scores, expected.scores, self._scoring, spread).drift
            # Scores are few numbers, so their drift is far less sure, and their bias is mostly chance.
            doubt = _DOUBT / math.sqrt(len(ours.scores))
            measures.append(_Measure(f"in the scores of {reads} reads", Error(drift), doubt))
        return measures

    def _least_spread(self, own: _Outputs) -> float:
        """Few or nearly alike reads count as spread about as far as unrelated ones of their length."""
        fixed, count = self._expected["fixed"][0], len(own.vectors)
        # The variance of a mean over tokens goes with one over their number.
        unrelated = spread_of(fixed.vectors) * math.sqrt(np.mean(1 / own.tokens) / np.mean(1 / fixed.tokens))
        return max(
            spread_of(own.vectors) * math.sqrt(count / max(1, count - 1)),
            unrelated * (1 if count < 4 else 0.8),
        )

    def _outputs(self, forward: Forward, batches: Round) -> _Outputs:
        plans = map(self._plan, batches)
        return _joined(_Outputs(*forward(plan).on_host(), np.diff(plan.offsets)) for plan in plans)


def _joined(outputs: Iterable[_Outputs]) -> _Outputs:
    return _Outputs(*map(np.concatenate, zip(*outputs, strict=True)))


def _in_one(batches: Round) -> Round:
    """Each pass sets up the reference's layers anew."""
    return [[read for batch in batches for read in batch]]
