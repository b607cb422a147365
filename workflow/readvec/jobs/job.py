"""One sample's embed job, as the launcher hands it to the ranks and, once it is done, to merge."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from readvec import __version__
from readvec.common.files import digest, read_json, write_json
from readvec.common.settings import Settings
from readvec.models.info import ModelInfo
from readvec.reads.manifest import Manifest


def part_path(folder: Path, index: int) -> Path:
    return folder / f"part-{index:06}.parquet"


@dataclass(frozen=True)
class Job:
    chunks: Path
    model: ModelInfo
    settings: Settings
    gpus: int  # per node, as is `threads`
    threads: int

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest.load(self.chunks)

    @cached_property
    def parts(self) -> Path:
        """Where the ranks write. It lies among the chunks, so it outlives a failed job and goes with them."""
        reads = [[file["sha256"] for file in self.manifest.inputs], self.manifest.chunk_rows]
        fingerprint = digest([reads, self.model.weights_sha256, self.settings.shaping_a_table(), __version__])
        return self.chunks / f"parts-{fingerprint}"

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
        write_json(path, asdict(self) | {"chunks": str(self.chunks)})

    @classmethod
    def load(cls, path: Path) -> Self:
        saved = read_json(path)
        model, settings = ModelInfo(**saved["model"]), Settings(**saved["settings"])
        return cls(Path(saved["chunks"]), model, settings, saved["gpus"], saved["threads"])
