"""Real torchrun jobs, through `readvec embed`, and real faults."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace

import psutil
import pytest
import torch
import torch.distributed as dist

from helpers import (
    CHUNK_BASES,
    NT_V2,
    READS,
    READVEC,
    REPO,
    call,
    chunked_job,
    embed_here,
    held_up_at,
    parts_in,
    same_rows,
    small_disk,
    wait_for,
    write_fastq,
)
from readvec import load_model
from readvec.common.files import write_json
from readvec.inference.loading import make_embedder
from readvec.jobs import rank
from readvec.jobs.job import ORIGIN
from readvec.jobs.launch import run_job
from readvec.jobs.worker import embed_chunks
from readvec.tables.merge import merge_parts


def embed_command(folder, output, ranks):
    options = ["--model", NT_V2, "--device", "cpu", "--chunk-bases", CHUNK_BASES, "--ranks", ranks]
    return list(map(str, [*READVEC, "embed", folder / "in.fq", "-o", output, *options]))


@pytest.mark.parametrize(
    ("ranks", "chunk_bases"), [(1, CHUNK_BASES), (2, CHUNK_BASES), (3, CHUNK_BASES), (3, 20_000)]
)
def test_any_number_of_ranks_gives_the_same_table(tmp_path, ranks, chunk_bases):
    alone = embed_here(chunked_job(tmp_path / "alone", READS, NT_V2, chunk_bases=chunk_bases))
    merge_parts(alone, tmp_path / "alone.parquet")
    run_job(job := chunked_job(tmp_path, READS, NT_V2, chunk_bases=chunk_bases, ranks=ranks))
    stats = merge_parts(job, tmp_path / "t.parquet")
    assert same_rows(tmp_path / "t.parquet", tmp_path / "alone.parquet")
    assert len(stats["chunks_by_rank"]) == min(ranks, len(job.manifest.chunk_rows))


@contextmanager
def job_held_up(folder):
    """A two-rank job with one rank stuck on a late chunk, and the other done or stuck too."""
    job = chunked_job(folder, READS, NT_V2, chunk_bases=CHUNK_BASES)
    work, count = folder / ".t.parquet.work", len(job.manifest.chunk_rows)
    work.mkdir()
    job = replace(job, chunks=job.chunks.rename(work / "chunks"), work=work)
    write_json(job.parts / ORIGIN, job.origin())  # with a part, or the command would chunk the reads again
    embed_chunks(job, make_embedder(job.model, job.settings), [0], 0, lambda rows: None)
    with held_up_at(job.chunks, count - 1):
        process = psutil.Popen(
            embed_command(folder, folder / "t.parquet", 2),
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"TMPDIR": str(folder)},
        )
        try:
            wait_for(lambda: len(parts_in(work)) == count - 1)
            yield process, work
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def ranks_of(process):
    return [
        child
        for child in process.children(recursive=True)
        if child.status() != "zombie" and "rank" in child.cmdline()
    ]


@pytest.mark.parametrize("victim", ["launcher", "torchrun", "rank"])
def test_a_killed_process_ends_the_job_and_the_next_attempt_keeps_its_chunks(tmp_path, undisturbed, victim):
    with job_held_up(tmp_path) as (process, work):
        wait_for(lambda: len(ranks_of(process)) == 1)
        family = {"launcher": process, "torchrun": process.children()[0], "rank": ranks_of(process)[0]}
        family[victim].kill()
        _, errors = process.communicate(timeout=120)  # returns once no process holds the pipe
    assert process.returncode != 0
    if victim == "rank":
        assert re.search(r"error: rank \d was killed by SIGKILL.*\n$", errors)
    assert not (tmp_path / "t.parquet").exists()

    finished = len(parts_in(work))
    (damaged := min(work.glob("parts-*/part-*"))).write_bytes(damaged.read_bytes()[:500])
    output = call(*embed_command(tmp_path, tmp_path / "t.parquet", 1), env={"TMPDIR": str(tmp_path)})
    assert f"keeping {finished - 1} of {finished + 1} chunks" in output
    assert same_rows(tmp_path / "t.parquet", undisturbed)
    assert not work.exists()
    assert not list(tmp_path.glob("readvec-*"))


def test_a_lone_rank_on_the_cpu_gets_its_threads_and_restores_the_environment(tmp_path, caplog):
    caplog.set_level("INFO")
    before = dict(os.environ)
    try:
        run_job(job := replace(chunked_job(tmp_path, READS[:5], NT_V2), threads=2))
    finally:
        torch.set_num_threads(1)
    assert job.is_done
    assert "rank 0 of 1 is ready; threads: 2" in caplog.text
    assert dict(os.environ) == before


def test_two_jobs_share_a_node_and_listen_on_loopback_alone(tmp_path, undisturbed):
    addresses = set()

    def watch(process):
        with suppress(psutil.NoSuchProcess):
            for member in process.children(recursive=True):
                addresses.update(c.laddr.ip for c in member.net_connections() if c.status == "LISTEN")

    write_fastq(tmp_path / "in.fq", READS)
    jobs = [psutil.Popen(embed_command(tmp_path, tmp_path / f"{name}.parquet", 2)) for name in "ab"]
    wait_for(lambda: all([watch(job) or job.poll() is not None for job in jobs]))  # noqa: C419
    assert addresses <= {"127.0.0.1", "::1"}
    assert all(same_rows(tmp_path / f"{name}.parquet", undisturbed) for name in "ab")


def test_a_full_disk_loses_nothing(tmp_path, undisturbed):
    write_fastq(tmp_path / "in.fq", READS)
    with small_disk(tmp_path / "disk", "140k") as disk:
        output = call(*embed_command(tmp_path, disk / "t.parquet", 2), succeeds=False)
        assert re.search(r"error: .*No space left on device.*\n$", output)
        assert not (disk / "t.parquet").exists()
        finished = len(list(disk.rglob("part-*")))
        call("mount", "-o", "remount,size=10m", disk)
        assert f"keeping {finished} of" in call(*embed_command(tmp_path, disk / "t.parquet", 1))
        assert same_rows(disk / "t.parquet", undisturbed)


def held_network():
    return load_model(NT_V2, device="cpu").network


def load_and_share(index, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    network = held_network()
    for tensor in network.parameters():
        tensor.data = tensor.data + index
    rank.share_weights(network, dist.FileStore(f"{folder}/store", -1), index, 2)
    torch.save(list(network.parameters()), f"{folder}/{index}.pt")


def test_a_rank_that_loaded_other_weights_gets_those_of_rank_0(tmp_path):
    script = "import sys, test_hardware; test_hardware.load_and_share(int(sys.argv[1]), sys.argv[2])"
    with ThreadPoolExecutor() as threads:
        list(
            threads.map(
                lambda index: call(sys.executable, "-c", script, index, tmp_path, cwd=REPO / "tests"), (0, 1)
            )
        )
    expected = list(held_network().parameters())
    for index in (0, 1):
        torch.testing.assert_close(torch.load(tmp_path / f"{index}.pt"), expected, atol=0, rtol=0)
