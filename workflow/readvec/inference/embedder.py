"""Sequences in, vectors out: what the workflow, the command line and Python all run."""

import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from readvec.common.errors import ReadvecError
from readvec.common.settings import Settings
from readvec.common.threads import ahead
from readvec.models.info import ModelInfo
from readvec.models.kmer_frequencies import kmer_frequencies
from readvec.reads.bases import NotABase, normalise, offsets_of, spans
from readvec.reads.manifest import MIN_ROW_COST

Tag = TypeVar("Tag")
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
    def method(self) -> Method:
        """How vectors are being computed. It is settled by the first call."""
        return Method()

    def embed(self, sequences: Iterable[str]) -> np.ndarray:
        """An (n, width) array, with a row for each sequence. Long ones are pooled over windows."""
        if isinstance(sequences, str):
            raise TypeError("embed takes a list of sequences, not one string")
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
        for start, computed, _ in self.stream(chunks):
            vectors[start : start + len(computed.vectors)] = computed.vectors
        return vectors

    def stream(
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
