"""What samples of a known size cost in GPU time and disk. docs/running.md gives the method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from readvec.common.settings import Settings
from readvec.models.info import ModelInfo
from readvec.planning.sizing import Size, Sizing
from readvec.tables.draw import DRAW_ROWS

# Measured on NovaSeq reads. With `kmer`, the chunks and parts are compressed too.
_NETWORK_TABLE_SHARE = 0.93
_KMER_BYTES_A_BASE = 0.4
_KMER_BYTES_A_ROW = {"table": 57, "float16": 62, "float32": 87}
_BYTES_AN_ASSIGNMENT = 5


@dataclass(frozen=True)
class Amount:
    """The reads of a sample, before max_reads."""

    reads_in: float  # each mate counts
    mates: int
    passing: Size
    distinct_share: float = 1  # repeats are embedded once

    def size(self, max_reads: int | None) -> Size:
        drawn = min(1, max_reads * self.mates / max(1, self.reads_in)) if max_reads else 1
        return replace(self.passing, reads=self.passing.reads * drawn, bases=self.passing.bases * drawn)


class Cost:
    """Of one sample. Disk is in megabytes."""

    def __init__(self, amount: Amount, settings: Settings, model: ModelInfo) -> None:
        self.sizing = sizing = Sizing(settings, model, amount.size(settings.max_reads))
        self.computed_share = amount.distinct_share if model.is_network else 1
        self.flops = sizing.flops * self.computed_share
        if model.is_network:
            self.chunks, self.parts = sizing.chunks_mb, sizing.table_mb * self.computed_share
            self.table = sizing.table_mb * _NETWORK_TABLE_SHARE
        else:
            self.chunks = sizing.size.bases * _KMER_BYTES_A_BASE / 1e6
            self.parts = sizing.rows * _KMER_BYTES_A_ROW[settings.output_dtype] / 1e6
            self.table = sizing.rows * _KMER_BYTES_A_ROW["table"] / 1e6
        self.draw = (self.table + self.chunks) * DRAW_ROWS / max(sizing.rows, DRAW_ROWS)
        self.without_table = self.draw + sizing.rows * _BYTES_AN_ASSIGNMENT / 1e6
        self.kept = self.without_table + self.table * settings.keep_embeddings
        self.peak = self.chunks + self.parts + self.table + self.draw  # at the end of its merge


def peak_disk(costs: Sequence[Cost], copies: int, at_once: int, tables_stay: bool) -> float:
    """Each cost stands for `copies` samples. Those not being embedded wait as chunks, or are finished."""
    resting = [max(cost.chunks, cost.without_table + cost.table * tables_stay) for cost in costs]
    extras = sorted((cost.peak - rest for cost, rest in zip(costs, resting, strict=True)), reverse=True)
    busy = (min(copies, max(0, at_once - rank * copies)) * extra for rank, extra in enumerate(extras))
    return copies * sum(resting) + sum(busy)
