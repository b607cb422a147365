"""What each job asks for, from the sample's size and the model. docs/cluster.md gives the reasoning."""

import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from readvec.common.kraken import database_mb
from readvec.common.settings import Settings
from readvec.inference.hardware import visible_gpus
from readvec.jobs.job import Job
from readvec.models.info import ModelInfo
from readvec.reads.manifest import MIN_ROW_COST, REPEAT_SLOTS
from readvec.samples.sample import Sample

# Assumed, not measured: a third of an A100's peak. Time limits leave room for a card a fifth as fast.
GPU_FLOPS = 100e12
CORE_FLOPS = 30e9
_SLACK = 5
_SECONDS_FOR_ONE_MORE_GPU = 600
_USUAL_MB_PER_CORE, _MOST_MB_PER_CORE = 2000, 3000
_SECONDS_FOR_ONE_MORE_RANK = 600
_CHUNKS_FOR_ONE_MORE_RANK = 8  # with fewer, the ranks would wait long for the last one
_MAX_MINUTES = 48 * 60
_HOST_BASES_PER_SECOND = 50e6
_HOST_VALUES_PER_SECOND = 50e6
_KRAKEN_BASES_PER_SECOND = 15e6  # assumed, for eight threads and a database too large for any cache
_LOADED_MB_PER_SECOND = 100
_ID_BYTES = 60


@dataclass(frozen=True)
class Size:
    """Of a sample. All but `bases_in` count what is embedded."""

    bases_in: float
    reads: float
    bases: float
    longest: float

    @classmethod
    def of_counts(cls, counts: Mapping[str, Any]) -> Self:
        """From a manifest or a stats file."""
        longest = max(map(int, counts["read_lengths"]), default=0)
        return cls(counts["bases_in"], counts["reads_embedded"], counts["bases_embedded"], longest)

    @classmethod
    def of_files(cls, sample: Sample) -> Self:
        """An upper guess without reading them: gzipped FASTQ holds up to three bases a byte."""
        bases = 3 * sum(file.stat().st_size for file in sample.files if file.exists())
        return cls(bases, bases / 150, bases, min(bases, 300e6))


@dataclass(frozen=True)
class Request:
    mem_mb: int
    runtime: int  # minutes
    # For each node.
    threads: int = 0
    gpus: int = 0

    def on_attempt(self, attempt: int) -> Self:
        runtime = min(_MAX_MINUTES, self.runtime * attempt)
        return replace(self, mem_mb=self.mem_mb * attempt, runtime=runtime)


