"""The vectors that an outdir holds, and which sample each belongs to. Nothing here changes a file."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from readvec.common.files import recorded
from readvec.jobs.job import ORIGIN, folders_with_parts
from readvec.models.provenance import table_id
from readvec.planning.checksums import Checksums
from readvec.planning.layout import Layout, Place
from readvec.planning.origins import Origin, files_of
from readvec.samples.sample import Sample


@dataclass(frozen=True, eq=False)
class Result(Origin):
    """A sample that was finished. Its record is its stats file, and its label the name that it had."""

    places: list[Place]  # more than one after an interrupted move
    is_set_aside: bool

    @cached_property
    def id(self) -> str:
        return table_id(self.provenance)

    def find(self, kind: str) -> Path | None:
        return next((path for place in self.places if (path := getattr(place, kind)).exists()), None)

    @cached_property
    def has_table(self) -> bool:
        """One that is whole, and the very one that the stats describe."""
        table = self.find("table")
        return table is not None and json.dumps(self.provenance).encode() in _parquet_footer(table)

    @cached_property
    def summary(self) -> dict[str, Any] | None:
        """If there is one of this table."""
        path = self.find("summary")
        if not (summary := path and recorded(path)):
            return None
        if "table" in summary:
            return summary if summary["table"] == self.id else None
        # Format 1 did not name the table, so it is counted again where it still exists.
        counted = sum(map(sum, summary["half_counts"]))
        return summary if counted == self.record["rows"] and not self.has_table else None


@dataclass(frozen=True, eq=False)
class Parts(Origin):
    """The vectors of a sample that was not finished."""

    folder: Path


def parts_in(work: Path, label: str) -> list[Parts]:
    records = {folder: recorded(folder / ORIGIN) for folder in folders_with_parts(work)}
    return [Parts(label, record, folder) for folder, record in records.items() if record]


class Holdings:
    def __init__(self, layout: Layout) -> None:
        self.in_place: dict[str, Result] = {}
        for name in names_matching(layout.stats("*")):
            if stats := recorded(layout.stats(name)):
                place = layout.place(name)
                format_1 = place._replace(draw=layout.format_1_draws / place.draw.name)
                self.in_place[name] = Result(name, stats, [place, format_1], is_set_aside=False)

        self.results = list(self.in_place.values())
        by_id = {result.id: result for result in self.results}
        for path in sorted(layout.set_aside.glob("*/stats.json")):
            if stats := recorded(path):
                name, _, mark = path.parent.name.rpartition(".")
                result = Result(name, stats, [layout.place_aside(name, mark)], is_set_aside=True)
                if result.id in by_id:
                    by_id[result.id].places.extend(result.places)
                else:
                    self.results.append(result)

        self.parts = [
            parts for name in names_matching(layout.work("*")) for parts in parts_in(layout.work(name), name)
        ]

    def finished(
        self, samples: Sequence[Sample], needs_table: bool, checksums: Checksums
    ) -> dict[str, Result]:
        """Each sample's result, under whatever name it was made. Its own comes first."""
        usable = [
            result for result in self.results if result.has_table or (result.summary and not needs_table)
        ]
        free = dict.fromkeys(sorted(usable, key=lambda result: not result.has_table))
        files = {sample.name: files_of(sample) for sample in samples}
        found: dict[str, Result] = {}

        def claim(name: str, candidates: Iterable[Result | None], by_name: bool = False) -> None:
            for result in candidates if name not in found else ():
                if result and result in free and result.came_from(files[name], checksums, by_name):
                    found[name] = result
                    del free[result]
                    return

        for name in files:
            claim(name, [self.in_place.get(name)])
        for name in files:
            claim(name, free)
        for name in files:
            claim(name, (result for result in free if result.label == name), by_name=True)
        return {name: found[name] for name in files if name in found}


def names_matching(pattern: Path) -> list[str]:
    """The samples that have a file at a path of the layout, which is given for the sample "*"."""
    paths = pattern.parent.glob(pattern.name)
    return sorted(path.name.removesuffix(pattern.suffix) for path in paths if not path.name.startswith("."))


def _parquet_footer(path: Path) -> bytes:
    """Without pyarrow, which Snakemake's own environment may lack. Empty for a file that was cut short."""
    with path.open("rb") as file:
        end = file.seek(max(0, os.fstat(file.fileno()).st_size - 8))
        length, magic = int.from_bytes(file.read(4), "little"), file.read()
        if magic != b"PAR1" or length > end:
            return b""
        file.seek(end - length)
        return file.read(length)
