"""How far vectors lie from the float32 ones."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readvec.models.info import Scoring
from readvec.reads.bases import from_flat, offsets_of


class Error(NamedTuple):
    """Both over the spread: the root-mean-square distance of the reference vectors from their mean."""

    drift: float = 0.0  # the root-mean-square distance from the reference
    bias: float = 0.0  # the length of the mean difference, which does not average out over a sample

    def excess_over(self, limits: "Error") -> str | None:
        for name, value, limit in zip(self._fields, self, limits, strict=True):
            if not value <= limit:
                return f"its {name} is {value:.2g}, and the limit is {limit}"
        return None


def limits_of(precision: str) -> Error:
    return Error(1e-4, 1e-4) if precision == "fp32" else Error(0.03, 0.01)


def spread_of(reference: np.ndarray) -> float:
    reference = reference.astype(np.float64)
    return float(np.linalg.norm(reference - reference.mean(axis=0))) / math.sqrt(len(reference))


def error_of(vectors: np.ndarray, reference: np.ndarray, least_spread: float = 0.0) -> Error:
    differences, count = vectors - reference.astype(np.float64), len(reference)
    spread, size = (
        max(spread_of(reference), least_spread),
        float(np.linalg.norm(reference)) / math.sqrt(count),
    )
    # The first token of the embedding layer is the same for every read, which leaves no spread.
    spread = spread if spread > 1e-6 * size else size or 1
    squares = float(np.square(differences).sum())
    # The mean product of two reads' differences: unlike the squared mean, it owes nothing to their being few.
    shared = (float(np.square(differences.sum(axis=0)).sum()) - squares) / max(1, count * (count - 1))
    return Error(math.sqrt(squares / count) / spread, math.sqrt(max(shared, 0.0)) / spread)


def score_error(scores: np.ndarray, reference: np.ndarray, scoring: Scoring, least_spread: float) -> Error:
    """Probabilities count by their logarithms, which show an error even where a classifier is sure."""
    if scoring == "raw":
        return error_of(scores, reference, least_spread)
    return error_of(np.log(scores + 1e-9), np.log(reference + 1e-9), least_spread=1)


def drift(vectors: np.ndarray, reference: np.ndarray) -> float:
    return error_of(vectors, reference).drift


def drift_uncertainty(vectors: np.ndarray, reference: np.ndarray) -> float:
    """The standard error of a drift, as a share of it."""
    errors, spreads = (
        np.square(x.astype(np.float64)).sum(axis=1)
        for x in (vectors - reference, reference - reference.mean(0))
    )
    if not (errors.sum() > 0 and spreads.sum() > 0):
        return 0.0
    return float(np.linalg.norm(errors / errors.sum() - spreads / spreads.sum())) / 2


def varied_sequences(lengths: Sequence[int] | np.ndarray, seed: int = 0) -> list[str]:
    """Random reads with 25 to 75% GC, which differ from each other about as much as real ones do."""
    rng, offsets = np.random.RandomState(seed), offsets_of(np.asarray(lengths))
    is_gc = rng.random_sample(offsets[-1]) < np.repeat(rng.uniform(0.25, 0.75, len(lengths)), lengths)
    letters = np.frombuffer(b"ATGC", np.uint8)[2 * is_gc + rng.randint(2, size=offsets[-1])]
    return from_flat(letters, offsets).to_pylist()