@dataclass(frozen=True)
class Sizing:
    settings: Settings
    model: ModelInfo
    size: Size

    @property
    def rows(self) -> float:
        windows = self.size.bases // self.model.window_bases
        if self.settings.unit == "joined":
            return windows + (self.size.bases > 0)
        is_cut = self.settings.unit == "window" and self.size.longest > self.model.window_bases
        return max(self.size.reads, windows + self.size.reads / 2) if is_cut else self.size.reads

    @property
    def flops(self) -> float:
        return self.model.flops(self.settings, self.rows, self.size.bases)

    @property
    def chunks_mb(self) -> float:
        return (self.size.bases + self.rows * _ID_BYTES) / 1e6

    @property
    def table_mb(self) -> float:
        """Before compression, as the parts are."""
        return self.rows * self.model.width * (2 if self.settings.output_dtype == "float16" else 4) / 1e6

    @property
    def is_one_job(self) -> bool:
        """Whether starting three jobs would cost more than their work, which is at most one chunk."""
        settings = self.settings
        needs_more = self.model.is_network or settings.host or settings.ranks_on(0) * settings.nodes > 1
        return not needs_more and self.size.bases_in <= settings.chunk_bases

    def chunk_reads(self, attempt: int) -> Request:
        passes = 2 if self.settings.max_reads else 1
        seconds = passes * self.size.bases_in / _HOST_BASES_PER_SECOND
        mem_mb, threads = 1000 + 20e-6 * self.size.longest, _threads(seconds, 2)
        if self.settings.host:
            threads = 8
            held_mb = database_mb(self.settings.host)
            seconds += held_mb / _LOADED_MB_PER_SECOND + self.size.bases_in / _KRAKEN_BASES_PER_SECOND
            mem_mb += 1000 + 1.1 * held_mb + 20e-6 * self.size.longest
        return Request(_mb(mem_mb), _minutes(seconds), threads).on_attempt(attempt)

    def embed(self, attempt: int, on_cluster: bool, cores: int, samples: int = 1) -> Request:
        """`cores` is all that a workstation has to give to that many `samples`."""
        settings, model = self.settings, self.model
        gpus = self.gpus(attempt, on_cluster)
        ranks = settings.ranks_on(gpus)
        rank_mb = self._rank_mb(gpus)
        if gpus and settings.device != "cpu":
            # One core each to launch, read, tokenize and write; byte-pair encoding takes several more.
            threads = ranks * (8 if model.tokenizer == "subword" else 4)
            seconds = self.flops / (GPU_FLOPS * gpus)
        elif model.is_network:
            by_work = math.ceil(self.flops / CORE_FLOPS / 60)
            if on_cluster:
                threads = max(ranks, min(16, by_work), 2)
            else:  # A job starts on one core, so small ones go side by side, as far as memory usually allows.
                by_memory = ranks * math.ceil(rank_mb / _USUAL_MB_PER_CORE)
                threads = min(cores, max(by_work, by_memory, cores // samples))
            ranks = (
                self.cpu_ranks(threads, _MOST_MB_PER_CORE * threads) if settings.ranks == "auto" else ranks
            )
            seconds = self.flops / (CORE_FLOPS * threads)
        else:
            threads, seconds = ranks * _threads(self._host_seconds, 2), 0
        minutes = _minutes(seconds / settings.nodes + self._host_seconds)
        return Request(_mb(ranks * rank_mb), minutes, threads, gpus).on_attempt(attempt)

    def cpu_ranks(self, threads: int, mem_mb: float) -> int:
        """A large job without GPUs is faster as many processes, which never wait for each other."""
        most = min(
            mem_mb / self._rank_mb(gpus=0),
            self.flops / CORE_FLOPS / _SECONDS_FOR_ONE_MORE_RANK / self.settings.nodes,
            self.size.bases / self.settings.chunk_bases / _CHUNKS_FOR_ONE_MORE_RANK / self.settings.nodes,
        )
        return max(ranks for ranks in range(1, threads + 1) if threads % ranks == 0 and ranks <= max(1, most))

    def _rank_mb(self, gpus: int) -> float:
        model = self.model
        layer_mb = 4e-6 * model.layer_weights
        weights_mb = 3 * model.layers * layer_mb
        if gpus and model.is_large:  # the ranks share the files, and each reads a layer at a time
            weights_mb = model.layers * layer_mb / gpus + 3 * layer_mb
        return (4000 if gpus else 1500) + weights_mb + 6 * self._chunk_vectors_mb + 40e-6 * self.size.longest

    def gpus(self, attempt: int, on_cluster: bool) -> int:
        settings = self.settings
        if not self.model.is_network:
            return 0
        if settings.gpus != "auto":
            return settings.gpus
        if settings.device == "cpu" or not self.size.reads:
            return 0
        if on_cluster:
            by_work = math.ceil(self.flops / GPU_FLOPS / _SECONDS_FOR_ONE_MORE_GPU / settings.nodes)
            wanted = min(
                settings.max_gpus, attempt * by_work, math.ceil(self.size.bases / settings.chunk_bases)
            )
            wanted = max(1, wanted)
        else:
            wanted = max(len(visible_gpus()), int(settings.device == "cuda"))
        return wanted if settings.ranks == "auto" else min(wanted, settings.ranks)

    def merge(self, attempt: int) -> Request:
        repeats_mb = min(self.rows, REPEAT_SLOTS) * self.model.width * 4e-6
        threads = _threads(self._host_seconds, 4)
        mem_mb = 1000 + (3 + 2 * threads) * self._chunk_vectors_mb + repeats_mb + 6e-6 * self.size.longest
        return Request(_mb(mem_mb), _minutes(self._host_seconds), threads).on_attempt(attempt)

    def summarise(self, attempt: int) -> Request:
        mem_mb, seconds = 1000 + self.model.width / 4, self._host_seconds
        return Request(_mb(mem_mb), _minutes(seconds), _threads(seconds, 2)).on_attempt(attempt)

    @property
    def _host_seconds(self) -> float:
        return self.rows * self.model.width / _HOST_VALUES_PER_SECOND

    @property
    def _chunk_vectors_mb(self) -> float:
        return min(self.rows, self.settings.chunk_bases / MIN_ROW_COST) * self.model.width * 4e-6


def with_cpu_ranks(job: Job, mem_mb: float = math.inf) -> Job:
    """`ranks: auto` without GPUs, settled by what the job has been given and what its machine has."""
    if job.settings.ranks != "auto" or job.gpus or job.on_gpus:
        return job
    machine_mb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e6
    sizing = Sizing(job.settings, job.model, Size.of_counts(asdict(job.manifest)))
    ranks = sizing.cpu_ranks(job.threads, min(mem_mb, machine_mb))
    return replace(job, settings=replace(job.settings, ranks=ranks))


def names_a_sample_rule(options: Iterable[object]) -> bool:
    """By their text, since Snakemake parses a workflow before it tells it where to stop."""
    return any(re.search(r"(chunk_reads|embed|merge)\b", str(option)) for option in options)


def cohort_request(model: ModelInfo, samples: int, attempt: int, database: str | None = None) -> Request:
    """For the jobs that see every sample: a bounded draw, a matrix of samples by samples, and Kraken2."""
    held_mb = database_mb(database) if database else 0
    mem_mb = 2000 + 2 * model.width + 2e-4 * samples**2 + 1.1 * held_mb
    return Request(_mb(mem_mb), 20 + _minutes(held_mb / _LOADED_MB_PER_SECOND)).on_attempt(attempt)


def _mb(megabytes: float) -> int:
    return 100 * math.ceil(max(megabytes, 1) / 100)


def _threads(seconds: float, most: int) -> int:
    """One for each second of work. Below that, a job is mostly its start, which takes one core."""
    return max(1, min(most, math.ceil(seconds)))


def _minutes(seconds: float) -> int:
    return 10 + math.ceil(_SLACK * seconds / 60)
