"""A classifier's labels after the tables: their counts, their tests, and the way back to their reads."""

import json
import shutil
from contextlib import chdir

import anndata
import dnaio
import numpy as np
import pandas as pd
import pytest

from fine_tuned import with_head
from helpers import NT_V2, REPO, some_reads
from labelled import EDGES, LABELS, gc_head, invaded
from project import Project
from readvec import ReadvecError, open_table
from readvec.planning.run import Run

TITLES = ["label_sample", f"'{LABELS[1]}", LABELS[2], "'=1+1"]  # as the files have them


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return invaded(tmp_path_factory.mktemp("study"), until="compare")


def table(project, name):
    return pd.read_csv(project.results / f"cohort/{name}.tsv", sep="\t", index_col=0)


def assigned(project, sample):
    return pd.read_parquet(project.results / f"assignments/{sample}.parquet")


def last_words(project):
    with chdir(project.folder):
        plan = project.plan()
        return Run(plan.settings, "", plan).closing_message()


def extracted(project, *options):
    project.output_of("extract", *options, "-o", "out.fasta")
    return [read.name for read in dnaio.open(project.folder / "out.fasta")]


def test_a_table_gives_its_labels_and_scores(study):
    own = open_table(study.table("case_1"))
    rows, _ = own.read()
    assert own.labels == LABELS
    assert [own.labels[at] for at in np.stack(rows["scores"]).argmax(axis=1)] == rows["label"].tolist()
    pd.testing.assert_frame_equal(pd.concat([ids for ids, _ in own.batches(100)], ignore_index=True), rows)
    assert list(open_table(study.table("empty")).read()[0])[-2:] == ["label", "scores"]
    assert open_table(study.results / "cohort/centroids.parquet").labels == []


def test_every_sample_and_label_is_counted(study):
    counts = table(study, "label_counts")
    assert (list(counts.index), list(counts)) == (list(study.counts()), TITLES)
    for sample, own in counts.iterrows():
        labels = open_table(study.table(sample)).read()[0]["label"].tolist()
        assert assigned(study, sample)["label"].tolist() == labels
        assert own.tolist() == list(map(labels.count, LABELS))
    assert (counts["label_sample"].sum(), counts.loc["empty"].sum(), counts.loc["case_1"].sum()) == (
        0,
        0,
        600,
    )
    data = anndata.read_h5ad(study.results / "cohort/cohort.h5ad")
    assert (list(data.uns["labels"]), data.obsm["label_counts"].tolist()) == (
        LABELS,
        counts.to_numpy().tolist(),
    )
    assert data.uns["label_differential"]["label"].iloc[0] == "=1+1"


def test_labels_are_counted_over_a_table_of_several_batches(tmp_path):
    project = Project(tmp_path, clusters=2).add_samples(a=["ATTAC" * 9] * 3000 + ["GGCAC" * 9] * 2000)
    with gc_head(["low", "high"], [0.5]):
        project.run_here(until="compare")
    assert table(project, "label_counts").to_dict("index") == {"a": {"low": 3000, "high": 2000}}


def test_the_planted_label_differs(study):
    changes = table(study, "label_differential")
    assert list(changes) == ["level", "reference", "label", "log2_fold_change", "p", "q"]
    best = changes.loc["group"].iloc[0]
    assert best.tolist()[:3] == ["case", "control", "'=1+1"]
    assert (best["q"] < 0.01, best["log2_fold_change"]) == (True, pytest.approx(3, abs=1))
    assert 'tested labels differs (q < 0.05), most clearly "=1+1", which is' in last_words(study)


def test_labels_are_tested_by_the_design_of_the_clusters(study, tmp_path):
    project = study.copy_to(tmp_path / "copy")
    sheet = pd.read_csv(project.folder / "samples.tsv", sep="\t", dtype=str)
    sheet.assign(plate=sheet["group"]).to_csv(project.folder / "samples.tsv", sep="\t", index=False)
    project.run_here(until="compare", compare="group,batch", adjust="plate")
    assert set(table(project, "label_differential").index) == {"batch"}


def test_extract_gives_the_pairs_of_a_label_also_within_a_cluster(study):
    rows = assigned(study, "case_1").assign(name=open_table(study.table("case_1")).read()[0]["read_id"])

    def pairs(is_chosen):
        return rows["name"][rows["name"].isin(rows["name"][is_chosen])].tolist()

    names = extracted(study, "--label", "=1+1", "--label", "sample", "--sample", "case_1")
    assert names == pairs(rows["label"] == "=1+1")
    assert {name.split(".")[-1] for name in names} == {"invader"}
    mixed = rows.groupby("cluster")["label"].agg(lambda own: own.value_counts().get(LABELS[1], 0) % len(own))
    is_both = (rows["cluster"] == mixed.idxmax()) & (rows["label"] == LABELS[1])
    names = extracted(study, f"--label={LABELS[1]}", "--cluster", mixed.idxmax(), "--sample", "case_1")
    assert names == pairs(is_both) != pairs(rows["cluster"] == mixed.idxmax())

    with pytest.raises(ReadvecError, match=r"there is no label 'a b'; the labels are sample, .*, =1\+1$"):
        extracted(study, "--label", "a b")
    with pytest.raises(ReadvecError, match="with --cluster, --label or both"):
        extracted(study)


