"""The tests between groups: against R, on awkward columns, and on groups that mean nothing."""

import json

import numpy as np
import pandas as pd
import pytest
from benchmarks.false_findings import LABEL_STUDIES, STUDIES, finds_the_label, has_finding
from scipy import stats
from scipy.spatial.distance import pdist, squareform

from helpers import REPO
from mock_study import MockStudy
from readvec.cohort.cohort import bray_curtis
from readvec.cohort.ordination import inner_products, ordination
from readvec.cohort.statistics import permanova as module
from readvec.cohort.statistics.changes import linear_fit, log_counts
from readvec.cohort.statistics.comparison import Comparison
from readvec.cohort.statistics.design import design_for
from readvec.cohort.statistics.differential import differing_clusters
from readvec.cohort.statistics.label_shares import differing_labels
from readvec.cohort.statistics.permanova import dispersion, distances_from_middle, permanova
from readvec.cohort.statistics.terms import term_in

R = json.loads((REPO / "tests/data/vegan/dune.json").read_text())
SITES = pd.DataFrame(R["metadata"])
DUNE = squareform(pdist(R["counts"], "braycurtis"))


def dune_design(term, adjust=(), subject=None, **_):
    def column(name):
        return name and term_in(name, SITES[name], len(SITES))

    return design_for(column(term), list(map(column, adjust)), column(subject), SITES.index)


def assert_same_chance(ours, theirs):
    assert abs(ours - theirs) < 4 * np.sqrt(theirs / 10_000) + 2e-4


@pytest.mark.parametrize("vegan", R["adonis2"], ids=lambda row: "+".join([*row["adjust"], row["term"]]))
def test_permanova_matches_adonis2(vegan, monkeypatch):
    monkeypatch.setattr(module, "PERMUTATIONS", 9999)
    ours = permanova(DUNE, dune_design(**vegan), seed=0)
    assert ours[:3] == pytest.approx((vegan["df"], vegan["r2"], vegan["f"]), rel=1e-6)
    if vegan["adjust"]:  # vegan then permutes the samples, and we what the earlier columns leave of the term
        assert ours.p == pytest.approx(vegan["p"], rel=0.15, abs=0.005)
    else:
        assert_same_chance(ours.p, vegan["p"])


@pytest.mark.parametrize("vegan", R["betadisper"], ids=lambda row: row["term"])
def test_dispersion_matches_betadisper(vegan, monkeypatch):
    monkeypatch.setattr(module, "PERMUTATIONS", 9999)
    design = dune_design(vegan["term"])
    assert distances_from_middle(DUNE, design) == pytest.approx(vegan["distances"], abs=1e-3)
    ours = dispersion(DUNE, design, seed=0)
    assert ours.f == pytest.approx(vegan["f"], rel=1e-2)
    assert_same_chance(ours.p, vegan["p"])


def test_the_ordination_matches_cmdscale():
    places, shares = ordination(pd.DataFrame(DUNE))
    assert np.abs(places.to_numpy()[:, :3]) == pytest.approx(np.abs(R["cmdscale"]), abs=1e-6)
    eigenvalues = np.linalg.eigvalsh(inner_products(DUNE)).clip(min=0)
    assert shares[:3] == pytest.approx(np.square(R["cmdscale"]).sum(axis=0) / eigenvalues.sum())


def test_the_linear_models_match_linda():
    design, linda = dune_design("Management", ["A1"]), R["linda"]
    logs = np.log2(np.array(R["counts"]) + 0.5)
    fit, at = (
        linear_fit(logs - logs.mean(axis=1, keepdims=True), design),
        design.term.levels.index("NM") - 1,
    )
    assert fit.changes_TK[at] - linda["bias"] == pytest.approx(linda["change"], abs=1e-6)
    assert np.sqrt(fit.factors_T[at] * fit.variances_K) == pytest.approx(linda["error"], abs=1e-6)
    assert fit.df == linda["df"]


@pytest.mark.parametrize(
    ("count", "depth"), [(0, 50), (7, 50), (0, 9000), (3, 9000), (900, 1000), (10**5, 10**9)]
)
def test_log_counts_are_those_of_a_thinned_sample_on_average(count, depth):
    thinned = stats.binom(count, min(1, 100 / depth))
    expected = thinned.pmf(np.arange(1000)) @ np.log2(np.arange(1000) + 0.5)
    assert log_counts(np.array([[count]]), np.array([depth]), 100).item() == pytest.approx(expected, abs=1e-6)


