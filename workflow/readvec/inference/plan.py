"""The host's share of the work on a chunk: from sequences to windows of tokens in batch order."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from readvec.models.tokenizers.base import Tokenizer
from readvec.reads.bases import offsets_of, ramps, reverse_complement, window_bounds


@dataclass(frozen=True)
class Plan:
    ids: np.ndarray  # all windows end to end, longest first, with their special tokens
    positions: np.ndarray  # of each token in its window
    offsets: np.ndarray  # of each window in `ids`
    places: np.ndarray  # where each window went, listed by sequence
    window_offsets: np.ndarray  # of each distinct sequence in `places`
    rows: np.ndarray  # strands by rows: the distinct sequence that each stands for

    @property
    def sequences(self) -> int:
        return len(self.window_offsets) - 1


def make_plan(sequences: pa.LargeStringArray, tokenizer: Tokenizer, context: int, both_strands: bool) -> Plan:
    strands = [sequences, reverse_complement(sequences)] if both_strands else [sequences]
    distinct = pa.concat_arrays(strands).dictionary_encode()
    tokens = tokenizer(distinct.dictionary)

    prefix, suffix = tokenizer.prefix, tokenizer.suffix
    bounds, windows_each = window_bounds(tokens.offsets, context - len(prefix + suffix))
    # A window must hold a token, even that of an empty read in a model without special ones.
    lengths = np.maximum(1, np.diff(bounds) + len(prefix + suffix))
    order = np.argsort(-lengths, kind="stable")
    lengths = lengths[order]
    offsets, positions = offsets_of(lengths), ramps(lengths)

    ids = np.append(tokens.ids, np.int32(0))
    sources = np.where(np.diff(bounds) > 0, bounds[:-1], len(ids))[order] - len(prefix)
    ids = ids.take(np.repeat(sources, lengths) + positions, mode="clip")
    for at, special in enumerate(prefix):
        ids[offsets[:-1] + at] = special
    for at, special in enumerate(suffix, start=-len(suffix)):
        ids[offsets[1:] + at] = special

    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    rows = distinct.indices.to_numpy().astype(np.int64).reshape(len(strands), -1)
    return Plan(ids, positions.astype(np.int32), offsets, places, offsets_of(windows_each), rows)
