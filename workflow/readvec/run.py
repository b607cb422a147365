"""A run as the Snakefile sees it: its samples, what each job asks for, and which results are stale."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from readvec.cohort.centroids import check_centroids, checksum
from readvec.engine.job import Job
from readvec.files import digest, read_json
from readvec.layout import Layout
from readvec.models.info import ModelInfo
from readvec.models.kmer_frequencies import KMER_INFO
from readvec.models.source import KMER, local_folder, weight_files
from readvec.reads.manifest import Manifest, manifest_path
from readvec.samples.sample import Sample
from readvec.samples.sheet import read_sheet
from readvec.settings import Settings, parse_settings
from readvec.sizing import Size, Sizing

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
        run = cls.of(settings, check)
        if check:
            _ = run.layout.key  # fails on a model folder that is not there
            check_centroids(settings, run.fetched_model)
        return run

    @classmethod
    def of(cls, settings: Settings, check: bool = False) -> Self:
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
        notice = self.model.licence_notice
        return f"The results are in {self.layout.root}." + (f" {notice}" if notice else "")

    def sizing(self, name: str) -> Sizing:
        """Exact while the sample's chunks exist, which they do when its embed and merge jobs start."""
        chunks = self.layout.chunks(name)
        size = Size.of_chunks(Manifest.load(chunks)) if manifest_path(chunks).exists() else Size.of_files(self.samples[name])
        return Sizing(self.settings, self.model, size)

    def stale_outputs(self) -> list[Path]:
        """Outputs whose own record shows that they came from other reads, weights or settings.

        Snakemake's triggers cannot tell this once the intermediates, or its own metadata, are gone.
        """
        return [self.layout.model] * self._model_has_moved() + [p for name in self.samples for p in self._stale_of(name)]

    def _model_has_moved(self) -> bool:
        """The same weights now lie in another folder, or the hub's cache has been emptied."""
        if (model := self.fetched_model) is None or model.folder is None:
            return False
        recorded = Path(model.folder)
        return (local_folder(self.settings.model) or recorded) != recorded or not weight_files(recorded)

    def _stale_of(self, name: str) -> list[Path]:
        layout, stamp = self.layout, self.samples[name].stamp()
        stale = []
        if manifest_path(layout.chunks(name)).exists():
            if Manifest.load(layout.chunks(name)).stamp != stamp:
                stale.append(layout.chunks(name))
            elif layout.embedded(name).exists() and not Job.load(layout.embedded(name)).is_done:
                stale.append(layout.embedded(name))
        if _recorded(layout.stats(name), "key") != layout.result_key(stamp) and layout.stats(name).exists():
            stale.append(layout.stats(name))
        if self.given_centroids and _recorded(layout.summary(name), "centroids") not in (None, self.given_centroids):
            stale.append(layout.summary(name))
        return stale


def _recorded(path: Path, field: str) -> Any:
    try:
        return read_json(path)[field]
    except (OSError, ValueError, KeyError):
        return None
