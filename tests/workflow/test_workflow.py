"""Snakemake itself, on this machine."""

import os
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from forking import snakemake
from helpers import (
    GOLDEN,
    NT_V2,
    REPO,
    call,
    files_with_bases,
    golden,
    parts_in,
    small_disk,
    snapshot,
    some_reads,
    write_fastq,
)
from project import Project
from readvec import load_model, open_table


def embedded(output):
    return len(re.findall("rule (embed|small_sample):", output))


@pytest.mark.parametrize("family", ["nt-v2", "nt-v1"])
def test_golden_vectors_through_the_workflow(tmp_path, family):
    project = Project(
        tmp_path, model=GOLDEN / family / "model", precision="fp32", output_dtype="float32", chunk_bases=3000
    )
    reads, expected = golden(family)
    ranks = 2 if family == "nt-v2" else 1
    project.add_samples(s=reads).run("results/embeddings/s.parquet", ranks=ranks, trim=False)
    wanted = expected["mean"][[bool(read.strip("N")) for read in reads], -1]
    assert np.abs(open_table(project.table("s")).vectors() - wanted).max() < 1e-4
    assert not list(project.results.rglob("chunk-*"))


@pytest.mark.parametrize(("rule", "chunk_bases"), [("small_sample", 10**6), ("embed", 500)])
def test_a_bad_sample_is_named_leaves_no_table_and_stops_no_other(tmp_path, rule, chunk_bases):
    (folder := tmp_path / "with space").mkdir()
    project, odd = Project(folder, outdir="out dir"), "Côte d'Ivoire; touch ran &"
    write_fastq(folder / "$(touch ran) {x}.fq", some_reads(9))
    cut = write_fastq(folder / "cut.fq.gz", some_reads(500))
    cut.write_bytes(cut.read_bytes()[:9000])
    project.write_sheet(("bad", "cut.fq.gz"), (odd, "$(touch ran) {x}.fq"))
    output = project.run(succeeds=False, chunk_bases=chunk_bases)
    assert set(re.findall("localrule (embed|small_sample):", output)) == {rule}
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
    snakemake("results/embeddings/s.parquet", "--cores", 1, cwd=tmp_path)
    assert len(open_table(project.table("s"))) == 9
    assert re.fullmatch(
        "Finished.*\nEmbedded: 1/1 samples, 9/9 reads.\nThe results are in results.\n", project.status()
    )
    assert "readvec_report" in snakemake("-n", cwd=tmp_path)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """By its size, the file of a may hold more than a chunk. So a takes three jobs, and b one."""
    project = Project(tmp_path_factory.mktemp("finished"), clusters=3, chunk_bases=3000)
    project.add_samples(a=some_reads(30, 1), b=some_reads(20, 2)).run()
    return project


@pytest.fixture
def project(finished, tmp_path):
    return finished.copy_to(tmp_path / "copy")


def test_one_job_and_three_jobs_leave_the_same_files(finished):
    assert [path.name for path in finished.results.glob("logs/merge/*.log")] == ["a.log"]
    for name, reads in {"a": some_reads(30, 1), "b": some_reads(20, 2)}.items():
        assert np.array_equal(open_table(finished.table(name)).vectors(), load_model("kmer").embed(reads))
        assert finished.stats(name)["rows"] == sum(finished.counts()[name]) == len(reads)
        assert len(open_table(finished.results / f"sequences/draws/{name}.parquet")) == len(reads)
    assert not [*finished.results.glob("work/*"), *finished.results.glob("sequences/chunks/*")]


def test_a_finished_run_has_nothing_to_do_wherever_and_however_jobs_would_run(finished):
    targets = "all", "results/embeddings/a.parquet", "results/stats/b.json"
    resources = "--set-resources", "embed:mem_mb=9", "embed:slurm_partition=other"
    assert finished.would_run(*targets, *resources, gpus=3, ranks=2, nodes=2, chunk_bases=99) == {}


def test_status_has_the_end_of_a_run_by_plain_snakemake(finished):
    assert re.fullmatch(r"Finished at (.|\n)*the report is results/report.html.\n", finished.status())


def test_other_settings_are_refused_before_any_job(project):
    before = snapshot(project.results)
    output = project.run(model=NT_V2, max_reads=5, succeeds=False)
    for expected in (
        "but was kmer (a, b)",
        "max_reads is 5, but was null",
        "Restore the setting, or name another outdir",
    ):
        assert expected in output
    assert snapshot(project.results) == before


