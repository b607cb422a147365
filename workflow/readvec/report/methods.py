"""The facts behind the methods paragraph. Its words are in methods.html.j2."""

from collections import Counter, defaultdict
from importlib.metadata import version
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from readvec import __version__
from readvec.cohort.kmeans import FEWEST_TO_SPLIT
from readvec.cohort.statistics.changes import PSEUDOCOUNT
from readvec.cohort.statistics.permanova import PERMUTATIONS
from readvec.reads.host import kraken_version
from readvec.report.content import Content

_WORKS = {
    "Anderson, 2001": "A new method for non-parametric multivariate analysis of variance. "
    "Austral Ecology 26, 32-46. doi:10.1111/j.1442-9993.2001.01070.pp.x",
    "Anderson, 2006": "Distance-based tests for homogeneity of multivariate dispersions. "
    "Biometrics 62, 245-253. doi:10.1111/j.1541-0420.2005.00440.x",
    "Benjamini and Hochberg, 1995": "Controlling the false discovery rate. "
    "Journal of the Royal Statistical Society B 57, 289-300. doi:10.1111/j.2517-6161.1995.tb02031.x",
    "Bray and Curtis, 1957": "An ordination of the upland forest communities of southern Wisconsin. "
    "Ecological Monographs 27, 325-349. doi:10.2307/1942268",
    "Dalla-Torre et al., 2025": "Nucleotide Transformer: building and evaluating robust foundation models "
    "for human genomics. Nature Methods 22, 287-297. doi:10.1038/s41592-024-02523-z",
    "Lin et al., 2023": "Evolutionary-scale prediction of atomic-level protein structure with a language "
    "model. Science 379, 1123-1130. doi:10.1126/science.ade2574",
    "Martin, 2011": "Cutadapt removes adapter sequences from high-throughput sequencing reads. "
    "EMBnet.journal 17, 10-12. doi:10.14806/ej.17.1.200",
    "Mölder et al., 2021": "Sustainable data analysis with Snakemake. "
    "F1000Research 10, 33. doi:10.12688/f1000research.29032.2",
    "Pedregosa et al., 2011": "Scikit-learn: machine learning in Python. "
    "Journal of Machine Learning Research 12, 2825-2830.",
    "Wood et al., 2019": "Improved metagenomic analysis with Kraken 2. "
    "Genome Biology 20, 257. doi:10.1186/s13059-019-1891-0",
    "Zhou et al., 2022": "LinDA: linear models for differential abundance analysis of microbiome "
    "compositional data. Genome Biology 23, 95. doi:10.1186/s13059-022-02655-5",
    "Zhou et al., 2023": "DNABERT-2: efficient foundation model and benchmark for multi-species genome. "
    "arXiv:2306.15006",
}
_WORK_OF_FAMILY = {
    "Nucleotide Transformer v1": "Dalla-Torre et al., 2025",
    "Nucleotide Transformer v2": "Dalla-Torre et al., 2025",
    "ESM-2": "Lin et al., 2023",
    "DNABERT-2": "Zhou et al., 2023",
}


def facts_of(content: Content) -> dict[str, Any]:
    cohort, stats = content.study.cohort, content.stats
    learned, tests = cohort.centroids.provenance["learned_from"], content.findings.tests
    sources = set(learned.get("tables", [None]))
    references: dict[str, str] = {}

    def cite(work: str) -> str:
        references[work] = _WORKS[work]
        return work

    def among(is_chosen: np.ndarray) -> list[str]:
        return list(content.names.intersection(list(compress(cohort.names, is_chosen)), sort=False))

    return {
        "cite": cite,
        "references": references,
        "architecture": _WORK_OF_FAMILY.get(content.model.family),
        "software": _software(cohort.stats, bool(cohort.settings["taxonomy"])),
        "totals": stats[["reads_in", "reads_embedded", "gpu_seconds"]].sum(),
        "cut": sum((Counter(own.get("reads_cut", {})) for own in cohort.stats), Counter()),
        "dropped": sum(map(Counter, stats["reads_dropped"]), Counter()),
        "precisions": set(stats["precision"].dropna()),
        "oddities": arithmetic_oddities(stats),
        "learned": learned,
        "is_learned_here": not cohort.settings["centroids"] and sources <= set(cohort.table_ids),
        "rows_to_learn_from": sum(compress(cohort.rows, (table in sources for table in cohort.table_ids))),
        "may_be_split": len(content.clusters) >= FEWEST_TO_SPLIT,
        "blanks": among(cohort.is_blank),
        "too_shallow": among(~cohort.is_blank & ~cohort.is_compared),
        "depth": min(cohort.rows[cohort.is_compared], default=0),
        "permutations": PERMUTATIONS,
        "pseudocount": PSEUDOCOUNT,
        "tested": [term for term, test in tests.items() if test["p"]],
        "has_dispersion": any(test["dispersion_p"] for test in tests.values()),
    }


def arithmetic_oddities(stats: pd.DataFrame) -> dict[str, list[str]]:
    """What deserves a second look -> the samples concerned."""
    precisions, stepped_down = stats["precision"].dropna(), stats["stepped_down"].map(bool)
    found = {
        f"Computed at another precision than the usual {usual}": precisions.index[precisions != usual]
        for usual in precisions.mode()[:1]
    }
    found["A faster arithmetic was tried and rejected, and the stats file says why"] = stats.index[
        stepped_down
    ]
    return {oddity: list(names) for oddity, names in found.items() if len(names)}


def _software(stats: list[dict[str, Any]], has_taxonomy: bool) -> dict[str, str]:
    """Samples may have been embedded with earlier versions than those that compared them."""
    versions = defaultdict(set, {"readvec": {__version__}})
    for own in stats:
        for name, number in own["provenance"]["software"].items():
            versions[name].add(number)
    versions.update({name: {version(name)} for name in ("scikit-learn", "scipy")})
    if has_taxonomy:
        versions["kraken2"].add(kraken_version())
    return {name: " and ".join(sorted(numbers)) for name, numbers in versions.items()}
