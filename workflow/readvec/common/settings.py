"""The settings of a run. Their defaults, limits and descriptions live in the schema alone."""

import datetime
import difflib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

from readvec.common.errors import ReadvecError
from readvec.common.kraken import database_id
from readvec.common.paths import BUNDLE

# Snakemake passes paths and wildcards to cluster jobs through a shell, with these left unquoted.
SHELL_ACTIVE = frozenset('$`"\\{}')

# Those that apply to a model on its own, without files of reads.
MODEL_SETTINGS = (
    "revision",
    "base_model",
    "layer",
    "pooling",
    "strand",
    "max_tokens",
    "precision",
    "kernels",
    "output_dtype",
    "device",
)

_WORDS = {"": None, "none": None, "null": None, "true": True, "false": False, "yes": True, "no": False}
# What YAML and `--config` make of text such as 2024_01_15, 010224, 1.10, 2024-01-15 and no.
_GUESSED = (int, float, datetime.date)


@dataclass(frozen=True)
class Settings:
    samples: str
    outdir: str
    model: str
    revision: str | None
    base_model: str | None
    unit: Literal["read", "window", "joined"]
    layer: int
    pooling: Literal["mean", "cls", "max", "last"]
    strand: Literal["forward", "both"]
    max_tokens: int | None
    precision: Literal["auto", "fp32", "bf16", "fp16", "int8"]
    kernels: str
    output_dtype: Literal["float16", "float32"]
    device: Literal["auto", "cuda", "cpu"]
    gpus: int | Literal["auto"]
    max_gpus: int
    nodes: int
    ranks: int | Literal["auto"]
    chunk_bases: int
    max_reads: int | None
    seed: int
    trim: bool
    crop: int | None
    host: str | None
    min_length: int
    max_n_fraction: float
    clusters: int | Literal["auto"]
    centroids: str | None
    taxonomy: str | None
    compare: str | list[str]
    adjust: str | list[str] | None
    subject: str | None
    keep_embeddings: bool
    host_id: str | None  # not a setting, but what lay at `host` when the settings were read

    def ranks_on(self, gpus: int) -> int:
        """For a node with that many."""
        return max(1, gpus) if self.ranks == "auto" else self.ranks

    def shaping_a_table(self) -> dict[str, Any]:
        """The settings that, with the reads and the model, decide what a table holds."""
        vectors = ("unit", "layer", "pooling", "strand", "max_tokens", "precision", "output_dtype")
        rows = ("max_reads", "min_length", "max_n_fraction", *(["seed"] if self.max_reads else []))
        cleaning = {"trim": self.trim, "crop": self.crop, "host": self.host_id or self.host}
        return {name: getattr(self, name) for name in (*vectors, *rows)} | cleaning


@cache
def schema() -> dict[str, dict[str, Any]]:
    """Each setting's JSON schema, by name."""
    import yaml  # slow to import, and most steps never need it

    return yaml.safe_load((BUNDLE / "workflow/schemas/config.schema.yaml").read_bytes())["properties"]


def with_defaults(**chosen: Any) -> Settings:
    """Settings from values that are known to be good."""
    values = {name: rule["default"] for name, rule in schema().items()} | chosen
    return Settings(**values, host_id=database_id(values["host"]))


def parse_settings(given: Mapping[str, Any]) -> Settings:
    """Settings as a user wrote them. All that is wrong with them is reported at once."""
    from jsonschema import Draft202012Validator  # slow to import, and ranks never need it

    problems, chosen = [], {}
    for name, value in given.items():
        if (rule := schema().get(name)) is None:
            close = difflib.get_close_matches(str(name).lower(), schema(), n=1)
            problems.append(f"unknown setting '{name}'" + "".join(f"; did you mean '{c}'?" for c in close))
            continue
        parts = value if isinstance(value, list) else [value]
        if _is_text(rule) and (guessed := [part for part in parts if isinstance(part, _GUESSED)]):
            problems.append(f"setting '{name}' is text, but was read as {guessed[0]}; quote it")
            continue
        valid = [meant for meant in _readings(value) if Draft202012Validator(rule).is_valid(meant)]
        if valid:
            chosen[name] = str(Path(valid[0]).expanduser()) if str(valid[0]).startswith("~") else valid[0]
        else:
            problems.append(f"setting '{name}' is {value!r}, but must be {_expected(rule)}")
    settings = with_defaults(**chosen)
    if problems := problems + _conflicts(settings):
        raise ReadvecError("\n".join(problems))
    return settings


