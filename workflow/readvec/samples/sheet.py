"""Reading a sample sheet. Every cell is text, and all of a sheet's problems are reported at once."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from readvec.common.errors import ReadvecError
from readvec.common.files import is_readable
from readvec.common.paths import BUNDLE
from readvec.samples.cells import Row, rows_from_header
from readvec.samples.names import READS_SUFFIX, name_problem, parse_file_name, reads_files_in
from readvec.samples.sample import Lane, Sample

_YES, _NO = ("yes", "y", "true", "1"), ("", "no", "n", "false", "0")


@dataclass(frozen=True)
class _Entry:
    """A row, with its columns told apart."""

    row: int
    sample: str
    lane: Lane | None
    metadata: dict[str, str]


class Sheet:
    """Its `samples`, in the order of their first rows, can be relied on once `check` has passed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        rows = rows_from_header(path, _is_header)
        if not rows:
            raise ReadvecError(_why_no_header(path))
        if len(rows) == 1:
            raise ReadvecError(f"{path} lists no samples below its header")
        self._problems = list(_header_problems(rows[0]))
        self._entries = [_entry(path.absolute().parent, rows[0][1], row, self._problems) for row in rows[1:]]
        self._problems += _name_problems(self._entries)

        by_sample = defaultdict(list)
        for entry in self._entries:
            by_sample[entry.sample].append(entry)
        self.samples = [
            Sample(
                name,
                tuple(lane for entry in own if entry.lane for lane in unfold(entry.lane)),
                _merged_metadata(own, self._problems),
            )
            for name, own in by_sample.items()
        ]

    def check(self, may_be_gone: Collection[str] = ()) -> None:
        """`may_be_gone` names the samples whose files are no longer needed."""
        problems = self._problems + list(_file_problems(self._entries, may_be_gone))
        if problems:
            listed = "".join(f"\n  row {row}: {problem}" for row, problem in sorted(set(problems)))
            raise ReadvecError(f"the sample sheet {self._path} has problems:{listed}")


def read_sheet(path: Path) -> list[Sample]:
    sheet = Sheet(path)
    sheet.check()
    return sheet.samples


def unfold(lane: Lane) -> list[Lane]:
    """A folder stands for its read files, if it has any."""
    is_folder = os.access(lane.fastq_1, os.R_OK) and lane.fastq_1.is_dir()
    files = reads_files_in(lane.fastq_1) if is_folder else []
    return [Lane(file, interleaved=lane.interleaved) for file in files] or [lane]


def header_key(text: str) -> str:
    return re.sub(r"[\W_]", "", text).lower()


@cache
def _schema() -> dict[str, Any]:
    return yaml.safe_load((BUNDLE / "workflow/schemas/samples.schema.yaml").read_bytes())


@cache
def _columns(header: tuple[str, ...]) -> dict[str, list[int]]:
    """Where each of our columns is: its best name's position, then those of its fallbacks."""
    keys = [header_key(cell) for cell in header]

    def positions(names: list[str]) -> list[int]:
        return [keys.index(key) for key in map(header_key, names) if key in keys]

    return {
        name: positions([name, *rule["aliases"]])[:1] + positions(rule.get("fallbacks", []))
        for name, rule in _schema()["properties"].items()
    }


def _is_header(cells: list[str]) -> bool:
    return len(cells) > 1 and all(_columns(tuple(cells))[name] for name in _schema()["required"])


def _why_no_header(path: Path) -> str:
    if rows_from_header(path, lambda cells: bool(cells) and cells[0] in ("[Data]", "[BCLConvert_Data]")):
        return (
            f"{path} is an Illumina sample sheet, which names no files. "
            f"Make a sheet from it with: readvec init DIR --reads FOLDER --sample-sheet {path}"
        )
    first = rows_from_header(path, lambda cells: any(cell.strip() for cell in cells))
    found = f"its first row is {' '.join(first[0][1])[:200]!r}" if first else "it is empty"
    return (
        f"{path} has no header with the columns sample and fastq_1, "
        f"separated by tabs, commas or semicolons; {found}"
    )


def _header_problems(header: Row) -> Iterator[tuple[int, str]]:
    row, cells = header
    counts = Counter(header_key(cell) for cell in cells)
    for cell in cells:
        if header_key(cell) and counts[header_key(cell)] > 1:
            yield row, f"the column '{cell}' appears more than once"