def test_a_dry_run_changes_nothing(project):
    (project.folder / "b.fq.gz").rename(project.folder / "renamed.fq.gz")
    project.add_samples(a=some_reads(9, 3), new=some_reads(5))
    before = snapshot(project.folder)
    assert project.would_run(clusters=2)["small_sample"] == {"a", "new"}
    assert snapshot(project.folder) == before


def test_no_option_of_snakemake_costs_a_finished_table(finished, tmp_path):
    project = finished.copy_to(tmp_path / "copy", "-r")
    tables = snapshot(project.results / "embeddings")
    (project.folder / "a.fq.gz").unlink()
    project.run("--delete-all-output")
    output = project.run(
        "all", "results/embeddings/a.parquet", "--forceall", "--rerun-triggers", "code", "input"
    )
    assert not embedded(output)
    assert [content for _, content in snapshot(project.results / "embeddings").values()] == [
        content for _, content in tables.values()
    ]
    assert project.counts() == finished.counts()


def test_archived_reads_block_no_command_and_no_read_is_in_the_bundle(project):
    for name in "ab":
        (project.folder / f"{name}.fq.gz").unlink()
    project.run("--unlock")
    assert "Finished, and left out here: a, b" in project.output_of("plan")
    project.run("--report", project.folder / "bundle.zip")
    with zipfile.ZipFile(project.folder / "bundle.zip") as bundle:
        assert "Bray-Curtis distances" in bundle.read("bundle/report.html").decode()
        assert {Path(name).name for name in bundle.namelist()} - {"report.html", ""} == {
            "sample_embeddings.parquet",
            "cluster_counts.tsv",
            "distances.tsv",
            "rarefied_distances.tsv",
            "qc.tsv",
            "clusters.tsv",
            "permanova.tsv",
            "differential.tsv",
        }


def test_stopping_after_embed_keeps_the_vectors_and_a_retry_keeps_the_log(tmp_path):
    project = Project(tmp_path, chunk_bases=1000).add_samples(a=some_reads(50))
    project.run("--until", "embed")
    parts = parts_in(project.results / "work/a")
    assert (len(parts), project.would_run("results/stats/a.json").keys()) == (
        5,
        {"fetch_model", "merge", "stats"},
    )

    next(project.results.rglob("part-000001.parquet")).write_text("damaged")
    assert "Run again" in project.run("results/stats/a.json", succeeds=False)
    project.run("--omit-from", "merge")
    assert len(parts.items() & parts_in(project.results / "work/a").items()) == 4
    project.run("results/stats/a.json")
    assert "keeping 4 of 5 chunks" in (project.results / "logs/embed/a.log").read_text()
    first, _ = (project.results / "logs/merge/a.log").read_text().split("--- attempt")[1:]
    assert "part-000001.parquet is missing or damaged" in first


def test_a_small_sample_is_one_job_unless_a_rule_is_named(tmp_path):
    project = Project(tmp_path, chunk_bases=20_000).add_samples(small=some_reads(9), large=some_reads(500))
    jobs = project.would_run()
    assert (jobs["small_sample"], jobs["embed"], jobs["merge"]) == ({"small"}, {"large"}, {"large"})
    assert project.would_run("--until", "merge")["merge"] == {"small", "large"}


@pytest.mark.parametrize(("rule", "chunk_bases"), [("small_sample", 10**7), ("merge", 10**5)])
def test_a_merge_on_a_full_disk_leaves_the_old_table(project, rule, chunk_bases):
    project.config["chunk_bases"] = chunk_bases
    old = project.table("a").read_bytes()
    with small_disk(project.results / "embeddings", "64k"):
        project.table("a").write_bytes(old)
        project.write_sheet(("a", write_fastq(project.folder / "deeper.fq", some_reads(3000)).name))
        output = project.run(succeeds=False)
        assert "No space left on device" in output and f"Error in rule {rule}:" in output
        assert {path.name: path.read_bytes() for path in project.table("a").parent.iterdir()} == {
            "a.parquet": old
        }
        assert project.stats("a")["rows"] == 30
        call("mount", "-o", "remount,size=10m", project.table("a").parent)
        assert not embedded(project.run("results/embeddings/a.parquet"))
        assert len(open_table(project.table("a"))) == 3000


def test_with_given_centroids_a_remade_table_is_counted_again_and_no_other(project):
    shutil.copy(project.results / "cohort/centroids.parquet", project.folder)
    project.add_samples(a=some_reads(11, 3)).run(
        "results/embeddings/a.parquet", centroids="centroids.parquet"
    )
    output = project.run("results/cohort/cluster_counts.tsv", centroids="centroids.parquet")
    assert output.count("rule summarise:") == 1
    assert {name: sum(counts) for name, counts in project.counts().items()} == {"a": 11, "b": 20}