def settings_among(options: Mapping[str, Any]) -> Settings:
    """From a command's options, of which some are settings."""
    return parse_settings({name: value for name, value in options.items() if name in schema()})


def as_typed(config: Mapping[str, Any], files: Iterable[Path], entries: Iterable[str]) -> dict[str, Any]:
    """`config`, with the text that was typed for each text setting that became a number or a date.

    It came from `files` and then from `entries`, the KEY=VALUE of `--config`. Later ones win.
    """
    import yaml

    restored = dict(config)
    guessed = [
        name for name in config if _is_text(schema().get(name, {})) and isinstance(config[name], _GUESSED)
    ]
    if guessed:
        typed: dict[str, Any] = {}
        for file in files:
            typed |= yaml.load(Path(file).read_bytes(), yaml.BaseLoader) or {}
        typed |= dict(entry.partition("=")[::2] for entry in entries)
        for name in guessed:
            # A workflow that uses this one as a module may have given a value that nobody typed.
            with suppress(KeyError, TypeError, ValueError, yaml.YAMLError):
                is_source = (
                    yaml.safe_load(str(typed[name])) == config[name] or float(typed[name]) == config[name]
                )
                if is_source and not isinstance(config[name], bool):
                    restored[name] = typed[name]
    return restored


def _is_text(rule: dict[str, Any]) -> bool:
    return "string" in rule.get("type", ())


def _readings(value: Any) -> list[Any]:
    """What a value may stand for, best first: YAML and `--config` each guess types in their own way."""
    if isinstance(value, bool) or not isinstance(value, str | int | float | Path):
        return [value]
    text = str(value).strip()
    if text.lower() in _WORDS:
        return [None] if _WORDS[text.lower()] is None else [_WORDS[text.lower()], text]
    try:
        number = float(text)
    except ValueError:
        return [text, text.lower()]
    if number != number:  # NaN passes every limit
        return [text]
    return [int(number) if number.is_integer() else number, text]


def _expected(rule: dict[str, Any]) -> str:
    if "enum" in rule:
        return "one of " + ", ".join(rule["enum"])
    if "anyOf" in rule:
        return "auto or " + _expected(rule["anyOf"][1])
    kind = rule["type"] if isinstance(rule["type"], str) else rule["type"][0]
    words = {"integer": "a whole number", "number": "a number", "boolean": "true or false", "string": "text"}
    limits = [f"{word} {rule[key]}" for word, key in (("from", "minimum"), ("to", "maximum")) if key in rule]
    return " ".join([words[kind], *limits, *["or a list of texts"] * ("items" in rule)])


def _conflicts(settings: Settings) -> list[str]:
    problems = []
    if unsafe := SHELL_ACTIVE.intersection(settings.outdir):
        problems.append(f"setting 'outdir' may not hold {' '.join(sorted(unsafe))}")
    if settings.crop and settings.crop < settings.min_length:
        problems.append("setting 'crop' is less than 'min_length', which would drop every read")
    if settings.device == "cuda" and settings.gpus == 0:
        problems.append("setting 'device' is cuda, but 'gpus' is 0")
    if settings.device == "cuda" and settings.model == "kmer":
        problems.append("setting 'device' is cuda, but the kmer model runs on the CPU")
    return problems
