from dataclasses import dataclass, field
from pathlib import Path

from readvec.common.files import digest, stamp


@dataclass(frozen=True)
class Lane:
    """One file of reads, or two files of mates. Paths are absolute."""

    fastq_1: Path
    fastq_2: Path | None = None
    interleaved: bool = False

    @property
    def files(self) -> list[Path]:
        return [self.fastq_1, self.fastq_2] if self.fastq_2 else [self.fastq_1]


@dataclass(frozen=True)
class Sample:
    name: str
    lanes: tuple[Lane, ...]
    metadata: dict[str, str] = field(default_factory=dict)

    @property
    def files(self) -> list[Path]:
        return [file for lane in self.lanes for file in lane.files]

    def stamp(self) -> str:
        """Changes with the reads and with how they pair up, but not with the name or the metadata."""
        return digest([[stamp(lane.files), lane.interleaved] for lane in self.lanes])
