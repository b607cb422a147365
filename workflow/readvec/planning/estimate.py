"""What a sample will amount to, from the first bytes of its files."""

import itertools
import random
from dataclasses import dataclass, replace

from readvec.common.settings import Settings
from readvec.planning.cost import Amount
from readvec.planning.sizing import Size
from readvec.reads.bases import random_sequences
from readvec.reads.records import first_sequences
from readvec.samples.sample import Sample

HEAD_BYTES = 1 << 20
_MAX_FILES = 4  # of a sample; MinKNOW writes hundreds
_EXAMPLES = 2000


@dataclass(frozen=True)
class Estimate:
    amount: Amount
    examples: list[str]


def imagined(reads: int, length: int, mates: int, settings: Settings) -> Estimate:
    """For a sample that has not been sequenced yet. `reads` counts a pair once."""
    reads_in, cropped = reads * mates, min(length, settings.crop or length)
    passing = reads_in * (cropped >= settings.min_length)
    size = Size(reads_in * length, passing, passing * cropped, cropped)
    examples = random_sequences([min(cropped, HEAD_BYTES)] * min(_EXAMPLES, HEAD_BYTES // cropped + 1))
    return Estimate(Amount(reads_in, mates, size), examples)


def estimate(sample: Sample, settings: Settings) -> Estimate:
    sizes = {file: file.stat().st_size for file in sample.files}
    looked_at = sorted(sizes, key=sizes.__getitem__, reverse=True)[:_MAX_FILES]
    heads = {file: first_sequences(file, HEAD_BYTES) for file in looked_at}
    # Each head stands for its own file, and together they stand for the files that were not looked at.
    others = sum(sizes.values()) / max(1, sum(sizes[file] for file in looked_at))
    reads_in = bases_in = reads = bases = 0.0
    kept = []
    for file, head in heads.items():
        scale = others * max(1, sizes[file] / HEAD_BYTES)
        cropped = (read[: settings.crop] for read in head)
        passing = [read for read in cropped if _passes(read, settings)]
        reads_in, bases_in = reads_in + scale * len(head), bases_in + scale * sum(map(len, head))
        reads, bases = reads + scale * len(passing), bases + scale * sum(map(len, passing))
        kept.append(passing)

    everything = list(itertools.chain(*kept))
    size = Size(bases_in, reads, bases, max(map(len, everything), default=0))
    amount = Amount(reads_in, sample.mates, size)
    drawn = max(1, round(amount.size(settings.max_reads).reads))
    some = random.Random(0).sample(everything, min(len(everything), drawn))
    distinct = list(dict.fromkeys(some))
    # A whole sample has more repeats than its first reads.
    share = sum(map(len, distinct)) / max(1, sum(map(len, some))) if settings.unit != "joined" else 1
    return Estimate(replace(amount, distinct_share=share), distinct[:_EXAMPLES])


def _passes(read: str, settings: Settings) -> bool:
    is_clear = settings.max_n_fraction == 1 or read.upper().count("N") <= settings.max_n_fraction * len(read)
    return is_clear and len(read) >= settings.min_length
