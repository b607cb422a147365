"""Which GPUs a job and its ranks get."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from helpers import (
    NT_V2,
    READS,
    READVEC,
    call,
    chunked_job,
    wait_for,
    write_fastq,
)
from readvec import ReadvecError, load_model
from readvec.common.settings import with_defaults
from readvec.jobs import gpus, rank
from readvec.jobs.job import Job
from readvec.jobs.launch import run_job
from readvec.jobs.meeting import Meeting


def test_a_lone_rank_for_a_gpu_gets_its_lease_and_threads_without_torchrun(tmp_path, four_gpus, monkeypatch):
    job = replace(chunked_job(tmp_path, READS, NT_V2), gpus=1, threads=3)
    job = replace(job, settings=replace(job.settings, device="cuda"))
    report = 'echo "$0 $CUDA_VISIBLE_DEVICES $OMP_NUM_THREADS $RAYON_NUM_THREADS $RANK" > "$1"; kill -9 $$'
    monkeypatch.setattr(Meeting, "command", lambda _, role: ["sh", "-c", report, role, tmp_path / "seen"])
    with gpus.lease_gpus(2), pytest.raises(ReadvecError, match="rank 0 was killed by SIGKILL, perhaps"):
        run_job(job)
    assert (tmp_path / "seen").read_text().split() == ["rank", "2", "3", "3", "0"]


def test_a_job_with_gpus_that_it_cannot_use_fails(tmp_path):
    command = [
        *READVEC,
        "embed",
        write_fastq(tmp_path / "in.fq", READS),
        "-o",
        tmp_path / "t.parquet",
        "--model",
        NT_V2,
    ]
    output = call(*command, "--gpus", 1, env={"CUDA_VISIBLE_DEVICES": ""}, succeeds=False)
    assert "error: this job is to run on GPUs, but torch" in output
    assert "Traceback" not in output


@pytest.fixture
def four_gpus(tmp_path, monkeypatch):
    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\nfor n in 0 1 2 3; do echo GPU $n: card; done\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("SLURM_JOB_ID", str(tmp_path))  # keeps these locks apart from real ones
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    gpus.visible_gpus.cache_clear()
    yield
    gpus.visible_gpus.cache_clear()


@pytest.mark.parametrize(
    ("chosen", "visible"), [("3,1", "3 1"), ("", ""), ("-1", ""), ("0,9,1", "0"), ("GPU-ab", "GPU-ab")]
)
def test_cuda_visible_devices_is_respected(four_gpus, monkeypatch, chosen, visible):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", chosen)
    assert gpus.visible_gpus() == tuple(visible.split())


def test_jobs_take_turns_on_gpus(four_gpus, caplog):
    def lease(count):
        with gpus.lease_gpus(count) as environment:
            return environment["CUDA_VISIBLE_DEVICES"]

    caplog.set_level("INFO")
    with ThreadPoolExecutor() as others:
        with gpus.lease_gpus(3):
            assert others.submit(lease, 1).result() == "3"
            waiting = others.submit(lease, 2)
            wait_for(lambda: "waiting for a GPU" in caplog.text)
            assert not waiting.done()
        assert len(waiting.result().split(",")) == 2


@pytest.mark.parametrize(("granted", "seen", "index"), [("MIG-a1,MIG-a2", "MIG-a2", 0), ("2,3", "2,3", 1)])
def test_a_rank_on_slices_sees_only_its_own(monkeypatch, granted, seen, index):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", granted)
    monkeypatch.setattr(rank, "choose_device", lambda wanted, index=0, needed=1: index)
    job = Job(None, None, load_model(NT_V2, device="cpu").info, with_defaults(), gpus=2, threads=2)
    assert (rank._device(job, local_rank=1), os.environ["CUDA_VISIBLE_DEVICES"]) == (index, seen)
