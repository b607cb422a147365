"""Every column of a study, put through every test: of the communities, the clusters and the labels."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from readvec.cohort.statistics.changes import no_changes
from readvec.cohort.statistics.design import Design, design_for, overlap
from readvec.cohort.statistics.differential import differing_clusters
from readvec.cohort.statistics.label_shares import differing_labels
from readvec.cohort.statistics.permanova import dispersion, permanova
from readvec.cohort.statistics.terms import Term, Untestable, groups_in, term_in
from readvec.common.errors import some_of
from readvec.samples.columns import NAMES_INDIVIDUALS

COLUMNS = ["term", "samples", "df", "r2", "f", "p", "dispersion_p", "confounded_with", "note"]
_CONFOUNDED = 0.6
_MOST_GROUPS = 20  # with more, a row for each group and cluster would answer nothing


@dataclass(frozen=True)
class Comparison:
    """Of the compared samples. `measured` holds what the lab decided, such as depth, to be tested too."""

    counts: pd.DataFrame
    distances: pd.DataFrame
    metadata: pd.DataFrame
    measured: pd.DataFrame
    compare: list[str]
    adjust: list[str]
    subject: str | None
    seed: int

    def tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        rows, found = [], []
        for name in dict.fromkeys([*self.compare, *self.measured]):
            row: dict[str, Any] = {"term": name, "confounded_with": ";".join(self._confounded_with(name))}
            try:
                design = self._design(name, self.counts.index)
                row |= self._community(design)
                if name in self.compare and row["df"] < _MOST_GROUPS:
                    found.append(differing_clusters(self.counts, design))
            except Untestable as reason:
                row["note"] = f"not tested: {reason}"
            rows.append(row)
        community = pd.DataFrame(rows, columns=COLUMNS).astype({"samples": "Int64", "df": "Int64"})
        return community, _joined(found, "cluster")

    def label_table(self, counts: pd.DataFrame) -> pd.DataFrame:
        """Of the compared samples among these."""
        samples, found = self.counts.index.intersection(counts.index), []
        for name in self.compare:
            with suppress(Untestable):
                design = self._design(name, samples)
                if design.tested_N.shape[1] < _MOST_GROUPS:
                    found.append(differing_labels(counts, design))
        return _joined(found, "label")

    def term(self, name: str) -> Term:
        if name in self.measured:
            return Term(name, self.measured[name].astype(float))
        individuals = self.metadata[self.subject].nunique() if self.subject else len(self.metadata)
        return term_in(name, self.metadata[name], individuals)

    def _design(self, name: str, samples: pd.Index) -> Design:
        if name == self.subject:
            raise Untestable("it names the subjects")
        subject = groups_in(self.subject, self.metadata[self.subject]) if self.subject else None
        adjusted = [self.term(other) for other in self.adjust if other != name]
        # In the order of their names, so that the order of the sheet changes no permutation.
        return design_for(self.term(name), adjusted, subject, samples.sort_values())

    def _community(self, design: Design) -> dict[str, Any]:
        distances = self.distances.loc[design.samples, design.samples].to_numpy()
        outcome, spread = (test(distances, design, self.seed) for test in (permanova, dispersion))
        assert outcome
        notes = [*design.notes, *self._unnamed_subjects()]
        if outcome.least_p >= 0.05:
            notes.append("with so few samples, p cannot fall below 0.05")
        if outcome.df >= _MOST_GROUPS:
            notes.append(f"its clusters are not tested, since it has more than {_MOST_GROUPS} groups")
        return outcome._asdict() | {
            "samples": len(distances),
            "dispersion_p": spread.p if spread else np.nan,
            "note": "; ".join(notes),
        }

    def _unnamed_subjects(self) -> list[str]:
        """Repeats that count as independent make p too small."""
        titles = [] if self.subject else filter(NAMES_INDIVIDUALS.fullmatch, self._terms)
        shared = [title for title in titles if self._terms[title].values.duplicated().any()]
        return [f"samples share a {some_of(shared)}, but count as independent; set subject"] * bool(shared)

    @cached_property
    def _terms(self) -> dict[str, Term]:
        terms = {}
        for name in (name for name in [*self.metadata, *self.measured] if name != self.subject):
            with suppress(Untestable):
                terms[name] = self.term(name)
        return terms

    def _confounded_with(self, name: str) -> Iterator[str]:
        for other, term in self._terms.items() if name in self._terms else ():
            if other != name and overlap(self._terms[name], term) > _CONFOUNDED:
                yield other


def _joined(tables: list[pd.DataFrame], kind: str) -> pd.DataFrame:
    return pd.concat(list(filter(len, tables)) or [no_changes(kind)], ignore_index=True)
