from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from readvec.common.files import stamp


def portable(path: Path) -> str:
    """A path inside the project is made relative, so that the project can move."""
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


@dataclass(frozen=True)
class Lane:
    """One file of reads, or two files of mates. Paths are absolute."""

    fastq_1: Path
    fastq_2: Path | None = None
    interleaved: bool = False

    @property
    def files(self) -> list[Path]:
        return [self.fastq_1, self.fastq_2] if self.fastq_2 else [self.fastq_1]

    @property
    def is_paired(self) -> bool:
        return bool(self.fastq_2 or self.interleaved)

    @property
    def roles(self) -> list[str]:
        """What each file holds."""
        if self.fastq_2:
            return ["first mates", "second mates"]
        return ["interleaved mates" if self.interleaved else "single reads"]


@dataclass(frozen=True)
class Sample:
    name: str
    lanes: tuple[Lane, ...]
    metadata: dict[str, str] = field(default_factory=dict)

    @property
    def files(self) -> list[Path]:
        return [file for lane in self.lanes for file in lane.files]

    @property
    def roles(self) -> list[str]:
        return [role for lane in self.lanes for role in lane.roles]

    @property
    def mates(self) -> int:
        """How many of its reads `max_reads` counts as one."""
        return 2 if any(lane.is_paired for lane in self.lanes) else 1

    def seen(self) -> list[dict[str, str]]:
        """Where each file is, and its stamp."""
        return [{"at": portable(file), "stamp": stamp(file)} for file in self.files]

    def description(self) -> dict[str, Any]:
        """As JSON, without the metadata."""
        lanes = [
            {"files": list(map(portable, lane.files)), "interleaved": lane.interleaved} for lane in self.lanes
        ]
        return {"sample": self.name, "lanes": lanes}

    @classmethod
    def described_by(cls, description: dict[str, Any]) -> Self:
        lanes = []
        for lane in description["lanes"]:
            first, *second = (Path(file).absolute() for file in lane["files"])
            lanes.append(Lane(first, second[0] if second else None, lane["interleaved"]))
        return cls(description["sample"], tuple(lanes))
