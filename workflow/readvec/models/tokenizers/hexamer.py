"""GENERator's tokenizer: 6-mers in one frame. One that holds an N is the unknown token."""

import numpy as np
import pyarrow as pa

from readvec.models.tokenizers.base import Tokens
from readvec.reads.bases import flat, offsets_of, ramps

_K = 6
_UNKNOWN, _START, _FIRST_KMER = 0, 1, 32
HEXAMER_VOCABULARY = _FIRST_KMER + 4**_K
_DIGITS = np.full(256, 4**_K, np.int32)  # any other letter puts its 6-mer past the vocabulary
_DIGITS[list(b"ATCG")] = range(4)


class HexamerTokenizer:
    """Up to five bases fill no token. The authors advise leaving them off the start, and so they are.

    Their fine-tuning instead ends a read with the unknown token and a second start token, and a classifier
    gets what it was trained on.
    """

    kind = "hexamer"
    bases_per_token = float(_K)

    def __init__(self, classifies: bool) -> None:
        self.prefix, self.suffix = [_START], [_START] * classifies
        self._keeps_rest = classifies

    def __call__(self, sequences: pa.LargeStringArray) -> Tokens:
        letters, offsets = flat(sequences)
        kmers, rest = np.divmod(np.diff(offsets), _K)
        firsts = offsets[:-1] if self._keeps_rest else offsets[:-1] + rest
        starts = np.repeat(firsts, kmers) + _K * ramps(kmers)
        ids = np.full(len(starts), _FIRST_KMER, np.int32)
        for at in range(_K):
            ids += _DIGITS[letters[starts + at]] << 2 * (_K - 1 - at)
        ids[ids >= HEXAMER_VOCABULARY] = _UNKNOWN
        if not self._keeps_rest:
            return Tokens(ids, offsets_of(kmers))
        return Tokens(
            np.insert(ids, offsets_of(kmers)[1:][rest > 0], _UNKNOWN), offsets_of(kmers + (rest > 0))
        )
