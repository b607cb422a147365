"""What the rules call: `readvec step --settings JSON NAME [SAMPLE ...]`. Each imports only what it needs."""

import argparse
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from readvec.cohort.centroids import Centroids, check_centroids, learn_centroids
from readvec.common.files import atomic, write_json
from readvec.common.settings import Settings
from readvec.jobs.job import Job
from readvec.models import fetch
from readvec.models.info import ModelInfo
from readvec.planning.layout import Layout
from readvec.samples.sample import Sample
from readvec.samples.sheet import read_sheet


def main(arguments: argparse.Namespace) -> None:
    STEPS[arguments.name](Layout(Settings(**json.loads(arguments.settings))), *arguments.operands)


def fetch_model(layout: Layout) -> None:
    fetch.fetch_model(layout.settings, layout.pinned_revisions).save(layout.model)
    _model(layout)


def chunk_reads(layout: Layout, name: str) -> None:
    from readvec.reads.chunking import chunk_sample

    sample = {sample.name: sample for sample in _samples(layout)}[name]
    chunk_sample(sample, layout.chunks(name), layout.settings, _model(layout).window_bases)


def embed(layout: Layout, name: str, gpus: str, threads: str) -> None:
    from readvec.jobs.launch import run_job

    job = Job(
        layout.chunks(name),
        fetch.relocate(_model(layout), layout.settings),
        layout.settings,
        int(gpus),
        int(threads),
    )
    if job.on_gpus:  # a CPU's kernels are built for the very processor, so they stay in each node's own cache
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(layout.compiled_kernels.absolute()))
    run_job(job)
    job.save(layout.embedded(name))


def merge(layout: Layout, name: str) -> None:
    from readvec.tables.merge import merge_parts

    job = Job.load(layout.embedded(name))
    stats = merge_parts(job, layout.table(name), layout.draw(name))
    write_json(layout.stats(name), stats | {"key": layout.result_key(job.manifest.stamp)})


def centroids(layout: Layout) -> None:
    model = _model(layout)
    if given := layout.settings.centroids:
        with atomic(layout.centroids) as partial:
            shutil.copyfile(given, partial)
    else:
        draws = [layout.draw(name) for name in sorted(sample.name for sample in _samples(layout))]
        learn_centroids(draws, layout.centroids, model, layout.settings)


def summarise(layout: Layout, name: str) -> None:
    from readvec.cohort import summary

    summary.summarise(layout.table(name), Centroids(layout.centroids)).save(layout.summary(name))


def cohort(layout: Layout) -> None:
    from readvec.cohort.cohort import Cohort
    from readvec.cohort.examples import write_examples

    samples = Cohort(layout, _samples(layout))
    samples.write_tables()
    write_examples(samples)


def report(layout: Layout) -> None:
    from readvec.cohort.cohort import Cohort
    from readvec.report.analysis import sample_table
    from readvec.report.multiqc import write_multiqc
    from readvec.report.page import write_report

    samples = Cohort(layout, _samples(layout))
    table = sample_table(samples)
    write_multiqc(table, layout.multiqc)
    write_report(samples, table, _model(layout))


STEPS: dict[str, Callable[..., None]] = {
    step.__name__: step
    for step in (fetch_model, chunk_reads, embed, merge, centroids, summarise, cohort, report)
}


def _model(layout: Layout) -> ModelInfo:
    """With the check that any given centroids suit it, which thus comes before all costly work."""
    model = ModelInfo.load(layout.model)
    check_centroids(layout.settings, model)
    return model


def _samples(layout: Layout) -> list[Sample]:
    return read_sheet(Path(layout.settings.samples), check_files=False)
