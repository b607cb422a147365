"""All samples side by side, and the tables with a row for each."""

from collections.abc import Iterator
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.spatial.distance import pdist, squareform

from readvec.cohort.centroids import Centroids, open_derived
from readvec.cohort.depth import are_compared, rarefied_distances
from readvec.cohort.summary import Summary
from readvec.common.errors import ReadvecError
from readvec.common.files import read_json
from readvec.models.provenance import table_id


class Cohort:
    """The lists have a file for each sample of the description, in its order."""

    def __init__(
        self, description: Path, centroids: Path, summaries: list[Path], stats: list[Path], draws: list[Path]
    ) -> None:
        self.sources = [description, centroids, *summaries]
        frozen = read_json(description)
        self.names: list[str] = frozen["samples"]
        self.settings: dict[str, Any] = frozen["settings"]
        self.centroids = Centroids(centroids)
        self.stats = list(map(read_json, stats))
        self.summaries = list(map(Summary.load, summaries))
        self.rows = np.array([own["rows"] for own in self.stats])
        self.is_blank = np.isin(self.names, frozen["blanks"])
        self.is_compared = are_compared(self.rows, self.is_blank)
        self._draws = draws
        self.table_ids = [table_id(own["provenance"]) for own in self.stats]
        for path, summary, table in zip(summaries, self.summaries, self.table_ids, strict=True):
            if summary.centroids != self.centroids.checksum or summary.table not in (None, table):
                raise ReadvecError(f"{path} was made from another table or other centroids; run again")

    @cached_property
    def counts(self) -> np.ndarray:
        return np.array([summary.counts for summary in self.summaries], np.int64)

    @cached_property
    def distances(self) -> np.ndarray:
        return bray_curtis(self.counts)

    @cached_property
    def named_counts(self) -> pd.DataFrame:
        return pd.DataFrame(self.counts, pd.Index(self.names, name="sample"), self.centroids.names)

    @cached_property
    def label_counts(self) -> pd.DataFrame | None:
        """Of the samples whose tables have labels, if any has."""
        counted = {
            name: own.labels for name, own in zip(self.names, self.summaries, strict=True) if own.labels
        }
        return pd.DataFrame(list(counted.values()), pd.Index(counted, name="sample")) if counted else None

    @cached_property
    def means(self) -> np.ndarray:
        """Each sample's mean vector. R and older releases of pyarrow could not read a null among them."""
        missing = [np.nan] * self.centroids.centres.shape[1]
        return np.array([summary.mean or missing for summary in self.summaries], np.float32)

    def rarefied(self) -> pd.DataFrame:
        """The distances to ordinate and to test: between the compared samples, at one depth."""
        names = list(compress(self.names, self.is_compared))
        distances = rarefied_distances(self.counts[self.is_compared], self.settings["seed"])
        return pd.DataFrame(distances, names, names)

    def draw(self, rows: int) -> Iterator[tuple[str, pa.RecordBatch]]:
        """About that many rows in all: as many of each compared sample, or all that its draw has."""
        chosen = list(compress(zip(self.names, self._draws, self.table_ids, strict=True), self.is_compared))
        for name, path, table in chosen:
            if batch := next(open_derived(path, table).arrow_batches(max(1, rows // len(chosen))), None):
                yield name, batch


def bray_curtis(counts: np.ndarray) -> np.ndarray:
    """Between rows, on their shares. A row of zeros is 1 from any other, and 0 from another of zeros."""
    totals = counts.sum(axis=1, keepdims=True)
    # An empty sample has all of its share in a cluster of its own.
    shares = np.hstack([counts / np.maximum(totals, 1), totals == 0])
    return squareform(pdist(shares, "braycurtis"))
