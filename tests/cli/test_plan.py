"""`readvec plan`, and the catalogue of shapes behind it."""

import re
import sys

import pytest

from helpers import NT_V2, REPO, call, some_reads
from project import Project, output_of
from readvec import ReadvecError
from readvec.cli import plan
from readvec.cli.main import _count
from readvec.common.settings import with_defaults
from readvec.planning.catalogue import CATALOGUE
from readvec.planning.cost import Cost
from readvec.planning.estimate import estimate
from readvec.reads.bases import random_sequences

STUDY = "--samples", "96", "--reads", "40M"


def rows_of(output):
    """By their first cell."""
    return {name: cells for name, *cells in (re.split(r"  +", line) for line in output.splitlines())}


def planned(folder, *arguments):
    return output_of("plan", *arguments, cwd=folder)


def test_a_study_is_planned_without_data_weights_or_torch(tmp_path):
    program = (
        "import sys; from readvec.cli.main import main; main(); "
        "assert not {'torch', 'huggingface_hub'} & set(sys.modules)"
    )
    output = call(sys.executable, "-c", program, "plan", *STUDY, cwd=tmp_path)
    rows = rows_of(output)
    assert rows["all samples"] == [
        "7,680,000,000",
        "7,680,000,000",
        "384",
        "56.2 h",
        "7.3 TB",
        "8.1 TB",
        "7.4 TB",
    ]
    assert rows["10000000"] == ["1,920,000,000", "14.0 h", "2.0 TB", "1.8 TB", "75.0%"]
    assert "non-commercial" in output
    assert "is an estimate" in output
    assert not list(tmp_path.iterdir())


def test_tables_that_are_not_kept_count_at_the_peak_unless_there_are_centroids(tmp_path):
    lean = *STUDY, "--config", "keep_embeddings=false"
    assert rows_of(output := planned(tmp_path, *lean))["all samples"][-2:] == ["8.1 TB", "39.5 GB"]
    peak, kept = rows_of(planned(tmp_path, *lean, "centroids=pilot.parquet"))["all samples"][-2:]
    assert (peak, kept) == ("2.9 TB", "39.5 GB")
    assert f"the peak would be {peak}" in output


@pytest.mark.parametrize(
    ("arguments", "reads", "gpu_time"),
    [
        ("--single-end", "3,840,000,000", "28.1 h"),
        ("--gpu-tflops 200 --config max_reads=4000000", "768,000,000", "2.8 h"),
        ("--read-length 300 --config crop=150", "7,680,000,000", "56.2 h"),
        ("--read-length 50 --config min_length=60", "0", "0 s"),
    ],
)
def test_options_and_settings_count(tmp_path, arguments, reads, gpu_time):
    assert rows_of(planned(tmp_path, *STUDY, *arguments.split()))["all samples"][1:4:2] == [reads, gpu_time]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--samples 96", "needs both --samples and --reads"),
        ("", "To plan before the reads exist"),
        ("--samples 1 --reads 1 --config model=zhihan1996/DNABERT2", "did you mean zhihan1996/DNABERT-"),
        ("--samples 1 --reads 1 --config layer=13", "its hidden states are 0 to 12"),
    ],
)
def test_what_cannot_be_planned_is_refused(tmp_path, arguments, message):
    with pytest.raises(ReadvecError, match=message):
        planned(tmp_path, *arguments.split())


def test_numbers_as_people_write_them(tmp_path, capsys):
    assert set(map(_count, ["4100000", "4.1M", "4.1 m", "4100k", "4,100,000", "4.1e6"])) == {4_100_000}
    for text in ("0", "1.5", "4,1M", "nan", "40Gb"):
        with pytest.raises(SystemExit):
            planned(tmp_path, "--samples", "1", "--reads", text)
        assert f"--reads: '{text}' is not a" in capsys.readouterr().err


def test_a_sheet_is_planned_where_the_weights_are_out_of_reach(tmp_path, monkeypatch):
    def offline(*_, **__):
        raise ReadvecError("cannot download the model")

    monkeypatch.setattr(plan, "fetch_model", offline)
    Project(tmp_path).add_samples(**{"001": some_reads(20), "1e3": some_reads(10)})
    output = planned(tmp_path, "--config", "samples=samples.tsv")
    assert [rows_of(output)[name][0] for name in ("001", "1e3", "all samples")] == ["20", "10", "30"]
    assert "cannot download the model" in output
    assert "time here" not in output


def test_the_peak_disk_for_kmer_is_near_what_a_run_takes(tmp_path):
    project = Project(tmp_path).add_samples(s=random_sequences([150] * 20_000))
    run = project.run_here(until="embed")

    def megabytes():
        return sum(path.stat().st_size for path in project.results.rglob("*.parquet")) / 1e6

    intermediates = megabytes()
    project.run_here(until="merge")
    cost = Cost(estimate(run.samples["s"], run.settings).amount, run.settings, CATALOGUE["kmer"])
    assert 1 <= cost.peak / (intermediates + megabytes()) < 1.3  # real reads have longer names than these


def test_the_catalogue_is_the_manuals_table():
    table = re.search(
        r"^\| model \| context.*\n.*\n((?:\|.*\n)+)", (REPO / "docs/models.md").read_text(), re.M
    )
    context, owner, checked = "", "", 0
    for line in table[1].splitlines():
        names, stated, width, gflop, *_, licence = map(str.strip, line.strip("|").split("|"))
        context = context if stated == "the same" else stated
        for name in re.findall(r"`([^`]*[/…][^`]*)`", names):
            owner = name.partition("/")[0] if "/" in name else owner
            (model,) = (own for key, own in CATALOGUE.items() if re.fullmatch(pattern(name, owner), key))
            tokens, bases = numbers(context)[:2]
            assert (model.width, model.context) == (*numbers(width), tokens), name
            assert model.window_bases == pytest.approx(bases, rel=0.1 if "about" in context else 0.001), name
            assert model.flops(with_defaults(), 1, 150) / 1e9 == pytest.approx(*numbers(gflop), rel=0.1), name
            assert licence == "the same" or bool(model.licence_notice) == ("non-commercial" in licence), name
            checked += 1
    assert checked >= 14


def pattern(name, owner):
    return f"{owner}/.*{re.escape(name[1:])}" if name.startswith("…") else re.escape(name)


def numbers(cell):
    return [float(text.replace(",", "")) for text in re.findall(r"\d[\d,.]*", cell)]


def test_plan_counts_and_writes_nothing(tmp_path):
    project = Project(tmp_path).add_samples(a=some_reads(1200), blank=[])
    settings = ["samples=samples.tsv", f"model={NT_V2}", "max_reads=1000"]
    output = planned(tmp_path, "--config", *settings)
    assert re.search(r"a +1,200 +1,000 +1 .*\nblank +0 +0 +0 .*\nall samples +1,200 +1,000 ", output)
    assert "scaled up from a short run just now" in output
    assert not project.results.exists()
