"""A real job of two ranks, from chunks to a merged table, with a SIGKILL on the way."""

import multiprocessing
import os
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from benchmarks.contenders import write_chunks
from benchmarks.gpu_check.bench import Bench
from benchmarks.markdown import Row
from readvec.inference.accuracy import error_of, limits_of, varied_sequences
from readvec.inference.loading import make_embedder
from readvec.jobs.job import Job
from readvec.jobs.launch import run_job
from readvec.models.fetch import fetch_model
from readvec.reads.chunks import chunk_path
from readvec.tables.merge import merge_parts
from readvec.tables.reader import Table

_CHUNKS = 16


def run(bench: Bench) -> Iterator[Row]:
    reads = varied_sequences(np.random.default_rng(0).integers(50, 251, 8000 if bench.is_gpu else 400))
    settings = bench.settings_for(bench.models[0], ranks=2, chunk_bases=sum(map(len, reads)) // _CHUNKS)
    folder, model = bench.scratch / "job", fetch_model(settings)
    write_chunks(reads, folder / "chunks", settings.chunk_bases)
    gpus = min(2, torch.cuda.device_count()) if bench.is_gpu else 0
    job = Job(folder / "chunks", folder / "work", model, settings, gpus, min(8, len(os.sched_getaffinity(0))))

    _run_and_kill(job)
    kept = _parts(job)
    yield {"check": "killed midway", "found": f"{len(kept)} parts", "ok": bool(kept) and not job.is_done}
    run_job(job)
    yield {"check": "resumed with those parts", "ok": kept.items() < _parts(job).items()}
    stats = merge_parts(job, folder / "table.parquet", threads=1)
    by_rank = stats["chunks_by_rank"]
    yield {"check": "both ranks worked", "found": f"{by_rank} on {stats['device']}", "ok": len(by_rank) == 2}
    yield {
        "check": "no step down",
        "found": f"{stats['precision']}, {stats['kernels']}",
        "ok": not stats["stepped_down"],
    }

    ids, vectors = Table(folder / "table.parquet").read()
    yield {"check": "every read once", "ok": ids["read_index"].tolist() == list(range(len(reads)))}
    exact = replace(settings, precision="fp32", kernels="plain", output_dtype="float32")
    error = error_of(vectors, make_embedder(model, exact).embed(reads))
    found = "drift {:.2g}, bias {:.2g}".format(*error)
    yield {"check": "the right vectors", "found": found, "ok": not error.excess_over(limits_of("auto"))}


def _run_and_kill(job: Job) -> None:
    """The last chunk is a pipe meanwhile, so the job cannot end first."""
    last = chunk_path(job.chunks, len(job.manifest.chunk_rows) - 1)
    aside = last.rename(last.with_suffix(".aside"))
    os.mkfifo(last)
    launcher = multiprocessing.get_context("spawn").Process(target=run_job, args=[job])
    launcher.start()
    while launcher.is_alive() and len(_parts(job)) < _CHUNKS // 2:
        time.sleep(0.05)
    launcher.kill()
    launcher.join()
    aside.replace(last)
    time.sleep(1)  # for the ranks to notice


def _parts(job: Job) -> dict[str, int]:
    return {path.name: path.stat().st_mtime_ns for path in job.parts.glob("part-*")}
