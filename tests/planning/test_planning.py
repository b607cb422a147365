"""What a run makes of an outdir that holds vectors. Snakemake plays no part here."""

import gzip
import os
import random
import shutil
from contextlib import chdir

import numpy as np
import pytest

from helpers import NT_V2, REPO, files_with_bases, parts_in, snapshot, some_reads, write_fastq
from project import Project
from readvec import ReadvecError, load_model, open_table
from readvec.cli import sample_steps
from readvec.common.files import atomic, write_json
from readvec.common.settings import with_defaults
from readvec.jobs import launch
from readvec.models.fetch import fetch_model
from readvec.models.info import KMER_INFO, ModelCard
from readvec.planning import checksums, origins
from readvec.planning.changes import make_changes

A, B = some_reads(30, 1), some_reads(20, 2)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("finished"), clusters=3).add_samples(a=A, b=B)
    project.run_here()
    return project


@pytest.fixture
def project(finished, tmp_path):
    project = finished.copy_to(tmp_path / "copy")
    (project.folder / ".snakemake").mkdir()
    return project


def rewrite(path, change, keep_time):
    before, content = path.stat(), path.read_bytes()
    path.chmod(0o644)
    path.write_bytes(change(content))
    if keep_time:
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_finished_run_needs_no_change(project):
    plan = project.plan()
    assert (plan.changes.steps, plan.stale, plan.notices) == ([], set(), [])


@pytest.mark.parametrize(
    "config",
    [
        {"unit": "window"},
        {"output_dtype": "float32"},
        {"precision": "fp32"},
        {"max_reads": 9},
        {"min_length": 50},
        {"max_n_fraction": 0.5},
        {"model": "some/other-model"},
    ],
)
@pytest.mark.parametrize("until", ["embed", "merge"])
def test_an_outdir_with_any_vectors_refuses_other_settings(tmp_path, config, until):
    project = Project(tmp_path).add_samples(a=A)
    project.run_here(until)
    ((name, value),) = config.items()
    with pytest.raises(ReadvecError, match=rf"{name} is {value}, but was .* \(a\)\nRestore the setting, or"):
        project.plan(**config)


def test_a_false_start_binds_an_outdir_to_nothing(tmp_path):
    project = Project(tmp_path).add_samples(a=A)
    with pytest.raises(ReadvecError, match="'pooling' is cls"):
        project.run_here(pooling="cls")
    assert project.run_here("merge").to_embed == ["a"]


def test_a_model_counts_by_its_content(tmp_path, monkeypatch):
    shutil.copytree(NT_V2, tmp_path / "model")
    project = Project(tmp_path, model="model").add_samples(a=A)
    settings = project.run_here("merge").settings
    assert not project.plan(model=NT_V2).to_embed
    with chdir(tmp_path):
        fetched = fetch_model(settings)
    rewrite(tmp_path / "model/model.safetensors", lambda content: content[:-4] + bytes(4), keep_time=True)
    with pytest.raises(ReadvecError, match=r"model is model \(weights \w+\), but was model \(weights"):
        project.plan()
    with pytest.raises(ReadvecError, match="have changed since this run began"):
        fetched.check_unchanged()
    shutil.rmtree(tmp_path / "model")
    assert not project.plan().to_embed


@pytest.mark.parametrize(
    ("revision", "pins", "is_same"),
    [
        (None, {"org/m@main": "abc123"}, True),
        ("abc", {"org/m@main": "abc123"}, True),
        ("v1", {"org/m@v1": "abc123"}, True),
        (None, {}, True),
        (None, {"org/m@v1": "abc123"}, False),
        ("v2", {"org/m@v1": "abc123"}, False),
    ],
)
def test_a_hub_model_counts_by_its_commit(revision, pins, is_same):
    card = ModelCard(**KMER_INFO.provenance() | {"name": "org/m", "revision": "abc123"})
    method = origins.Method(with_defaults(model="org/m", revision=revision), None, pins)
    assert (method.model_difference(card) is None) == is_same


def test_vectors_of_two_versions_are_never_combined(project, monkeypatch):
    assert open_table(project.table("a")).provenance["vector_version"] == 1
    monkeypatch.setattr(origins, "vector_version_now", lambda *_: 2)
    assert not project.plan().to_embed
    with pytest.raises(ReadvecError, match="makes vectors of version 2, but these are 1"):
        project.add_samples(c=some_reads(5)).plan()


