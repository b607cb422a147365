"""Any tokenizer of the `tokenizers` library, such as DNABERT-2's byte-pair encoding."""

import re
from itertools import chain

import numpy as np
import pyarrow as pa
import tokenizers

from readvec.common.errors import ReadvecError
from readvec.common.threads import ahead
from readvec.models.tokenizers.base import Tokens
from readvec.reads.bases import flat, from_flat, offsets_of, random_sequences, spans, window_bounds

# The library takes some hundred bytes for each base of a sequence, so a chromosome goes in pieces.
_PIECE_BASES = 1 << 20
_CALL_BASES = 1 << 18
_CALL_PIECES = 4  # at least, so that long ones keep several threads busy
_SPELT = re.compile(r"[^A-Za-z]*[ACGTacgt]*(</w>)?|<0x..>")


def special_tokens(backend: tokenizers.Tokenizer) -> tuple[list[int], list[int]]:
    """Those that it puts before and after any text."""
    encoded = backend.encode("A")
    is_special = encoded.special_tokens_mask
    return encoded.ids[: is_special.index(0)], encoded.ids[len(encoded) - is_special[::-1].index(0) :]


class SubwordTokenizer:
    kind = "subword"

    def __init__(self, backend: tokenizers.Tokenizer) -> None:
        # A read has no spaces, and looking for them takes an eighth of the time.
        if not backend.normalizer and isinstance(backend.pre_tokenizer, tokenizers.pre_tokenizers.Whitespace):
            backend.pre_tokenizer = None
        self._backend = backend

        (dna,) = random_sequences([20_000])
        tokens = [backend.id_to_token(id_) or "" for id_ in backend.encode(dna, add_special_tokens=False).ids]
        # An unknown token's name, such as [UNK], spells no bases.
        if not all(_SPELT.fullmatch(token) for token in tokens) or len("".join(tokens)) < len(dna):
            raise ReadvecError(
                "the model's tokenizer turns plain DNA into unknown tokens, so it cannot read reads"
            )
        self.prefix, self.suffix = special_tokens(backend)
        self.bases_per_token = round(len(dna) / len(tokens), 2)

    def __call__(self, sequences: pa.LargeStringArray) -> Tokens:
        letters, offsets = flat(sequences)
        bounds, pieces_each = window_bounds(offsets, _PIECE_BASES)
        pieces = from_flat(letters, bounds)
        ids = [np.empty(0, np.int32)]
        lengths: list[int] = []
        costs = np.diff(bounds).clip(max=_CALL_BASES // _CALL_PIECES)
        # The library's threads encode the next reads while this one collects the ids, which it must do alone.
        for encodings in ahead(
            self._backend.encode_batch_fast(pieces[first:last].to_pylist(), add_special_tokens=False)
            for first, last in spans(offsets_of(costs), _CALL_BASES)
        ):
            lengths += map(len, encodings)
            ids.append(np.fromiter(chain.from_iterable(encoding.ids for encoding in encodings), np.int32))
        return Tokens(np.concatenate(ids), offsets_of(np.array(lengths, np.int64))[offsets_of(pieces_each)])
