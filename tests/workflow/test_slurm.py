"""`snakemake --profile slurm` on a real Slurm with pretend GPUs."""

import os
import re
import shutil
import subprocess
import tempfile
from contextlib import ExitStack

import pytest

from forking import snakemake_started
from helpers import (
    CHUNK_BASES,
    NT_V2,
    READS,
    REPO,
    call,
    held_up_at,
    parts_in,
    same_rows,
    some_reads,
    unavailable,
    wait_for,
    write_fastq,
)
from project import Project

pytestmark = pytest.mark.slurm

PROMPTLY = ["--seconds-between-status-checks", 1, "--slurm-init-seconds-before-status-checks", 1]


@pytest.fixture(scope="module", autouse=True)
def cluster():
    path = f"{os.environ['PATH']}:/usr/sbin"
    missing = [
        name
        for name in ("slurmctld", "slurmd", "slurmdbd", "munged", "mariadbd")
        if not shutil.which(name, path=path)
    ]
    if missing or os.geteuid() != 0:
        unavailable("slurm", f"the test cluster needs {', '.join(missing) or 'root'}")
    with tempfile.TemporaryDirectory(prefix="slurm") as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("MINI_SLURM_PORT", os.environ.get("MINI_SLURM_PORT", "26817"))
        started = subprocess.run([REPO / "tests/mini-slurm", "start", folder], capture_output=True, text=True)
        if started.returncode:
            unavailable("slurm", started.stderr)
        patch.setenv("SLURM_CONF", f"{folder}/slurm.conf")
        patch.setenv("PATH", f"{folder}/bin:{os.environ['PATH']}")
        patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        yield
        call(REPO / "tests/mini-slurm", "stop", folder)


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "with space").mkdir()
    return Project(folder, model=NT_V2, chunk_bases=CHUNK_BASES).add_samples(s=READS)


def jobs_of(project, rule=""):
    """As Slurm itself remembers them."""
    fields = ["JobID", "State", "Partition", "tres-alloc", "Comment", "WorkDir"]
    listing = call(
        "squeue",
        "--noheader",
        "--states=all",
        "--sort=i",
        "--Format=" + ",".join(f"{name}:0|" for name in fields),
    )
    jobs = [dict(zip(fields, line.split("|"), strict=False)) for line in listing.splitlines()]
    return [
        job
        for job in jobs
        if job["WorkDir"] == str(project.folder) and job["Comment"].startswith(f"rule_{rule}")
    ]


def test_the_embed_job_gets_two_gpus_and_runs_two_ranks_once(project, undisturbed):
    name = "Côte d'Ivoire; touch ran"
    (project.folder / "s.fq.gz").rename(project.folder / "$(touch ran).fq.gz")
    project.write_sheet((name, "$(touch ran).fq.gz"))
    project.run("--until", "summarise", *PROMPTLY, profile="slurm", gpus=2)
    (job,) = jobs_of(project, "embed")
    assert [other for other in jobs_of(project) if "gpu" in other["tres-alloc"]] == [job]
    assert "gres/gpu=2" in job["tres-alloc"]
    log = (project.results / f"logs/embed/{name}.log").read_text()
    assert (log.count("rank 0 of 2 is ready"), log.count("rank 1 of 2 is ready")) == (1, 1)
    assert project.stats(name)["chunks_by_rank"].keys() == {"0", "1"}
    assert same_rows(project.table(name), undisturbed)
    assert re.match("Finished.*\nEmbedded: 1/1 samples, 400/400 reads", project.status())
    assert (project.results / f"cohort/summaries/{name}.json").exists()
    assert not [*project.folder.rglob("ran"), *REPO.glob("ran")]


def test_two_nodes_of_two_ranks_on_the_sites_gpu_partition(project, undisturbed, tmp_path):
    profile = shutil.copytree(REPO / "profiles/slurm", tmp_path / "profile") / "config.yaml"
    profile.write_text(
        profile.read_text()
        .replace("# gpu_partition: gpu", "gpu_partition: urgent")
        .replace("# gpu_type: a100", "gpu_type: fake\n  mem_mb_per_cpu: 100")
    )
    project.run("results/stats/s.json", *PROMPTLY, profile=profile.parent, gpus=2, nodes=2)
    assert [job["Partition"] for job in jobs_of(project)] == ["main", "urgent", "main"]
    assert {"node=2", "gres/gpu=4"} <= set(jobs_of(project, "embed")[0]["tres-alloc"].split(","))
    assert "mem=1100M" in jobs_of(project, "merge")[0]["tres-alloc"]  # as sized, and not 100 for each core
    assert project.stats("s")["chunks_by_rank"].keys() == {"0", "1", "2", "3"}
    assert same_rows(project.table("s"), undisturbed)


