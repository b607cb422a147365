"""Sequences in, vectors out: what the workflow, the command line and Python all run."""

import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from readvec.common.errors import ReadvecError
from readvec.common.settings import Settings
from readvec.common.threads import ahead
from readvec.models.info import ModelInfo
from readvec.models.kmer_frequencies import kmer_frequencies
from readvec.models.labels import labels_of
from readvec.reads.bases import NotABase, normalise, offsets_of, spans
from readvec.reads.manifest import MIN_ROW_COST

Advance = Callable[[float], None]


@dataclass(frozen=True)
class Method:
    """How vectors were computed."""

    device: str = "cpu"
    precision: str = "fp32"
    kernels: str = "plain"
    drift: float = 0.0
    bias: float = 0.0
    stepped_down: Sequence[str] = ()
    peak_gpu_bytes: int = 0


@dataclass(frozen=True)
class Computed:
    vectors: np.ndarray
    scores: np.ndarray  # float32, with a column for each label of a classifier
    sequences: int
    method: Method


class Classified(NamedTuple):
    labels: list[str | None]
    scores: np.ndarray
    vectors: np.ndarray


class Embedder(ABC):
    """A loaded model, with the settings that shape its vectors."""

    computes_in_background = False

    def __init__(self, info: ModelInfo, settings: Settings) -> None:
        self.info = info
        self.settings = settings

    @property
    def width(self) -> int:
        return self.info.width

    @property
    def labels(self) -> list[str]:
        """Those of a classifier, in the order of its scores."""
        return list(self.info.labels)

    @property
    def method(self) -> Method:
        """How vectors are being computed. It is settled by the first call."""
        return Method()

    def embed(self, sequences: Iterable[str]) -> np.ndarray:
        """An (n, width) array, with a row for each sequence. Long ones are pooled over windows."""
        return self._vectors_and_scores(sequences)[0]

    def classify(self, sequences: Iterable[str]) -> Classified:
        """Each sequence's label, scores and vector, from one pass through the model."""
        if not self.labels:
            raise ReadvecError(f"{self.info.name} has no classification head")
        vectors, scores = self._vectors_and_scores(sequences)
        return Classified(labels_of(scores, self.info).to_pylist(), scores, vectors)

    def _vectors_and_scores(self, sequences: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
        if isinstance(sequences, str):
            raise TypeError("pass a list of sequences, not one string")
        texts = [text.decode() if isinstance(text, bytes) else text for text in sequences]
        lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        costs = offsets_of(np.maximum(lengths, MIN_ROW_COST))
        # All are checked before any is embedded, so that a bad one costs no time.
        chunks = [
            (start, _normalised(texts, start, stop))
            for start, stop in spans(costs, self.settings.chunk_bases)
        ]
        self.expect(len(texts), int(lengths.sum()), texts)
        vectors = np.empty((len(texts), self.width), self.settings.output_dtype)
        scores = np.empty((len(texts), len(self.labels)), np.float32)
        for start, computed, _ in self.stream(chunks):
            rows = slice(start, start + len(computed.vectors))
            vectors[rows], scores[rows] = computed.vectors, computed.scores
        return vectors, scores

    def stream[Tag](
        self, chunks: Iterable[tuple[Tag, pa.LargeStringArray]], advance: Advance = lambda rows: None
    ) -> Iterator[tuple[Tag, Computed, float]]:
        """Each chunk's tag, its vectors, and the seconds for which the model waited for it.

        The next chunk is read and tokenized meanwhile, and a GPU gets it before this one is awaited.
        """
        started: deque[tuple[Tag, Callable[[], Computed], float]] = deque()
        idle_since = time.perf_counter()
        for tag, prepared in ahead((tag, self._prepare(sequences)) for tag, sequences in chunks):
            waited = time.perf_counter() - idle_since
            started.append((tag, self._start(prepared, advance), waited))
            if len(started) > self.computes_in_background:
                tag, result, waited = started.popleft()
                yield tag, result(), waited
            idle_since = time.perf_counter()
        for tag, result, waited in started:
            yield tag, result(), waited

    @abstractmethod
    def expect(self, sequences: int, bases: int, examples: Sequence[str] = ()) -> None:
        """Get ready for this much more work, of which `examples` hold the longest window."""

    @abstractmethod
    def _prepare(self, sequences: pa.LargeStringArray) -> Any:
        """Runs in a thread of its own."""

    @abstractmethod
    def _start(self, prepared: Any, advance: Advance) -> Callable[[], Computed]:
        """Returns the function that waits for the result."""


class KmerEmbedder(Embedder):
    def expect(self, sequences: int, bases: int, examples: Sequence[str] = ()) -> None:
        """Counting has no faster path to set up."""

    def _prepare(self, sequences: pa.LargeStringArray) -> np.ndarray:
        return kmer_frequencies(sequences)

    def _start(self, prepared: np.ndarray, advance: Advance) -> Callable[[], Computed]:
        advance(len(prepared))
        vectors = prepared.astype(self.settings.output_dtype, copy=False)
        return lambda: Computed(vectors, prepared[:, :0], len(prepared), self.method)


def _normalised(texts: list[str], start: int, stop: int) -> pa.LargeStringArray:
    try:
        return normalise(texts[start:stop])
    except NotABase as error:
        raise ReadvecError(f"in the sequence at index {start + error.index}, {error}") from error