def compared(study=None, adjust=(), subject=None, order=slice(None), **columns):
    study = study or MockStudy(effect=3, reads=5000)
    counts = pd.DataFrame(study.counts(), list(study)).add_prefix("cluster_")
    metadata = pd.DataFrame([sample.metadata for sample in study.values()], counts.index)
    metadata = metadata.assign(**{name: cells.split(" ") for name, cells in columns.items()})
    counts, metadata = counts[order], metadata[order]
    distances = pd.DataFrame(bray_curtis(counts.to_numpy()), counts.index, counts.index)
    measured = pd.DataFrame({"read_depth": np.log(counts.sum(axis=1)), "read_length": 150})
    tested = list(columns) or list(metadata)
    community, clusters = Comparison(
        counts, distances, metadata, measured, tested, adjust, subject, 0
    ).tables()
    return community.set_index("term"), clusters


def test_a_real_difference_is_found_in_any_order_of_the_sheet():
    community, clusters = compared()
    assert community["p"].lt(0.01).to_dict() == {name: name == "group" for name in community.index}
    found = clusters[clusters["q"] < 0.05]
    assert set(zip(found["term"], found["level"], found["reference"], strict=True)) == {
        ("group", "case", "control")
    }
    assert "do not differ in read_length" in community["note"]["read_length"]
    pd.testing.assert_frame_equal(compared(order=slice(None, None, -1))[0], community)


@pytest.mark.parametrize(
    ("cells", "samples", "note"),
    [
        ("a a a a NA  b b b b unknown b", 9, "left out, since they have no x: case_5, case_6, control_5"),
        ("a a a a a a b b b b b c", 11, "a group of one cannot be compared: c"),
        ("a a a a a a a a a a a b", None, "not tested: a group of one cannot be compared: b"),
        ("a b c d e f g h i j k k", None, "not tested: most of its values occur only once"),
        ("01 02 03 04 05 06 07 08 09 010 011 012", None, "not tested: most of its values occur only once"),
        ("1 2 3 4 5 6 7 8 9 10 11 12", None, "not tested: most of its values occur only once"),
        (" " * 11, None, "not tested: the samples do not differ in x"),
        ("a a a a a A b b b b b b", None, "not tested: x has a, A, which differ only in capitals"),
        ("21 34 45 56 67 78 >90 23 35 47 59 61", None, "not tested: x mixes numbers with text, such as >90"),
        ("a a a    b b b   ", 6, "p cannot fall below 0.05"),
    ],
)
def test_an_awkward_column_gets_an_explanation(cells, samples, note):
    community, clusters = compared(x=cells)
    row = community.loc["x"]
    assert note in row["note"]
    if samples:
        assert (row["samples"], row["p"] > 0) == (samples, True)
    else:
        assert (np.isnan(row["p"]), len(clusters)) == (True, 0)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1 1 2 2 3 3 4 4", ["1", "2", "3", "4"]),
        ("0 1 1.0 0", ["0", "1"]),
        ("14 7 0 14 7 0 14 7 0", ["0", "7", "14"]),
        ("day10 day2 day10 day2", ["day2", "day10"]),
        ("IBD Healthy CD", ["Healthy", "CD", "IBD"]),
        ("23 35 35 61", [23, 35, 35, 61]),
        ("6,5 7 7,25 -1e1", [6.5, 7, 7.25, -10]),
    ],
)
def test_groups_and_numbers_are_told_apart(cells, expected):
    term = term_in("x", pd.Series(cells.split()), individuals=99)
    assert (term.values.tolist() if term.is_number else term.levels) == expected


def test_numbers_in_a_column_of_ids_are_no_amounts():
    cells = pd.Series(["1001", "1007", "2310"])
    assert [term_in(name, cells, 3).is_number for name in ("tube_id", "PatientID", "lipid")] == [
        False,
        False,
        True,
    ]


def test_adjusting_takes_out_what_a_batch_explains():
    """`group` is the real cause here, and x follows it in all but two samples."""
    x = "a a a a a b b b b b b a"
    study = MockStudy(effect=30, reads=5000)
    assert compared(study, x=x)[0]["p"]["x"] < 0.05 < compared(study, adjust=["group"], x=x)[0]["p"]["x"]


def test_what_cannot_be_told_apart_is_named():
    study, plates = MockStudy(reads=2000, depth_variation=0.1), "p p p q q q r r r s s s"
    for sample in study.where(group="case"):
        sample.reads *= 10
    community, _ = compared(
        study, plate=plates, group=" ".join(own.metadata["group"] for own in study.values())
    )
    assert community["confounded_with"]["group"] == "plate;read_depth"
    row = compared(study, adjust=["plate"], plate=plates, x="a a a a a a b b b b b b")[0].loc["x"]
    assert (row["note"], np.isnan(row["p"])) == ("not tested: it cannot be told apart from plate", True)


