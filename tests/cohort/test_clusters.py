"""From a study to its answer: the clusters, their names and their flags."""

import dnaio
import numpy as np
import pandas as pd
import pytest

from helpers import kraken_database, some_reads
from planted import rows_of, simple, table, top_cluster
from project import Project
from readvec import ReadvecError, open_table
from readvec.cohort.centroids import Nearest
from readvec.cohort.clusters import read_clusters
from readvec.cohort.kmeans import find_centres
from readvec.cohort.learning import clusters_for
from readvec.cohort.taxonomy import majority
from readvec.tables import draw


def test_the_cluster_that_differs_is_the_planted_organism(planted):
    best, rows = top_cluster(planted), rows_of(planted)
    assert (best["level"], best["reference"]) == ("case", "control")
    assert (best["q"] < 0.01, best["log2_fold_change"] > 3) == (True, True)
    assert rows.query(f"cluster == '{best['cluster']}'")["species"].eq("invader").mean() > 0.9
    examples = [read.name for read in dnaio.open(planted.results / "sequences/cluster_examples.fasta")]
    assert sum(".invader" in name for name in examples if name.startswith(f"{best['cluster']}.")) >= 9
    community = table(planted, "permanova")
    assert community.index.tolist() == [
        "group",
        "batch",
        "sex",
        "age",
        "id",
        "dose/kg",
        "read_depth",
        "read_length",
    ]
    assert (community["p"]["group"] < 0.05, community["samples"]["group"]) == (True, 10)


def test_assignments_are_the_nearest_centroids_and_add_up_to_the_counts(planted):
    rows, (names, centres) = rows_of(planted), open_table(planted.results / "cohort/centroids.parquet").read()
    own = rows.query("sample == 'case_1'")
    distances = np.linalg.norm(open_table(planted.table("case_1")).vectors()[:, None] - centres, axis=2)
    assert own["cluster"].tolist() == names["cluster"][distances.argmin(axis=1)].tolist()
    assert own["distance"].to_numpy() == pytest.approx(distances.min(axis=1), rel=1e-4)
    counts = table(planted, "cluster_counts")
    assert counts.shape[1] == 32
    assert pd.crosstab(rows["sample"], rows["cluster"]).reindex_like(counts).to_dict() == counts.to_dict()


def test_clusters_of_repeats_and_of_reagents_are_flagged(planted):
    clusters, rows = read_clusters(planted.results / "cohort/clusters.tsv"), rows_of(planted)
    commonest = rows.query("sample != 'blank'").groupby("cluster")["species"].agg(lambda own: own.mode()[0])
    flagged = clusters["flags"][clusters["flags"] != ""]
    assert set(zip(commonest[flagged.index], flagged, strict=True)) >= {
        ("simple", "low_complexity"),
        ("reagent_1", "in_blanks"),
    }
    assert len(flagged) <= 6
    invader = clusters.loc[top_cluster(planted)["cluster"]]
    assert (invader["flags"], invader["gc"] > 0.75, invader["prevalence"] < 1) == ("", True, True)
    assert clusters["reads"].sum() == len(rows)


def test_other_columns_to_test_redo_only_the_tests_and_the_report(planted):
    plan = planted.plan(compare="[Group, age]", adjust="batch")
    assert plan.changes.frozen == [plan.layout.study_description]
    assert plan.stale <= {plan.layout.receipt("compare"), plan.layout.receipt("report")}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"compare": "grup"}, "'compare' names 'grup', which is no metadata column .* did you mean 'group'"),
        ({"adjust": ["batch", 2024]}, "'adjust' is text, but was read as 2024; quote it"),
        ({"subject": "sex,age"}, "must name one column"),
        ({"subject": "sex", "adjust": "sex"}, "take it out of 'adjust'"),
        ({"taxonomy": "nowhere"}, "'taxonomy' is nowhere, which is not a folder"),
    ],
)
def test_wrong_settings_are_refused_before_any_job(planted, config, message):
    with pytest.raises(ReadvecError, match=message):
        planted.plan(**config)


@pytest.mark.parametrize(
    ("rows", "clusters"),
    [([30], 8), ([1500] * 12, 64), ([40_000] * 12, 1024), ([40_000], 256), ([10**8] * 9, 1024)],
)
def test_the_clusters_grow_with_the_data(rows, clusters):
    assert clusters_for(np.array(rows)) == clusters


def test_a_few_deep_samples_give_more_rows_than_their_draws(tmp_path, monkeypatch):
    monkeypatch.setattr(draw, "DRAW_ROWS", 20)
    project = Project(tmp_path, chunk_bases=5000).add_samples(a=some_reads(300))
    project.run_here(until="compare")
    assert open_table(project.results / "cohort/centroids.parquet").provenance["learned_from"]["rows"] == 300


def test_many_centres_are_distinct_and_the_shortcut_finds_the_nearest():
    rng = np.random.default_rng(0)
    vectors = (50 + rng.normal(size=(3000, 64)) * np.linspace(0.1, 1, 64)).astype(np.float32)
    centres = find_centres(vectors.copy(), 256, seed=0)
    distances = np.linalg.norm(vectors[:300, None].astype(float) - centres, axis=2)
    assert len(np.unique(centres, axis=0)) == 256
    assert Nearest(centres)(vectors[:300])[1] == pytest.approx(distances.min(axis=1), rel=1e-5)


@pytest.mark.parametrize(
    ("lineages", "expected"),
    [
        ({"root/B/E/coli": 6, "root/B/E": 3, "unclassified": 1}, ("coli", 0.6)),
        ({"root/B/E/coli": 4, "root/B/E/albertii": 4, "unclassified": 2}, ("E", 0.8)),
        ({"root/B/E/coli": 3, "unclassified": 7}, ("unclassified", 0.7)),
        ({"root/B": 4, "root/Viruses": 3, "unclassified": 3}, ("mixed", None)),
    ],
)
def test_a_cluster_is_named_no_more_narrowly_than_most_of_its_reads(lineages, expected):
    assert majority([tuple(path.split("/")) for path, n in lineages.items() for _ in range(n)]) == expected


def test_kraken2_names_the_clusters_that_it_knows(planted, tmp_path):
    project = planted.copy_to(tmp_path / "copy")
    project.run_here(
        until="compare", taxonomy=kraken_database(tmp_path / "db", "Invader rarus", simple("invader"))
    )
    clusters = read_clusters(project.results / "cohort/clusters.tsv")
    invader = clusters.loc[top_cluster(planted)["cluster"]]
    assert (invader["taxon"], invader["taxon_share"] > 0.9) == ("Invader rarus", True)
    assert clusters["taxon"].eq("unclassified").sum() >= 28
