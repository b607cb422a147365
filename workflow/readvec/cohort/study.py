"""A cohort with the sheet's metadata: what the tests, the exports and the report work from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from readvec.cohort.cohort import Cohort
from readvec.cohort.ordination import Ordination
from readvec.cohort.statistics.comparison import Comparison
from readvec.cohort.tsv import read_distances
from readvec.common.files import read_json
from readvec.models.provenance import shared_part
from readvec.tables.format import embedding_column, write_table


@dataclass(frozen=True)
class Study:
    cohort: Cohort
    description: Path  # of the metadata and the design
    rarefied: pd.DataFrame  # the distances between the compared samples
    ordination: Ordination  # of those
    metadata: pd.DataFrame  # as text
    compare: list[str]
    adjust: list[str]
    subject: str | None

    @classmethod
    def load(cls, cohort: Cohort, description: Path, rarefied: Path, ordination: Ordination) -> Self:
        frozen = read_json(description)
        cells = frozen.pop("metadata")
        metadata = pd.DataFrame([cells[name] for name in cohort.names], cohort.names, dtype=str).fillna("")
        return cls(cohort, description, read_distances(rarefied), ordination, metadata, **frozen)

    def comparison(self, quality: pd.DataFrame) -> Comparison:
        names = self.rarefied.index
        measured = pd.DataFrame(
            {"read_depth": np.log(quality["reads"][names]), "read_length": quality["read_length"][names]}
        ).rename(columns=lambda title: f"measured_{title}" if title in self.metadata else title)
        counts, metadata = self.cohort.named_counts.loc[names], self.metadata.loc[names]
        chosen = self.compare, self.adjust, self.subject
        return Comparison(counts, self.rarefied, metadata, measured, *chosen, self.cohort.settings["seed"])

    def write_sample_embeddings(self, path: Path) -> None:
        cohort = self.cohort
        columns = {
            "sample": pa.array(cohort.names, pa.string()),
            "reads": pa.array([stats["reads_embedded"] for stats in cohort.stats], pa.int64()),
            "embedding": embedding_column(cohort.means),
        }
        for title, values in self.metadata.items():
            columns[f"sheet_{title}" if title in columns else str(title)] = pa.array(
                list(values), pa.string()
            )
        first = cohort.stats[0]["provenance"]
        provenance = shared_part(first) | {"software": first["software"], "tables": cohort.table_ids}
        write_table(path, pa.table(columns), provenance)
