"""Everything around the model, each in a process of its own: python -m benchmarks.host"""

import argparse
import multiprocessing
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from xopen import xopen

from benchmarks.scale import write_samples
from readvec.cli.process import start_lean
from readvec.cohort.centroids import Centroids
from readvec.cohort.learning import Source, learn_centroids
from readvec.cohort.search import Search
from readvec.cohort.summary import summary_of
from readvec.common.files import write_json
from readvec.common.settings import with_defaults
from readvec.common.threads import switch_threads_promptly
from readvec.inference.embedder import Advance, Computed, Embedder
from readvec.inference.plan import Plan, make_plan
from readvec.jobs.job import Job
from readvec.jobs.launch import run_job
from readvec.jobs.worker import embed_chunks
from readvec.models.info import KMER_INFO
from readvec.models.kmer_frequencies import kmer_frequencies
from readvec.models.provenance import table_id
from readvec.models.tokenizers.base import Vocabulary
from readvec.models.tokenizers.kmer import KmerTokenizer
from readvec.reads.bases import normalise, random_sequences
from readvec.reads.chunking import chunk_sample
from readvec.reads.chunks import read_chunk
from readvec.samples.sample import Lane, Sample
from readvec.tables.merge import merge_parts
from readvec.tables.reader import Table

GOLDEN = Path(__file__).parents[1] / "tests/data/golden"
SETTINGS = with_defaults()
WIDE = replace(KMER_INFO, family="a network", width=512)  # the family decides how a table is encoded
READVEC = [sys.executable, "-m", "readvec"]
PAIRS_A_BLOCK = 100_000


class WithoutModel(Embedder):
    """Does all of the host's work, and hands out ready-made vectors."""

    def __init__(self) -> None:
        super().__init__(WIDE, SETTINGS)
        self._tokenizer = KmerTokenizer(Vocabulary.read(GOLDEN / "nt-v2/model/vocab.txt"))
        self._vectors = np.random.default_rng(0).normal(size=(70_000, WIDE.width)).astype(np.float16)

    def expect(self, sequences: int, bases: int, examples: Sequence[str] = ()) -> None:
        """There is nothing to set up."""

    def _prepare(self, sequences: Any) -> Plan:
        return make_plan(sequences, self._tokenizer, 2048, both_strands=False)

    def _start(self, prepared: Plan, advance: Advance) -> Callable[[], Computed]:
        vectors = self._vectors[: prepared.rows.shape[1]]
        return lambda: Computed(vectors, vectors[:, :0], prepared.sequences, self.method)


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
    chunk, start = normalise(reads), time.perf_counter()
    for _ in range(5):
        subword(chunk)
    speed = 5 * len(chunk) / (time.perf_counter() - start)
    print(f"| byte-pair tokenizer, all cores | {speed:,.0f} reads/s | |", flush=True)


def stage(name: str, sample: Sample, folder: Path) -> None:
    job, table, centroids = (
        Job(folder / "chunks", folder / "work", WIDE, SETTINGS, 0, 2),
        folder / "table.parquet",
        folder / "centroids",
    )
    switch_threads_promptly()
    start_lean()
    embedder = WithoutModel() if name.startswith("a rank") else None
    start = time.perf_counter()
    if name.startswith("chunk_reads"):
        chunk_sample(sample, job.chunks, replace(SETTINGS, trim="untrimmed" not in name), WIDE.window_bases)
    elif embedder:
        embed_chunks(job, embedder, range(len(job.manifest.chunk_rows)), 0, lambda rows: None)
    elif name == "merge":
        merge_parts(job, table, draw_to=folder / "draw.parquet", threads=min(4, multiprocessing.cpu_count()))
    elif name == "learn":
        source = Source(folder / "draw.parquet", table, table_id(Table(table).provenance), job.manifest.rows)
        return learn_centroids([source], centroids, 1024, 0)
    elif name == "reading the table":
        deque(Table(table).arrow_batches(2048), 0)
    elif name.startswith("search"):
        search = Search(np.random.default_rng(1).normal(size=(200, WIDE.width)), [2] * 100, top=10)
        search.offer([("benchmark", Table(table))])
    else:
        summary_of(Table(table), Centroids(centroids), folder / "assignments.parquet")
    reads, seconds = job.manifest.reads_in, time.perf_counter() - start
    peak_mb = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1000
    print(
        f"| {name}, {reads / 1e6:g} M reads | {reads / seconds:,.0f} reads/s | {peak_mb:,.0f} MB |",
        flush=True,
    )


