"""Everything around the model, each in a process of its own: python -m benchmarks.host"""

import argparse
import multiprocessing
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from xopen import xopen

from readvec.cohort.centroids import Centroids, learn_centroids
from readvec.cohort.summary import summary_of
from readvec.common.settings import with_defaults
from readvec.common.threads import switch_threads_promptly
from readvec.inference.embedder import Advance, Computed, Embedder
from readvec.inference.plan import Plan, make_plan
from readvec.jobs.job import Job
from readvec.jobs.worker import embed_chunks
from readvec.models.info import KMER_INFO
from readvec.models.kmer_frequencies import kmer_frequencies
from readvec.models.provenance import table_id
from readvec.models.tokenizers.base import Vocabulary
from readvec.models.tokenizers.kmer import KmerTokenizer
from readvec.reads.bases import normalise, random_sequences
from readvec.reads.chunking import chunk_sample
from readvec.samples.sample import Lane, Sample
from readvec.tables.merge import merge_parts
from readvec.tables.reader import Table

GOLDEN = Path(__file__).parents[1] / "tests/data/golden"
SETTINGS = with_defaults()
WIDE = replace(KMER_INFO, width=512)
PAIRS_A_BLOCK = 100_000


class WithoutModel(Embedder):
    """Does all of the host's work, and hands out ready-made vectors."""

    def __init__(self) -> None:
        super().__init__(WIDE, SETTINGS)
        self._tokenizer = KmerTokenizer(Vocabulary(GOLDEN / "nt-v2/model/vocab.txt"))
        self._vectors = np.random.default_rng(0).normal(size=(30_000, WIDE.width)).astype(np.float16)

    def expect(self, sequences: int, bases: int) -> None:
        """There is nothing to set up."""

    def _prepare(self, sequences: Any) -> Plan:
        return make_plan(sequences, self._tokenizer, 2048, both_strands=False)

    def _start(self, prepared: Plan, advance: Advance) -> Callable[[], Computed]:
        return lambda: Computed(self._vectors[: prepared.rows.shape[1]], prepared.sequences, self.method)


def write_pairs(folder: Path, reads: int) -> Sample:
    """Gzipped 2 x 151, with headers and binned qualities like a NovaSeq's. Blocks of 100,000 pairs repeat."""
    pairs = min(PAIRS_A_BLOCK, reads // 2)
    qualities = np.random.default_rng(0).choice(
        np.frombuffer(b"F:,", np.uint8), (pairs, 151), p=[0.94, 0.04, 0.02]
    )
    paths = [folder / f"{reads}_R{mate}.fastq.gz" for mate in (1, 2)]
    for mate, path in enumerate(paths, start=1):
        with xopen(path, "wt", compresslevel=6, threads=0) as fastq:
            for at, bases in enumerate(random_sequences([151] * pairs, seed=mate)):
                title = f"A00552:71:HJ2KVDSXX:1:{1101 + at // 4000}:{at * 7919 % 32000}:{at % 37000}"
                fastq.write(f"@{title} {mate}:N:0:ACGTAC\n{bases}\n+\n{qualities[at].tobytes().decode()}\n")
        path.write_bytes(path.read_bytes() * (reads // 2 // pairs))
    return Sample("benchmark", (Lane(paths[0], paths[1]),))


def tokenizers(folder: Path) -> None:
    from benchmarks.checkpoints import SHAPES, write_checkpoint
    from readvec.models.families import load_checkpoint

    reads = random_sequences([151] * 26_000)
    with_n = [
        read[: at % 150] + "N" + read[at % 150 + 1 :] if at % 3 == 0 else read
        for at, read in enumerate(reads)
    ]
    kmer, subword = (load_checkpoint(GOLDEN / name / "model").tokenizer for name in ("nt-v2", "dnabert-2"))
    protein = load_checkpoint(write_checkpoint(folder / "esm2", SHAPES["esm2-tiny"])).tokenizer
    cases: list[tuple[str, Callable[[Any], Any], list[str]]] = [
        ("k-mer tokenizer", kmer, reads),
        ("k-mer tokenizer, N in a third of the reads", kmer, with_n),
        ("translation and tokenizer", protein, reads),
        ("byte-pair tokenizer", subword, reads),
        ("4-mer frequencies", kmer_frequencies, reads),
    ]
    for name, function, sequences in cases:
        chunk, start = normalise(sequences), time.process_time()
        for _ in range(5):
            function(chunk)
        print(
            f"| {name} | {5 * len(chunk) / (time.process_time() - start):,.0f} reads/s a core | |", flush=True
        )


def stage(name: str, sample: Sample, folder: Path) -> None:
    job, table, centroids = (
        Job(folder / "chunks", folder / "work", WIDE, SETTINGS, 0, 2),
        folder / "table.parquet",
        folder / "centroids",
    )
    switch_threads_promptly()
    embedder = WithoutModel() if name.startswith("a rank") else None
    start = time.perf_counter()
    if name == "chunk_reads":
        chunk_sample(sample, job.chunks, SETTINGS, WIDE.window_bases)
    elif embedder:
        embed_chunks(job, embedder, range(len(job.manifest.chunk_rows)), 0, lambda rows: None)
    elif name == "merge":
        merge_parts(job, table, draw_to=folder / "draw.parquet")
    elif name == "learn":
        return learn_centroids({folder / "draw.parquet": table_id(Table(table).provenance)}, centroids, 64, 0)
    else:
        summary_of(Table(table), Centroids(centroids))
    reads, seconds = job.manifest.reads_in, time.perf_counter() - start
    peak_mb = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1000
    print(
        f"| {name}, {reads / 1e6:g} M reads | {reads / seconds:,.0f} reads/s | {peak_mb:,.0f} MB |",
        flush=True,
    )


def start_up(folder: Path) -> None:
    from benchmarks.checkpoints import SHAPES, write_checkpoint
    from readvec.jobs.launch import run_job
    from readvec.jobs.parts import read_work
    from readvec.models.fetch import fetch_model

    settings = with_defaults(model=str(write_checkpoint(folder / "model", SHAPES["nt-v2-50m"])), device="cpu")
    model = fetch_model(settings)
    chunk_sample(write_pairs(folder, 1000), folder / "few", settings, model.window_bases)
    job, start = (
        Job(folder / "few", folder / "work", model, settings, 0, multiprocessing.cpu_count()),
        time.perf_counter(),
    )
    run_job(job)
    work = read_work(job.parts, 0)
    assert work
    beyond = time.perf_counter() - start - work.seconds
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import readvec.cli.step, readvec.jobs.launch"], check=True)
    beyond += time.perf_counter() - start
    print(f"| embed job on 1,000 reads, beyond the arithmetic | {beyond:.1f} s | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--reads", type=int, nargs="*", default=[2_000_000], help="each million takes 2.2 GB of disk"
    )
    sizes = parser.parse_args().reads
    print("| step | speed | peak memory |\n|---|---|---|", flush=True)
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as process,
    ):
        process.submit(tokenizers, Path(scratch)).result()
        process.submit(start_up, Path(scratch)).result()
        for reads in sizes:
            (folder := Path(scratch, str(reads))).mkdir()
            sample = process.submit(write_pairs, folder, reads).result()
            for name in ("chunk_reads", "a rank without its model", "merge", "learn", "assigning clusters"):
                process.submit(stage, name, sample, folder).result()
            shutil.rmtree(folder)


if __name__ == "__main__":
    main()
