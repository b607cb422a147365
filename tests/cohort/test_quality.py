"""qc.tsv and its flags, on the mock study."""

import json
import re
from contextlib import chdir
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from helpers import REPO, write_fastq
from mock_study import MockSample, MockStudy, troubled
from project import Project
from readvec import ReadvecError, open_table
from readvec.cohort import depth
from readvec.cohort.cohort import bray_curtis
from readvec.cohort.depth import are_compared, rarefied_distances
from readvec.cohort.flags import FLAGS
from readvec.cohort.quality import outliers
from readvec.cohort.swaps import possible_swaps
from readvec.cohort.tsv import read_distances
from readvec.planning.blanks import blanks_among
from readvec.planning.run import Run
from readvec.samples.sample import Sample


def analysed(study, folder, **config):
    study.write(folder)
    project = Project(folder, clusters=24, **config)
    project.run_here(until="compare")
    return project


def explained(distances, groups):
    """PERMANOVA's R²."""
    squares, groups = distances.to_numpy() ** 2, np.array(groups)
    within = sum(squares[groups == one][:, groups == one].sum() / sum(groups == one) for one in set(groups))
    return 1 - within / (squares.sum() / len(groups))


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    study = troubled(per_group=8, reads=1000)
    study["case_3"].reads = 0
    study["case_4"].dimers = 0.4
    study["case_5"].length, study["case_5"].read_through = 100, 0
    study["case_6"].species = {"soil": 1}
    study["control_2"].species = study["blank"].species | {"species_3": 0.3}
    study["control_3"].repeats = 0.3
    study["again"] = replace(study["control_4"])
    return analysed(study, tmp_path_factory.mktemp("faulty"))


def test_each_planted_fault_is_flagged_and_nothing_else(faulty):
    assert faulty.flags() == {
        "empty": ["case_3"],
        "shallow": ["case_2"],
        "many_dropped": ["case_4"],
        "other_length": ["case_5"],
        "outlier": ["case_6", "control_2"],
        "like_blank": ["control_2"],
        "possible_swap": ["case_1", "control_1"],
        "duplicate": ["control_4", "again"],
    }
    assert faulty.quality()["notes"]["case_1"] == "sits among group = control"


def test_the_measures_are_what_was_planted(faulty):
    table, distances = faulty.quality(), read_distances(faulty.results / "cohort/distances.tsv")
    assert table["adapter_share"][["case_7", "case_8"]].tolist() == pytest.approx([0.15, 0], abs=0.03)
    assert table["poly_g_share"]["case_7"] > 0.05 > table["poly_g_share"]["case_8"]
    assert table["repeat_share"][["control_3", "control_5"]].tolist() == pytest.approx([0.2, 0], abs=0.06)
    assert table["dropped_share"]["case_4"] == pytest.approx(0.4, abs=0.05)
    assert table["dropped_for"]["case_4"].startswith("adapter_dimer=")
    assert table["read_length"][["case_5", "case_7"]].tolist() == [100, 150]
    assert table["nearest_sample"][["again", "control_2", "case_3"]].tolist() == ["control_4", "blank", ""]
    assert table["nearest_sample"]["case_7"] == distances["case_7"].drop("case_7").idxmin()


def test_blanks_and_failed_samples_keep_their_counts_but_shape_nothing(faulty):
    left_out = ["case_2", "case_3", "blank"]
    assert [sum(faulty.counts()[name]) for name in left_out] == [40, 0, 300]
    assert faulty.quality().query("compared == 'no'").index.tolist() == left_out
    compared = read_distances(faulty.results / "cohort/rarefied_distances.tsv").index.tolist()
    assert compared == [name for name in faulty.counts() if name not in left_out]
    learned_from = open_table(faulty.results / "cohort/centroids.parquet").provenance["learned_from"]
    assert learned_from["rows"] == faulty.quality()["reads"][compared].sum()


