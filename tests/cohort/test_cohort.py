"""The cohort's steps, called as the rules call them."""

import json
import unicodedata

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from Bio import SeqIO

from helpers import NT_V2, some_reads
from project import Project
from readvec import ReadvecError, load_model, open_table
from readvec.cohort import centroids, learning
from readvec.cohort.centroids import check_centroids
from readvec.cohort.ordination import ordination
from readvec.common.settings import with_defaults
from readvec.models.fetch import fetch_model
from readvec.models.provenance import table_id, vector_provenance

HOSTILE = "</script><img src=x onerror=alert(1)>"


def analyse(folder, samples, sheet=None, **chosen):
    project = Project(folder, outdir=str(folder / "results")).add_samples(**samples)
    if sheet:
        project.write_sheet(*sheet[1:], header=sheet[0])
    return project.run_here(**chosen).layout


def read_tsv(path):
    return pd.read_csv(path, sep="\t", index_col=0, dtype={0: str}, keep_default_na=False)


@pytest.fixture(scope="module")
def layout(tmp_path_factory):
    at_rich = [read.replace("G", "A") for read in some_reads(200, 2)]
    samples = {"007": some_reads(5000, 1), "a<B>é": at_rich, "blank": [], "NA": some_reads(90, 3)}
    sheet = [
        ("sample", "fastq_1", "reads", HOSTILE),
        *((name, f"{name}.fq.gz", "01", HOSTILE + name) for name in samples),
    ]
    return analyse(tmp_path_factory.mktemp("cohort"), samples, sheet, clusters=5, chunk_bases=70_000)


def test_sample_embeddings_are_true_means_with_metadata(layout):
    rows = pq.read_table(layout.sample_embeddings).to_pylist()
    assert [(row["sample"], row["reads"], row["sheet_reads"]) for row in rows[:3]] == [
        ("007", 5000, "01"),
        ("a<B>é", 200, "01"),
        ("blank", 0, "01"),
    ]
    assert np.isnan(rows[2]["embedding"]).tolist() == [True] * 136  # a null is unreadable in R and pyarrow 21
    vectors = open_table(layout.sample_embeddings).vectors()
    assert (vectors.dtype, np.isnan(vectors[2]).all()) == (np.float32, True)
    for at in (0, 1, 3):
        np.testing.assert_allclose(
            vectors[at], open_table(layout.table(rows[at]["sample"])).vectors().mean(0, np.float64), rtol=1e-6
        )


def test_counts_are_of_the_nearest_centroid_and_distances_are_bray_curtis(layout):
    centres, counts = open_table(layout.centroids).vectors(), read_tsv(layout.cluster_counts)
    assert list(counts.index) == ["007", "a<B>é", "blank", "NA"]
    for name in counts.index:
        vectors = open_table(layout.table(name)).vectors().astype(np.float64)
        nearest = np.linalg.norm(vectors[:, None] - centres, axis=2).argmin(axis=1)
        assert counts.loc[name].tolist() == np.bincount(nearest, minlength=5).tolist()
    distances, shares = read_tsv(layout.distances), counts.div(counts.sum(axis=1), axis=0)
    assert distances.loc["007", "NA"] == pytest.approx((shares.loc["007"] - shares.loc["NA"]).abs().sum() / 2)
    assert distances["blank"].tolist() == [1, 1, 0, 1]
    assert layout.distances.read_text().startswith("\t007\t")


def test_examples_are_reads_of_their_cluster(layout):
    records = list(SeqIO.parse(layout.cluster_examples, "fasta"))
    nearest, _ = centroids.Centroids(layout.centroids).assign(
        load_model("kmer").embed(str(record.seq) for record in records)
    )
    assert [record.id for record in records] == [
        f"cluster_{cluster}.{at % 10 + 1}" for at, cluster in enumerate(nearest)
    ]
    assert len(records) == 50


def test_the_draw_is_balanced_and_seeded(layout, tmp_path, monkeypatch):
    monkeypatch.setattr(learning, "_LEARNING_ROWS", 160)
    tables = {name: open_table(layout.table(name)) for name in ("007", "NA")}
    sources = [
        learning.Source(layout.draw(name), table.path, table_id(table.provenance), len(table))
        for name, table in tables.items()
    ]
    assert [len(source.vectors(80)) for source in sources] == [80, 80]
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        learning.learn_centroids(sources, tmp_path / name, 5, seed)
    assert open_table(tmp_path / "a").provenance["learned_from"]["rows"] == 160
    a, b, c = (open_table(tmp_path / name).vectors() for name in "abc")
    assert np.array_equal(a, b)
    assert not np.array_equal(a, c)


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"unit": "window"}, "unit is read against window"),
        ({"model": str(NT_V2)}, "model is kmer against .*nt-v2"),
    ],
)
def test_centroids_of_other_vectors_are_refused(layout, chosen, message):
    settings = with_defaults(**{"model": "kmer"} | chosen)
    with pytest.raises(ReadvecError, match=message):
        check_centroids(layout.centroids, vector_provenance(fetch_model(settings), settings))


def test_centroids_of_another_version_of_the_vectors_are_refused(layout):
    with pytest.raises(ReadvecError, match="vector_version is 1 against 2"):
        check_centroids(layout.centroids, open_table(layout.table("NA")).provenance | {"vector_version": 2})


def test_a_table_is_not_centroids(layout):
    with pytest.raises(ReadvecError, match="holds no centroids"):
        check_centroids(layout.table("NA"), None)


def test_a_later_run_shares_the_columns(layout, tmp_path):
    later = analyse(tmp_path, {"again": some_reads(90, 3)}, centroids=str(layout.centroids))
    assert (
        read_tsv(later.cluster_counts).loc["again"].tolist()
        == read_tsv(layout.cluster_counts).loc["NA"].tolist()
    )


@pytest.mark.parametrize(
    ("samples", "clusters"),
    [({"a": []}, 0), ({"a": ["ACGTT"]}, 1), ({"a": ["AAAAA", "CCCCC"] * 9, "b": ["AAAAA"]}, 2)],
)
def test_fewer_distinct_reads_than_clusters(tmp_path, samples, clusters):
    layout = analyse(tmp_path, samples)
    counts = read_tsv(layout.cluster_counts)
    assert (counts.shape[1], counts.sum(axis=1).tolist()) == (clusters, list(map(len, samples.values())))
    assert f"{clusters} cluster{'s' * (clusters != 1)} of similar reads" in layout.report.read_text()


def test_the_ordination_keeps_distances():
    points = np.array([[0, 0], [3, 0], [0, 4], [1, 1]])
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    found = ordination(pd.DataFrame(distances))[0].to_numpy()
    np.testing.assert_allclose(np.linalg.norm(found[:, None] - found, axis=2), distances, atol=1e-9)


def test_multiqc_content(layout):
    content = json.loads(layout.multiqc.read_text(), parse_constant=pytest.fail)
    assert (content["plot_type"], content["data"]["007"]["reads"]) == ("table", 5000)
    # MultiQC's page would run a name that holds markup.
    assert not set("<>&'\"") & set(
        "".join([*content["data"], *(row.get("nearest_sample", "") for row in content["data"].values())])
    )
    assert [unicodedata.normalize("NFKC", name) for name in content["data"]] == [
        "007",
        "a<B>é",
        "blank",
        "NA",
    ]
