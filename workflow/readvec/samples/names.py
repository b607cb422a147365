"""What may name a sample, and what a read file's name says."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from readvec.common.settings import SHELL_ACTIVE

READS_SUFFIX = re.compile(r"\.(fastq|fq|fasta|fas|fa|fna|bam)(\.(gz|bgz|bz2|xz|zst))?$", re.IGNORECASE)

# Snakemake splits wildcards at commas, and Slurm expands "%" in the log path that holds the name.
_FORBIDDEN = SHELL_ACTIVE | set("/,%")
# Hidden files, options, comments, and formulas in a spreadsheet.
_FORBIDDEN_FIRST = ".-#'=+@"
_MAX_NAME_BYTES = 200

_ILLUMINA = re.compile(
    r"(?P<sample>.+?)(?P<number>_S\d+)?(?P<lane>_L\d{3})?[_.-](?P<read>[RI][1-4])(?P<part>_\d{3})?"
)
_NUMBERED = re.compile(r"(?P<sample>.+?)(?P<lane>_L\d{3})?[_.](?P<read>[123])")
_DIRECTED = re.compile(r"(?P<sample>.+?)[_.-]?(?P<read>[FR])")
_PROCESSED = [
    re.compile(rf"(?P<start>.+)(?P<mark>{mark})1(?P<rest>P?[_.-].+)") for mark in ("[_.-][Rr]", "[_.]")
]


def name_problem(name: str) -> str | None:
    """Why `name` cannot be a sample's name, if it cannot."""
    if not name:
        return "the sample has no name"
    if found := sorted({c for c in name if c in _FORBIDDEN or unicodedata.category(c) in ("Cc", "Cf")}):
        return f"the name {name!r} holds {' '.join(map(repr, found))}, which a file or job name cannot"
    if name[0] in _FORBIDDEN_FIRST or name.endswith("'"):
        return f"the name {name!r} may not start with any of {_FORBIDDEN_FIRST} or end with '"
    if len(name.encode()) > _MAX_NAME_BYTES:
        return f"the name {name[:20]}... is longer than {_MAX_NAME_BYTES} bytes"
    return None


@dataclass(frozen=True)
class FileName:
    stem: str
    sample: str
    number: str = ""  # Illumina's _S1
    lane: str = ""
    read: str | None = None  # R1, R2, I1 and so on
    certain: bool = False  # "_R2" is a mate; "_2" may as well be a second sample


def parse_file_name(path: Path) -> FileName:
    stem = READS_SUFFIX.sub("", path.name)
    if found := _ILLUMINA.fullmatch(stem):
        lane = (found["lane"] or "") + (found["part"] or "")
        return FileName(stem, found["sample"], found["number"] or "", lane, found["read"], certain=True)
    if found := _NUMBERED.fullmatch(stem):
        return FileName(stem, found["sample"], lane=found["lane"] or "", read="R" + found["read"])
    if found := _DIRECTED.fullmatch(stem):
        return FileName(stem, found["sample"], read="R1" if found["read"] == "F" else "R2")
    return FileName(stem, stem)


def as_processed_pair(path: Path) -> tuple[FileName, Path] | None:
    """If `path` may be a first mate with a tool's suffix, as a_R1_trimmed.fq is: its name, and its mate."""
    for pattern in _PROCESSED:
        if found := pattern.fullmatch(path.name):
            mate = found["start"] + found["mark"] + "2" + found["rest"].replace("_val_1", "_val_2")
            return parse_file_name(Path(found["start"] + "_R1")), path.with_name(mate)
    return None


def is_reads_file(path: Path) -> bool:
    return bool(READS_SUFFIX.search(path.name)) and not path.name.startswith(".")


def natural_order(path: Path) -> list[str]:
    """A sort key that puts reads_2 before reads_10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in path.parts] + [str(path)]


def reads_files_in(folder: Path) -> list[Path]:
    return sorted(filter(is_reads_file, folder.iterdir()), key=natural_order)