def test_the_terminal_and_multiqc_name_the_flagged_samples(faulty):
    faulty.run_here()
    content = json.loads((faulty.results / "cohort/readvec_mqc.json").read_text())
    assert set(content["headers"]) == set(faulty.quality())
    assert content["data"]["control_2"]["flags"] == "outlier;like_blank"

    def closing(**config):
        with chdir(faulty.folder):
            plan = faulty.plan(**config)
            return Run(plan.settings, "", plan).closing_message()

    last = dict(re.findall(r"  (\w+) \(.*\): (.*)", "\n".join(closing().splitlines()[-9:-1])))
    assert last == {flag: ", ".join(names) for flag, names in faulty.flags().items()}
    assert "case_1" not in closing(clusters=5)  # as if that run had stopped short of the cohort


def test_trimming_keeps_a_batch_from_passing_for_biology(tmp_path):
    study = MockStudy(per_group=4, reads=1500, effect=2)
    for sample in study.where(batch="B"):
        sample.read_through, sample.poly_g = 0.15, 0.05
    shares = {}
    for trim in (True, False):
        distances = read_distances(
            analysed(study, tmp_path / str(trim), trim=trim).results / "cohort/distances.tsv"
        )
        for column in ("batch", "group"):
            shares[trim, column] = explained(
                distances, [sample.metadata[column] for sample in study.values()]
            )
    assert shares[False, "batch"] > shares[False, "group"]
    assert shares[True, "batch"] < shares[True, "group"] / 2


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=[pytest.mark.slow, pytest.mark.release]) for seed in (2, 3))]
)
def test_a_clean_study_raises_no_flag(tmp_path, seed):
    study = MockStudy(seed, per_group=5, reads=500, paired=seed % 2)
    study.add_blank()
    assert analysed(study, tmp_path).flags() == {}


def by_distance(study):
    distances = pd.DataFrame(rarefied_distances(study.counts(), 0), list(study), list(study))
    metadata = pd.DataFrame([sample.metadata for sample in study.values()], list(study))
    return list(outliers(distances)), list(possible_swaps(distances, metadata))


@pytest.mark.parametrize("design", [{}, {"effect": 1}, {"effect": 3}, {"reads": 40_000, "per_group": 10}])
def test_over_many_seeds_a_clean_study_has_no_outlier_and_no_swap(monkeypatch, design):
    monkeypatch.setattr(depth, "_MOST_DRAWS", 10)
    assert [seed for seed in range(50) if by_distance(MockStudy(seed, **design)) != ([], [])] == []


def test_over_many_seeds_an_outlier_and_a_swap_are_found(monkeypatch):
    monkeypatch.setattr(depth, "_MOST_DRAWS", 10)
    for seed in range(25):
        study = MockStudy(seed, per_group=8)
        study.swap("case_1", "control_1")
        assert by_distance(study) == ([], ["case_1", "control_1"])
        study["case_2"].add("soil", 0.8)
        assert by_distance(study)[0] == ["case_2"]


def test_a_column_that_nearly_follows_the_groups_is_no_swap():
    study = MockStudy()
    for name, sample in study.items():
        sample.metadata["sex"] = "f" if name.startswith("case") != name.endswith("1") else "m"
    assert by_distance(study)[1] == []
    for sample in study.values():
        del sample.metadata["group"]
    assert by_distance(study)[1] == ["case_1", "control_1"]


def test_depth_does_not_pass_for_distance():
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.full(256, 5))
    counts = np.array([rng.multinomial(reads, shares) for reads in [4000] + [40_000] * 5])

    def shallow_over_deep(distances):
        return distances[0, 1:].mean() / distances[1, 2:].mean()

    assert shallow_over_deep(bray_curtis(counts)) > 2
    even = rarefied_distances(counts, 0)
    assert shallow_over_deep(even) == pytest.approx(1, abs=0.07)
    np.testing.assert_allclose(rarefied_distances(counts[::-1], 0)[::-1, ::-1], even)
    assert rarefied_distances(np.array([[10**9, 2 * 10**9], [300, 0]]), 0)[0, 1] == pytest.approx(
        2 / 3, abs=0.02
    )


