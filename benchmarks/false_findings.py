"""How often groups that mean nothing give a finding: python -m benchmarks.false_findings {clusters,labels}"""

import argparse
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from benchmarks import markdown
from readvec.cohort.statistics.design import design_for
from readvec.cohort.statistics.differential import differing_clusters
from readvec.cohort.statistics.label_shares import differing_labels
from readvec.cohort.statistics.terms import Term


@dataclass(frozen=True)
class Study:
    """Species vary between subjects and less between visits, and each reaches some of the clusters."""

    subjects: int = 12
    visits: int = 1
    is_within: bool = False  # whether a subject's visits are in different groups
    depths: tuple[int, int] = (40_000, 40_000)  # the least and the most
    is_depth_grouped: bool = False  # whether one group has the least and the other the most
    clusters: int = 1024
    spread: float = 0.05  # about the share of the clusters that a species reaches
    presence: float = 1  # the chance that a subject has a species
    labels: tuple[float, ...] = ()  # their usual amounts, which vary as species do; without any, clusters
    effect: float = 1  # how many times as much one group has of the last label

    def drawn(self, rng: np.random.Generator) -> tuple[pd.DataFrame, Term, Term]:
        """Counts, groups that mean nothing without an `effect`, and subjects."""
        owners = np.arange(self.subjects * self.visits) // self.visits
        amounts = self._amounts(rng, owners)
        groups = np.arange(len(owners)) % 2 if self.is_within else rng.permutation(self.subjects)[owners] % 2
        depths = np.exp(rng.uniform(np.log(self.depths[0]), np.log(self.depths[1]), len(owners))).astype(int)
        if self.is_depth_grouped:
            depths = np.array(self.depths)[groups]
        amounts[groups == 1, -1] *= self.effect
        counts = rng.multinomial(depths, amounts / amounts.sum(axis=1, keepdims=True))
        group, subject = (pd.Series(values).astype(str) for values in (groups, owners))
        return pd.DataFrame(counts), Term("group", group), Term("subject", subject)

    def _amounts(self, rng: np.random.Generator, owners: np.ndarray) -> np.ndarray:
        """Of each cluster or label in each sample. Every sample has the first label."""
        kinds = len(self.labels) or 100
        own = rng.lognormal(0, 0.7, (self.subjects, kinds))
        is_present = rng.random(own.shape) < self.presence
        is_present[:, 0] |= bool(self.labels)
        usual = np.array(self.labels) if self.labels else rng.lognormal(0, 1.5, kinds)
        amounts = usual * (own * is_present)[owners] * rng.lognormal(0, 0.3, (len(owners), kinds))
        return amounts if self.labels else amounts @ rng.dirichlet(np.full(self.clusters, self.spread), kinds)


STUDIES = {
    "6 against 6": Study(),
    "3 against 3": Study(subjects=6),
    "30 against 30": Study(subjects=60),
    "depths from 4,000 to 80,000": Study(depths=(4000, 80_000)),
    "one group ten times as deep": Study(depths=(4000, 40_000), is_depth_grouped=True),
    "the same, 30 against 30": Study(subjects=60, depths=(4000, 40_000), is_depth_grouped=True),
    "12 subjects, 3 visits each": Study(visits=3, depths=(10_000, 80_000)),
    "12 subjects, before and after": Study(visits=2, is_within=True, depths=(10_000, 80_000)),
    "patchy, as amplicons are": Study(subjects=20, depths=(10_000, 80_000), spread=0.002, presence=0.6),
    "patchy, and one group ten times as deep": Study(
        subjects=20, depths=(4000, 40_000), is_depth_grouped=True, spread=0.002, presence=0.6
    ),
}
_RARE = Study(labels=(0.999, 0.001))
LABEL_STUDIES = {
    "2 labels, half each": Study(labels=(0.5, 0.5)),
    "2 labels, one at 0.1%": _RARE,
    "3 against 3": replace(_RARE, subjects=6),
    "30 against 30": replace(_RARE, subjects=60),
    "depths from 4,000 to 80,000": replace(_RARE, depths=(4000, 80_000)),
    "one group ten times as deep": replace(_RARE, depths=(4000, 40_000), is_depth_grouped=True),
    "the same, 30 against 30, and half lack the label": Study(
        subjects=60, depths=(4000, 40_000), is_depth_grouped=True, labels=(0.998, 0.002), presence=0.5
    ),
    "12 subjects, 3 visits each": replace(_RARE, visits=3, depths=(10_000, 80_000)),
    "12 subjects, before and after": replace(_RARE, visits=2, is_within=True, depths=(10_000, 80_000)),
    "15 labels, one at 98.6%": Study(labels=(0.986, *[0.001] * 14)),
    "1,000 labels, at 0.1% each": Study(labels=(0.001,) * 1000),
}
EFFECT = 8


def findings(study: Study, seed: int) -> pd.DataFrame:
    counts, group, subject = study.drawn(np.random.default_rng(seed))
    test = differing_labels if study.labels else differing_clusters
    return test(counts, design_for(group, [], subject, counts.index)).query("q < 0.05")


def has_finding(study: Study, seed: int) -> bool:
    return not findings(study, seed).empty


def finds_the_label(study: Study, seed: int) -> bool:
    """With EFFECT times as much of it in one group."""
    found = findings(replace(study, effect=EFFECT), seed)
    return bool(((found["label"] == len(study.labels) - 1) & (found["log2_fold_change"] > 0)).any())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tested", choices=["clusters", "labels"])
    parser.add_argument("--studies", type=int, default=500)
    arguments = parser.parse_args()
    seeds = range(1000, 1000 + arguments.studies)  # the tests' constants were set on lower ones
    studies, measures = STUDIES, {"studies with any q < 0.05": has_finding}
    if arguments.tested == "labels":
        studies, measures = (
            LABEL_STUDIES,
            measures | {f"a change of {EFFECT} times is found": finds_the_label},
        )
    print(markdown.header(["study", *measures]))
    for name, study in studies.items():
        shares = (f"{np.mean([measure(study, seed) for seed in seeds]):.1%}" for measure in measures.values())
        print(f"| {name} | {' | '.join(shares)} |", flush=True)


if __name__ == "__main__":
    main()
