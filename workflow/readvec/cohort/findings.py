"""What a study found, in plain sentences, for the report and the terminal. Reading this needs no NumPy."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from readvec.cohort.flags import CLUSTER_FLAGS, FLAGS, samples_by_flag
from readvec.cohort.labels import HOW_TO_GET_LABELS
from readvec.cohort.rows import Row, names_in, rows_in, unguarded
from readvec.common.amounts import counted
from readvec.common.errors import some_of
from readvec.common.files import read_json

SIGNIFICANT = 0.05  # for p and for q
NAMED = 12  # of a list of samples, columns or labels
_MOST_REASONS = 3


class Finding(NamedTuple):
    headline: str
    details: str = ""
    caveats: Sequence[str] = ()


class Tables(NamedTuple):
    quality: Path
    permanova: Path
    differential: Path
    clusters: Path
    # These exist only for a classifier.
    label_counts: Path
    label_differential: Path


def listed(texts: Iterable[str], word: str = "and") -> str:
    *firsts, last = texts
    return f"{', '.join(firsts)} {word} {last}" if firsts else last


class Findings:
    """From the study's description and the tables of a run."""

    def __init__(self, study: Path, tables: Tables) -> None:
        frozen = read_json(study)
        self._adjust = list(map(unguarded, frozen["adjust"]))
        self._columns = {unguarded(title) for cells in frozen["metadata"].values() for title in cells}
        self._samples = rows_in(tables.quality)
        self._compared = [row for row in self._samples if row["compared"] == "yes"]
        self._clusters = {row["cluster"]: row for row in rows_in(tables.clusters)}
        self.tests = {row["term"]: row for row in rows_in(tables.permanova)}
        self._changes, self._label_changes = map(_by_term, (tables.differential, tables.label_differential))
        self._tested = [term for term, test in self.tests.items() if test["p"]]
        self.differing = [term for term in self._tested if self._differs(term) or self._differing_kinds(term)]
        self.unlabelled: list[str] = []  # the samples without labels, where others have them
        if tables.label_counts.exists():
            labelled = names_in(tables.label_counts)
            self.unlabelled = [row["sample"] for row in self._samples if row["sample"] not in labelled]

    def of_the_tests(self) -> list[Finding]:
        """What differs, what does not, and what could not be tested."""
        if not self.unlabelled:
            return self._of_the_columns()
        headline = f"The counts and tests of labels leave out {some_of(self.unlabelled, NAMED)}."
        return [*self._of_the_columns(), Finding(headline, HOW_TO_GET_LABELS)]

    def _of_the_columns(self) -> list[Finding]:
        if len(self._compared) < 2:
            return [Finding("Nothing was tested.", "That takes several samples with enough reads.")]
        notes = [self._notes(term) for term in self._tested]
        general = [note for first in notes[1:2] for note in first if all(note in own for own in notes)]
        findings = [self._difference(term, general) for term in self.differing]
        if alike := [term for term in self._tested if term not in self.differing]:
            findings.append(self._no_evidence(alike, general))
        if general:
            findings.append(Finding("For every test:", f"{'; '.join(general)}."))
        asked = [term for term in self.tests if term in self._columns]
        if untested := [term for term in asked if term not in self._tested]:
            findings.append(self._not_tested(untested))
        if not asked:
            findings.append(Finding("No groups were compared.", "There is no metadata column to test."))
        return findings

    def lines(self) -> Iterator[str]:
        """For the end of a run."""
        for headline, details, caveats in self.of_the_tests():
            yield f"{headline} {details}".rstrip()
            yield from (f"  {caveat}" for caveat in caveats)

    def of_the_samples(self) -> Finding:
        """Which samples those findings rest on."""
        total, compared = len(self._samples), len(self._compared)
        headline = f"{compared:,} of {counted(total, 'sample')} can be compared."
        if compared == total:
            headline = f"All {total:,} samples can be compared." if total > 1 else "The run has one sample."
        left_out, details = [row for row in self._samples if row["compared"] == "no"], []
        for is_blank, why in (("yes", "as blanks"), ("no", "for too few reads")):
            if names := [row["sample"] for row in left_out if row["negative_control"] == is_blank]:
                details.append(f"Left out {why}: {some_of(names, NAMED)}.")
        if kept := sum(bool(row["flags"]) for row in self._compared):
            details.append(f"The results include {counted(kept, 'flagged sample')}, which you should check.")
        flagged = samples_by_flag({row["sample"]: row["flags"] for row in self._samples})
        caveats = [f"{some_of(names, NAMED)}: {FLAGS[flag]} ({flag})." for flag, names in flagged.items()]
        return Finding(headline, " ".join(details + ["No sample is flagged."] * (not flagged)), caveats)

    def about(self, column: str) -> Finding:
        """All that is known of one column."""
        term = unguarded(column)
        if term not in self.tests:
            return Finding(f"Not tested: {term}.", "It is not among the columns that were compared.")
        if term not in self._tested:
            return self._not_tested([term])
        return self._difference(term, []) if term in self.differing else self._no_evidence([term], [])

    def _difference(self, term: str, general: list[str]) -> Finding:
        """`general` has the notes that are given once for all tests."""
        by, r2 = f"by {term}{self._after([term])}", float(self.tests[term]["r2"])
        headline = f"Some {' and '.join(self._differing_kinds(term))} differ {by}."
        figures = f"(R² = {r2:#.2g}, {self._p(term)})"
        details = f"There is no evidence that the samples do as a whole {figures}."
        if self._differs(term):
            headline, share = f"The samples differ {by}.", f"{r2:.0%}" if r2 >= 0.01 else "under 1%"
            details = f"It explains {share} of the variation between them {figures}."
        if lab := [
            other for other in self.tests[term]["confounded_with"].split(";") if self._is_measured(other)
        ]:
            headline = f"{headline[:-1]}, but the cause may be {listed(lab, 'or')}."
        caveats = list(map(_sentence, [*self._doubts(term), *self._limits(term, general)]))
        return Finding(headline, details + self._about_clusters(term) + self._about_labels(term), caveats)

    def _no_evidence(self, terms: list[str], general: list[str]) -> Finding:
        each = listed((f"{term} ({self._p(term)})" for term in terms), "or")
        limits = _shared({term: self._limits(term, general) for term in terms})
        return Finding(
            f"There is no evidence of a difference by {each}{self._after(terms)}.",
            "One may still exist that is too small for this study to show.",
            [f"For {names}: {limit}." for limit, names in limits],
        )

    def _not_tested(self, terms: list[str]) -> Finding:
        """An archive's sheet has dozens of such columns."""
        reasons = _shared({term: [self.tests[term]["note"].removeprefix("not tested: ")] for term in terms})
        return Finding(
            f"Not tested: {some_of(terms, NAMED)}.",
            "permanova.tsv gives the reasons." * (len(reasons) > _MOST_REASONS),
            [f"For {names}: {reason}." for reason, names in reasons if len(reasons) <= _MOST_REASONS],
        )

    def _about_clusters(self, term: str) -> str:
        tally, found = _tally(self._changes[term], "cluster"), _found(self._changes[term])
        if not found:
            return tally
        name, taxon = found[0]["cluster"], self._clusters[found[0]["cluster"]].get("taxon")
        return f"{tally}, most clearly {name}{f' ({taxon})' if taxon else ''}, which is {_change(found[0])}."

    def _about_labels(self, term: str) -> str:
        tally, found = _tally(self._label_changes[term], "label"), _found(self._label_changes[term])
        if not found:
            return tally
        best, *others = dict.fromkeys(f'"{row["label"]}"' for row in found)
        rest = f" The {'others are' if others[1:] else 'other is'} {some_of(others, NAMED)}." * bool(others)
        return f"{tally}, most clearly {best}, which is {_change(found[0])}.{rest}"

    def _doubts(self, term: str) -> Iterator[str]:
        """Why a difference may not be what it seems."""
        test, tests = self.tests[term], len(self._tested)
        if self._is_measured(term):
            yield "this is a measure of the sequencing, so the difference may come from the lab"
        if self._differs(term) and float(test["p"]) * tests >= SIGNIFICANT:
            yield f"with {tests} columns tested, a p of this size can come up by chance"
        for best in _found(self._changes[term])[:1]:
            for flag in filter(None, self._clusters[best["cluster"]]["flags"].split(";")):
                yield f"the clearest cluster is flagged {flag}: {CLUSTER_FLAGS[flag]}"

    def _limits(self, term: str, general: list[str]) -> list[str]:
        """Those that hold whether or not a difference was found."""
        test, limits = self.tests[term], []
        if others := test["confounded_with"]:
            limits.append(f"its effect is hard to tell apart from that of {listed(others.split(';'))}")
        if test["dispersion_p"] and (p := float(test["dispersion_p"])) < SIGNIFICANT:
            sequel = ", which may be part of this difference" * self._differs(term)
            limits.append(f"how widely the samples scatter changes with it (dispersion p = {p:.2g}){sequel}")
        notes = "; ".join(note for note in self._notes(term) if note not in general)
        return limits + [notes] * bool(notes)

    def _is_measured(self, term: str) -> bool:
        """By readvec, as depth and read length are."""
        return term in self.tests and term not in self._columns

    def _notes(self, term: str) -> list[str]:
        return list(filter(None, self.tests[term]["note"].split("; ")))

    def _after(self, terms: list[str]) -> str:
        others = [other for other in self._adjust if [other] != terms]
        return f", after allowing for {listed(others)}" if others else ""

    def _p(self, term: str) -> str:
        return f"p = {float(self.tests[term]['p']):g}"

    def _differs(self, term: str) -> bool:
        return float(self.tests[term]["p"]) < SIGNIFICANT

    def _differing_kinds(self, term: str) -> list[str]:
        kinds = {"clusters": self._changes[term], "labels": self._label_changes[term]}
        return [kind for kind, changes in kinds.items() if _found(changes)]