@pytest.mark.release
def test_a_small_sample_asks_for_one_gpu_and_fails_if_torch_cannot_use_it(project):
    project.run("--until", "chunk_reads")
    arguments = "results/stats/s.json", *PROMPTLY, "--retries", 0, "--profile", REPO / "slurm"
    output = call(*project.readvec("run", *arguments, device="auto"), cwd=project.folder, succeeds=False)
    assert "gres/gpu=1" in jobs_of(project, "embed")[0]["tres-alloc"]
    assert "error: this job is to run on GPUs, but torch" in output
    assert output.partition("The run took")[2].count("error: ") == 1
    assert project.status().startswith("Failed")


def test_scancel_preemption_and_a_time_out_lose_nothing(project, undisturbed):
    def cancel(job):
        call("scancel", job)

    def preempt(job):
        call(
            "sbatch",
            "--partition=urgent",
            "--nodes=2",
            "--exclusive",
            "--wait",
            "--output=/dev/null",
            "--wrap=true",
        )
        wait_for(lambda: jobs_of(project, "embed")[-1]["State"] == "PENDING")
        call("scontrol", "update", f"jobid={job}", "StartTime=now")

    def time_out(job):
        call("scontrol", "update", f"jobid={job}", "EndTime=now+1")

    project.run("--until", "chunk_reads")
    chunks, work = project.results / "sequences/chunks/s", project.results / "work/s"
    # The rank stops at each of these chunks in turn.
    holds = {index: ExitStack() for index in (3, 6, 9)}
    for index, hold in holds.items():
        hold.enter_context(held_up_at(chunks, index))
    arguments = project.arguments("results/stats/s.json", *PROMPTLY, profile="slurm", gpus=1)
    with snakemake_started(arguments, REPO) as (snakemake, output):
        kept = {}
        for (index, hold), fault in zip(holds.items(), (cancel, preempt, time_out), strict=True):
            wait_for(lambda index=index: len(parts_in(work)) == index)
            assert kept.items() <= parts_in(work).items()
            kept = parts_in(work)
            hold.close()  # too late for the rank that is already waiting
            fault(jobs_of(project, "embed")[-1]["JobID"])
        snakemake.join(300)
        assert snakemake.exitcode == 0, output.read_text()
    attempts = jobs_of(project, "embed")
    assert [job["State"] for job in attempts] == ["CANCELLED", "TIMEOUT", "COMPLETED"]
    assert len({job["tres-alloc"] for job in attempts}) == 3  # each asked for more memory
    log = (project.results / "logs/embed/s.log").read_text()
    assert re.findall(r"keeping (\d+) of", log) == ["3", "6", "9"]
    assert log.count("error: the job was stopped from outside") == 3
    assert same_rows(project.table("s"), undisturbed)


@pytest.mark.release
def test_edits_do_not_reach_jobs_that_wait_in_a_hidden_partition(tmp_path):
    project = Project(tmp_path).add_samples(a=some_reads(30, 1))
    write_fastq(tmp_path / "other.fq", some_reads(7, 2))
    (config := tmp_path / "config/config.yaml").parent.mkdir()
    config.write_text("clusters: 3\n")
    # Slurm shows root every job, so this squeue shows none unless asked for those of hidden partitions too.
    (squeue := tmp_path / "squeue").write_text(
        f'#!/bin/sh\n[ -z "$SQUEUE_ALL" ] || {shutil.which("squeue")} "$@"'
    )
    squeue.chmod(0o755)
    call("scontrol", "update", "PartitionName=main", "State=DOWN")
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    with snakemake_started(project.arguments(*PROMPTLY, profile="slurm"), REPO, env) as (snakemake, output):
        try:
            wait_for(lambda: jobs_of(project, "small_sample"))
            assert project.status().startswith("Running")
            project.write_sheet(("a", "other.fq"), ("typo", "gone.fq"))
            config.write_text("clusters: 7\nmin_length: 99\noutdir: [half typed\n")
        finally:
            call("scontrol", "update", "PartitionName=main", "State=UP")
        snakemake.join(300)
        assert snakemake.exitcode == 0, output.read_text()
    assert [(len(counts), sum(counts)) for counts in project.counts().values()] == [(3, 30)]
    assert "3 clusters of similar reads" in (project.results / "report.html").read_text()