@pytest.mark.parametrize(
    ("rows", "compared"),
    [
        ([1500, 1500, 150, 40, 0], [1, 1, 1, 0, 0]),
        ([2e7, 2e7, 2e7, 2e5, 5e4], [1, 1, 1, 1, 0]),
        ([40, 40, 40, 5000], [0, 0, 0, 1]),
        ([30, 40], [1, 1]),
        ([0], [0]),
    ],
)
def test_which_depths_are_compared(rows, compared):
    assert are_compared(np.array(rows), np.zeros(len(rows), bool)).tolist() == compared


def test_duplicates_go_by_the_reads_and_amplicon_replicates_are_none(tmp_path):
    def reads(seed):
        return MockSample({"any": 1}, 1000, seed).sequenced()[1][0]

    def amplicons(seed):
        return np.random.default_rng(seed).choice(reads("variants")[:30], 1000).tolist()

    samples = {
        "a": reads("a"),
        "a_part": reads("a")[::3],
        "b": reads("b"),
        "b_mixed": reads("b")[:500] + reads(""),
    }
    samples |= {"c": reads("c"), "pcr_1": amplicons(1), "pcr_2": amplicons(2), "pcr_3": amplicons(2)[::-1]}
    project = Project(tmp_path, clusters=4).add_samples(**samples)
    project.run_here(until="compare")
    assert project.flags()["duplicate"] == ["a", "a_part", "b", "b_mixed", "pcr_2", "pcr_3"]


def test_reused_centroids_that_fit_badly_are_flagged(tmp_path):
    earlier = analysed(MockStudy(1, per_group=2, reads=1000), tmp_path / "earlier")
    later = MockStudy(2, per_group=2, reads=1000)
    later["case_1"].species = {"alien": 1}
    project = analysed(later, tmp_path / "later", centroids=earlier.results / "cohort/centroids.parquet")
    assert project.flags() == {"unlike_centroids": ["case_1"]}


def test_marking_a_blank_later_embeds_nothing_and_a_run_of_blanks_works(tmp_path):
    project = Project(tmp_path, clusters=2)
    for name in ("007", "NA"):
        write_fastq(tmp_path / f"{name}.fq", MockSample({name: 1}, 50, name).sequenced()[1][0])
    for marks, learned_from in ((("", ""), 2), (("", "TRUE"), 1), (("x", "TRUE"), 2)):
        rows = ([name, f"{name}.fq", mark] for name, mark in zip(("007", "NA"), marks, strict=True))
        project.write_sheet(*rows, header=("sample", "fastq_1", "Negative control"))
        assert bool(project.run_here().to_embed) != any(marks)
        assert project.quality()["compared"].to_dict() == {
            "007": "no" if marks[0] else "yes",
            "NA": "no" if marks[1] else "yes",
        }
        centroids = open_table(project.results / "cohort/centroids.parquet")
        assert centroids.provenance["learned_from"]["samples"] == learned_from


def marked(title="negative_control", **cells):
    return blanks_among([Sample(name, (), {title: cell}) for name, cell in cells.items()])


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        ("Yes", ""),
        ("TRUE", "FALSE"),
        ("1.0", "0.0"),
        ("X", "-"),
        ("WAHR", "FALSCH"),
        ("NTC", "NA"),
        ("blank", "sample"),
    ],
)
def test_blanks_as_users_mark_them(yes, no):
    assert marked(a=no, b=yes) == marked("Neg. Control", a=no, b=yes) == ["b"]
    assert marked("control", a=no, b=yes) == marked(a=no, b=no) == []


@pytest.mark.parametrize(
    "cells", [{"a": "maybe"}, {"a": "negative"}, {"a": "-", "b": ""}, {"a": "blank", "blank": ""}, {"a": "2"}]
)
def test_an_unclear_mark_is_refused(cells):
    with pytest.raises(ReadvecError, match=f"must be yes for a blank.* but is '{cells['a']}' for a$"):
        marked(**cells)


def test_the_manual_gives_each_flag_and_column(faulty):
    manual = (REPO / "docs/quality.md").read_text()
    assert [name for name in (*FLAGS, *faulty.quality()) if f"`{name}`" not in manual] == []