def test_a_touched_file_is_checksummed_once_and_an_untouched_one_never(project, monkeypatch):
    read, checksum = [], checksums.checksum
    monkeypatch.setattr(checksums, "checksum", lambda path: read.append(path.name) or checksum(path))
    (project.folder / "a.fq.gz").touch()
    assert [project.plan().changes.steps, project.plan().changes.steps, read] == [[], [], ["a.fq.gz"]]


@pytest.mark.parametrize(("at", "keep_time"), [(10, False), (-10, True)])
def test_other_reads_of_the_same_size_are_noticed(tmp_path, at, keep_time):
    project = Project(tmp_path)
    project.write_sheet(("a", write_fastq(tmp_path / "a.fq", ["A" * 99] * 99).name))
    project.run_here("merge")
    rewrite(tmp_path / "a.fq", lambda content: content[:at] + b"C" + content[at + 1 :], keep_time)
    assert project.plan().notices == ["Embedding again, since the reads have changed: a."]


def test_the_same_files_paired_another_way_are_other_reads(tmp_path):
    project = Project(tmp_path).add_samples(x_1=A, x_2=A)
    project.write_sheet(("x", "x_1.fq.gz"), ("x", "x_2.fq.gz"))
    project.run_here("merge")
    project.write_sheet(("x", "x_1.fq.gz", "x_2.fq.gz"), header=("sample", "fastq_1", "fastq_2"))
    assert project.plan().to_embed == ["x"]


def test_reads_may_be_renamed_and_then_archived_but_a_misspelt_path_is_an_error(project):
    (project.folder / "a.fq.gz").rename(project.folder / "first.fq.gz")
    project.write_sheet(("a", "first.fq.gz"), ("b", "b.fq.gz"))
    project.run_here("merge")
    (project.folder / "first.fq.gz").unlink()
    assert not project.plan().to_embed
    project.write_sheet(("a", "frist.fq.gz"), ("b", "b.fq.gz"))
    with pytest.raises(ReadvecError, match=r"frist\.fq\.gz does not exist"):
        project.plan()


@pytest.mark.parametrize("archive", [shutil.rmtree, lambda folder: [f.unlink() for f in folder.iterdir()]])
def test_a_folder_of_reads_may_be_archived_and_its_sample_renamed(tmp_path, archive):
    project = Project(tmp_path)
    for name, reads in (("1.fq", A), ("2.fq", B)):
        write_fastq(tmp_path / "barcode01" / name, reads)
    project.write_sheet(("a", "barcode01"))
    project.run_here("merge")
    archive(tmp_path / "barcode01")
    project.write_sheet(("z", "barcode01"))
    assert not project.run_here().to_embed
    assert sum(project.counts()["z"]) == 50


@pytest.mark.parametrize("placeholder", [b"", gzip.compress(b"")], ids=["plain", "gzip"])
@pytest.mark.parametrize("until", ["embed", "merge"])
def test_an_empty_placeholder_replaces_nothing(tmp_path, placeholder, until):
    project = Project(tmp_path).add_samples(a=A)
    project.run_here(until)
    vectors = snapshot(project.results / "embeddings"), parts_in(project.results / "work/a")
    (tmp_path / "a.fq.gz").write_bytes(placeholder)
    with pytest.raises(ReadvecError, match=r"a\.fq\.gz is empty, and would replace"):
        project.run_here()
    assert (snapshot(project.results / "embeddings"), parts_in(project.results / "work/a")) == vectors


@pytest.mark.parametrize(
    "damage",
    [
        lambda project: (project.results / "stats/a.json").unlink(),
        lambda project: shutil.copy(project.table("b"), project.table("a")),
        lambda project: project.table("a").write_bytes(project.table("a").read_bytes()[:-100]),
    ],
)
def test_a_table_that_is_not_the_recorded_one_is_neither_used_nor_overwritten(project, damage):
    damage(project)
    with pytest.raises(ReadvecError, match=r"a\.parquet is damaged, or is not the table that"):
        project.plan()


