"""Each contender's way from sequences in Parquet to vectors in Parquet, and what is measured of it."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import pairwise
from multiprocessing.synchronize import Barrier
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from readvec.common.settings import Settings
from readvec.inference.network_embedder import NetworkEmbedder
from readvec.jobs.job import Job
from readvec.jobs.parts import read_part
from readvec.jobs.worker import embed_chunks
from readvec.models.info import ModelInfo
from readvec.models.tokenizers.base import Vocabulary
from readvec.models.tokenizers.protein import ProteinTokenizer
from readvec.reads.bases import normalise, offsets_of, spans
from readvec.reads.chunks import ROW_SCHEMAS, write_chunk
from readvec.reads.manifest import Manifest
from readvec.tables.format import embedding_column, write_table

KEPT_FOR_DRIFT = 512
_starting_lines: list[Barrier] = []


@dataclass
class Result:
    reads: int
    seconds: float = 0.0
    start_up: float = 0.0
    peak_bytes: int = 0
    waiting_seconds: float | None = None
    how: str = ""
    flops: float = 0.0  # of all reads, repeated ones too, without padding
    first_vectors: np.ndarray = field(default_factory=lambda: np.empty(0))


def take_one_core(starting_line: Barrier) -> None:
    """For a process that is measured together with one on each other core."""
    torch.set_num_threads(1)
    _starting_lines.append(starting_line)


def write_chunks(reads: list[str], folder: Path, chunk_bases: int) -> None:
    lengths, indexes = np.array([len(read) for read in reads], np.int32), pa.array(range(len(reads)))
    rows = pa.table(
        [indexes, indexes.cast(pa.string()), np.ones(len(reads), np.int8), lengths],
        schema=ROW_SCHEMAS["read"],
    )
    rows = rows.append_column("sequence", normalise(reads))
    chunks = [rows[start:stop] for start, stop in spans(offsets_of(lengths), chunk_bases)]
    for index, chunk in enumerate(chunks):
        write_chunk(folder, index, chunk)
    bases = int(lengths.sum())
    Manifest(
        "", [], [], {}, chunk_bases, list(map(len, chunks)), len(reads), len(reads), {}, bases, bases, {}
    ).save(folder)


class Readvec:
    """A rank's own loop, set up as for a full-size sample."""

    def __init__(self, model: ModelInfo, settings: Settings, device: torch.device, sample_reads: int) -> None:
        self.embedder = NetworkEmbedder(model, settings, device)
        self._sample_bases = 150 * sample_reads

    def run(self, reads: list[str], folder: Path, around: AbstractContextManager | None = None) -> Result:
        embedder, start = self.embedder, time.perf_counter()
        embedder.expect(self._sample_bases * len(reads) // sum(map(len, reads)), self._sample_bases, reads)
        start_up = time.perf_counter() - start
        write_chunks(reads, folder, embedder.settings.chunk_bases)
        job = Job(folder, folder, embedder.info, embedder.settings, gpus=0, threads=1)
        indexes = range(len(job.manifest.chunk_rows))
        embedder.embed(reads[: max(1, len(reads) // 10)])
        with around or nullcontext(), _measured(reads, embedder.device) as result:
            embed_chunks(job, embedder, indexes, 0, lambda rows: None)
        parts = [part for index in indexes if (part := read_part(job.parts, index))]
        return replace(
            result,
            start_up=start_up,
            waiting_seconds=sum(part.work.waiting_seconds for part in parts),
            how=f"{embedder.method.precision}, {embedder.method.kernels}",
            first_vectors=parts[0].vectors[:KEPT_FOR_DRIFT].copy(),
        )


class Baseline:
    """Is handed its reads already translated and cut into windows, which favours it."""

    def __init__(self, name: str, model: ModelInfo, device: torch.device) -> None:
        # Here, since transformers must not count towards readvec's start-up.
        from benchmarks.baselines import Plain, Tuned
        from benchmarks.peers import Peer

        self.model, self.device, folder = model, device, Path(str(model.folder))
        self._tuned_for: list[str] = []
        letters = 1 if model.tokenizer == "protein" else model.bases_per_token
        self.runner: Plain | Tuned
        if name == "plain":
            self.runner = Plain(folder, device)
        elif name.startswith("tuned"):
            self.runner = Tuned(folder, device, letters, "compile" in name)
        else:
            self.runner = Peer(name, folder, letters)

    def run(self, reads: list[str], folder: Path) -> Result:
        folder.mkdir(parents=True)
        pq.write_table(windows := self._windows(reads), folder / "in.parquet")
        if reads != self._tuned_for:
            self.runner.tune(windows["text"].to_pylist())
            self._tuned_for = reads
        # Beside a GPU an expert reads and writes while the model runs, so there those cost no time.
        is_gpu = self.device.type == "cuda"
        with _measured(reads, self.device) as result:
            texts = (windows if is_gpu else pq.read_table(folder / "in.parquet"))["text"].to_pylist()
            vectors, tokens = self.runner.embed(texts)
            if len(windows) > len(reads):
                firsts = np.unique(windows["read"].to_numpy(), return_index=True)[1]
                vectors = (
                    np.add.reduceat(vectors * tokens[:, None], firsts)
                    / np.add.reduceat(tokens, firsts)[:, None]
                )
            if not is_gpu:
                stored = pa.table({"embedding": embedding_column(torch.from_numpy(vectors).half().numpy())})
                write_table(folder / "out.parquet", stored, {"model": self.model.provenance()})
        return replace(result, how=self.runner.description, first_vectors=vectors[:KEPT_FOR_DRIFT])

    def _windows(self, reads: list[str]) -> pa.Table:
        size = self.model.window_bases
        if self.model.tokenizer == "protein":
            vocabulary = Vocabulary.read(Path(str(self.model.folder), "vocab.txt"))
            tokens = ProteinTokenizer(vocabulary, [], [])(normalise(reads))
            residues = "".join(np.array(list(vocabulary.ids))[tokens.ids])
            reads, size = [residues[start:stop] for start, stop in pairwise(tokens.offsets)], size // 3
        cuts = [
            (at, read[start : start + size])
            for at, read in enumerate(reads)
            for start in range(0, len(read) or 1, size)
        ]
        return pa.table(list(zip(*cuts, strict=True)), ["read", "text"])


@contextmanager
def _measured(reads: list[str], device: torch.device) -> Iterator[Result]:
    result = Result(len(reads))
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
    else:
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak resident size
    for line in _starting_lines:
        line.wait(timeout=600)
    start = time.perf_counter()
    yield result
    result.seconds = time.perf_counter() - start
    resident_kb = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    result.peak_bytes = torch.cuda.max_memory_allocated() if device.type == "cuda" else 1024 * resident_kb
