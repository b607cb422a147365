from dataclasses import asdict, fields

import pytest
import yaml

from helpers import REPO
from project import Project
from readvec import ReadvecError
from readvec.common.settings import Settings, as_typed, parse_settings, schema, with_defaults


def test_the_schema_the_class_and_the_config_file_agree():
    assert [field.name for field in fields(Settings)] == [*schema(), "host_id"]
    assert yaml.safe_load((REPO / "config/config.yaml").read_text()) | {"host_id": None} == asdict(
        with_defaults()
    )


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        ("max_reads", "1e6", 1_000_000),
        ("max_reads", 1000.0, 1000),
        ("max_reads", "None", None),
        ("keep_embeddings", "false", False),
        ("keep_embeddings", "no", False),
        ("revision", "0012e45", "0012e45"),
        ("outdir", "no", "no"),
        ("pooling", " CLS ", "cls"),
        ("gpus", "2", 2),
        ("layer", "-2", -2),
    ],
)
def test_values_are_taken_as_meant(name, typed, meant):
    value = getattr(parse_settings({name: typed}), name)
    assert (value, type(value)) == (meant, type(meant))


def test_every_problem_is_named_at_once():
    bad = {"poolng": "cls", "unit": "reads", "gpus": -1, "max_n_fraction": "nan", "seed": 1.5, "layer": True}
    with pytest.raises(ReadvecError) as raised:
        parse_settings(bad | {"outdir": "$(touch x)"})
    lines = str(raised.value).splitlines()
    assert [line.split("'")[1] for line in lines] == [*bad, "outdir"]
    assert "did you mean 'pooling'" in lines[0]
    assert "one of read, window, joined" in lines[1]
    assert "auto or a whole number from 0" in lines[2]


def test_the_seed_shapes_a_table_only_when_subsampling():
    assert with_defaults(seed=1).shaping_a_table() == with_defaults(seed=2, gpus=3).shaping_a_table()
    assert (
        with_defaults(seed=1, max_reads=9).shaping_a_table()
        != with_defaults(seed=2, max_reads=9).shaping_a_table()
    )


@pytest.mark.parametrize("typed", ["2024_01_15", "010224", "20240115", "2024-01-15", "1.10", "0x1F", "12:30"])
def test_text_stays_as_typed(tmp_path, typed):
    files = [tmp_path / "config.yaml", tmp_path / "mine.yaml"]
    files[0].write_text("outdir: 1\nrevision: 1234567\nseed: 1_0\n")
    files[1].write_text(f"outdir: {typed}  # today\n")
    config = yaml.safe_load(files[0].read_text()) | yaml.safe_load(files[1].read_text())
    settings = parse_settings(as_typed(config, files, []))
    assert (settings.outdir, settings.revision, settings.seed) == (typed, "1234567", 10)


@pytest.mark.parametrize(("value", "entries"), [(20240115, []), (7, ["outdir=8"]), (False, ["outdir=False"])])
def test_text_that_cannot_be_had_as_typed_is_refused(value, entries):
    with pytest.raises(ReadvecError, match=r"'outdir' is text.*quote it"):
        parse_settings(as_typed({"outdir": value}, [], entries))


def test_snakemake_does_not_get_to_guess(tmp_path):
    project = Project(tmp_path).add_samples(pond=["ACGT"])
    (tmp_path / "mine.yaml").write_text("samples: 2024_01_15\n")
    (tmp_path / "samples.tsv").rename(tmp_path / "2024_01_15")
    del project.config["samples"]
    assert "010224/cohort" in project.run("-n", "--configfile", tmp_path / "mine.yaml", outdir="010224")
