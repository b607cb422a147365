"""The Nucleotide Transformer's tokenizer.

From left to right, the next k bases are one token if none is N; otherwise the next base alone is.
So the frame restarts after each N, and what is left before an N or the end becomes single bases.
"""

from itertools import product

import numpy as np
import pyarrow as pa

from readvec.models.tokenizers.base import Tokens, Vocabulary
from readvec.reads.bases import flat, offsets_of

# Bits 1 and 2 of a letter's ASCII code tell the four bases apart, in this order.
_BY_BITS = "ACTG"
_SLAB = 1 << 15  # tokens at a time, which keeps the temporaries in cache


class KmerTokenizer:
    kind = "kmer"

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.k = max((len(token) for token in vocabulary.ids if set(token) == {"A"}), default=1)
        self.bases_per_token = float(self.k)
        self.prefix = vocabulary.ids_of(["<cls>"])
        self.suffix: list[int] = []
        # The first base of a k-mer is the lowest digit of its code, as bytes lie in a little-endian word.
        kmers = ("".join(reversed(bases)) for bases in product(_BY_BITS, repeat=self.k))
        self._by_code = np.array(vocabulary.ids_of(kmers), np.int32)
        self._by_letter = np.zeros(256, np.int32)
        self._by_letter[list(b"ACGTN")] = vocabulary.ids_of("ACGTN")

    def __call__(self, sequences: pa.LargeStringArray) -> Tokens:
        letters, offsets = flat(sequences)
        widths, token_offsets = self._token_widths(letters, offsets)
        padded = np.concatenate([letters, np.zeros(8, np.uint8)])
        word_at = np.ndarray(len(letters), "<i8", padded, strides=1)
        ids = np.empty(len(widths), np.int32)
        position = 0
        for first in range(0, len(widths), _SLAB):
            slab = widths[first : first + _SLAB]
            bounds = offsets_of(slab) + position
            ids[first : first + _SLAB] = self._ids(word_at[bounds[:-1]], slab)
            position = bounds[-1]
        return Tokens(ids, token_offsets)

    def _token_widths(self, letters: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The bases in each token, k or 1, and each sequence's first token."""
        after_n = np.flatnonzero(letters == ord("N")) + 1
        at = np.searchsorted(offsets, after_n)
        # A stretch is free of N, but for its last letter.
        bounds = np.insert(offsets, at, after_n)
        ends_in_n = np.insert(np.zeros(len(offsets), bool), at, True)
        lengths = np.diff(bounds)
        kmers = (lengths - ends_in_n[1:]) // self.k
        singles = lengths - kmers * self.k
        widths = np.repeat(
            np.tile(np.array([self.k, 1], np.int8), len(kmers)), np.stack([kmers, singles], 1).ravel()
        )
        return widths, offsets_of(kmers + singles)[~ends_in_n]

    def _ids(self, words: np.ndarray, widths: np.ndarray) -> np.ndarray:
        # Gather each byte's two bits: into pairs of bases, then fours, then all eight.
        codes = (words >> 1) & 0x0303030303030303
        codes = (codes | codes >> 6) & 0x000F000F000F000F
        codes = (codes | codes >> 12) & 0x000000FF000000FF
        ids = self._by_code.take((codes | codes >> 24) & (len(self._by_code) - 1))
        singles = np.flatnonzero(widths == 1)
        ids[singles] = self._by_letter.take(words[singles] & 0xFF)
        return ids