def test_unfinished_vectors_follow_a_rename_a_copy_and_another_chunk_size(tmp_path, monkeypatch):
    (tmp_path / "first").mkdir()
    project = Project(tmp_path / "first", chunk_bases=500).add_samples(a=A)
    project.run_here("embed")
    project = project.copy_to(tmp_path / "second", "-r")
    project.write_sheet(("z", "a.fq.gz"))
    monkeypatch.setattr(launch, "embed_chunks", lambda *_: pytest.fail("it embedded again"))
    project.run_here("merge", chunk_bases=9000)
    assert np.array_equal(open_table(project.table("z")).vectors(), load_model("kmer").embed(A))
    assert not [*project.results.glob("work/*"), *project.results.glob("sequences/chunks/*")]


def test_unfinished_vectors_of_a_sample_that_left_are_kept_and_named(project):
    project.add_samples(c=some_reads(9, 3)).run_here("embed")
    parts = parts_in(project.results / "work/c")
    project.write_sheet(("a", "a.fq.gz"), ("b", "b.fq.gz"))
    (notice,) = project.run_here().notices
    assert notice.startswith("results/work/c holds unfinished work")
    assert parts_in(project.results / "work/c") == parts != {}


@pytest.mark.parametrize("keep", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_no_edit_of_the_sheet_and_no_interruption_embeds_the_same_reads_twice(tmp_path, seed, keep):
    """Samples are renamed, swapped, dropped and brought back, and `prepare` is killed at any point."""
    rng, reads = random.Random(seed), {f"file{size}": some_reads(size, size) for size in (5, 6, 7, 8)}
    project = Project(tmp_path, clusters=2, keep_embeddings=keep).add_samples(**reads)
    project.run_here()
    for _ in range(12):
        count = rng.randint(1, 4)
        sheet = dict(zip(rng.sample("abcde", count), rng.sample(sorted(reads), count), strict=True))
        project.write_sheet(*((name, f"{file}.fq.gz") for name, file in sheet.items()))
        plan = project.plan()
        assert (plan.to_embed, plan.to_draw) == ([], [])
        with chdir(tmp_path):
            make_changes(plan.changes.steps[: rng.randint(0, len(plan.changes.steps))])
    project.run_here()
    assert {name: sum(counts) for name, counts in project.counts().items()} == {
        name: len(reads[file]) for name, file in sheet.items()
    }
    assert [project.stats(name)["sample"] for name in sheet] == list(sheet)
    tables = {path.stem: open_table(path).vectors() for path in project.results.glob("embeddings/*")}
    assert tables.keys() == (sheet.keys() if keep else set())
    assert all(np.array_equal(tables[name], load_model("kmer").embed(reads[sheet[name]])) for name in tables)
    assert len(list(project.results.glob("set_aside/*/?.parquet"))) == (4 - len(sheet) if keep else 0)


def test_a_name_can_pass_to_new_reads_while_its_table_follows_the_old_ones(project):
    write_fastq(project.folder / "new.fq", some_reads(7, 3))
    project.write_sheet(("a", "new.fq"), ("z", "a.fq.gz"))
    plan = project.run_here()
    assert (plan.to_embed, len(open_table(project.table("a"))), project.stats("z")["rows"]) == (["a"], 7, 30)
    assert plan.notices == [
        "No longer in the sheet, so set aside in results/set_aside: b.",
        "Renamed, without embedding again: a to z.",
    ]
    assert {path.split("/")[0] for path in files_with_bases(project.results, A + B)} == {"sequences"}


def test_an_unfinished_samples_bases_are_under_sequences_too(tmp_path):
    project = Project(tmp_path).add_samples(a=A)
    project.run_here("embed")
    assert files_with_bases(project.results, A) == {
        "sequences/chunks/a/chunk-000000.parquet",
        "sequences/chunks/a/examples.json",
    }


@pytest.mark.parametrize(
    ("config", "message"),
    [({"clusters": 2}, "with clusters: 3 and seed: 0"), ({"centroids": "other.parquet"}, "other centroids")],
)
def test_samples_without_tables_are_neither_miscounted_nor_embedded_again(project, config, message):
    project.run_here(clusters=4)
    shutil.copy(project.results / "cohort/centroids.parquet", project.folder / "other.parquet")
    project.run_here(keep_embeddings=False)
    with pytest.raises(ReadvecError, match=f"a, b cannot be counted again.*{message}"):
        project.plan(keep_embeddings=False, **config)
    assert project.plan(**config).to_embed == ["a", "b"]


def test_stale_results_are_found_by_their_records_whatever_their_times(project, tmp_path):
    project.run_here("merge", clusters=2)
    plan = project.copy_to(tmp_path / "scrambled", "-r").plan(clusters=2)
    assert plan.stale == {plan.layout.receipt("centroids"), plan.layout.receipt("cohort")}

    shutil.copy(project.results / "cohort/summaries/b.json", project.results / "cohort/summaries/a.json")
    assert plan.layout.summary("a") in project.plan().stale


def test_what_kills_left_behind_is_cleared(project):
    killed = [atomic(project.table("gone")), atomic(project.results / "cohort/distances.tsv")]
    for writer in killed:
        writer.__enter__().write_text("half a file")
    write_json(project.results / "work/a/job.json", {})
    write_json(project.results / "sequences/chunks/a/manifest.json", {})
    project.run_here("merge")
    assert not [
        path for name in ("*.partial", "job.json", "manifest.json") for path in project.results.rglob(name)
    ]


def test_format_1_without_its_tables_gains_a_sample(tmp_path):
    project = Project(REPO / "tests/data/format-1/project", trim=False, keep_embeddings=False, clusters=3)
    project = project.copy_to(tmp_path / "old")
    shutil.rmtree(project.results / "embeddings")
    before = project.counts()
    assert project.add_samples(new=A).run_here().to_embed == ["new"]
    assert before.items() < project.counts().items()


def test_a_path_that_leads_nowhere_is_a_mistake_while_the_old_file_is_still_there(project):
    project.write_sheet(("a", "archive/a.fq.gz"))
    with pytest.raises(ReadvecError, match=r"archive/a\.fq\.gz does not exist"):
        project.plan()
    (project.folder / "a.fq.gz").unlink()
    assert not project.plan().to_embed


def test_a_copied_project_knows_its_archived_reads_under_a_new_name(project):
    (project.folder / "a.fq.gz").unlink()
    project.write_sheet(("z", "a.fq.gz"))
    assert not project.plan().to_embed


def test_a_placeholder_does_not_stand_in_for_a_sample_that_returns(project):
    project.write_sheet(("b", "b.fq.gz"))
    project.run_here("merge")
    (project.folder / "a.fq.gz").write_bytes(b"")
    project.write_sheet(("a", "a.fq.gz"))
    with pytest.raises(ReadvecError, match="is empty, and would replace"):
        project.plan()


def test_batches_without_tables_share_their_centroids(project):
    project.run_here(keep_embeddings=False)
    project.add_samples(c=some_reads(9, 3)).write_sheet(("c", "c.fq.gz"))
    project.run_here(keep_embeddings=False)
    assert not project.add_samples().run_here(keep_embeddings=False).to_embed
    assert list(map(sum, project.counts().values())) == [30, 20, 9]


def test_a_copy_of_an_outdir_leaves_the_originals_parts_alone(project):
    project.add_samples(c=some_reads(9, 3)).run_here("embed")
    before, plan = snapshot(project.results), project.plan()
    shutil.copytree(project.results, project.folder / "second")
    layout = project.plan(outdir="second").layout
    with chdir(project.folder):
        sample_steps.merge(
            layout.job("c"), layout.chunks("c"), *layout.place("c")[:3], layout.receipt("merge", "c")
        )
    assert (plan.to_embed, snapshot(project.results)) == (["c"], before)
    assert not project.plan(outdir="second").to_embed


def test_format_1_may_hold_other_vectors_of_a_sample_that_left(project, tmp_path):
    other = project.copy_to(tmp_path / "other")
    other.run_here("merge", max_reads=5, outdir="few")
    for path in ("embeddings/b.parquet", "stats/b.json"):
        shutil.copy(other.folder / "few" / path, project.results / path)
    with pytest.raises(ReadvecError, match=r"max_reads is null, but was 5 \(b\)"):
        project.plan()
    project.write_sheet(("a", "a.fq.gz"))
    assert project.plan().notices == ["No longer in the sheet, so set aside in results/set_aside: b."]


def test_swapped_tables_look_new_to_a_users_own_rules(project):
    before = project.table("a").stat().st_mtime_ns, project.table("b").stat().st_mtime_ns
    project.write_sheet(("a", "b.fq.gz"), ("b", "a.fq.gz"))
    project.run_here("merge")
    assert min(project.table(name).stat().st_mtime_ns for name in "ab") > max(before)
