"""From clusters back to a sample's reads, as its files hold them."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from readvec.common.errors import ReadvecError
from readvec.common.files import is_readable
from readvec.reads.records import ReadsFile, Record
from readvec.samples.sample import Lane, Sample

OUTLETS = ("first", "second", "unpaired")


@dataclass(frozen=True)
class Pick:
    """The reads or pairs that are wanted from one lane."""

    sample: str
    lane: Lane
    inputs: list[dict[str, Any]]  # what the table records of the lane's files
    indexes: np.ndarray  # in the lane, in order

    def problems(self) -> Iterator[str]:
        """Those that show without reading."""
        for path, entry in zip(self.lane.files, self.inputs, strict=True):
            if not is_readable(path):
                yield f"{path} is needed for sample {self.sample}, but is not there; restore it"
            elif path.stat().st_size != entry["bytes"]:
                yield self._changed(path)

    def molecules(self) -> Iterator[tuple[Record, ...]]:
        """Ends in an error unless the files are the ones that were embedded."""
        files, indexes = [ReadsFile(path) for path in self.lane.files], self.indexes
        if self.lane.interleaved:
            streams = [files[0].picked((2 * indexes[:, None] + [0, 1]).ravel())] * 2
        else:
            streams = [file.picked(indexes) for file in files]
        yield from zip(*streams, strict=False)
        for stream in streams:
            list(stream)  # to its end, where its checksum is known
        for file, entry in zip(files, self.inputs, strict=True):
            if file.describe()["sha256"] != entry["sha256"]:
                raise ReadvecError(self._changed(file.path))

    def _changed(self, path: Path) -> str:
        return f"{path} is not the file that sample {self.sample} was embedded from"


def picks_of(sample: Sample, inputs: Sequence[dict[str, Any]], indexes: np.ndarray) -> Iterator[Pick]:
    """`indexes` count across the lanes. A lane without any of them is not needed."""
    # Format 1 records no roles.
    roles = [entry.get("role", role) for entry, role in zip(inputs, sample.roles, strict=False)]
    if len(sample.files) != len(inputs) or roles != sample.roles:
        if gone := next((path for path in sample.files if not path.exists()), None):
            raise ReadvecError(f"{gone} is needed for sample {sample.name}, but is not there; restore it")
        raise ReadvecError(f"the sheet gives sample {sample.name} other files than were embedded; run again")
    first, entries = 0, iter(inputs)
    for lane in sample.lanes:
        own = [next(entries) for _ in lane.files]
        end = first + own[0]["reads"] // (1 + lane.interleaved)
        if len(wanted := indexes[(first <= indexes) & (indexes < end)]):
            yield Pick(sample.name, lane, own, wanted - first)
        first = end


def write_pick(pick: Pick, folder: Path, as_fasta: bool, mates_apart: bool) -> None:
    """Into a file for each of OUTLETS. Unless mates go apart, all reads go to the first."""
    folder.mkdir()
    with ExitStack() as stack:
        first, second, unpaired = (
            stack.enter_context((folder / name).open("w", encoding="utf-8")) for name in OUTLETS
        )
        outlets = (
            [first, first] if not mates_apart else [first, second] if pick.lane.is_paired else [unpaired]
        )
        for molecule in pick.molecules():
            for outlet, read in zip(outlets, molecule, strict=False):
                if as_fasta:
                    outlet.write(f">{read.name}\n{read.sequence}\n")
                elif read.qualities is None:
                    raise ReadvecError(
                        f"{pick.lane.fastq_1} has no qualities; name an output that ends in .fasta"
                    )
                else:
                    outlet.write(f"@{read.name}\n{read.sequence}\n+\n{read.qualities}\n")
