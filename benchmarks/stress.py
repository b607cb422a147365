"""Kill the workflow at random moments, and compare the tables with an undisturbed run's.

python -m benchmarks.stress
"""

import argparse
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow.parquet as pq

from benchmarks.checkpoints import SHAPES, write_checkpoint
from readvec.reads.bases import random_sequences

TABLE = "results/embeddings/s.parquet"


def start(folder: Path, ranks: int) -> psutil.Popen:
    # A killed Snakemake cannot lift its lock.
    # One thread for each rank, since the last bit of a matrix product can depend on their number.
    arguments = [
        "run",
        TABLE,
        "--nolock",
        "--cores",
        str(ranks),
        "--config",
        "samples=samples.tsv",
        "model=./model",
        "device=cpu",
    ]
    command = [sys.executable, "-m", "readvec", *arguments, "chunk_bases=30000", f"ranks={ranks}"]
    with (folder / "output").open("w") as output:
        return psutil.Popen(command, cwd=folder, stdout=output, stderr=subprocess.STDOUT)


def kill(run: psutil.Popen, rng: random.Random) -> str:
    """SIGKILL for one process below Snakemake, or for all. Returns what was running."""
    family = run.children(recursive=True)
    steps = set()
    for member in family:
        with suppress(psutil.Error):
            steps |= {"chunk_reads", "embed", "merge", "fetch_model"} & set(member.cmdline())
    for victim in [rng.choice(family)] if family and rng.random() < 0.5 else [run, *family]:
        with suppress(psutil.Error):
            victim.kill()
    _, hanging = psutil.wait_procs([run, *family], timeout=90)
    assert all(member.status() == "zombie" for member in hanging), f"still running: {hanging}"
    return steps.pop() if steps else "Snakemake"


def parts(folder: Path) -> dict[Path, int]:
    return {path: path.stat().st_mtime_ns for path in folder.glob("results/work/s/parts-*/part-*")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_checkpoint(folder / "model", SHAPES["nt-v2-tiny"])
        reads = random_sequences([rng.randint(50, 250) for _ in range(20_000)])
        reads = [rng.choice(reads[:500]) if rng.random() < 0.3 else read for read in reads]  # for repeats
        (folder / "s.fasta").write_text("".join(f">r{at}\n{read}\n" for at, read in enumerate(reads)))
        (folder / "samples.tsv").write_text("sample\tfastq_1\ns\ts.fasta\n")
        began = time.monotonic()
        assert start(folder, ranks=1).wait() == 0, (folder / "output").read_text()
        seconds, expected = time.monotonic() - began, pq.read_table(folder / TABLE)

        struck: Counter[str] = Counter()
        tables, finished = 0, False
        while struck.total() < options.kills or not finished:
            if finished or not struck:
                shutil.rmtree(folder / "results/embeddings", ignore_errors=True)
            before, run = parts(folder), start(folder, ranks=rng.randint(1, 2))
            try:
                status = run.wait(rng.uniform(1, seconds) if struck.total() < options.kills else None)
                assert status == 0, (folder / "output").read_text()
                finished, tables = True, tables + 1
            except psutil.TimeoutExpired:
                struck[kill(run, rng)] += 1
                finished = False
            if finished or (folder / TABLE).exists():
                assert pq.read_table(folder / TABLE).equals(expected), "a table differs"
            else:
                assert before.items() <= parts(folder).items(), "a finished chunk was lost or done again"
    print(f"{struck.total()} kills, during {dict(struck)}; no chunk lost, and {tables} identical tables")


if __name__ == "__main__":
    main()
