"""One sample's embed job, as the launcher hands it to the ranks and, once it is done, to merge."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from readvec.common.files import digest, read_json, write_json
from readvec.common.settings import Settings
from readvec.models.info import ModelInfo
from readvec.models.provenance import vector_provenance, vector_version_now
from readvec.reads.manifest import Manifest

ORIGIN = "origin.json"


def part_path(folder: Path, index: int) -> Path:
    return folder / f"part-{index:06}.parquet"


def folders_with_parts(work: Path) -> list[Path]:
    return [folder for folder in sorted(work.glob("parts-*")) if any(folder.glob("part-*"))]


@dataclass(frozen=True)
class Job:
    chunks: Path
    work: Path  # outlives a failed attempt
    model: ModelInfo
    settings: Settings
    gpus: int  # per node, as is `threads`
    threads: int

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest.load(self.chunks)

    @cached_property
    def parts(self) -> Path:
        """Where the ranks write. It is named for all that decides a part's rows and vectors."""
        reads = [[file["sha256"], file["role"]] for file in self.manifest.inputs]
        version = vector_version_now(self.model, self.settings)
        method = [self.model.weights_sha256, self.settings.shaping_a_table(), version]
        return self.work / f"parts-{digest([reads, self.manifest.chunk_rows, method])}"

    def origin(self) -> dict[str, Any]:
        """Lies beside the parts as ORIGIN, and tells a later run whose they are."""
        return {
            "provenance": vector_provenance(self.model, self.settings) | {"inputs": self.manifest.inputs},
            "files": self.manifest.files,
            "chunk_bases": self.manifest.chunk_bases,
        }

    @property
    def is_done(self) -> bool:
        return all(part_path(self.parts, index).exists() for index in range(len(self.manifest.chunk_rows)))

    @property
    def ranks_per_node(self) -> int:
        return self.settings.ranks_on(self.gpus)

    @property
    def ranks(self) -> int:
        return self.ranks_per_node * self.settings.nodes

    @property
    def on_gpus(self) -> bool:
        wanted = self.settings.device == "cuda" or (self.settings.device == "auto" and self.gpus > 0)
        return wanted and self.model.is_network

    def save(self, path: Path) -> None:
        write_json(path, asdict(self) | {"chunks": str(self.chunks), "work": str(self.work)})

    @classmethod
    def load(cls, path: Path) -> Self:
        saved = read_json(path)
        model, settings = ModelInfo(**saved["model"]), Settings(**saved["settings"])
        return cls(
            Path(saved["chunks"]), Path(saved["work"]), model, settings, saved["gpus"], saved["threads"]
        )
