"""The embed step: start ranks for the chunks that have no part yet, and see them through."""

import logging
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

from readvec.common.errors import ReadvecError
from readvec.common.files import PARTIALS, write_json
from readvec.common.locks import scratch_folder
from readvec.common.threads import environment
from readvec.inference.embedder import KmerEmbedder
from readvec.jobs.gpus import lease_gpus
from readvec.jobs.job import ORIGIN, Job
from readvec.jobs.meeting import Meeting, how_it_ended
from readvec.jobs.parts import read_part
from readvec.jobs.progress import Progress
from readvec.jobs.worker import embed_chunks

log = logging.getLogger(__name__)


def run_job(job: Job) -> None:
    rows = job.manifest.chunk_rows
    chunks = _unfinished_chunks(job)
    if len(chunks) < len(rows):
        log.info("keeping %d of %d chunks from an earlier attempt", len(rows) - len(chunks), len(rows))
    if not chunks:
        return
    job.model.check_unchanged()
    write_json(job.parts / ORIGIN, job.origin())
    for partial in job.parts.glob(PARTIALS):
        partial.unlink()
    remaining = sum(rows[index] for index in chunks)
    unit = "reads" if job.settings.unit == "read" else "windows"
    with (
        closing(Progress(job.manifest.sample, unit, sum(rows) - remaining, sum(rows), job.work)) as progress,
        # Even without ranks, since it clears away what killed attempts left.
        scratch_folder(None if job.settings.nodes == 1 else job.work) as folder,
    ):
        # Only the end of a process frees a GPU for the next lease, so there even one rank gets its own.
        if job.ranks == 1 and not job.on_gpus:
            _run_here(job, chunks, progress)
        else:
            _run_ranks(job, chunks, progress, Meeting(folder))
        progress.show(remaining)


def _unfinished_chunks(job: Job) -> list[int]:
    indexes = range(len(job.manifest.chunk_rows))
    with ThreadPoolExecutor(job.threads) as threads:
        missing = threads.map(lambda index: read_part(job.parts, index) is None, indexes)
        return [index for index, is_missing in zip(indexes, missing, strict=True) if is_missing]


def _run_here(job: Job, chunks: list[int], progress: Progress) -> None:
    if job.model.is_network:
        with environment(_environment(job)):
            from readvec.jobs.rank import run_only_rank  # torch reads the environment as it loads

            run_only_rank(job, chunks, progress.advance)
    else:
        embed_chunks(job, KmerEmbedder(job.model, job.settings), chunks, 0, progress.advance)


def _run_ranks(job: Job, chunks: list[int], progress: Progress, meeting: Meeting) -> None:
    one_node = job.settings.nodes == 1
    with lease_gpus(job.gpus if one_node and job.on_gpus else 0) as selected:
        meeting.announce(job, chunks)
        # torchrun imports torch once more, and one rank has no use for it.
        command = ([] if one_node else _srun(job)) + meeting.command("node" if job.ranks > 1 else "rank")
        # Ranks end when this pipe closes, however this process does.
        with subprocess.Popen(command, stdin=subprocess.PIPE, env=_environment(job) | selected) as process:
            while process.returncode is None:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.5)
                if (done := meeting.rows_done()) is not None:
                    progress.show(done)
        if process.returncode != 0:
            who = "torchrun" if job.ranks > 1 else "rank 0"
            raise ReadvecError(meeting.failure() or how_it_ended(who, process.returncode))


def _srun(job: Job) -> list[str]:
    counts = [
        f"--nodes={job.settings.nodes}",
        f"--ntasks={job.settings.nodes}",
        f"--cpus-per-task={job.threads}",
    ]
    return ["srun", *counts, "--ntasks-per-node=1", "--kill-on-bad-exit", "--export=ALL"]


def _environment(job: Job) -> dict[str, str]:
    threads = str(max(1, job.threads // job.ranks_per_node))
    chosen = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"], threads)
    chosen |= {"HF_HUB_OFFLINE": "1", "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}
    if job.ranks == 1:
        chosen |= {"RANK": "0", "LOCAL_RANK": "0"}
    if job.settings.nodes == 1:
        chosen["GLOO_SOCKET_IFNAME"] = "lo"
    return {"TORCHINDUCTOR_COMPILE_THREADS": "1"} | os.environ | chosen
