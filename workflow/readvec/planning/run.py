"""A run as the Snakefile sees it: its samples, what each job asks for, and which results are stale."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from readvec.common.errors import ReadvecError
from readvec.common.files import checksum, digest, read_json
from readvec.common.settings import Settings, parse_settings
from readvec.jobs.job import Job
from readvec.models.info import KMER_INFO, ModelInfo
from readvec.models.source import KMER, local_folder
from readvec.planning.layout import Layout
from readvec.planning.sizing import Size, Sizing
from readvec.reads.manifest import Manifest, manifest_path
from readvec.samples.sample import Sample
from readvec.samples.sheet import read_sheet

# What a dry run sizes jobs by until the model has been fetched: the default model's shape.
_UNFETCHED = replace(
    KMER_INFO, family="", width=512, layers=12, context=2048, bases_per_token=6.0, layer_weights=16 * 512**2
)


@dataclass(frozen=True)
class Run:
    settings: Settings
    samples: dict[str, Sample]

    @classmethod
    def from_config(cls, config: Mapping[str, Any], home: Path, check: bool = True) -> Self:
        """`home` holds the config folder. Jobs skip the `check`, which the submitter has done."""
        settings = parse_settings(config)
        if not Path(settings.samples).exists() and (home / settings.samples).exists():
            settings = replace(settings, samples=str(home / settings.samples))
        if settings.centroids and not Path(settings.centroids).is_file():
            raise ReadvecError(f"setting 'centroids' is {settings.centroids}, which does not exist")
        local_folder(settings.model)  # refuses a path that is not there
        return cls(settings, {sample.name: sample for sample in read_sheet(Path(settings.samples), check)})

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.settings)

    @property
    def fetched_model(self) -> ModelInfo | None:
        return ModelInfo.load(self.layout.model) if self.layout.model.exists() else None

    @property
    def model(self) -> ModelInfo:
        return self.fetched_model or (KMER_INFO if self.settings.model == KMER else _UNFETCHED)

    @cached_property
    def sheet_digest(self) -> str:
        return digest([[name, list(sample.metadata.items())] for name, sample in self.samples.items()])

    @cached_property
    def given_centroids(self) -> str | None:
        """Their checksum."""
        return checksum(Path(self.settings.centroids)) if self.settings.centroids else None

    @property
    def reuses_own_centroids(self) -> bool:
        given, own = self.settings.centroids, self.layout.centroids
        return given is not None and Path(given).resolve() == own.resolve()

    def closing_message(self) -> str:
        lines = [f"The results are in {self.layout.root}.", self.model.licence_notice]
        lines += [
            f"{folder} holds an unfinished run with other settings. Delete it if that is over."
            for folder in self.layout.work.glob("*")
            if folder.name != self.layout.key and any(folder.glob("chunks/*"))
        ]
        return "\n".join(filter(None, lines))

    def is_chunked(self, name: str) -> bool:
        return manifest_path(self.layout.chunks(name)).exists()

    def sizing(self, name: str) -> Sizing:
        """Exact while the sample's chunks exist, which they do when its embed and merge jobs start."""
        if self.is_chunked(name):
            size = Size.of_chunks(Manifest.load(self.layout.chunks(name)))
        else:
            size = Size.of_files(self.samples[name])
        return Sizing(self.settings, self.model, size)

    def stale_outputs(self) -> list[Path]:
        """Outputs whose own record shows that they came from other reads, weights or settings.

        Snakemake's triggers cannot tell this once the intermediates, or its own metadata, are gone.
        """
        return [path for name in self.samples for path in self._stale_of(name)]

    def has_given_centroids(self, name: str) -> bool:
        """Whether the sample's summary was made with the very centroids that the settings give."""
        return (
            bool(self.given_centroids)
            and _recorded(self.layout.summary(name), "centroids") == self.given_centroids
        )

    def _stale_of(self, name: str) -> list[Path]:
        layout, stamp = self.layout, self.samples[name].stamp()
        stale = []
        if self.is_chunked(name):
            if Manifest.load(layout.chunks(name)).stamp != stamp:
                stale.append(layout.chunks(name))
            elif layout.embedded(name).exists() and not Job.load(layout.embedded(name)).is_done:
                stale.append(layout.embedded(name))
        if _recorded(layout.stats(name), "key") != layout.result_key(stamp) and layout.stats(name).exists():
            stale.append(layout.stats(name))
        if self.given_centroids and layout.summary(name).exists() and not self.has_given_centroids(name):
            stale.append(layout.summary(name))
        return stale


def _recorded(path: Path, field: str) -> Any:
    try:
        return read_json(path)[field]
    except (OSError, ValueError, KeyError):
        return None
