"""The sentences of "What did we find?", from tables that are written by hand."""

import json

import pandas as pd
import pytest

from readvec.cohort.findings import Findings, Tables
from readvec.cohort.statistics import comparison
from readvec.cohort.statistics.changes import no_changes
from readvec.cohort.tsv import write_tsv

CLEAN = {"compared": "yes", "negative_control": "no", "flags": ""}


@pytest.fixture
def findings(tmp_path):
    def of(tests, changes=(), samples=None, adjust=(), labels=None):
        samples = samples or {name: {} for name in "abc"}
        columns = dict.fromkeys(tests.keys() - {"read_depth"}, "")
        (tmp_path / "study").write_text(json.dumps({"metadata": {"a": columns}, "adjust": list(adjust)}))
        rows = [{"term": term, "r2": 0.13} | test for term, test in tests.items()]
        tables = {
            "quality": pd.DataFrame([{"sample": name} | CLEAN | own for name, own in samples.items()]),
            "permanova": pd.DataFrame(rows, columns=comparison.COLUMNS),
            "differential": pd.DataFrame(changes, columns=no_changes("cluster").columns),
            "clusters": pd.DataFrame(
                {"cluster": ["c0", "c1"], "flags": ["", "in_blanks"], "taxon": ["E. coli", ""]}
            ),
        }
        if labels:
            tables["label_differential"] = pd.DataFrame(labels, columns=no_changes("label").columns)
        for name, table in tables.items():
            write_tsv(table.set_index(table.columns[0]), tmp_path / name)
        return Findings(tmp_path / "study", Tables(*(tmp_path / name for name in Tables._fields)))

    return of


def test_a_difference_and_none(findings):
    changes = [("batch", "B", "A", "c0", -3, 1e-4, 2e-4), ("batch", "B", "A", "c1", 1, 0.5, 0.5)]
    tests = {"sex": {"p": 0.4}, "batch": {"p": 0.011}, "age": {"p": 0.05}}
    assert list(findings(tests, changes).lines()) == [
        "The samples differ by batch. It explains 13% of the variation between them (R² = 0.13, p = 0.011). "
        "1 of 2 tested clusters differs (q < 0.05), most clearly c0 (E. coli), "
        "which is 8.0 times as common in A as in B.",
        "There is no evidence of a difference by sex (p = 0.4) or age (p = 0.05). "
        "One may still exist that is too small for this study to show.",
    ]


@pytest.mark.parametrize(
    ("term", "test", "caveat"),
    [
        ("group", {"confounded_with": "batch;lane"}, "hard to tell apart from that of batch and lane."),
        ("group", {"dispersion_p": 0.01}, "(dispersion p = 0.01), which may be part of this difference."),
        ("group", {"note": "left out: x"}, "Left out: x."),
        ("group", {"p": 0.04}, "With 2 columns tested, a p of this size can come up by chance."),
        ("group", {"p": 0.1, "note": "too few"}, "For group: too few."),
        ("read_depth", {}, "the difference may come from the lab."),
    ],
)
def test_each_caveat_stands_alone(findings, term, test, caveat):
    (found,) = findings({term: {"p": 0.001} | test, "sex": {"p": 0.5}}).about(term).caveats
    assert found.endswith(caveat)


def test_a_cluster_can_differ_where_the_samples_do_not(findings):
    changes = [("=age", "per standard deviation", "", "c1", 5, 1e-9, 1e-8)]
    headline, details, caveats = findings({"=age": {"p": 0.3}}, changes, adjust=["batch"]).about("=age")
    assert headline == "Some clusters differ by =age, after allowing for batch."
    assert details.endswith("c1, which is 32 times as common for each standard deviation more of =age.")
    assert "may be a contaminant" in caveats[0]


def test_labels_that_differ_are_named(findings):
    changes = {"none": -0.003, "=a b": 0.002, "c": 1, "d": 2}
    labels = [
        ("x", "B", "A", name, change, 0.01, 0.6 if name == "d" else 0.02) for name, change in changes.items()
    ]
    headline, details, _ = findings({"x": {"p": 0.3}}, labels=labels).about("x")
    assert headline == "Some labels differ by x."
    assert details.endswith(
        '3 of 4 tested labels differ (q < 0.05), most clearly "none", '
        'which is 1.002 times as common in A as in B. The others are "=a b", "c".'
    )


def test_what_holds_for_several_columns_is_said_once(findings):
    untested = {"note": "not tested: it only numbers the samples"}
    tests = {
        "a": {"p": 0.001, "note": "x; y; z"},
        "b": {"p": 0.9, "note": "y; z"},
        "c": untested,
        "d": untested,
    }
    _, caveat, _, general, *reason = findings(tests).lines()
    assert (caveat, general) == ("  X.", "For every test: y; z.")
    assert reason == ["Not tested: c, d.", "  For c and d: it only numbers the samples."]


def test_dozens_of_columns_that_cannot_be_tested_take_one_line(findings):
    (line,) = findings({f"c{number}": {"note": f"not tested: {number}"} for number in range(30)}).lines()
    assert line.endswith("c11 and 18 more. permanova.tsv gives the reasons.")


def test_the_samples_that_the_findings_rest_on(findings):
    samples = {
        "a": {},
        "b": {"flags": "outlier"},
        "c": {"compared": "no", "flags": "shallow"},
        "d": {"compared": "no", "negative_control": "yes"},
    }
    assert findings({}, samples=samples).of_the_samples() == (
        "2 of 4 samples can be compared.",
        "Left out as blanks: d. Left out for too few reads: c. "
        "The results include 1 flagged sample, which you should check.",
        ["c: far fewer reads than the others (shallow).", "b: far from every other sample (outlier)."],
    )


def test_no_headline_credits_a_group_with_what_the_lab_may_have_done(findings):
    tests = {
        "group": {"p": 0.001, "confounded_with": "batch;read_depth"},
        "batch": {"p": 0.5},
        "read_depth": {"p": 0.5},
    }
    assert (
        findings(tests).about("group").headline
        == "The samples differ by group, but the cause may be read_depth."
    )
