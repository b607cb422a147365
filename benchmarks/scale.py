"""Many samples: the dry run, and the steps that see the whole cohort. python -m benchmarks.scale"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

from readvec.cli import step
from readvec.common.settings import with_defaults
from readvec.planning.layout import Layout

CHECKOUT = Path(__file__).parents[1]


def write_samples(folder: Path, samples: int, reads: int) -> Path:
    """In four groups of different GC content."""
    rng, rows = random.Random(0), ["sample\tfastq_1\tgroup\tday"]
    for index in range(samples):
        gc = 0.35 + index % 4 / 10 + rng.gauss(0, 0.015)
        bases = (
            "".join(rng.choices("ACGT", [1 - gc, gc, gc, 1 - gc], k=rng.randint(90, 150)))
            for _ in range(reads)
        )
        (folder / f"{index}.fasta").write_text("".join(f">r{at}\n{read}\n" for at, read in enumerate(bases)))
        rows.append(f"sample_{index}\t{index}.fasta\t{'ABCD'[index % 4]}\t{index // 4}")
    (folder / "samples.tsv").write_text("\n".join(rows))
    return folder / "samples.tsv"


def measure(label: str, command: list[str]) -> None:
    start = time.perf_counter()
    with subprocess.Popen(
        command, cwd=CHECKOUT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    print(f"| {label} | {time.perf_counter() - start:.1f} s | {usage.ru_maxrss / 1000:.0f} MB |", flush=True)


def dry_run(samples: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        sheet = write_samples(Path(folder), samples, reads=1)
        arguments = ["--profile", "slurm", "--dry-run", "--directory", folder, "--config", f"samples={sheet}"]
        measure(f"dry run, {samples} samples", [sys.executable, "-m", "snakemake", *arguments])


def cohort(folder: Path, samples: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    sheet = write_samples(folder, samples, reads=1000)
    layout = Layout(with_defaults(samples=str(sheet), outdir=str(folder / "results"), model="kmer"))
    names = [f"sample_{index}" for index in range(samples)]

    def measure_step(name: str) -> None:
        command = [sys.executable, "-m", "readvec", "step", "--settings", json.dumps(asdict(layout.settings))]
        measure(f"{name}, {samples} samples", [*command, name])

    step.fetch_model(layout)
    for name in names:
        step.chunk_reads(layout, name)
        step.embed(layout, name, "0", "1")
        step.merge(layout, name)
    measure_step("centroids")
    for name in names:
        step.summarise(layout, name)
    measure_step("cohort")
    measure_step("report")
    print(f"| size of the report | {layout.report.stat().st_size / 1e6:.1f} MB | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the 384 samples' results here")
    kept = parser.parse_args().keep
    print("| step | time | peak memory |\n|---|---|---|")
    for samples in (96, 960, 1000):
        dry_run(samples)
    with tempfile.TemporaryDirectory() as folder:
        cohort((kept or Path(folder)).absolute(), 384)


if __name__ == "__main__":
    main()
