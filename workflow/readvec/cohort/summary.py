"""One pass over a sample's table, which leaves all that the cohort needs of it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from threadpoolctl import threadpool_limits

from readvec.cohort.assignments import assignment_writer
from readvec.cohort.centroids import Centroids, check_combinable
from readvec.cohort.labels import possible_labels
from readvec.common.files import read_json, write_json
from readvec.common.threads import ahead
from readvec.models.provenance import shared_part, table_id
from readvec.tables.format import embedding_matrix
from readvec.tables.reader import Table


@dataclass(frozen=True)
class Summary:
    centroids: str  # the checksum of their file
    mean: list[float] | None  # None without reads
    counts: list[int]  # rows in each cluster
    # Format 1 lacks these.
    table: str | None = None  # its id
    learned_with: dict[str, int] | None = None  # the settings `clusters` and `seed`
    misfit: float | None = None  # the root-mean-square distance of its rows from their centroids
    labels: dict[str, int] | None = None  # rows with each, if the table has labels

    def save(self, path: Path) -> None:
        write_json(path, asdict(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        saved = read_json(path)
        if "half_counts" in saved:  # format 1 counted two halves of the rows
            saved["counts"] = np.sum(saved.pop("half_counts"), axis=0).tolist()
        return cls(**saved)


def summary_of(table: Table, centroids: Centroids, assignments_to: Path) -> Summary:
    check_combinable(table, centroids.provenance)
    total, squares = np.zeros(table.width, np.float64), 0.0
    counts = np.zeros(len(centroids.names), np.int64)
    made_from = {"table": table_id(table.provenance), "centroids": centroids.checksum}
    labels = pa.array(possible_labels([table.provenance]), pa.string())
    label_counts, has_labels = np.zeros(len(labels), np.int64), len(labels) > 0
    writer = assignment_writer(
        assignments_to, centroids.names, has_labels, shared_part(table.provenance) | made_from
    )
    with writer as write, threadpool_limits(1):  # the other core decodes
        for batch in ahead(
            table.arrow_batches(2048, ["read_index", "mate", "embedding", *["label"] * has_labels])
        ):
            vectors = embedding_matrix(batch["embedding"]).astype(np.float32, copy=False)
            total += vectors.sum(axis=0, dtype=np.float64)
            clusters, distances = centroids.assign(vectors)
            write(batch, clusters, distances)
            counts += np.bincount(clusters, minlength=len(counts))
            squares += float(distances @ distances)
            if has_labels:
                label_counts += np.bincount(pc.index_in(batch["label"], labels), minlength=len(labels))
    learned = centroids.provenance["learned_from"]
    return Summary(
        centroids.checksum,
        (total / len(table)).tolist() if len(table) else None,
        counts.tolist(),
        table_id(table.provenance),
        {name: learned[name] for name in ("clusters", "seed")} if "clusters" in learned else None,
        (squares / len(table)) ** 0.5 if len(table) else None,
        dict(zip(labels.to_pylist(), label_counts.tolist(), strict=True)) or None,
    )
