"""Snakemake itself, on this machine."""

import json
import os
import re
import shutil

import numpy as np
import pytest

from helpers import GOLDEN, NT_V2, REPO, SNAKEMAKE, Project, call, golden, some_reads, write_fastq
from readvec import open_table

BOTH = {"a", "b"}


@pytest.mark.parametrize("family", ["nt-v2", "nt-v1"])
def test_golden_vectors_through_the_workflow(tmp_path, family):
    project = Project(
        tmp_path, model=GOLDEN / family / "model", precision="fp32", output_dtype="float32", chunk_bases=3000
    )
    reads, expected = golden(family)
    project.add_samples(s=reads).run("results/embeddings/s.parquet", ranks=2 if family == "nt-v2" else 1)
    assert np.abs(open_table(project.table("s")).vectors() - expected["mean"][:, -1]).max() < 1e-4
    assert not list(project.results.rglob("chunk-*"))


def test_a_bad_sample_is_named_leaves_no_table_and_stops_no_other(tmp_path):
    (folder := tmp_path / "with space").mkdir()
    project, odd = Project(folder, outdir="out dir"), "Côte d'Ivoire; touch ran &"
    write_fastq(folder / "$(touch ran) {x}.fq", some_reads(9))
    cut = write_fastq(folder / "cut.fq.gz", some_reads(500))
    cut.write_bytes(cut.read_bytes()[:9000])
    project.write_sheet(("bad", "cut.fq.gz"), (odd, "$(touch ran) {x}.fq"))
    output = project.run(succeeds=False)
    assert output.count(f"error: {cut}, record ") == 1
    assert "Traceback" not in output
    assert os.listdir(folder / "out dir/embeddings") == [f"{odd}.parquet"]  # noqa: PTH208
    assert not list(tmp_path.rglob("ran"))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({}, "row 2: {folder}/gone.fq does not exist"),
        ({"poolng": "cls"}, "unknown setting 'poolng'"),
        ({"samples": "nowhere.tsv"}, "nowhere.tsv does not exist"),
    ],
)
def test_mistakes_stop_the_run_before_any_job(tmp_path, config, message):
    (project := Project(tmp_path)).write_sheet(("a", "gone.fq"))
    output = project.run(succeeds=False, **config)
    assert output.count(message.format(folder=tmp_path)) == 1
    assert "Traceback" not in output
    assert not project.results.exists()


def test_as_a_module(tmp_path):
    project = Project(tmp_path).add_samples(s=some_reads(9))
    (tmp_path / "Snakefile").write_text(
        f"module readvec:\n    snakefile: {str(REPO / 'workflow/Snakefile')!r}\n"
        f"    config: {project.config}\n\n"
        "use rule * from readvec as readvec_*\n"
    )
    call(*SNAKEMAKE, "results/embeddings/s.parquet", "--cores", 1, cwd=tmp_path)
    assert len(open_table(project.table("s"))) == 9
    assert "readvec_report" in call(*SNAKEMAKE, "-n", cwd=tmp_path)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    shutil.copytree(NT_V2, folder / "model")
    Project(folder, model="model", clusters=4).add_samples(a=some_reads(30, 1), b=some_reads(30, 2)).run()
    return folder


@pytest.fixture
def project(finished, tmp_path):
    """A finished run, put back as it was afterwards."""
    call("cp", "-a", finished, tmp_path / "saved")
    yield Project(finished, model="model", clusters=4)
    shutil.rmtree(finished)
    call("cp", "-a", tmp_path / "saved", finished)


def embedded(jobs):
    return jobs.get("embed", set())


def rewrite_unnoticeably(path, change):
    """Same name, size and time."""
    before, content = path.stat(), path.read_bytes()
    path.chmod(0o644)
    path.write_bytes(change(content))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_where_and_how_big_a_job_runs_changes_nothing(project):
    resources = ["--set-resources", "embed:mem_mb=9", "embed:slurm_partition=other"]
    assert project.would_run(*resources, gpus=3, ranks=2, nodes=2, chunk_bases=99, device="auto") == {}


@pytest.mark.parametrize("config", [{"pooling": "cls"}, {"min_length": 50}, {"model": "kmer"}])
def test_a_setting_that_shapes_the_table_embeds_again(project, config):
    assert embedded(project.would_run(**config)) == BOTH


