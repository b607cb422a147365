"""Which reads are embedded, and a count of those that are not."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from readvec.common.settings import Settings
from readvec.reads.lanes import SampleReads
from readvec.reads.tickets import last_drawn_ticket, tickets
from readvec.samples.sample import Sample


class Selection:
    """Subsamples and then filters batches of reads, and keeps the tally."""

    def __init__(self, sample: Sample, settings: Settings) -> None:
        self._settings = settings
        self._last_ticket = None
        if settings.max_reads:
            # Counting first costs a second pass, but no read is held in memory.
            total = max((batch["read_index"][-1].as_py() + 1 for batch in SampleReads(sample)), default=0)
            self._last_ticket = last_drawn_ticket(total, settings.max_reads, settings.seed)
        self.reads_in = self.bases_in = self.bases_kept = 0
        self.dropped: Counter[str] = Counter()
        self.lengths: Counter[int] = Counter()

    def apply(self, reads: pa.Table) -> pa.Table:
        settings = self._settings
        lengths = reads["length"].to_numpy()
        fails = {}
        if self._last_ticket is not None:
            fails["subsampled"] = tickets(reads["read_index"].to_numpy(), settings.seed) > self._last_ticket
        fails["too_short"] = lengths < settings.min_length
        if settings.max_n_fraction < 1:
            unknown = pc.count_substring(reads["sequence"], "N").to_numpy()
            fails["too_many_n"] = unknown / np.maximum(lengths, 1) > settings.max_n_fraction

        keep = np.ones(len(reads), bool)
        for reason, failed in fails.items():
            self.dropped += {reason: int((keep & failed).sum())}
            keep &= ~failed
        self.reads_in += len(reads)
        self.bases_in += int(lengths.sum())
        self.bases_kept += int(lengths[keep].sum())
        values, counts = np.unique(_rounded(lengths[keep]), return_counts=True)
        self.lengths.update(dict(zip(values.tolist(), counts.tolist(), strict=True)))
        return reads if keep.all() else reads.filter(keep)


def _rounded(lengths: np.ndarray) -> np.ndarray:
    """Exact up to 1,000, and two digits beyond, which keeps a tally of long reads small."""
    if lengths.max(initial=0) <= 1000:
        return lengths
    step = np.where(lengths > 1000, 10 ** (np.log10(np.maximum(lengths, 10)).astype(np.int64) - 1), 1)
    return (lengths + step // 2) // step * step
