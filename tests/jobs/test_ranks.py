"""Real torchrun jobs, through `readvec embed`, and real faults."""

import os
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

import psutil
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from helpers import (
    CHUNK_BASES,
    NT_V2,
    READS,
    READVEC,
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
from project import output_of
from readvec.common.files import write_json
from readvec.inference.loading import make_embedder
from readvec.jobs.job import ORIGIN, part_path
from readvec.jobs.launch import run_job
from readvec.jobs.meeting import Meeting
from readvec.jobs.rank import _claims
from readvec.jobs.worker import embed_chunks
from readvec.tables.merge import merge_parts

slow = partial(pytest.param, marks=pytest.mark.slow)


def embed_arguments(folder, output, ranks):
    options = ["--model", NT_V2, "--device", "cpu", "--chunk-bases", CHUNK_BASES, "--ranks", ranks]
    return list(map(str, ["embed", folder / "in.fq", "-o", output, *options]))


def embed_command(folder, output, ranks):
    return [*READVEC, *embed_arguments(folder, output, ranks)]


@pytest.mark.parametrize(
    ("ranks", "chunk_bases"),
    [
        (1, CHUNK_BASES),
        (2, CHUNK_BASES),
        slow(3, 20_000),
        pytest.param(3, CHUNK_BASES, marks=[pytest.mark.slow, pytest.mark.release]),
    ],
)
def test_any_number_of_ranks_gives_the_same_table(tmp_path, ranks, chunk_bases):
    alone = embed_here(chunked_job(tmp_path / "alone", READS, NT_V2, chunk_bases=chunk_bases))
    merge_parts(alone, tmp_path / "alone.parquet")
    run_job(job := chunked_job(tmp_path, READS, NT_V2, chunk_bases=chunk_bases, ranks=ranks))
    stats = merge_parts(job, tmp_path / "t.parquet")
    assert same_rows(tmp_path / "t.parquet", tmp_path / "alone.parquet")
    assert len(stats["chunks_by_rank"]) == min(ranks, len(job.manifest.chunk_rows))


@given(st.lists(st.integers(0, 99), unique=True), st.integers(1, 4), st.randoms())
def test_each_chunk_is_claimed_once_however_the_ranks_take_turns(chunks, ranks, rng):
    """A chunk that two ranks embed gives the right table, so no table would show it."""
    store, claimed = torch.distributed.HashStore(), []
    at_work = [_claims(chunks, store, rank, ranks) for rank in range(ranks)]
    while at_work:
        claims = rng.choice(at_work)
        if (chunk := next(claims, None)) is None:
            at_work.remove(claims)
        else:
            claimed.append(chunk)
    assert sorted(claimed) == sorted(chunks)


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


@pytest.mark.parametrize("victim", [slow("launcher"), slow("torchrun"), "rank"])
def test_a_killed_process_ends_the_job_and_the_next_attempt_keeps_its_chunks(
    tmp_path, undisturbed, victim, caplog, monkeypatch
):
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
    assert list(tmp_path.glob("readvec-*")) or victim != "launcher"
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    caplog.set_level("INFO")
    output_of(*embed_arguments(tmp_path, tmp_path / "t.parquet", 1))
    assert f"keeping {finished - 1} of {finished + 1} chunks" in caplog.text
    assert same_rows(tmp_path / "t.parquet", undisturbed)
    assert not work.exists()
    assert not list(tmp_path.glob("readvec-*"))


def test_a_second_attempt_embeds_only_the_chunks_without_a_part(tmp_path):
    run_job(job := chunked_job(tmp_path, READS, chunk_bases=CHUNK_BASES))
    first = parts_in(job.work)
    (lost := part_path(job.parts, 2)).unlink()
    run_job(job)
    assert [name for name, time in parts_in(job.work).items() if time != first[name]] == [lost.name]


def test_a_lone_rank_on_the_cpu_gets_its_threads_and_restores_the_environment(tmp_path, caplog):
    caplog.set_level("INFO")
    before = dict(os.environ)
    run_job(job := replace(chunked_job(tmp_path, READS[:5], NT_V2), threads=2))
    assert job.is_done
    assert "rank 0 of 1 is ready; threads: 2" in caplog.text
    assert dict(os.environ) == before


def listening(process):
    family = [process, *process.children(recursive=True)]
    return [own.laddr.ip for member in family for own in member.net_connections() if own.status == "LISTEN"]


@pytest.mark.slow
@pytest.mark.release
def test_two_jobs_share_a_node_and_listen_on_loopback_alone(tmp_path, undisturbed):
    """One rank of each is paused as it starts, so the other waits for it with its socket open."""
    write_fastq(tmp_path / "in.fq", READS)
    as_on_a_cluster = os.environ | {"GLOO_SOCKET_IFNAME": "no-such-card"}
    jobs, paused = [], []
    try:
        for name in "ab":
            command = embed_command(tmp_path, tmp_path / f"{name}.parquet", 2)
            jobs.append(job := psutil.Popen(command, env=as_on_a_cluster))
            paused.append(wait_for(partial(ranks_of, job))[0])
            paused[-1].suspend()
        wait_for(lambda: all(job.poll() is not None or listening(job) for job in jobs))
        addresses = [set(listening(job)) for job in jobs]
    finally:
        for rank in filter(psutil.Process.is_running, paused):
            rank.resume()
    assert [job.wait(120) for job in jobs] == [0, 0]
    assert all(own and own <= {"127.0.0.1", "::1"} for own in addresses)
    assert all(same_rows(tmp_path / f"{name}.parquet", undisturbed) for name in "ab")


@pytest.mark.slow
def test_a_full_disk_loses_nothing(tmp_path, undisturbed, caplog):
    write_fastq(tmp_path / "in.fq", READS)
    with small_disk(tmp_path / "disk", "140k") as disk:
        output = call(*embed_command(tmp_path, disk / "t.parquet", 2), succeeds=False)
        assert re.search(r"error: .*No space left on device.*\n$", output)
        assert not (disk / "t.parquet").exists()
        finished = len(list(disk.rglob("part-*")))
        call("mount", "-o", "remount,size=10m", disk)
        caplog.set_level("INFO")
        output_of(*embed_arguments(tmp_path, disk / "t.parquet", 1))
        assert f"keeping {finished} of" in caplog.text
        assert same_rows(disk / "t.parquet", undisturbed)


RANK_WITH_ITS_OWN_WEIGHTS = """
import os, pathlib, sys
from readvec.jobs import meeting, rank

class Altered(rank.NetworkEmbedder):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        for tensor in self.network.parameters():
            tensor.data = tensor.data + int(os.environ["RANK"])

rank.NetworkEmbedder = Altered
rank.run_rank(meeting.Meeting(pathlib.Path(sys.argv[1])))
os._exit(0)
"""


def test_a_rank_that_loaded_other_weights_gets_those_of_rank_0(tmp_path, undisturbed):
    job, meeting = chunked_job(tmp_path, READS, NT_V2, chunk_bases=CHUNK_BASES, ranks=2), Meeting(tmp_path)
    meeting.announce(job, list(range(len(job.manifest.chunk_rows))))
    ranks = [
        subprocess.Popen(
            [sys.executable, "-c", RANK_WITH_ITS_OWN_WEIGHTS, meeting.folder],
            stdin=subprocess.PIPE,
            env=os.environ | {"RANK": rank, "LOCAL_RANK": rank, "GLOO_SOCKET_IFNAME": "lo"},
        )
        for rank in "01"
    ]
    assert [rank.wait(120) for rank in ranks] == [0, 0]
    assert len(merge_parts(job, tmp_path / "t.parquet")["chunks_by_rank"]) == 2
    assert same_rows(tmp_path / "t.parquet", undisturbed)