def test_changed_reads_redo_their_sample_even_without_snakemakes_metadata(project):
    rewrite_unnoticeably(project.folder / "a.fq.gz", lambda content: content[:-8] + bytes(8))
    shutil.rmtree(project.folder / ".snakemake")
    assert embedded(project.would_run()) == {"a"}


def test_changed_weights_redo_all(project):
    rewrite_unnoticeably(project.folder / "model/model.safetensors", lambda content: content[:-4] + bytes(4))
    assert embedded(project.would_run()) == BOTH


def test_a_moved_project_embeds_nothing_again(project, tmp_path):
    call("cp", "-a", project.folder, tmp_path / "moved")
    moved = Project(tmp_path / "moved", **project.config)
    assert not embedded(moved.would_run())
    shutil.rmtree(project.folder / "model")
    assert (
        moved.add_samples(c=some_reads(5))
        .run("results/stats/a.json", "results/stats/c.json")
        .count("rule embed:")
        == 1
    )


def test_a_new_sample_or_new_metadata_embed_nothing_else(project):
    project.write_sheet(
        ("b", "b.fq.gz", "gut"), ("a", "a.fq.gz", "skin"), header=("sample", "fastq_1", "site")
    )
    assert project.would_run().keys() == {"cohort", "report"}
    assert embedded(project.add_samples(c=some_reads(5)).would_run()) == {"c"}


def test_other_clusters_embed_nothing(project):
    assert project.would_run(clusters=3).keys() == {"centroids", "summarise", "cohort", "report"}


def test_a_false_start_with_other_settings_costs_nothing(project):
    project.run("--until", "chunk_reads", "--notemp", pooling="cls")
    assert project.would_run() == {}


def test_several_nodes_need_a_cluster(project):
    assert "needs --profile slurm" in project.run(nodes=2, pooling="cls", succeeds=False)


def test_jobs_on_a_workstation_declare_and_share_its_gpus(project, tmp_path):
    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU 0: card; echo GPU 1: card\n")
    tool.chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "CUDA_VISIBLE_DEVICES": "0,1"}
    output = project.run("-n", device="auto", pooling="cls", env=env)
    assert output.count(" gpu=2") == 2
    assert re.search(
        r"Provided resources: gpu=\D*2", project.run("--until", "centroids", clusters=2, env=env)
    )


def test_a_part_lost_before_merge_is_all_that_is_redone(tmp_path):
    project = Project(tmp_path, chunk_bases=1000).add_samples(a=some_reads(50))
    project.run("--until", "embed", "--notemp")
    next(project.results.rglob("part-000001.parquet")).write_text("damaged")
    assert "Run again" in project.run("results/stats/a.json", succeeds=False)
    project.run("results/stats/a.json")
    assert "keeping 4 of 5 chunks" in (project.results / "logs/embed/a.log").read_text()


def test_without_embeddings_a_new_sample_is_the_only_one_embedded(tmp_path):
    project = Project(tmp_path, keep_embeddings="false", clusters=3).add_samples(a=some_reads(30, 1))
    project.run()
    assert not project.table("a").exists()
    assert project.would_run() == {}
    shutil.copy(project.results / "cohort/centroids.parquet", tmp_path)
    project.add_samples(b=some_reads(30, 2))
    assert embedded(project.would_run(centroids="results/cohort/centroids.parquet")) == {"b"}
    assert project.run(centroids="centroids.parquet").count("rule embed:") == 1
    assert not list(project.results.glob("embeddings/*"))
    assert json.loads((project.results / "stats/b.json").read_text())["reads_embedded"] == 30
    assert len((project.results / "cohort/cluster_counts.tsv").read_text().splitlines()) == 3

    shutil.copy(REPO / "tests/data/format-1/centroids.parquet", tmp_path)
    assert embedded(project.would_run(centroids="centroids.parquet")) == BOTH
    assert "unit is read against window" in project.run(
        centroids="centroids.parquet", unit="window", succeeds=False
    )


def test_snakemakes_own_report(project):
    project.run("--report", project.folder / "snakemake.html")
    assert "Bray-Curtis distances" in (project.folder / "snakemake.html").read_text()
