"""The text of `readvec plan`: the costs, what would lower them, and how each figure came about."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from tabulate import tabulate

from readvec.common.amounts import duration, short_count, space
from readvec.common.settings import Settings
from readvec.models.info import ModelInfo
from readvec.planning.cost import Amount, Cost, peak_disk
from readvec.planning.sizing import CORE_FLOPS, GPU_FLOPS

_DRAWS = (100_000_000, 10_000_000, 1_000_000, 100_000)  # for max_reads
_FORMS: dict[str, Callable[[float], str]] = {"saves": "{:.1%}".format}
_FORMS |= dict.fromkeys(["GPU time", "core time", "time here"], duration)
_FORMS |= dict.fromkeys(["table", "peak disk", "kept"], space)


class Timing(NamedTuple):
    work_per_second: float  # FLOP, or bases for `kmer`
    method: str


@dataclass(frozen=True)
class Forecast:
    settings: Settings
    model: ModelInfo
    amounts: Mapping[str, Amount]
    copies: int  # how many samples each of those stands for
    source: str  # of the numbers of reads
    has_centroids: bool  # before the run
    timing: Timing | None
    gpu_flops: float = GPU_FLOPS
    at_once: int = 1

    def __str__(self) -> str:
        rows = [(name, self._figures(amount)) for name, amount in self.amounts.items()]
        total = self._total()
        parts = [_table("", [*rows, ("all samples", total)]), *self._savings(total), self._method()]
        return "\n\n".join(parts)

    def _cost(self, amount: Amount) -> Cost:
        return Cost(amount, self.settings, self.model)

    def _figures(self, amount: Amount) -> dict[str, float]:
        cost = self._cost(amount)
        figures = {"reads in": amount.reads_in, "to embed": cost.sizing.size.reads}
        if self.model.is_network:
            figures["GPUs"] = cost.sizing.gpus(attempt=1, on_cluster=True) * self.settings.nodes
            figures["GPU time"] = cost.flops / self.gpu_flops
        if self.timing:
            figures["time here"] = (cost.flops or cost.sizing.size.bases) / self.timing.work_per_second
        elif self.model.is_network and self.settings.device == "cpu":
            figures["core time"] = cost.flops / CORE_FLOPS
        return figures | {"table": cost.table, "peak disk": cost.peak, "kept": cost.kept}

    def _total(self) -> dict[str, float]:
        rows = list(map(self._figures, self.amounts.values()))
        total = {column: self.copies * sum(row[column] for row in rows) for column in rows[0]}
        costs = list(map(self._cost, self.amounts.values()))
        tables_stay = self.settings.keep_embeddings or not self.has_centroids
        return total | {"peak disk": peak_disk(costs, self.copies, self.at_once, tables_stay)}

    def _savings(self, total: dict[str, float]) -> Iterator[str]:
        settings, rows = self.settings, []
        for draw in _DRAWS:
            less = replace(self, settings=replace(settings, max_reads=draw))._total()
            if less["to embed"] < 0.9 * total["to embed"]:
                shown = {name: less[name] for name in less if name not in ("reads in", "GPUs", "table")}
                rows.append((str(draw), shown | {"saves": 1 - less["to embed"] / total["to embed"]}))
        if not rows:
            return  # a small run
        yield "With max_reads, which embeds only so many reads or pairs of each sample:\n" + _table(
            "max_reads", rows
        )
        lean = replace(self, settings=replace(settings, keep_embeddings=False), has_centroids=True)._total()
        if settings.keep_embeddings:
            yield f"With keep_embeddings: false, {space(lean['kept'])} would be kept."
        elif not self.has_centroids:
            yield (
                "The tables are deleted only once the clusters are found, so all of them count at the peak.\n"
                f"With the centroids of a smaller run, the peak would be {space(lean['peak disk'])}."
            )

    def _method(self) -> str:
        lower = "trimming and host" if self.settings.host else "trimming"
        how = {
            "reads in": self.source,
            "to embed": f"those that the settings keep, without what {lower} will take away",
            "GPUs": "what each sample's job would ask a cluster for",
            "GPU time": f"assumed: summed over GPUs that each sustain {self.gpu_flops / 1e12:g} TFLOP/s "
            "(--gpu-tflops)",
            "core time": f"assumed: summed over CPU cores that each sustain {CORE_FLOPS / 1e9:g} GFLOP/s",
            "time here": f"scaled up from a short run just now: {self.timing and self.timing.method}",
            "table": "from the number of rows, the model's width and the usual compression",
            "peak disk": f"with intermediates; the total is for up to {short_count(self.at_once)} samples "
            "being embedded at once (--at-once)",
            "kept": "what is left at the end"
            + ", since keep_embeddings: false deletes the tables" * (not self.settings.keep_embeddings),
        }
        columns = self._figures(next(iter(self.amounts.values())))
        lines = [
            "Every time and size is an estimate. Times leave out queueing, start-up, reading and merging."
        ]
        return "\n".join(lines + [f"  {column:10} {how[column]}" for column in columns])


def _table(corner: str, rows: list[tuple[str, dict[str, float]]]) -> str:
    columns = list(rows[0][1])
    forms = dict.fromkeys(columns, "{:,.0f}".format) | _FORMS
    cells = [[name, *(forms[column](figures[column]) for column in columns)] for name, figures in rows]
    alignment = ["left", *["right"] * len(columns)]
    return tabulate(cells, [corner, *columns], "plain", disable_numparse=True, colalign=alignment)