def start_up(folder: Path) -> None:
    from benchmarks.checkpoints import SHAPES, write_checkpoint
    from readvec.jobs.parts import read_work
    from readvec.models.fetch import fetch_model

    settings = with_defaults(model=str(write_checkpoint(folder / "model", SHAPES["nt-v2-50m"])), device="cpu")
    model = fetch_model(settings)
    model.save(folder / "model.json")
    write_json(folder / "run.json", {"settings": asdict(settings)})
    chunk_sample(write_pairs(folder, 100), folder / "chunks", settings, model.window_bases)
    files = {"run": "run.json", "model": "model.json", "chunks": "chunks", "work": "work", "job": "job.json"}
    options = [f"--{name}={folder / file}" for name, file in files.items()]
    beyond = []
    for _ in range(3):
        start = time.perf_counter()
        _run(
            folder,
            "step",
            "embed",
            *options,
            "--gpus=0",
            "--mem-mb=0",
            f"--threads={multiprocessing.cpu_count()}",
        )
        seconds, work = time.perf_counter() - start, read_work(Job.load(folder / "job.json").parts, 0)
        assert work
        beyond.append(seconds - work.seconds)
        shutil.rmtree(folder / "work")
    print(f"| embed job, beyond the arithmetic, best of 3 | {min(beyond):.1f} s | |", flush=True)


def small_samples(folder: Path) -> None:
    write_samples(folder, 36, reads=1500)
    _run(folder, "run", "--config", "samples=samples.tsv", "model=kmer")
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"| 36 samples of 1,500 reads, `kmer` | {used.ru_utime + used.ru_stime:.0f} CPU seconds | |")


def disk(folder: Path, given: Sample | None) -> None:
    """Chunks and parts are at their peak when merge begins."""
    job = Job(folder / "chunks", folder / "work", KMER_INFO, with_defaults(model="kmer"), 0, 2)
    sample, start = given or write_pairs(folder, 2 * PAIRS_A_BLOCK), time.perf_counter()
    chunk_sample(sample, job.chunks, job.settings, KMER_INFO.window_bases)
    run_job(job)
    merge_parts(job, table := folder / "table.parquet")
    speed = job.manifest.reads_in / (time.perf_counter() - start)
    held = sum(path.stat().st_size for path in [*job.chunks.iterdir(), *job.parts.iterdir()])
    print(f"| `kmer`, from reads to table | {speed:,.0f} reads/s | |")
    print(f"| `kmer`, chunks and parts | {held / table.stat().st_size:.2f} times the table | |")


def repeats(folder: Path, given: Sample | None) -> None:
    if not given:
        # A few variants make up most of the reads, and a long tail the rest.
        variants = random_sequences([250] * 100_000)
        reads = [variants[at % len(variants)] for at in np.random.default_rng(0).zipf(1.2, 200_000)]
        (folder / "r.fasta").write_text("".join(f">r{at}\n{read}\n" for at, read in enumerate(reads)))
    sample = given or Sample("benchmark", (Lane(folder / "r.fasta"),))
    job = Job(folder / "chunks", folder / "work", WIDE, SETTINGS, 0, 2)
    chunks = range(len(chunk_sample(sample, job.chunks, SETTINGS, WIDE.window_bases).chunk_rows))
    embed_chunks(job, WithoutModel(), chunks, 0, lambda rows: None)
    stats = merge_parts(job, folder / "table.parquet")
    distinct = {read for index in chunks for read in read_chunk(job.chunks, index)["sequence"].to_pylist()}
    counts = f"{stats['rows']:,} reads, {len(distinct):,} of them distinct"
    print(f"| {counts} | {stats['sequences_computed']:,} computed | |")


def _run(folder: Path, *arguments: str) -> None:
    done = subprocess.run([*READVEC, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def _alone[T](function: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def stages(folder: Path, given: Sample | None, sizes: list[int]) -> None:
    for reads in sizes[:1] if given else sizes:
        (own := folder / str(reads)).mkdir()
        sample = given or _alone(write_pairs, own, reads)
        for name in (
            "chunk_reads untrimmed",
            "chunk_reads",
            "a rank without its model",
            "merge",
            "learn",
            "assigning clusters",
            "reading the table",
            "search with 100 queries",
        ):
            _alone(stage, name, sample, own)
        shutil.rmtree(own)


def main() -> None:
    names = ["tokenizers", "start", "stages", "repeats", "disk", "samples"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument(
        "--reads", type=int, nargs="+", default=[2_000_000], help="each million takes 2.2 GB of disk"
    )
    parser.add_argument(
        "--fastq", type=Path, nargs="+", help="a file or a pair, for stages, repeats and disk"
    )
    options = parser.parse_args()
    given = Sample("benchmark", (Lane(*options.fastq),)) if options.fastq else None
    measures: dict[str, Callable[[Path], None]] = {
        "tokenizers": tokenizers,
        "start": start_up,
        "stages": partial(stages, given=given, sizes=options.reads),
        "repeats": partial(repeats, given=given),
        "disk": partial(disk, given=given),
        "samples": small_samples,
    }
    print("| step | result | peak memory |\n|---|---|---|", flush=True)
    for name in options.only:
        with tempfile.TemporaryDirectory() as folder:
            _alone(measures[name], Path(folder))


if __name__ == "__main__":
    main()
