from dataclasses import asdict, fields

import pytest
import yaml

from helpers import REPO
from readvec import ReadvecError
from readvec.common.settings import Settings, parse_settings, schema, with_defaults


def test_the_schema_the_class_and_the_config_file_agree():
    assert [field.name for field in fields(Settings)] == list(schema())
    assert yaml.safe_load((REPO / "config/config.yaml").read_text()) == asdict(with_defaults())


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        ("max_reads", "1e6", 1_000_000),
        ("max_reads", 1000.0, 1000),
        ("max_reads", "None", None),
        ("keep_embeddings", "false", False),
        ("keep_embeddings", "no", False),
        ("revision", 1234567, "1234567"),
        ("outdir", 2027, "2027"),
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
