"""Working out the samples in a folder that a sequencing facility delivered."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from readvec.common.errors import ReadvecError
from readvec.samples.names import FileName, as_processed_pair, is_reads_file, natural_order, parse_file_name
from readvec.samples.sample import Lane, Sample

_BARCODE = re.compile(r"barcode\d+")
_UNASSIGNED = re.compile(r"undetermined|unclassified|.*undecoded", re.IGNORECASE)


@dataclass
class _Findings:
    lanes: dict[str, list[Lane]] = field(default_factory=lambda: defaultdict(list))
    left_out: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def find_samples(folder: Path, are_mates: Callable[[Path, Path], bool]) -> tuple[list[Sample], list[str]]:
    """The samples below `folder`, and what was left out and why. Anything ambiguous is refused."""
    if not folder.is_dir():
        raise ReadvecError(f"{folder} is not a folder")
    folder = Path(os.path.normpath(folder.absolute()))
    found = _Findings()
    groups: dict[tuple[str, str], list[tuple[Path, FileName]]] = defaultdict(list)
    for directory, files in _reads_by_directory(folder):
        if _is_minknow(directory):
            _add_minknow(directory, found)
            continue
        for file, name in _named(files, are_mates).items():
            if _UNASSIGNED.fullmatch(name.sample):
                found.left_out.append(f"{file.name}: reads of no sample")
            elif name.read and name.read.startswith("I"):
                found.left_out.append(f"{file.name}: index reads")
            else:
                groups[name.sample, name.lane].append((file, name))
    for members in groups.values():
        _add_lane(members, are_mates, found)
    _check_consistency(list(groups.values()), found)

    if found.problems:
        listed = "".join(f"\n  {problem}" for problem in found.problems)
        raise ReadvecError(
            f"the reads in {folder} are ambiguous; choose a subfolder or write a sheet:{listed}"
        )
    if not found.lanes:
        raise ReadvecError(f"{folder} holds no FASTQ, FASTA or BAM files of any sample")
    return [Sample(name, tuple(lanes)) for name, lanes in found.lanes.items()], found.left_out


def _reads_by_directory(folder: Path) -> list[tuple[Path, list[Path]]]:
    listing, seen = [], set()
    for top, inner, names in os.walk(folder, followlinks=True):
        is_new = (real := Path(top).resolve()) not in seen
        seen.add(real)
        inner[:] = [name for name in inner if is_new and not name.startswith(".")]
        if is_new and (files := [file for name in names if is_reads_file(file := Path(top, name))]):
            listing.append((Path(top), sorted(files, key=natural_order)))
    return sorted(listing, key=lambda entry: natural_order(entry[0]))


def _named(files: list[Path], are_mates: Callable[[Path, Path], bool]) -> dict[Path, FileName]:
    names = {file: parse_file_name(file) for file in files}
    counts = Counter(name.sample for name in names.values())
    for file in files:
        if counts[names[file].sample] == 1 and (pair := as_processed_pair(file)):
            name, mate = pair
            if mate in names and are_mates(file, mate):
                names[file], names[mate] = name, replace(name, read="R2")
    return names


def _stage(directory: Path) -> Path | None:
    """MinKNOW's fastq_pass, bam_fail and so on, if `directory` is one or lies in one."""
    stages = (
        path
        for path in (directory, directory.parent)
        if re.fullmatch(r"(fastq|bam)_(pass|fail|skip)", path.name)
    )
    return next(stages, None)


def _is_minknow(directory: Path) -> bool:
    return bool(_stage(directory) or _BARCODE.fullmatch(directory.name) or directory.name == "unclassified")


def _add_minknow(directory: Path, found: _Findings) -> None:
    stage = _stage(directory)
    name = directory.parent.name if directory == stage else directory.name
    if stage and not stage.name.endswith("pass"):
        found.left_out.append(f"{directory}: reads that failed the run's quality filter")
    elif stage and stage.name == "bam_pass" and stage.with_name("fastq_pass").is_dir():
        found.left_out.append(f"{directory}: the same reads as in fastq_pass")
    elif _UNASSIGNED.fullmatch(name):
        found.left_out.append(f"{directory}: reads of no sample")
    elif name in found.lanes:
        found.problems.append(f"{directory} and {found.lanes[name][0].fastq_1} may or may not be one sample")
    else:
        found.lanes[name].append(Lane(directory))


def _add_lane(
    members: list[tuple[Path, FileName]], are_mates: Callable[[Path, Path], bool], found: _Findings
) -> None:
    """`members` are the files whose names give the same sample and lane."""
    by_read = {name.read: file for file, name in members}
    name = members[0][1]
    listed = ", ".join(str(file) for file, _ in members)
    if len(by_read) < len(members):
        found.problems.append(f"{listed} may or may not be one sample")
    elif len(members) == 1 and not name.certain:
        found.lanes[name.stem].append(Lane(members[0][0]))
    elif by_read.keys() == {"R1"}:
        found.lanes[name.sample].append(Lane(by_read["R1"]))
    elif by_read.keys() - {None} != {"R1", "R2"}:
        found.problems.append(f"{listed}: these are not one file of reads or a pair of mates")
    elif not name.certain and not are_mates(by_read["R1"], by_read["R2"]):
        found.problems.append(f"{listed} are named like mates, but their first reads are not")
    else:
        found.lanes[name.sample].append(Lane(by_read["R1"], by_read["R2"]))
        if None in by_read:  # SRA keeps the reads that lost their mate in a third file
            found.lanes[name.sample].append(Lane(by_read[None]))


def _check_consistency(groups: list[list[tuple[Path, FileName]]], found: _Findings) -> None:
    if any(len(members) > 1 for members in groups):
        lone = [members[0] for members in groups if len(members) == 1 and not members[0][1].certain]
        found.problems += [
            f"{file} may have lost its mate file" for file, name in lone if name.stem.endswith("_2")
        ]
    numbers: dict[str, set[str]] = defaultdict(set)
    reads: dict[str, set[int]] = defaultdict(set)
    for members in groups:
        if (name := members[0][1]).certain:
            numbers[name.sample] |= {member.number.lstrip("_") for _, member in members}
            reads[name.sample].add(len(members))
    for sample, seen in numbers.items():
        if len(seen) > 1:
            found.problems.append(f"{sample} has several sample numbers: {', '.join(sorted(seen))}")
        elif reads[sample] >= {1, 2}:
            found.problems.append(f"{sample} has an R2 file in some lanes and none in others")
