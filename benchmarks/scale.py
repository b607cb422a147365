"""Many samples: the dry run, and the steps that see the whole cohort. python -m benchmarks.scale"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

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
        write_samples(Path(folder), samples, reads=1)
        measure(
            f"dry run, {samples} new samples", _snakemake(Path(folder), "--profile", "slurm", "--dry-run")
        )


def cohort(folder: Path, samples: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_samples(folder, samples, reads=1000)

    def run(label: str, *arguments: str) -> None:
        command = _snakemake(folder, "--profile", "profiles/local", *arguments)
        measure(f"{label}, {samples} samples", [*command, "model=kmer"])

    run("up to the tables", "--until", "merge")
    run("dry run once they are embedded", "--dry-run")
    for rule in ("centroids", "summarise", "cohort", "report"):
        run(rule, "--until", rule)
    print(f"| size of the report | {(folder / 'results/report.html').stat().st_size / 1e6:.1f} MB | |")


def _snakemake(folder: Path, *arguments: str) -> list[str]:
    return [
        sys.executable,
        "-m",
        "snakemake",
        *arguments,
        "-d",
        str(folder),
        "--config",
        "samples=samples.tsv",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the cohort's results here")
    parser.add_argument("--samples", type=int, default=96, help="of the cohort")
    options = parser.parse_args()
    print("| step | time | peak memory |\n|---|---|---|")
    for samples in (100, 1000):
        dry_run(samples)
    with tempfile.TemporaryDirectory() as folder:
        cohort((options.keep or Path(folder)).absolute(), options.samples)


if __name__ == "__main__":
    main()
