"""Where a run keeps what. The rules and the steps that they call both go by this."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from readvec.common.files import digest
from readvec.common.settings import Settings
from readvec.models.source import source_identity


@dataclass(frozen=True)
class Layout:
    """Methods take a sample's name, or "{sample}" to make a pattern for Snakemake."""

    settings: Settings

    @cached_property
    def root(self) -> Path:
        return Path(self.settings.outdir)

    @cached_property
    def key(self) -> str:
        """Names the model and settings, so that one choice's intermediates never serve another."""
        return digest([source_identity(self.settings), self.settings.shaping_a_table()])

    def result_key(self, reads_stamp: str) -> str:
        """Names all that a sample's table was made from."""
        return digest([self.key, reads_stamp])

    @cached_property
    def model(self) -> Path:
        return self.root / "model" / f"{self.key}.json"

    @property
    def pinned_revisions(self) -> Path:
        return self.root / "model" / "revisions.json"

    @property
    def compiled_kernels(self) -> Path:
        return self.root / "model" / "compiled"

    @cached_property
    def work(self) -> Path:
        return self.root / "work"

    def chunks(self, sample: str) -> Path:
        return self.work / self.key / "chunks" / sample

    def embedded(self, sample: str) -> Path:
        return self.work / self.key / "embedded" / f"{sample}.json"

    def table(self, sample: str) -> Path:
        return self.root / "embeddings" / f"{sample}.parquet"

    def stats(self, sample: str) -> Path:
        return self.root / "stats" / f"{sample}.json"

    def draw(self, sample: str) -> Path:
        return self.root / "cohort" / "draws" / f"{sample}.parquet"

    def summary(self, sample: str) -> Path:
        return self.root / "cohort" / "summaries" / f"{sample}.json"

    @property
    def centroids(self) -> Path:
        return self.root / "cohort" / "centroids.parquet"

    @property
    def sample_embeddings(self) -> Path:
        return self.root / "cohort" / "sample_embeddings.parquet"

    @property
    def cluster_counts(self) -> Path:
        return self.root / "cohort" / "cluster_counts.tsv"

    @property
    def distances(self) -> Path:
        return self.root / "cohort" / "distances.tsv"

    @property
    def cluster_examples(self) -> Path:
        return self.root / "cohort" / "cluster_examples.fasta"

    @property
    def multiqc(self) -> Path:
        return self.root / "cohort" / "readvec_mqc.json"

    @property
    def report(self) -> Path:
        return self.root / "report.html"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    def log(self, rule: str, sample: str | None = None) -> Path:
        return self.logs / (f"{rule}/{sample}.log" if sample else f"{rule}.log")
