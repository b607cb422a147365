"""The steps from the tables to the report. workflow/rules/cohort.smk names their files."""

import functools
import inspect
import shutil
from collections.abc import Callable
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from readvec.common.errors import ReadvecError
from readvec.common.files import atomic, checksum, read_json, write_json
from readvec.planning.cohort_plan import receipt_for

if TYPE_CHECKING:
    from readvec.cohort.cohort import Cohort
    from readvec.cohort.study import Study


def centroids(
    description: Path,
    receipts: list[Path],
    stats: list[Path],
    draws: list[Path],
    tables: list[Path],
    centroids: Path,
    receipt: Path,
) -> None:
    import numpy as np

    from readvec.cohort.depth import are_compared
    from readvec.cohort.learning import Source, learn_centroids

    wanted = read_json(description)
    rows = np.array([read_json(path)["rows"] for path in stats])
    is_compared = are_compared(rows, np.isin(wanted["samples"], wanted["blanks"]))
    # Where only blanks have reads, they still need clusters to be counted in.
    sources = map(Source, draws, tables, map(read_json, receipts), rows.tolist())
    chosen = list(compress(sources, is_compared | ~is_compared.any()))
    learn_centroids(chosen, centroids, wanted["clusters"], wanted["seed"])
    write_json(receipt, receipt_for([description, *receipts, centroids]))


def copy_centroids(run: Path, description: Path, centroids: Path, receipt: Path) -> None:
    from readvec.cohort.centroids import check_centroids

    frozen = read_json(run)
    given = Path(frozen["settings"]["centroids"])
    check_centroids(given, frozen["made_with"])
    with atomic(centroids) as partial:
        shutil.copyfile(given, partial)
        if checksum(partial) != read_json(description)["given"]:
            raise ReadvecError(f"{given} has changed since this run began; run again")
    write_json(receipt, receipt_for([description, centroids]))


def summarise(table: Path, receipt: Path, centroids: Path, assignments: Path, summary: Path) -> None:
    from readvec.cohort.centroids import Centroids, open_derived
    from readvec.cohort.summary import summary_of

    summary_of(open_derived(table, read_json(receipt)), Centroids(centroids), assignments).save(summary)


def _given(load: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A function's first argument comes from `load`, whose own parameters take its place."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        firsts, (_, *others) = (list(inspect.signature(own).parameters.values()) for own in (load, function))
        signature = inspect.Signature([*firsts, *others])

        @functools.wraps(function)
        def with_loading(*arguments: Any, **options: Any) -> Any:
            values = signature.bind(*arguments, **options).args
            return function(load(*values[: len(firsts)]), *values[len(firsts) :])

        vars(with_loading)["__signature__"] = signature
        return with_loading

    return decorate


def _cohort(
    description: Path, centroids: Path, summaries: list[Path], stats: list[Path], draws: list[Path]
) -> "Cohort":
    from readvec.cohort.cohort import Cohort

    return Cohort(description, centroids, summaries, stats, draws)


@_given(_cohort)
def _study(samples: "Cohort", study: Path, rarefied: Path, ordination: Path, axes: Path) -> "Study":
    from readvec.cohort.ordination import Ordination
    from readvec.cohort.study import Study

    return Study.load(samples, study, rarefied, Ordination.load(ordination, axes))


@_given(_cohort)
def cohort(
    samples: "Cohort",
    threads: int,
    counts: Path,
    distances: Path,
    rarefied: Path,
    ordination: Path,
    axes: Path,
    clusters: Path,
    examples: Path,
    label_counts: Path,
    receipt: Path,
) -> None:
    """All that does not depend on the metadata."""
    import pandas as pd

    from readvec.cohort.clusters import cluster_table, drawn_reads, write_examples
    from readvec.cohort.ordination import ordination as ordinate
    from readvec.cohort.tsv import write_label_tsv, write_tsv

    write_tsv(samples.named_counts, counts)
    write_label_tsv(samples.label_counts, label_counts)
    # scikit-bio takes a distance matrix only with an empty first header.
    write_tsv(pd.DataFrame(samples.distances, samples.names, samples.names), distances)
    write_tsv(at_one_depth := samples.rarefied(), rarefied)
    ordinate(at_one_depth).save(ordination, axes)
    reads = drawn_reads(samples)
    write_examples(reads, samples.centroids.names, examples)
    write_tsv(cluster_table(samples, reads, samples.settings["taxonomy"], threads), clusters, digits=4)
    write_json(receipt, receipt_for([*samples.sources, label_counts]))


@_given(_study)
def compare(
    ours: "Study",
    clusters: Path,
    cohort_receipt: Path,
    quality: Path,
    permanova: Path,
    differential: Path,
    label_differential: Path,
    embeddings: Path,
    metadata: Path,
    biom: Path,
    h5ad: Path,
    receipt: Path,
) -> None:
    from readvec.cohort import exports
    from readvec.cohort.clusters import read_clusters
    from readvec.cohort.quality import quality_table
    from readvec.cohort.tsv import write_label_tsv, write_tsv

    write_tsv(checks := quality_table(ours), quality, digits=4)
    comparison = ours.comparison(checks)
    tests = dict(zip(["permanova", "differential"], comparison.tables(), strict=True))
    if ours.cohort.label_counts is not None:
        tests["label_differential"] = comparison.label_table(ours.cohort.label_counts)
    by_term = {name: table.set_index("term") for name, table in tests.items()}
    write_tsv(by_term["permanova"], permanova, digits=6)
    write_tsv(by_term["differential"], differential, digits=6)
    write_label_tsv(by_term.get("label_differential"), label_differential)

    ours.write_sample_embeddings(embeddings)
    write_tsv(exports.portable_metadata(ours.metadata), metadata)
    annotations = exports.side_by_side(ours.metadata, checks), read_clusters(clusters)
    exports.write_biom(ours.cohort.named_counts, *annotations, biom)
    exports.write_h5ad(ours, *annotations, tests, h5ad)
    write_json(receipt, receipt_for([ours.description, cohort_receipt, label_differential]))


@_given(_study)
def report(
    ours: "Study",
    quality: Path,
    permanova: Path,
    differential: Path,
    clusters: Path,
    label_counts: Path,
    label_differential: Path,
    run: Path,
    compare_receipt: Path,
    page: Path,
    multiqc: Path,
    receipt: Path,
) -> None:
    from readvec.cohort.findings import Tables
    from readvec.report.content import Content
    from readvec.report.multiqc import write_multiqc
    from readvec.report.page import write_report

    tables = Tables(quality, permanova, differential, clusters, label_counts, label_differential)
    content = Content.load(ours, tables, run)
    write_multiqc(content.quality, multiqc)
    write_report(content, page)
    write_json(receipt, receipt_for([compare_receipt]))


STEPS = (centroids, copy_centroids, summarise, cohort, compare, report)