def _by_term(path: Path) -> defaultdict[str, list[Row]]:
    changes = defaultdict(list)
    for row in rows_in(path) if path.exists() else ():
        changes[row["term"]].append(row)
    return changes


def _found(changes: list[Row]) -> list[Row]:
    """The clearest comes first."""
    return [row for row in changes if float(row["q"]) < SIGNIFICANT]


def _tally(changes: list[Row], kind: str) -> str:
    """Where any differ, the sentence is left open for the clearest."""
    tested, count = (len({row[kind] for row in rows}) for rows in (changes, _found(changes)))
    among = counted(tested, f"tested {kind}")
    if not count:
        return f" None of {among} has q < {SIGNIFICANT}." if tested else ""
    return f" {count:,} of {among} differ{'s' * (count == 1)} (q < {SIGNIFICANT})"


def _change(row: Row) -> str:
    change = float(row["log2_fold_change"])
    factor = 2 ** abs(change)
    # A label that nearly all reads have can differ clearly, and still by a factor of only 1.002.
    places = max((factor < 16) + (factor < 2**0.5), math.ceil(-math.log10(max(factor - 1, 1e-9))))
    times = f"{factor:,.{places}f} times as common"
    if not row["reference"]:
        return f"{times} for each standard deviation {'more' if change > 0 else 'less'} of {row['term']}"
    high, low = (row["level"], row["reference"])[:: 1 if change > 0 else -1]
    return f"{times} in {high} as in {low}"


def _sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."


def _shared(notes_by_term: dict[str, list[str]]) -> list[tuple[str, str]]:
    """Each note once, with the terms that have it."""
    terms = defaultdict(list)
    for term, notes in notes_by_term.items():
        for note in notes:
            terms[note].append(term)
    return [(note, listed(own)) for note, own in terms.items()]
