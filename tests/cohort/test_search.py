"""`readvec search`."""

import numpy as np
import pandas as pd
import pytest

from helpers import NT_V2
from mock_study import genome
from planted import rows_of
from project import Project
from readvec import ReadvecError, load_model, open_table
from readvec.cohort.search import pieces_of


def hits_for(project, queries, *options, **config):
    (project.folder / "q.fa").write_text("".join(f">{name}\n{bases}\n" for name, bases in queries.items()))
    project.output_of("search", "q.fa", "-o", "hits.tsv", *options, **config)
    return pd.read_csv(project.folder / "hits.tsv", sep="\t", dtype={"sample": str})


def test_search_is_exact_over_all_samples(planted):
    queries = {"long": genome("species_3")[:900].decode(), "short": genome("species_5")[:150].decode()}
    hits, rows = hits_for(planted, queries, "--top", 7), rows_of(planted)
    vectors = np.concatenate(
        [open_table(planted.table(name)).vectors() for name in planted.counts()], dtype=float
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
def test_bad_queries_are_refused(planted, queries, message):
    with pytest.raises(ReadvecError, match=message):
        hits_for(planted, queries)