def _entry(folder: Path, header: list[str], numbered: Row, problems: list[tuple[int, str]]) -> _Entry:
    row, cells = numbered
    columns = _columns(tuple(header))
    cells = cells + [""] * (len(header) - len(cells))
    ours = {name: next((cells[at] for at in where if cells[at]), "") for name, where in columns.items()}
    taken = {at for where in columns.values() for at in where}

    metadata = {}
    for at, cell in enumerate(cells):
        title = header[at] if at < len(header) else ""
        if at in taken:
            continue
        if READS_SUFFIX.search(cell):  # as metadata, a misspelt fastq_2 would lose every second mate
            problems.append(
                (row, f"column '{title or at + 1}' holds a read file, but is not fastq_1 or fastq_2")
            )
        elif title:
            metadata[title] = cell
        elif cell and at > 0:  # R and pandas write row numbers under an empty first header
            problems.append((row, f"{cell!r} stands in column {at + 1}, which has no header"))

    # Names that look alike are alike: pasted text brings no-break spaces, and macOS splits accents off.
    ours["sample"] = unicodedata.normalize("NFC", ours["sample"]).replace("\xa0", " ")
    interleaved = ours["interleaved"].lower()
    if interleaved not in _YES + _NO:
        problems.append((row, f"interleaved is {ours['interleaved']!r}, but must be yes or no"))
    if not ours["fastq_1"]:
        problems.append((row, "fastq_1 is empty"))
        return _Entry(row, ours["sample"], None, metadata)
    first, second = (folder / os.path.expanduser(ours[name]) for name in ("fastq_1", "fastq_2"))  # noqa: PTH111
    return _Entry(
        row, ours["sample"], Lane(first, second if ours["fastq_2"] else None, interleaved in _YES), metadata
    )


def _name_problems(entries: list[_Entry]) -> Iterator[tuple[int, str]]:
    first: dict[str, _Entry] = {}
    for entry in entries:
        other = first.setdefault(entry.sample.casefold(), entry)  # one file on macOS and Windows
        if problem := name_problem(entry.sample):
            yield entry.row, problem
        elif other.sample != entry.sample:
            yield entry.row, f"'{entry.sample}' differs only in case from '{other.sample}' in row {other.row}"


def _file_problems(entries: list[_Entry], may_be_gone: Collection[str]) -> Iterator[tuple[int, str]]:
    listed: dict[tuple[int, int], str] = {}
    for entry in entries:
        if entry.lane and (
            entry.sample not in may_be_gone or all(map(is_readable, unfold(entry.lane)[0].files))
        ):
            for problem in lane_problems(entry.lane, listed, f"in row {entry.row}"):
                yield entry.row, problem


def lane_problems(lane: Lane, listed: dict[tuple[int, int], str], place: str) -> Iterator[str]:
    """`listed` gathers the `place` of every file seen, by its identity on disk."""
    if lane.interleaved and lane.fastq_2:
        yield "interleaved reads have no second file"
    if problem := _pairing_problem(lane):
        yield problem
        if lane.fastq_1.is_dir():
            return
    for file in (file for part in unfold(lane) for file in part.files):
        try:
            status = file.stat()
        except OSError as error:
            yield (
                f"{file} does not exist"
                if isinstance(error, FileNotFoundError)
                else f"{file}: {error.strerror}"
            )
            continue
        if not is_readable(file):
            yield f"{file} is not a file that can be read"
        elif (identity := (status.st_dev, status.st_ino)) in listed:
            yield f"{file} is listed twice, first {listed[identity]}"
        else:
            listed[identity] = place


def _pairing_problem(lane: Lane) -> str | None:
    if lane.fastq_1.is_dir():
        return _folder_problem(lane)
    if lane.fastq_2 is None:
        return None
    first, second = parse_file_name(lane.fastq_1), parse_file_name(lane.fastq_2)
    if (first.read, second.read) == ("R2", "R1"):
        return f"the mates are swapped: {lane.fastq_1.name} is fastq_1 and {lane.fastq_2.name} is fastq_2"
    if second.certain and second.read == "R1":
        return f"{lane.fastq_2.name} is an R1 file, but is given as fastq_2"
    if first.certain and first.read == "R2":
        return f"{lane.fastq_1.name} is an R2 file, but is given as fastq_1"
    return None


def _folder_problem(lane: Lane) -> str | None:
    folder = lane.fastq_1
    files = reads_files_in(folder)
    if not files:
        inner = sorted(path.name for path in folder.iterdir() if path.is_dir())
        return f"the folder {folder} holds no read files" + (
            f"; it holds {', '.join(inner)}" if inner else ""
        )
    if lane.fastq_2 or any(name.certain and name.read == "R2" for name in map(parse_file_name, files)):
        return f"{folder} is a folder, but paired reads must be listed file by file"
    return None


def _merged_metadata(entries: list[_Entry], problems: list[tuple[int, str]]) -> dict[str, str]:
    per_lane = {header_key(name) for name in _schema()["lane_columns"]}
    merged = {}
    for column in entries[0].metadata:
        rows = {entry.metadata.get(column, ""): entry.row for entry in reversed(entries)}
        values = sorted(filter(None, rows), key=rows.__getitem__)
        if len(values) > 1 and header_key(column) not in per_lane:
            conflict = f"{column} is {values[1]!r}, but {values[0]!r} in row {rows[values[0]]}"
            problems.append((rows[values[1]], f"{conflict}, another lane of '{entries[0].sample}'"))
        merged[column] = "; ".join(values)
    return merged