def test_labels_outlive_the_tables_and_follow_the_sheet(tmp_path):
    project = Project(tmp_path, clusters=2, keep_embeddings=False)
    with gc_head(["low"], [0.5], "sigmoid"):
        project.add_samples(a=["ATTAC" * 9] * 2 + ["GGCAC" * 9], b=some_reads(5)).run_here(until="compare")
    project.write_sheet(["c", "a.fq.gz"])
    project.run_here(until="compare")
    assert table(project, "label_counts").to_dict("index") == {"c": {"low": 2, "no_label": 1}}
    assert extracted(project, "--label", "no_label") == ["r2"]
    (project.results / "cohort/label_counts.tsv").unlink()
    assert (plan := project.plan()).layout.receipt("cohort") in plan.stale


@pytest.mark.parametrize(
    ("labels", "scoring", "why"), [([], None, "it is not a classifier"), (["x"], "raw", "predicts numbers")]
)
def test_a_model_without_labels_leaves_no_files_of_them(study, tmp_path, labels, scoring, why):
    project = Project(tmp_path, clusters=2).add_samples(a=some_reads(20))
    (project.results / "cohort").mkdir(parents=True)
    for path in study.results.glob("cohort/label_*"):
        shutil.copy(path, project.results / "cohort")
    with gc_head(labels, [], scoring):
        project.run_here()
    assert not list(project.results.glob("cohort/label_*"))
    assert "label" not in assigned(project, "a")
    assert 'id="labels"' not in (project.results / "report.html").read_text()
    with pytest.raises(ReadvecError, match=f"model kmer gives no labels, since .*{why}"):
        extracted(project, "--label", "x")


def test_samples_from_before_labels_are_left_out_and_named_until_they_are_embedded_again(study, tmp_path):
    project = study.copy_to(tmp_path / "copy")

    def forget():
        project.table("case_1").unlink()
        (project.results / "stats/case_1.json").unlink()

    forget()
    project.run_here(until="compare")
    assert table(project, "label_counts").equals(table(study, "label_counts").drop("case_1"))
    assert table(project, "label_differential").loc["group"].iloc[0]["label"] == "'=1+1"
    assert "tests of labels leave out case_1. An earlier release" in last_words(project)
    assert np.isnan(anndata.read_h5ad(project.results / "cohort/cohort.h5ad").obsm["label_counts"][0]).all()
    with pytest.raises(ReadvecError, match=r"no labels for case_1\..* out of embeddings/ and stats/"):
        extracted(project, "--label", "=1+1")
    assert extracted(project, "--label", "=1+1", "--sample", "case_2")

    forget()
    with gc_head(LABELS, EDGES):
        assert project.run_here(until="compare").to_embed == ["case_1"]
    assert table(project, "label_counts").equals(table(study, "label_counts"))


def test_an_earlier_releases_tables_do_not_say_whether_the_model_has_a_head(tmp_path):
    project = Project(shutil.copytree(REPO / "tests/data/format-1/project", tmp_path / "old"))
    assert "labels" not in json.dumps(project.stats("pond"))
    with pytest.raises(ReadvecError, match=r"no labels for .*pond.* If kmer is a classifier"):
        extracted(project, "--label", "x")


def test_a_networks_labels_can_be_asked_for_by_name_and_its_tables_searched(tmp_path):
    model, reads = with_head(NT_V2, tmp_path / "model", labels=["x", "y"]), some_reads(30)
    project = Project(tmp_path, model=str(model), clusters=2, precision="fp32").add_samples(a=reads)
    project.run_here(until="compare")
    (project.results / "cohort/label_differential.tsv").unlink()
    project.run("results/cohort/label_differential.tsv")
    assert table(project, "label_differential").empty
    labels = open_table(project.table("a")).read()[0]["label"].tolist()
    assert table(project, "label_counts").loc["a"].tolist() == [labels.count("x"), labels.count("y")]

    (tmp_path / "q.fa").write_text(f">q\n{min(reads, key=len)}\n")
    project.output_of("search", "q.fa", "--top", 1, "-o", "hits.tsv")
    assert pd.read_csv(tmp_path / "hits.tsv", sep="\t")["read_index"][0] == reads.index(min(reads, key=len))
