from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import pytest

from helpers import NT_V2, REPO, chunked_job, sample_of, some_reads, write_fastq
from readvec import ReadvecError
from readvec.common.settings import with_defaults
from readvec.models.info import KMER_INFO
from readvec.planning import estimate, sizing
from readvec.planning.profile import profile_of
from readvec.planning.sizing import Size, Sizing
from readvec.planning.slurm import Site, granted_gpus, refuse_short_memory
from readvec.reads.bases import random_sequences

NT_50M = replace(
    KMER_INFO, family="NT", width=512, layers=12, context=2048, bases_per_token=6, layer_weights=16 * 512**2
)
NT_500M = replace(NT_50M, width=1024, layers=29, layer_weights=16 * 1024**2)


def embed(reads, model=NT_50M, attempt=1, on_cluster=True, **chosen):
    size = Size(150 * reads, reads, 150 * reads, 150)
    return Sizing(with_defaults(**chosen), model, size).embed(attempt, on_cluster, cores=12)


def test_flops_follow_the_usual_formula():
    assert NT_50M.flops(with_defaults(), 1, 156) == 12 * (8 * 512**2 + 6 * 512 * 2048 + 4 * 27 * 512) * 27


def test_gpus_go_by_the_work():
    assert [embed(reads).gpus for reads in (0, 500, 40e6, 400e6)] == [0, 1, 2, 4]
    assert embed(40e6, NT_500M).gpus == 4
    assert embed(400e6, max_gpus=3).gpus == 3
    assert embed(400e6, device="cpu").gpus == embed(400e6, KMER_INFO, gpus=2).gpus == 0
    assert embed(500, gpus=2, device="cpu").gpus == 2


def test_a_retry_asks_for_more_but_a_blank_stays_on_one_gpu():
    first, second = embed(40e6), embed(40e6, attempt=2)
    assert all(getattr(second, name) > getattr(first, name) for name in ("gpus", "mem_mb", "runtime"))
    assert embed(500, attempt=3).gpus == 1


def test_memory_follows_the_model_and_not_the_sample():
    assert embed(4e6, gpus=1).mem_mb == embed(400e6, gpus=1).mem_mb < embed(4e6, NT_500M, gpus=1).mem_mb
    assert embed(4e6, gpus=1).runtime < embed(400e6, gpus=1).runtime


def test_subword_tokenizers_get_more_cores():
    assert embed(1e6, replace(NT_50M, tokenizer="subword")).threads == 2 * embed(1e6).threads


@pytest.mark.parametrize(("visible", "gpus", "threads"), [("", 0, 12), ("01", 2, 8)])
def test_a_workstation_gives_what_it_has(monkeypatch, visible, gpus, threads):
    monkeypatch.setattr(sizing, "visible_gpus", lambda: visible)
    request = embed(500, on_cluster=False)
    assert (request.gpus, request.threads) == (gpus, threads)


@pytest.mark.parametrize(
    ("reads", "model", "samples", "threads"),
    [
        (100, NT_50M, 1, 12),
        (100, NT_50M, 3, 4),
        (100, NT_50M, 99, 2),
        (1, NT_500M, 99, 4),
        (1e6, NT_50M, 99, 12),
    ],
)
def test_small_samples_share_a_workstations_cores_as_memory_allows(reads, model, samples, threads):
    own = Sizing(with_defaults(device="cpu"), model, Size(150 * reads, reads, 150 * reads, 150))
    assert own.embed(1, on_cluster=False, cores=12, samples=samples).threads == threads


@pytest.mark.parametrize(("reads", "threads"), [(0, [1, 1, 1]), (1500, [1, 1, 1]), (40e6, [2, 4, 2])])
def test_the_steps_around_the_model_get_cores_by_their_work(reads, threads):
    own = Sizing(with_defaults(), NT_50M, Size(150 * reads, reads, 150 * reads, 150))
    assert [job(1).threads for job in (own.chunk_reads, own.merge, own.summarise)] == threads


@pytest.mark.parametrize(
    ("reads", "model", "threads", "mem_mb", "ranks"),
    [
        (40e6, NT_50M, 16, 1e6, 16),
        (40e6, NT_50M, 16, 16_000, 4),
        (40e6, NT_50M, 7, 16_000, 1),
        (40e6, NT_500M, 16, 48_000, 4),
        (1e6, NT_50M, 16, 1e6, 4),
        (1e5, NT_50M, 16, 1e6, 1),
        (40e6, KMER_INFO, 16, 1e6, 1),
    ],
)
def test_a_large_job_without_gpus_gets_the_ranks_that_its_cores_and_memory_allow(
    reads, model, threads, mem_mb, ranks
):
    own = Sizing(with_defaults(), model, Size(150 * reads, reads, 150 * reads, 150))
    assert own.cpu_ranks(threads, mem_mb) == ranks