def test_visits_of_one_subject_count_once():
    """Four people who differ from each other, with three visits each, are no evidence about their groups."""
    study = MockStudy(effect=1, reads=20_000, variation=0.02)
    for at, sample in enumerate(study.values()):
        sample.add(f"own_{at // 3}", 0.3)
    columns = {"x": "a a a a a a b b b b b b", "patient": "p p p q q q r r r s s s"}
    naive, aware = (compared(study, subject=subject, **columns) for subject in (None, "patient"))
    assert naive[0]["p"]["x"] < 0.01
    assert "samples share a patient, but count as independent" in naive[0]["note"]["x"]
    assert (aware[0]["p"]["x"] > 0.3, aware[1]["q"].min() > 0.05) == (True, True)


def test_a_change_within_subjects_shows_through_their_differences():
    study = MockStudy(effect=1, reads=40_000, variation=0.02)
    for at, sample in enumerate(study.values()):
        sample.add(f"own_{at // 2}", 0.3)
        sample.add("after", 0.05 * (at % 2))
    columns = {"visit": " ".join(["pre post"] * 6), "patient": "p p q q r r s s t t u u"}
    naive, aware = (compared(study, subject=subject, **columns) for subject in (None, "patient"))
    assert naive[0]["p"]["visit"] > 0.5 > 0.05 > aware[0]["p"]["visit"]
    best = aware[1].iloc[0]
    assert (best["level"], best["q"] < 0.01, best["log2_fold_change"] > 0) == ("post", True, True)


def test_a_wider_group_shows_in_the_dispersion():
    study = MockStudy(effect=1, reads=20_000, variation=0.02)
    for at, sample in enumerate(study.where(group="case")):
        sample.add(f"own_{at}", 0.3)
    assert compared(study)[0]["dispersion_p"]["group"] < 0.01


def test_one_bloom_does_not_make_all_other_clusters_fall():
    rng = np.random.default_rng(0)
    shares = rng.lognormal(0, 0.1, (12, 100))
    shares[:6, :20] *= 8
    counts = pd.DataFrame(rng.multinomial(50_000, shares / shares.sum(axis=1, keepdims=True)))
    group = term_in("group", pd.Series(["case"] * 6 + ["control"] * 6), 12)
    found = differing_clusters(counts, design_for(group, [], None, counts.index)).query("q < 0.01")
    assert sorted(found["cluster"]) == list(range(20))
    assert found["log2_fold_change"].mean() == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize("name", ["6 against 6", "one group ten times as deep", "12 subjects, 3 visits each"])
def test_groups_that_mean_nothing_seldom_give_a_finding(name):
    assert sum(has_finding(STUDIES[name], seed) for seed in range(20)) <= 2


def two_labels(shares, depths=10**8):
    """The first half of the samples are cases."""
    own = np.round(np.multiply(shares, depths)).astype(int)
    counts = pd.DataFrame({"other": depths - own, "virus": own})
    group = term_in("group", pd.Series(np.repeat(["case", "control"], len(own) // 2)), len(own))
    return differing_labels(counts, design_for(group, [], None, counts.index)).set_index("label")


def test_two_labels_get_a_t_test_of_their_log_odds_and_the_change_of_their_shares():
    odds = np.array([[2, 4, 8], [1 / 8, 1 / 4, 1 / 2]]) / 2
    found, expected = two_labels((odds / (1 + odds)).ravel()), stats.ttest_ind(*np.log(odds)).pvalue
    assert found.index.tolist() == ["virus", "other"]
    assert found[["p", "q"]].to_numpy() == pytest.approx(np.full((2, 2), expected), rel=1e-4)
    assert (2 ** found["log2_fold_change"]).tolist() == pytest.approx([(2 / 3) / (1 / 9), (1 / 3) / (8 / 9)])


def test_depth_is_not_passed_off_as_a_change_in_a_label():
    assert two_labels([0] * 12).empty
    assert two_labels([1] * 12).empty
    # A few samples of each group have it, and the cases are a hundred times as deep.
    found = two_labels([0.05, 0, 0, 0, 0] * 20, np.repeat([400_000, 4000], 50))
    assert found["p"].min() > 0.9


@pytest.mark.parametrize("name", ["2 labels, half each", "2 labels, one at 0.1%", "15 labels, one at 98.6%"])
def test_labels_are_found_where_they_differ_and_seldom_elsewhere(name):
    assert sum(has_finding(LABEL_STUDIES[name], seed) for seed in range(20)) <= 3
    assert sum(finds_the_label(LABEL_STUDIES[name], seed) for seed in range(10)) >= 6
