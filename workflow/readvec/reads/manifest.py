"""What a folder of chunks holds. The manifest is written last, so a folder without one is unfinished."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from readvec.common.files import read_json, write_json

# In bases, towards a chunk's size. However short a read, its vector takes as much room as any other.
MIN_ROW_COST = 64


@dataclass(frozen=True)
class Manifest:
    sample: str
    stamp: str  # of the input files, taken before they were read
    inputs: list[dict[str, Any]]  # each file's path, bytes and sha256
    chunk_rows: list[int]
    reads_in: int  # each mate counts as a read
    reads_embedded: int
    reads_dropped: dict[str, int]  # reason -> count
    bases_in: int
    bases_embedded: int
    read_lengths: dict[str, int]  # of the embedded reads: length, rounded above 1,000 -> count

    @property
    def rows(self) -> int:
        return sum(self.chunk_rows)

    def save(self, folder: Path) -> None:
        write_json(manifest_path(folder), asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**read_json(manifest_path(folder)))


def manifest_path(folder: Path) -> Path:
    return folder / "manifest.json"