def test_such_a_job_asks_for_the_memory_of_its_ranks_and_starts_no_more_than_it_got(tmp_path, monkeypatch):
    assert embed(40e6, device="cpu").mem_mb > 15 * embed(40e6, device="cpu", ranks=1).mem_mb
    monkeypatch.setattr(sizing, "_SECONDS_FOR_ONE_MORE_RANK", 1e-9)
    job = replace(chunked_job(tmp_path, some_reads(99), NT_V2, chunk_bases=300), threads=2)
    assert [sizing.with_cpu_ranks(job, mem_mb).ranks for mem_mb in (2000, 4000)] == [1, 2]
    assert sizing.with_cpu_ranks(replace(job, gpus=1), 4000).ranks == 1


def test_only_a_small_sample_that_needs_nothing_special_is_one_job():
    def is_one_job(bases=1e6, model=KMER_INFO, **chosen):
        return Sizing(with_defaults(**chosen), model, Size(bases, 1, bases, 1)).is_one_job

    assert is_one_job()
    assert not any([is_one_job(1e7), is_one_job(model=NT_50M), is_one_job(ranks=2), is_one_job(nodes=2)])


@pytest.mark.parametrize(
    ("form", "gpus", "nodes", "expected"),
    [
        ("gpus", 2, 1, {"gpu": 2, "gpu_model": "a100", "slurm_partition": "gpu"}),
        ("gres", 2, 1, {"gres": "gpu:a100:2", "slurm_partition": "gpu"}),
        ("gpus", 3, 2, {"gres": "gpu:a100:3", "slurm_partition": "gpu", "mpi": "srun", "tasks": 2}),
        ("gres", 0, 1, {"slurm_partition": "cpu"}),
    ],
)
def test_placement(form, gpus, nodes, expected):
    placement = Site(form, "a100", "gpu", "cpu").placement(gpus, nodes)
    assert {name: value for name, value in placement.items() if value} == expected | {"nodes": nodes}
    assert granted_gpus(placement) == gpus


def site_of(profile=(), **given):
    resources = {name: SimpleNamespace(raw=value) for name, value in given.items()}
    return Site.from_resources(resources, {"executor": "slurm", "default-resources": dict(profile)})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"gpu_request": "gers"}, "gpu_request is 'gers'"),
        ({"gpu_type": "a100-80gb"}, "gpu_type is 'a100-80gb'.*\n.*embed:constraint=FEATURE"),
        (
            {"profile": {"gpu_partition": "gpu", "gpu_request": "gres"}, "slurm_account": "lab"},
            "add these to the option: gpu_partition=gpu gpu_request=gres",
        ),
    ],
)
def test_site_lines_that_would_not_work_are_refused(given, message):
    with pytest.raises(ReadvecError, match=message):
        site_of(**given)


def test_an_account_on_the_command_line_goes_with_the_unedited_profile():
    assert site_of({"gpu_request": "gpus"}, slurm_account="lab").is_described


@pytest.mark.parametrize(("seconds", "is_refused"), [(0, False), (10, False), (120, True), (300, False)])
def test_a_cluster_that_soon_forgets_jobs_needs_sacct(tmp_path, monkeypatch, seconds, is_refused):
    (tool := tmp_path / "scontrol").write_text(f"#!/bin/sh\necho 'MinJobAge               = {seconds} sec'")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    refuse_short_memory(profile_of(["--profile", "slurm", "--slurm-status-command", "sacct"], REPO))
    with pytest.raises(ReadvecError, match="slurm-status-command: sacct") if is_refused else nullcontext():
        refuse_short_memory(profile_of(["-n", "--profile=slurm"], REPO))


@pytest.mark.parametrize("name", ["r.fq", "r.fq.gz"])
def test_estimates_from_the_head_of_a_file(tmp_path, monkeypatch, name):
    monkeypatch.setattr(estimate, "HEAD_BYTES", 100_000)
    sample = sample_of(write_fastq(tmp_path / name, random_sequences([150, 50] * 10_000)))
    found = estimate.estimate(sample, with_defaults(min_length=100)).amount
    assert (found.reads_in, found.size(5000).reads, found.size(5000).bases) == pytest.approx(
        (20_000, 2500, 375_000), rel=0.05
    )
