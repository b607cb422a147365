"""Where an outdir keeps what. docs/outputs.md describes it."""

from pathlib import Path
from typing import NamedTuple


class Place(NamedTuple):
    """Where the files of a finished sample lie."""

    table: Path
    stats: Path
    draw: Path
    summary: Path
    assignments: Path


class Layout:
    """Methods take a sample's name, "{sample}" to make a pattern for Snakemake, or "*" for a search."""

    def __init__(self, outdir: str) -> None:
        self.root = root = Path(outdir)
        self.report = root / "report.html"
        self.logs = root / "logs"
        self.standing = root / "logs/status.json"
        self.set_aside = root / "set_aside"

        self.run_description = root / "frozen/run.json"
        self.clusters_description = root / "frozen/clusters.json"
        self.cohort_description = root / "frozen/cohort.json"
        self.study_description = root / "frozen/study.json"

        self.model = root / "model/info.json"
        self.pinned_revisions = root / "model/revisions.json"

        self.centroids = root / "cohort/centroids.parquet"
        self.sample_embeddings = root / "cohort/sample_embeddings.parquet"
        self.cluster_counts = root / "cohort/cluster_counts.tsv"
        self.label_counts = root / "cohort/label_counts.tsv"
        self.distances = root / "cohort/distances.tsv"
        self.rarefied_distances = root / "cohort/rarefied_distances.tsv"
        self.quality = root / "cohort/qc.tsv"
        self.clusters = root / "cohort/clusters.tsv"
        self.ordination = root / "cohort/ordination.tsv"
        self.ordination_axes = root / "cohort/ordination_axes.tsv"
        self.permanova = root / "cohort/permanova.tsv"
        self.differential = root / "cohort/differential.tsv"
        self.label_differential = root / "cohort/label_differential.tsv"
        self.metadata = root / "cohort/metadata.tsv"
        self.biom = root / "cohort/cluster_counts.biom"
        self.h5ad = root / "cohort/cohort.h5ad"
        self.multiqc = root / "cohort/readvec_mqc.json"
        self.cluster_examples = root / "sequences/cluster_examples.fasta"

        # Format 1 kept bases among the cohort's files.
        self.format_1_draws = root / "cohort/draws"
        self.format_1_examples = root / "cohort/cluster_examples.fasta"

    def description(self, sample: str) -> Path:
        return self.root / f"frozen/samples/{sample}.json"

    def chunks(self, sample: str) -> Path:
        return self.root / f"sequences/chunks/{sample}"

    def work(self, sample: str) -> Path:
        return self.root / f"work/{sample}"

    def job(self, sample: str) -> Path:
        return self.work(sample) / "job.json"

    def table(self, sample: str) -> Path:
        return self.root / f"embeddings/{sample}.parquet"

    def stats(self, sample: str) -> Path:
        return self.root / f"stats/{sample}.json"

    def draw(self, sample: str) -> Path:
        return self.root / f"sequences/draws/{sample}.parquet"

    def summary(self, sample: str) -> Path:
        return self.root / f"cohort/summaries/{sample}.json"

    def assignments(self, sample: str) -> Path:
        return self.root / f"assignments/{sample}.parquet"

    def place(self, sample: str) -> Place:
        return Place(
            self.table(sample),
            self.stats(sample),
            self.draw(sample),
            self.summary(sample),
            self.assignments(sample),
        )

    def place_aside(self, sample: str, mark: str) -> Place:
        """`mark` tells apart the tables that once had this name."""
        folder = self.set_aside / f"{sample}.{mark}"
        draw = self.root / f"sequences/set_aside/{folder.name}.parquet"
        stats, summary = folder / "stats.json", folder / "summary.json"
        return Place(
            folder / f"{sample}.parquet", stats, draw, summary, folder / f"{sample}.assignments.parquet"
        )

    def receipt(self, rule: str, sample: str | None = None) -> Path:
        """Says what a job's results were made from."""
        return self.root / (f"receipts/{rule}/{sample}.json" if sample else f"receipts/{rule}.json")

    def snakemake_log(self, started: str) -> Path:
        return self.logs / f"snakemake/{started}.txt"

    def log(self, rule: str, sample: str | None = None) -> Path:
        return self.logs / (f"{rule}/{sample}.log" if sample else f"{rule}.log")