def test_the_cohort_follows_the_sheet_and_settings_without_snakemakes_metadata(project):
    shutil.rmtree(project.folder / ".snakemake")
    assert project.would_run(clusters=2).keys() == {"centroids", "summarise", "cohort", "compare", "report"}
    project.write_sheet(
        ("a", "a.fq.gz", "skin"), ("b", "b.fq.gz", "gut"), header=("sample", "fastq_1", "site")
    )
    assert project.would_run().keys() == {"compare", "report"}

    project.write_sheet(("renamed", "a.fq.gz"))
    output = project.run("all", "results/embeddings/renamed.parquet", clusters=2)
    assert "set aside in results/set_aside: b." in output.rpartition("steps (100%) done")[2]
    assert not embedded(output)
    assert [(name, len(counts), sum(counts)) for name, counts in project.counts().items()] == [
        ("renamed", 2, 30)
    ]
    assert [path.name for path in project.results.glob("embeddings/*")] == ["renamed.parquet"]


def test_without_embeddings_a_new_sample_is_the_only_one_embedded(tmp_path):
    project = Project(tmp_path, keep_embeddings="false", clusters=3).add_samples(a=some_reads(30, 1))
    project.run_here()
    centroids = (project.results / "cohort/centroids.parquet").read_bytes()
    (tmp_path / "a.fq.gz").rename(tmp_path / "renamed.fq.gz")
    output = project.add_samples(b=some_reads(20, 2)).run()
    assert (embedded(output), "Keeping the centroids" in output) == (1, True)
    assert (project.results / "cohort/centroids.parquet").read_bytes() == centroids
    assert not list(project.results.glob("embeddings/*"))
    assert {name: sum(counts) for name, counts in project.counts().items()} == {"renamed": 30, "b": 20}
    assert project.would_run() == {}
    assert "is gone, since keep_embeddings" in project.run("results/embeddings/b.parquet", succeeds=False)


def test_an_outdir_of_format_1_gains_a_sample(tmp_path):
    project = Project(REPO / "tests/data/format-1/project", trim=False, clusters=3).copy_to(
        tmp_path / "old", "-r"
    )
    assert open_table(project.results / "cohort/centroids.parquet").vectors().shape == (3, 136)
    tables = snapshot(project.results / "embeddings")
    output = project.add_samples(new=some_reads(9, 3)).run()
    assert embedded(output) == 1
    assert "  empty (no reads were embedded): blank" in output.splitlines()[-5:]
    assert tables.items() < snapshot(project.results / "embeddings").items()
    assert np.array_equal(
        open_table(project.table("pond")).vectors(), load_model("kmer").embed(some_reads(12, 1))
    )
    assert [sum(counts) for counts in project.counts().values()] == [0, 12, 9, 12]
    assert files_with_bases(project.results, some_reads(12, 1)) == {
        "sequences/draws/pond.parquet",
        "sequences/cluster_examples.fasta",
    }


def test_deleting_the_sequences_costs_only_the_examples(project, finished):
    shutil.rmtree(project.results / "sequences")
    assert not embedded(project.run())
    assert project.counts() == finished.counts()
    assert not files_with_bases(project.results, some_reads(30, 1))


def test_several_nodes_need_a_cluster(project):
    assert "needs --profile slurm" in project.run(nodes=2, outdir="other", succeeds=False)


def test_jobs_on_a_workstation_declare_and_share_its_gpus(project, tmp_path):
    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU 0: card; echo GPU 1: card\n")
    tool.chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "CUDA_VISIBLE_DEVICES": "0,1"}
    output = project.run("-n", device="auto", model=NT_V2, outdir="other", env=env)
    assert output.count(" gpu=2") == 2
    output = project.run("--omit-from", "chunk_reads", outdir="other", env=env)
    assert re.search(r"Provided resources: gpu=\D*2", output)


def test_an_account_on_the_command_line_drops_none_of_the_sites_lines(project, tmp_path):
    (site := tmp_path / "site").mkdir()
    (site / "config.yaml").write_text("executor: slurm\njobs: 9\ndefault-resources:\n  gpu_partition: gpu\n")
    account = "-n", "--default-resources", "slurm_account=lab"
    chosen = {"profile": site, "model": NT_V2, "device": "auto", "outdir": "other"}
    assert "add these to the option: gpu_partition=gpu" in project.run(*account, **chosen, succeeds=False)
    embed = (
        project.run(*account, "gpu_partition=gpu", **chosen).partition("rule embed:")[2].partition("rule ")[0]
    )
    assert all(resource in embed for resource in ("slurm_account=lab", "slurm_partition=gpu", " gpu=1"))
