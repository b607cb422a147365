"""Which of a sheet's columns is which, by the names in the schema."""

import re
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

import yaml

from readvec.common.paths import BUNDLE

MISSING = {
    *("", "na", "n/a", "#n/a", "nan", "null", "unknown", "?", "."),
    *("missing", "not applicable", "not collected", "not provided"),  # as the sequence archives have them
}
NAMES_INDIVIDUALS = re.compile(
    r"(host.?)?(subject|patient|participant|individual|donor|person|mouse|animal)(.?(id|no|number))?", re.I
)


def header_key(text: str) -> str:
    return re.sub(r"[\W_]", "", text).lower()


@cache
def schema() -> dict[str, Any]:
    return yaml.safe_load((BUNDLE / "workflow/schemas/samples.schema.yaml").read_bytes())


@cache
def titles_of(column: str) -> list[str]:
    """As keys, the best first."""
    return [header_key(title) for title in (column, *schema()["properties"][column]["aliases"])]


@cache
def positions(header: tuple[str, ...]) -> dict[str, int]:
    """Of those of our columns that the sheet has."""
    keys = [header_key(cell) for cell in header]
    found = {}
    for column, rule in schema()["properties"].items():
        # Elsewhere, "direction" may well be metadata.
        is_meant = "only_with" not in rule or any(header_key(title) in keys for title in rule["only_with"])
        if is_meant and (key := next((key for key in titles_of(column) if key in keys), None)):
            found[column] = keys.index(key)
    return found


def is_header(cells: list[str]) -> bool:
    found = positions(tuple(cells)) if len(cells) > 1 else {}
    return "sample" in found and any(column in found for column in ("fastq_1", "long_reads", "fasta", "bam"))


@cache
def is_listed(title: str, section: str) -> bool:
    """In the schema's `lane_columns` or `archive_columns`."""
    return any(fnmatchcase(header_key(title), name.replace("_", "")) for name in schema()[section])


def describes_a_lane(title: str) -> bool:
    return is_listed(title, "lane_columns") or is_listed(title, "archive_columns")


def same_title(title: str) -> str:
    """Letter case and spaces do not tell two columns apart, but the sign in CD4+ and CD4- does."""
    return " ".join(title.casefold().split())
