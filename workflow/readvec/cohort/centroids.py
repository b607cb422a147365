"""Read clusters: their file of centres, and finding each read's nearest."""

from functools import cached_property
from pathlib import Path

import numpy as np

from readvec.common.errors import ReadvecError
from readvec.common.files import checksum
from readvec.models.provenance import Provenance, differences, table_id
from readvec.tables.reader import Table

_ROWS_IN_CACHE = 256


def open_derived(path: Path, expected_id: str) -> Table:
    """A sample's table or its draw, which must be of the table that the run goes by."""
    table = Table(path)
    if table_id(table.provenance) != expected_id:
        raise ReadvecError(f"{path} is not of the table that its sample has now; move it away and run again")
    return table


def check_combinable(table: Table, provenance: Provenance) -> None:
    if found := differences(table.provenance, provenance):
        raise ReadvecError(f"{table.path} does not go with this run's vectors: {'; '.join(found)}")


def check_centroids(path: Path, provenance: Provenance | None) -> None:
    """Refuse a `centroids` file that is not one, or that was made another way."""
    table = Table(path)
    if provenance:
        check_combinable(table, provenance)
    if "learned_from" not in table.provenance or len(table) == 0:
        raise ReadvecError(
            f"setting 'centroids' is {path}, which holds no centroids; use a run's cohort/centroids.parquet"
        )


def names_of(clusters: int) -> list[str]:
    return [f"cluster_{index}" for index in range(clusters)]


class Nearest:
    """Called with vectors, it gives each one's nearest centre and its distance from it."""

    def __init__(self, centres: np.ndarray) -> None:
        # Read vectors share a large common part. Taking it out keeps float32 exact enough.
        self._origin = centres.sum(axis=0) / max(1, len(centres))
        centred = (centres - self._origin).astype(np.float64)
        # Learned centres differ along few axes, and only those decide which is nearest.
        sizes, axes = np.linalg.eigh(centred.T @ centred)
        self._axes = axes[:, sizes > 1e-10 * sizes[-1]].astype(np.float32)
        halves = np.square(centred).sum(axis=1) / 2
        self._directions = np.vstack([(centred @ self._axes).T, -halves]).astype(np.float32)
        self._centred = centred.astype(np.float32)

    def __call__(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        clusters, distances = np.empty(len(vectors), np.intp), np.empty(len(vectors), np.float32)
        for start in range(0, len(vectors), _ROWS_IN_CACHE):
            centred = vectors[(rows := slice(start, start + _ROWS_IN_CACHE))] - self._origin
            places = np.hstack([centred @ self._axes, np.ones((len(centred), 1), np.float32)])
            clusters[rows] = (places @ self._directions).argmax(axis=1)
            centred -= self._centred[clusters[rows]]
            distances[rows] = np.sqrt(np.einsum("ij,ij->i", centred, centred))
        return clusters, distances


class Centroids:
    def __init__(self, path: Path) -> None:
        table = Table(path)
        self.provenance, self.checksum = table.provenance, checksum(path)
        self.centres = table.vectors()
        self.names = names_of(len(self.centres))

    @cached_property
    def assign(self) -> Nearest:
        return Nearest(self.centres)
