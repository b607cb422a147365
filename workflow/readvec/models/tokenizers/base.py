from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from readvec.common.errors import ReadvecError


class Tokens(NamedTuple):
    """Sequence i has ids[offsets[i]:offsets[i + 1]], without special tokens."""

    ids: np.ndarray
    offsets: np.ndarray


class Tokenizer(Protocol):
    kind: str
    prefix: list[int]  # the special tokens around each window
    suffix: list[int]
    bases_per_token: float

    def __call__(self, sequences: pa.LargeStringArray) -> Tokens: ...


class Vocabulary(NamedTuple):
    ids: dict[str, int]
    source: Path

    @classmethod
    def read(cls, path: Path) -> "Vocabulary":
        """From a vocab.txt: one token a line."""
        if not path.is_file():
            raise ReadvecError(
                f"{path} does not exist; the model's tokenizer files belong beside its weights"
            )
        return cls({token: id_ for id_, token in enumerate(path.read_text("utf-8").split())}, path)

    def ids_of(self, tokens: Iterable[str]) -> list[int]:
        try:
            return [self.ids[token] for token in tokens]
        except KeyError as error:
            raise ReadvecError(f"the vocabulary in {self.source} lacks the token {error}") from error
