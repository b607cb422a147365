"""All samples side by side, and the tables with a row for each."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.spatial.distance import pdist, squareform

from readvec.cohort.centroids import Centroids, balanced_draw
from readvec.cohort.summary import Summary
from readvec.common.errors import ReadvecError
from readvec.common.files import atomic, read_json
from readvec.planning.layout import Layout
from readvec.samples.sample import Sample
from readvec.tables.format import write_table


class Cohort:
    def __init__(self, layout: Layout, samples: Sequence[Sample]) -> None:
        self.layout = layout
        self.names = [sample.name for sample in samples]
        self.metadata = pd.DataFrame([sample.metadata for sample in samples], self.names, dtype=str).fillna(
            ""
        )
        self.centroids = Centroids(layout.centroids)
        self.stats = [read_json(layout.stats(name)) for name in self.names]
        self.summaries = [Summary.load(layout.summary(name)) for name in self.names]
        for name, summary in zip(self.names, self.summaries, strict=True):
            if summary.centroids != self.centroids.checksum:
                raise ReadvecError(
                    f"{layout.summary(name)} was made with other centroids; delete it and run again"
                )

    @cached_property
    def counts(self) -> np.ndarray:
        return np.array([summary.counts for summary in self.summaries])

    @cached_property
    def distances(self) -> np.ndarray:
        return bray_curtis(self.counts)

    def draw(self, rows: int) -> list[tuple[str, pa.RecordBatch]]:
        draws = [self.layout.draw(name) for name in self.names]
        return [
            (self.names[at], batch) for at, batch in balanced_draw(draws, rows, self.centroids.provenance)
        ]

    def write_tables(self) -> None:
        counts = pd.DataFrame(self.counts, pd.Index(self.names, name="sample"), self.centroids.names)
        # scikit-bio takes a distance matrix only with an empty first header.
        distances = pd.DataFrame(self.distances, self.names, self.names)
        for frame, path in ((counts, self.layout.cluster_counts), (distances, self.layout.distances)):
            with atomic(path) as partial:
                frame.to_csv(partial, sep="\t", float_format="%.8g")
        provenance = self.stats[0]["provenance"]
        shared = {name: provenance[name] for name in ("format_version", "model", "settings", "software")}
        write_table(self.layout.sample_embeddings, self._sample_embeddings(), shared)

    def _sample_embeddings(self) -> pa.Table:
        vector = pa.list_(pa.float32(), self.centroids.centres.shape[1])
        columns = {
            "sample": pa.array(self.names, pa.string()),
            "reads": pa.array([stats["reads_embedded"] for stats in self.stats], pa.int64()),
            "embedding": pa.array([summary.mean for summary in self.summaries], vector),
        }
        for title, values in self.metadata.items():
            columns[f"sheet_{title}" if title in columns else str(title)] = pa.array(
                list(values), pa.string()
            )
        return pa.table(columns)


def bray_curtis(counts: np.ndarray) -> np.ndarray:
    """Between rows, on their shares. A row of zeros is 1 from any other, and 0 from another of zeros."""
    totals = counts.sum(axis=1, keepdims=True)
    # An empty sample has all of its share in a cluster of its own.
    shares = np.hstack([counts / np.maximum(totals, 1), totals == 0])
    return squareform(pdist(shares, "braycurtis"))
