"""From a study to its answer: the clusters, the exports, and the way back to the reads."""

import gzip
import shutil

import anndata
import biom
import dnaio
import numpy as np
import pandas as pd
import pytest

from commands import command
from helpers import NT_V2, kraken_database, some_reads
from mock_study import MockStudy, genome
from project import Project
from readvec import ReadvecError, load_model, open_table
from readvec.cohort.centroids import Nearest
from readvec.cohort.clusters import read_clusters
from readvec.cohort.kmeans import find_centres
from readvec.cohort.learning import clusters_for
from readvec.cohort.search import pieces_of
from readvec.cohort.taxonomy import majority
from readvec.cohort.tsv import write_tsv
from readvec.tables import draw


def simple(name):
    return b"AC" * 500 if name == "simple" else genome(name, 0.85 if name == "invader" else None)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Only the cases have the invader. One sample has a name that looks like a number, and one is a blank."""
    study = MockStudy(per_group=5, reads=500, effect=1, depth_variation=0, paired=True, read_through=0.1)
    for sample in study.values():
        sample.add("simple", 0.02)
        sample.add("reagent_1", 0.04)
        sample.metadata |= {"id": "=1+1", "dose/kg": "NA"}
    for sample in study.where(group="case"):
        sample.add("invader", 0.08)
    study["007"] = study.pop("control_5")
    study.add_blank().species = {"reagent_1": 1}
    study.write(folder := tmp_path_factory.mktemp("study"), simple)
    Project(folder).run_here(until="compare")
    return Project(folder)


def table(project, name):
    return pd.read_csv(project.results / f"cohort/{name}.tsv", sep="\t", index_col=0, dtype={0: str})


def rows_of(project):
    """Every row of every sample, with its cluster and its species."""

    def own(name):
        ids = open_table(project.table(name)).read()[0]
        assigned = pd.read_parquet(project.results / f"assignments/{name}.parquet")
        assert assigned[["read_index", "mate"]].equals(ids[["read_index", "mate"]])
        return ids.join(assigned[["cluster", "distance"]]).assign(sample=name)

    rows = pd.concat(map(own, project.counts()), ignore_index=True)
    return rows.assign(species=rows["read_id"].str.split(".").str[-1])


def top_cluster(project):
    return table(project, "differential").loc["group"].iloc[0]


def records(*paths):
    return [(read.name, read.sequence, read.qualities) for path in paths for read in dnaio.open(path)]


def test_the_cluster_that_differs_is_the_planted_organism(study):
    best, rows = top_cluster(study), rows_of(study)
    assert (best["level"], best["reference"]) == ("case", "control")
    assert (best["q"] < 0.01, best["log2_fold_change"] > 3) == (True, True)
    assert rows.query(f"cluster == '{best['cluster']}'")["species"].eq("invader").mean() > 0.9
    examples = [read.name for read in dnaio.open(study.results / "sequences/cluster_examples.fasta")]
    assert sum(".invader" in name for name in examples if name.startswith(f"{best['cluster']}.")) >= 9
    community = table(study, "permanova")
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


def test_assignments_are_the_nearest_centroids_and_add_up_to_the_counts(study):
    rows, (names, centres) = rows_of(study), open_table(study.results / "cohort/centroids.parquet").read()
    own = rows.query("sample == 'case_1'")
    distances = np.linalg.norm(open_table(study.table("case_1")).vectors()[:, None] - centres, axis=2)
    assert own["cluster"].tolist() == names["cluster"][distances.argmin(axis=1)].tolist()
    assert own["distance"].to_numpy() == pytest.approx(distances.min(axis=1), rel=1e-4)
    counts = table(study, "cluster_counts")
    assert counts.shape[1] == 32
    assert pd.crosstab(rows["sample"], rows["cluster"]).reindex_like(counts).to_dict() == counts.to_dict()


def test_clusters_of_repeats_and_of_reagents_are_flagged(study):
    clusters, rows = read_clusters(study.results / "cohort/clusters.tsv"), rows_of(study)
    commonest = rows.query("sample != 'blank'").groupby("cluster")["species"].agg(lambda own: own.mode()[0])
    flagged = clusters["flags"][clusters["flags"] != ""]
    assert set(zip(commonest[flagged.index], flagged, strict=True)) >= {
        ("simple", "low_complexity"),
        ("reagent_1", "in_blanks"),
    }
    assert len(flagged) <= 6
    invader = clusters.loc[top_cluster(study)["cluster"]]
    assert (invader["flags"], invader["gc"] > 0.75, invader["prevalence"] < 1) == ("", True, True)
    assert clusters["reads"].sum() == len(rows)


def test_biom_and_anndata_load_the_counts_with_their_annotations(study):
    counts, groups = table(study, "cluster_counts"), table(study, "metadata")["group"].fillna("")
    loaded = biom.load_table(study.results / "cohort/cluster_counts.biom")
    assert loaded.to_dataframe(dense=True).T.to_dict() == counts.to_dict()
    assert [own["group"] for own in loaded.metadata()] == groups.tolist()
    assert loaded.metadata("007")["dose/kg"] == "NA"
    assert loaded.metadata("cluster_0", "observation")["reads"] == counts["cluster_0"].sum()

    data = anndata.read_h5ad(study.results / "cohort/cohort.h5ad")
    assert data.to_df().to_dict() == counts.to_dict()
    assert (data.obs["group"].tolist(), data.obs["compared"]["blank"]) == (groups.tolist(), "no")
    assert data[:-1].obsm["X_pcoa"] == pytest.approx(table(study, "ordination").to_numpy(), abs=1e-6)
    assert data.uns["differential"]["cluster"].iloc[0] == table(study, "differential")["cluster"].iloc[0]


def test_the_metadata_suits_qiime_and_spreadsheets(study, tmp_path):
    header, first = (study.results / "cohort/metadata.tsv").read_text().splitlines()[:2]
    cells = dict(zip(header.split("\t"), first.split("\t"), strict=True))
    assert (cells["sample-id"], cells["sheet_id"], cells["dose/kg"]) == ("case_1", "'=1+1", "")
    texts = ["+", "-/-", "-1.5e-3", "a=b", "-cmd|x", "+SUM(A1)", "@x"]
    write_tsv(pd.DataFrame({"=title": texts}), tmp_path / "t.tsv")
    written = [line.split("\t")[1] for line in (tmp_path / "t.tsv").read_text().splitlines()]
    assert written == ["'=title", *texts[:4], *(f"'{text}" for text in texts[4:])]


def test_other_columns_to_test_redo_only_the_tests_and_the_report(study):
    plan = study.plan(compare="[Group, age]", adjust="batch")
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
def test_wrong_settings_are_refused_before_any_job(study, config, message):
    with pytest.raises(ReadvecError, match=message):
        study.plan(**config)


def test_extract_gives_whole_untrimmed_pairs_after_the_tables_are_gone(study, tmp_path):
    project, cluster = study.copy_to(tmp_path / "copy"), top_cluster(study)["cluster"]
    chosen = rows_of(study).query(f"cluster in ['{cluster}', 'cluster_0'] and sample in ['case_2', 'case_1']")
    shutil.rmtree(project.results / "embeddings")
    (project.folder / "case_3_R1.fastq.gz").unlink()
    asked = (
        "extract",
        "--cluster",
        cluster,
        "--cluster",
        "cluster_0",
        "--sample",
        "case_1",
        "--sample",
        "case_2",
    )
    command(project, *asked, "-o", "a.fq.gz", "--mates", "b.fq.gz")
    command(project, *asked, "-o", "both.fasta")
    originals = [records(*sorted(project.folder.glob(f"case_[12]_R{mate}*"))) for mate in (1, 2)]
    expected = [[read for read in own if read[0] in set(chosen["read_id"])] for own in originals]
    assert [records(project.folder / name) for name in ("a.fq.gz", "b.fq.gz")] == expected
    assert records(project.folder / "both.fasta") == [
        (*read[:2], None) for pair in zip(*expected, strict=True) for read in pair
    ]
    assert chosen["length"].min() < 150


@pytest.fixture
def lanes(tmp_path):
    """One sample of an interleaved lane, and a lane of single reads that only the slow parser can read."""
    reads = some_reads(60)
    (tmp_path / "mixed.fq").write_text(
        "".join(f"@p{at // 2} {at}\n{r}\n+\n{'I' * len(r)}\n" for at, r in enumerate(reads[:40]))
    )
    (tmp_path / "single.fq").write_text(
        "".join(f"@s{at} é\n{r.lower()}\n+\n{'5' * len(r)}\n\n" for at, r in enumerate(reads[40:]))
    )
    project = Project(tmp_path, clusters=2)
    project.write_sheet(
        ["a", "mixed.fq", "yes"], ["a", "single.fq", ""], header=["sample", "fastq_1", "interleaved"]
    )
    project.run_here(until="compare")
    return project


def test_extract_follows_lanes_and_keeps_single_reads_apart(lanes):
    command(lanes, "extract", "--cluster", "cluster_1", "-o", "x.fastq", "--mates", "y.fastq")
    wanted = set(rows_of(lanes).query("cluster == 'cluster_1'")["read_id"])
    pairs = [read for read in records(lanes.folder / "mixed.fq") if read[0].split()[0] in wanted]
    assert (records(lanes.folder / "x.fastq"), records(lanes.folder / "y.fastq")) == (pairs[::2], pairs[1::2])
    singles = (lanes.folder / "single.fq").read_text().split("\n\n")[:-1]
    assert (
        (lanes.folder / "x.unpaired.fastq").read_text()
        == "".join(f"{read}\n" for read in singles if read[1:].split()[0] in wanted)
        != ""
    )


def test_extract_refuses_and_writes_nothing(lanes):
    def refuses(message, output="out.fq", cluster="cluster_0"):
        with pytest.raises(ReadvecError, match=message):
            command(lanes, "extract", "--cluster", cluster, "-o", output)
        assert not [*lanes.folder.glob("out*"), *lanes.folder.glob(".*")]

    refuses("there is no cluster_2; the clusters are cluster_0, cluster_1", cluster="cluster_2")
    refuses("must end in .fastq or .fasta", output="out.txt")
    refuses("mixed.fq is an input", output="mixed.fq")
    sheet = (lanes.folder / "samples.tsv").read_text()
    (lanes.folder / "samples.tsv").write_text(sheet.replace("yes", ""))
    refuses("the sheet gives sample a other files than were embedded")
    (lanes.folder / "samples.tsv").write_text(sheet)
    single = lanes.folder / "single.fq"
    single.write_text(single.read_text()[:-3] + "6\n\n")
    refuses("single.fq is not the file that sample a was embedded from")
    single.unlink()
    refuses("single.fq is needed for sample a, but is not there")


def test_assignments_follow_a_renamed_sample_without_its_table(tmp_path):
    project = Project(tmp_path, clusters=2, keep_embeddings=False).add_samples(a=some_reads(30))
    project.run_here(until="compare")
    project.write_sheet(["b", "a.fq.gz"])
    project.run_here(until="compare")
    command(project, "extract", "--cluster", "cluster_0", "cluster_1", "-o", "all.fq")
    assert (tmp_path / "all.fq").read_bytes() == gzip.decompress((tmp_path / "a.fq.gz").read_bytes())
    with pytest.raises(ReadvecError, match="a search needs the tables, and those of b are gone"):
        command(project, "search", "all.fq", "-o", "hits.tsv")


def hits_for(project, queries, *options, **config):
    (project.folder / "q.fa").write_text("".join(f">{name}\n{bases}\n" for name, bases in queries.items()))
    command(project, "search", "q.fa", "-o", "hits.tsv", *options, **config)
    return pd.read_csv(project.folder / "hits.tsv", sep="\t", dtype={"sample": str})


def test_search_is_exact_over_all_samples(study):
    queries = {"long": genome("species_3")[:900].decode(), "short": genome("species_5")[:150].decode()}
    hits, rows = hits_for(study, queries, "--top", 7), rows_of(study)
    vectors = np.concatenate(
        [open_table(study.table(name)).vectors() for name in study.counts()], dtype=float
    )
    for name, bases in queries.items():
        pieces = load_model("kmer").embed(pieces_of(bases, 150, 4))
        distances = np.min([np.linalg.norm(vectors - piece, axis=1) for piece in pieces], axis=0)
        nearest, found = np.argsort(distances, kind="stable")[:7], hits[hits["query"] == name]
        keys = ["sample", "read_index", "read_id", "mate"]
        assert found[keys].to_numpy().tolist() == rows.loc[nearest, keys].to_numpy().tolist()
        assert found["distance"].to_numpy() == pytest.approx(distances[nearest], rel=1e-5)


def test_copies_of_a_read_are_all_hits_and_a_read_of_many_windows_is_one(tmp_path):
    query, other = (genome(name)[:150].decode() for name in ("species_1", "species_2"))
    project = Project(tmp_path).add_samples(a=[other, query] * 9, b=[query])
    project.run_here(until="merge")
    hits = hits_for(project, {"q": query}, "--top", 11)
    assert (hits["distance"] == 0).tolist() == [True] * 10 + [False]
    assert hits["read_index"].tolist() == [*range(1, 18, 2), 0, 0]

    windows = {"model": str(NT_V2), "unit": "window", "max_tokens": 26, "outdir": "windows"}
    project.add_samples(b=[query * 3]).run_here(until="merge", **windows)
    assert hits_for(project, {"q": query}, "--top", 99, **windows)["sample"].tolist().count("b") == 1


def test_a_long_query_finds_its_read_on_either_strand_with_a_network(tmp_path):
    query = genome("species_1")[:1000].decode()
    other_strand = query[::-1].translate(str.maketrans("ACGT", "TGCA"))
    reads = [
        query[38:188],
        other_strand[:150],
        *(genome("species_2")[at : at + 150].decode() for at in range(0, 6000, 150)),
    ]
    project = Project(tmp_path, model=str(NT_V2), clusters=2).add_samples(a=reads)
    project.run_here(until="merge")
    assert set(hits_for(project, {"q": query}, "--top", 2)["read_index"]) == {0, 1}
    with pytest.raises(
        ReadvecError, match="the settings are not those of results: pooling is cls against mean"
    ):
        hits_for(project, {"q": query}, pooling="cls")


@pytest.mark.parametrize(
    ("queries", "message"),
    [
        ({"n": "N" * 200}, "too few known bases"),
        ({"a 1": "ACGTA", "a 2": "ACGTT"}, "two queries called a"),
        ({"genome": "ACGT" * 300_000}, "more than 100,000 pieces"),
        ({}, "holds no sequences"),
    ],
)
def test_bad_queries_are_refused(study, queries, message):
    with pytest.raises(ReadvecError, match=message):
        hits_for(study, queries)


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


def test_kraken2_names_the_clusters_that_it_knows(study, tmp_path):
    project = study.copy_to(tmp_path / "copy")
    project.run_here(
        until="compare", taxonomy=kraken_database(tmp_path / "db", "Invader rarus", simple("invader"))
    )
    clusters = read_clusters(project.results / "cohort/clusters.tsv")
    invader = clusters.loc[top_cluster(study)["cluster"]]
    assert (invader["taxon"], invader["taxon_share"] > 0.9) == ("Invader rarus", True)
    assert clusters["taxon"].eq("unclassified").sum() >= 28
