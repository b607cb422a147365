"""All that the page's script shows. Lists of samples are in one order, in which S2 comes before S10."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from readvec.cohort.clusters import read_clusters
from readvec.cohort.findings import SIGNIFICANT, Findings, Tables
from readvec.cohort.flags import CLUSTER_FLAGS, DROPS
from readvec.cohort.quality import read_quality
from readvec.cohort.read_map import read_map
from readvec.cohort.rows import unguarded
from readvec.cohort.statistics.comparison import Comparison
from readvec.cohort.statistics.terms import Term, Untestable, is_missing, natural_order
from readvec.cohort.study import Study
from readvec.cohort.tsv import read_tsv
from readvec.common.files import read_json
from readvec.models.info import ModelCard
from readvec.report import tables


@dataclass(frozen=True)
class Content:
    study: Study
    findings: Findings
    quality: pd.DataFrame
    permanova: pd.DataFrame
    differential: pd.DataFrame
    label_differential: pd.DataFrame | None
    clusters: pd.DataFrame
    run: dict[str, Any]  # its settings

    @classmethod
    def load(cls, study: Study, files: Tables, run: Path) -> Self:
        texts, has_labels = ("term", "level", "reference"), study.cohort.label_counts is not None
        return cls(
            study,
            Findings(study.description, files),
            read_quality(files.quality),
            read_tsv(files.permanova, texts=("term", "confounded_with", "note")),
            read_tsv(files.differential, texts=(*texts, "cluster")),
            read_tsv(files.label_differential, texts=(*texts, "label")) if has_labels else None,
            read_clusters(files.clusters),
            read_json(run)["settings"],
        )

    @cached_property
    def names(self) -> pd.Index:
        return pd.Index(sorted(self.study.cohort.names, key=natural_order), name="sample")

    @cached_property
    def stats(self) -> pd.DataFrame:
        cohort = self.study.cohort
        return pd.DataFrame(cohort.stats, cohort.names).drop(columns="sample").reindex(self.names)

    @cached_property
    def model(self) -> ModelCard:
        """Tables from before readvec ran classifiers do not record its labels."""
        cards = (ModelCard(**own["provenance"]["model"]) for own in self.study.cohort.stats)
        return max(cards, key=lambda card: len(card.labels))

    def for_script(self) -> dict[str, Any]:
        study = self.study
        chosen = {"compare": study.compare, "adjust": study.adjust, "subject": study.subject}
        columns = list(self._columns())
        return {
            "significant": SIGNIFICANT,
            "drops": DROPS,
            "clusterFlags": CLUSTER_FLAGS,
            "samples": tables.sample_table(self.quality.loc[self.names], study.metadata),
            "fates": tables.fate_table(self.stats),
            "columns": columns,
            "opening": self._opening(columns),
            "ordination": self._ordination(),
            "tests": tables.table_of(tables.unguarded_cells(self.permanova)),
            "clusters": self._ranking(
                tables.unguarded_cells(self.clusters.reset_index()),
                study.cohort.named_counts,
                self.differential,
                columns,
            ),
            "labels": self._labels(columns),
            "readMap": self._read_map(),
            "settings": tables.settings_table(study.cohort, chosen),
            "speed": tables.speed_table(self.stats, self.model.is_network),
        }

    def _columns(self) -> Iterator[dict[str, Any]]:
        """All that samples can be coloured or grouped by."""
        comparison = self.study.comparison(self.quality)
        metadata = comparison.metadata
        terms = [_term(comparison, title) for title in metadata]
        measured = self.quality.loc[metadata.index, ["reads", "read_length"]].astype(float)
        titles = comparison.measured.columns
        terms += [Term(title, measured[name]) for title, name in zip(titles, measured, strict=True)]
        for term in [*terms, Term("sample", metadata.index.to_series())]:
            yield {
                "name": term.name,
                "levels": None if term.is_number else term.levels if len(term.values) else [],
                "values": tables.values_of(term.values.reindex(self.names)),
                "test": _place(unguarded(term.name), list(self.findings.tests)),
                "finding": self.findings.about(term.name)._asdict(),
            }

    def _opening(self, columns: list[dict[str, Any]]) -> int:
        """The first column that makes a difference or, failing that, sorts the samples into groups."""

        def rank(at: int) -> tuple[bool, bool, bool]:
            column, samples = columns[at], len(self.study.rarefied)
            in_sheet = column["name"] in self.study.metadata
            differs = unguarded(column["name"]) in self.findings.differing
            return in_sheet and differs, 1 < len(column["levels"] or ()) < samples, column["name"] == "sample"

        return max(range(len(columns)), key=rank)

    def _ordination(self) -> dict[str, Any] | None:
        if len(self.study.rarefied) < 2:
            return None
        places, shares = self.study.ordination
        return _map(places.reindex(self.names)[["PC1", "PC2"]].dropna().reset_index(), shares)

    def _read_map(self) -> dict[str, Any] | None:
        return _map(*drawn) if (drawn := read_map(self.study.cohort)) else None

    def _labels(self, columns: list[dict[str, Any]]) -> dict[str, Any] | None:
        counts = self.study.cohort.label_counts
        if counts is None or self.label_differential is None:
            return None
        compared = counts[counts.index.isin(self.study.rarefied.index)]
        shares = compared.div(compared.sum(axis=1), axis=0)
        facts = {"reads": counts.sum(), "mean_share": shares.mean(), "prevalence": (shares > 0).mean()}
        table = pd.DataFrame(facts).rename_axis("label").reset_index()
        return self._ranking(table, counts, self.label_differential, columns)

    def _ranking(
        self, table: pd.DataFrame, counts: pd.DataFrame, changes: pd.DataFrame, columns: list[dict[str, Any]]
    ) -> dict[str, Any]:
        """Of the clusters or the labels, which the first column of `table` names."""
        kind, terms = table.columns[0], [unguarded(column["name"]) for column in columns]
        rows_by_name = {unguarded(name): row for row, name in enumerate(table[kind])}
        comparisons = []
        for key, rows in changes.groupby(["term", "level", "reference"], sort=False):
            term, level, reference = (unguarded(str(part)) for part in key)
            comparisons.append(
                {
                    "column": terms.index(term),
                    "level": level,
                    "reference": reference,
                    "rows": [rows_by_name[unguarded(name)] for name in rows[kind]],
                    "table": tables.table_of(rows[["log2_fold_change", "p", "q"]]),
                }
            )
        return {
            "table": tables.table_of(table),
            "counts": counts.astype(object).reindex(self.names).replace({np.nan: None}).to_numpy().T.tolist(),
            "comparisons": comparisons,
            "commands": [self._extract_command(kind, name) for name in table[kind]],
        }

    def _extract_command(self, kind: str, name: str) -> str | None:
        """It finds the run however its settings were given."""
        if self.study.cohort.settings["unit"] == "joined":
            return None
        chosen = [f"--{kind}={name}"] if name.startswith("-") else [f"--{kind}", name]
        stem = name if kind == "cluster" else "label_" + re.sub(r"[^\w-]+", "_", name)[:50]
        config = (f"{setting}={self.run[setting]}" for setting in ("samples", "outdir"))
        return shlex.join(["readvec", "extract", *chosen, "-o", f"{stem}.fasta", "--config", *config])


def _term(comparison: Comparison, title: str) -> Term:
    """As the tests take it. A column that they refuse can still colour a plot."""
    try:
        return comparison.term(title)
    except Untestable:
        cells = comparison.metadata[title]
        known = cells[~is_missing(cells)]
        numbers = pd.to_numeric(known, errors="coerce").astype(float)
        return Term(title, numbers if np.isfinite(numbers).all() else known)


def _place(item: str, items: list[str]) -> int | None:
    return items.index(item) if item in items else None


def _map(places: pd.DataFrame, shares: np.ndarray) -> dict[str, Any]:
    return {"table": tables.table_of(places), "shares": shares[:2].tolist()}
