"""A protein model's tokenizer, fed with a read's longest stop-free stretch over its six frames.

A codon with N is X. Ties go to the first frame of +1, +2, +3, -1, -2, -3, and in it to the first stretch.
"""

from itertools import product

import numpy as np
import pyarrow as pa

from readvec.models.tokenizers.base import Tokens, Vocabulary
from readvec.reads.bases import flat, offsets_of, ramps, reverse_complement

# NCBI translation table 11, for the codons TTT, TTC, TTA, TTG, TCT and so on.
_AMINO_ACIDS = "FFLLSSSSYY**CC*WLLLLPPPPHHQQRRRRIIIMTTTTNNKKSSRRVVVVAAAADDEEGGGG"
_GENETIC_CODE = dict(zip(product("TCAG", repeat=3), _AMINO_ACIDS, strict=True))
_LETTERS = "TCAGN|"  # the bar parts two reads, and stops all three frames
_DIGITS = bytes.maketrans(_LETTERS.encode(), bytes(range(len(_LETTERS))))
_STOP = ord("*")
_POSITION_BITS = 30


class ProteinTokenizer:
    kind = "protein"
    bases_per_token = 3.0

    def __init__(self, vocabulary: Vocabulary, prefix: list[int], suffix: list[int]) -> None:
        self.prefix, self.suffix = prefix, suffix
        residues = [
            "*" if "|" in codon else _GENETIC_CODE.get(codon, "X") for codon in product(_LETTERS, repeat=3)
        ]
        self._by_codon = "".join(residues).encode().ljust(256)
        self._by_letter, letters = np.zeros(256, np.int32), "".join(set(residues) - {"*"})
        self._by_letter[list(letters.encode())] = vocabulary.ids_of(letters)

    def __call__(self, sequences: pa.LargeStringArray) -> Tokens:
        forward = self._longest_stretches(sequences)
        reverse = self._longest_stretches(reverse_complement(sequences))
        offsets = np.append(forward.offsets, reverse.offsets[1:] + forward.offsets[-1])
        both = pa.LargeListArray.from_arrays(offsets, np.concatenate([forward.ids, reverse.ids]))
        reverse_wins = np.diff(reverse.offsets) > np.diff(forward.offsets)
        chosen = both.take(np.arange(len(sequences)) + reverse_wins * len(sequences))
        return Tokens(self._by_letter[chosen.values.to_numpy()], chosen.offsets.to_numpy())

    def _longest_stretches(self, sequences: pa.LargeStringArray) -> Tokens:
        """As letters, over the three frames of one strand."""
        letters, offsets = flat(sequences)
        text = np.insert(letters, offsets, ord("|")).tobytes() + b"||||"
        starts = offsets[:-1] + np.arange(1, len(offsets))
        digits = np.frombuffer(text.translate(_DIGITS), np.uint8)
        codons = digits[:-2] * np.uint8(36) + digits[1:-1] * np.uint8(6) + digits[2:]
        residues = np.frombuffer(codons.tobytes().translate(self._by_codon), np.uint8)  # at each position

        # A score packs the length, then the frame, then the position, so that the highest is the winner.
        best = np.zeros(len(sequences), np.int64)
        last = (1 << _POSITION_BITS) - 1
        is_stop = residues == _STOP
        for phase in range(3):
            stops = np.append(-1, np.flatnonzero(is_stop[phase::3].copy()))
            lengths = np.diff(stops) - 1
            firsts, lengths = (stops[:-1][lengths > 0] + 1) * 3 + phase, lengths[lengths > 0]
            owners = np.searchsorted(starts, firsts, side="right") - 1
            within = firsts - starts[owners]
            np.maximum.at(best, owners, (lengths << 2 | 2 - within % 3) << _POSITION_BITS | last - within)

        lengths = best >> (_POSITION_BITS + 2)
        firsts = starts + last - (best & last)
        return Tokens(residues[np.repeat(firsts, lengths) + 3 * ramps(lengths)], offsets_of(lengths))
