"""Counting the reads that a run has embedded, and foreseeing how many it has in all."""

import math
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from readvec.common.files import recorded
from readvec.jobs.progress import Shares, shares_in
from readvec.planning.plan import Plan
from readvec.planning.standing import Standing
from readvec.reads.manifest import manifest_path

_SECONDS_OF_HISTORY = 3600  # for the rate: long enough to span the pauses between samples


@dataclass
class _Sample:
    file_bytes: int
    most_reads: float  # that max_reads allows
    reads: int | None = None  # to embed, once they have been counted
    share_done: float = 0
    old_shares: Shares | None = None  # what an earlier attempt left
    is_embedded: bool = False


class Tally:
    def __init__(self, plan: Plan) -> None:
        self._layout, self._finished = plan.layout, len(plan.finished)
        self._samples: dict[str, _Sample] = {}
        self._bytes_counted = self._reads_in = self._drawn = self._kept = 0
        self._gained = 0.0  # reads, without those of earlier runs
        self._history: deque[tuple[float, float]] = deque()
        for name in plan.to_embed:
            sample = plan.samples[name]
            file_bytes = sum(file.stat().st_size for file in sample.files)
            self._samples[name] = own = _Sample(
                file_bytes, (plan.settings.max_reads or math.inf) * sample.mates
            )
            if self._layout.chunks(name) not in plan.stale:
                self.count(name)
                own.share_done = shares.done if (shares := shares_in(self._layout.work(name))) else 0

    def count(self, name: str, stats: Path | None = None) -> None:
        """Once a sample's chunks are there, or its `stats`."""
        own, manifest = self._samples.get(name), recorded(stats or manifest_path(self._layout.chunks(name)))
        if own and manifest and own.reads is None:
            own.reads = manifest["reads_embedded"]
            self._bytes_counted += own.file_bytes
            self._reads_in += manifest["reads_in"]
            self._drawn += manifest["reads_in"] - manifest["reads_dropped"].get("subsampled", 0)
            self._kept += manifest["reads_embedded"]

    def begin(self, name: str) -> None:
        """As a sample's embed job is handed in."""
        if own := self._samples.get(name):
            self.count(name)
            own.old_shares = shares_in(self._layout.work(name))

    def look_at(self, name: str) -> None:
        """While a sample's embed job runs."""
        own, shares = self._samples.get(name), shares_in(self._layout.work(name))
        if own and shares and shares != own.old_shares:
            self._gained += max(0, shares.done - max(own.share_done, shares.kept)) * (own.reads or 0)
            own.share_done = shares.done

    def end(self, name: str) -> None:
        self.count(name, self._layout.stats(name))  # a small sample's chunks come and go in one job
        self.look_at(name)
        with suppress(KeyError):
            self._samples[name].share_done, self._samples[name].is_embedded = 1, True

    def enter_in(self, standing: Standing) -> None:
        samples = self._samples.values()
        standing.embedded = self._finished + sum(own.is_embedded for own in samples)
        standing.reads_done = sum(own.share_done * (own.reads or 0) for own in samples)
        standing.are_all_counted = all(own.reads is not None for own in samples)
        standing.reads = sum(map(self._reads_of, samples)) if self._reads_in else None
        standing.rate = self._rate(standing.updated)

    def _reads_of(self, own: _Sample) -> float:
        """One that has not been counted is taken to be like those that have, byte for byte."""
        if own.reads is not None:
            return own.reads
        reads_in = own.file_bytes * self._reads_in / self._bytes_counted
        return min(reads_in, own.most_reads) * self._kept / self._drawn

    def _rate(self, now: float) -> float | None:
        history = self._history
        if not self._gained:  # the wait for the first job says nothing of the rate
            history.clear()
        history.append((now, self._gained))
        while now - history[0][0] > _SECONDS_OF_HISTORY:
            history.popleft()
        since, gained_then = history[0]
        return (self._gained - gained_then) / (now - since) if now > since else None
