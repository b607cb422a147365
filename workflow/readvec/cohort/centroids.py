"""Read clusters: learning their centres, reusing an earlier run's, and finding each read's nearest."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from readvec.common.errors import ReadvecError
from readvec.common.files import checksum
from readvec.common.settings import Settings
from readvec.models.info import ModelInfo
from readvec.tables.format import (
    Provenance,
    differences,
    embedding_column,
    embedding_matrix,
    vector_provenance,
    write_table,
)
from readvec.tables.reader import Table

LEARNING_ROWS = 100_000

log = logging.getLogger(__name__)


def balanced_draw(
    draws: Sequence[Path], rows: int, provenance: Provenance
) -> Iterator[tuple[int, pa.RecordBatch]]:
    """About `rows` rows in all: as many from each sample, or all that it has. With the sample's position."""
    for index, path in enumerate(draws):
        table = open_matching(path, provenance)
        if batch := next(table.arrow_batches(max(1, rows // len(draws))), None):
            yield index, batch


def open_matching(path: Path, provenance: Provenance) -> Table:
    table = Table(path)
    if found := differences(table.provenance, provenance):
        raise ReadvecError(f"{path} does not go with this run's vectors: {'; '.join(found)}")
    return table


def learn_centroids(draws: Sequence[Path], path: Path, model: ModelInfo, settings: Settings) -> None:
    from sklearn.cluster import KMeans  # slow to import

    provenance = vector_provenance(model, settings)
    batches = [
        embedding_matrix(batch["embedding"]) for _, batch in balanced_draw(draws, LEARNING_ROWS, provenance)
    ]
    vectors = np.concatenate([np.empty((0, model.width), np.float32), *batches])
    clusters = min(settings.clusters, len({row.tobytes() for row in vectors}))
    centres = vectors[:0]
    if clusters:
        kmeans = KMeans(clusters, n_init=1, max_iter=100, random_state=settings.seed, copy_x=False).fit(
            vectors
        )
        by_size = np.argsort(-np.bincount(kmeans.labels_, minlength=clusters), kind="stable")
        centres = kmeans.cluster_centers_[by_size]
    table = pa.table({"cluster": np.arange(clusters, dtype=np.int32), "embedding": embedding_column(centres)})
    write_table(
        path,
        table,
        provenance | {"learned_from": {"samples": len(batches), "rows": len(vectors), "seed": settings.seed}},
    )
    log.info("%d clusters from %d rows of %d samples", clusters, len(vectors), len(batches))


def check_centroids(settings: Settings, model: ModelInfo) -> None:
    """Refuse a `centroids` file that is not one, or that was made another way."""
    if settings.centroids is None:
        return
    path = Path(settings.centroids)
    table = open_matching(path, vector_provenance(model, settings))
    if "learned_from" not in table.provenance or len(table) == 0:
        raise ReadvecError(
            f"setting 'centroids' is {path}, which holds no centroids; use a run's cohort/centroids.parquet"
        )


class Centroids:
    def __init__(self, path: Path) -> None:
        table = Table(path)
        self.provenance, self.checksum = table.provenance, checksum(path)
        self.centres = table.vectors()
        self.names = [f"cluster_{index}" for index in range(len(self.centres))]
        # Read vectors share a large common part. Taking it out keeps float32 exact enough.
        origin = self.centres.sum(axis=0, dtype=np.float64) / max(1, len(self.centres))
        centred = self.centres - origin
        self._directions = centred.T.astype(np.float32)
        self._thresholds = (centred @ origin + (centred**2).sum(axis=1) / 2).astype(np.float32)

    def nearest(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors.astype(np.float32, copy=False) @ self._directions - self._thresholds).argmax(axis=1)
