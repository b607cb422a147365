"""`readvec embed`: the workflow's steps for one sample, without Snakemake."""

import argparse
import logging
import shutil

import pyarrow as pa

from readvec.common.errors import ReadvecError
from readvec.common.files import digest
from readvec.common.settings import settings_among
from readvec.jobs.job import Job
from readvec.jobs.launch import run_job
from readvec.models.fetch import fetch_model
from readvec.planning.layout import Layout
from readvec.planning.sizing import Size, Sizing
from readvec.reads.chunking import chunk_sample
from readvec.reads.manifest import Manifest, manifest_path
from readvec.samples.names import parse_file_name
from readvec.samples.sample import Lane, Sample
from readvec.samples.sheet import lane_problems, unfold
from readvec.tables.merge import merge_parts

log = logging.getLogger(__name__)


def main(arguments: argparse.Namespace) -> None:
    settings, output = settings_among(vars(arguments)), arguments.output
    lane = Lane(
        arguments.reads.absolute(), arguments.mates and arguments.mates.absolute(), arguments.interleaved
    )
    if problems := list(lane_problems(lane, {}, "as the first file")):
        raise ReadvecError("\n".join(problems))
    if output.is_dir() or (output.exists() and output.suffix != ".parquet"):
        raise ReadvecError(f"{output} exists and is not a .parquet file, so it will not be overwritten")
    sample = Sample(parse_file_name(lane.fastq_1).sample, tuple(unfold(lane)))
    model = fetch_model(settings)

    # Beside the output and under a fixed name, so that the same command resumes.
    work = output.with_name(f".{output.name}.work")
    chunks = work / digest([Layout(settings).key, sample.stamp()])
    if not manifest_path(chunks).exists():
        shutil.rmtree(work, ignore_errors=True)
        try:
            chunk_sample(sample, chunks, settings, model.window_bases)
        except BaseException:
            shutil.rmtree(work, ignore_errors=True)
            raise
    gpus = Sizing(settings, model, Size.of_chunks(Manifest.load(chunks))).gpus(attempt=1, on_cluster=False)
    job = Job(chunks, model, settings, gpus, threads=pa.cpu_count())
    run_job(job)
    stats = merge_parts(job, output)
    shutil.rmtree(work)
    dropped = "".join(f"; {count:,} {reason}" for reason, count in stats["reads_dropped"].items())
    log.info(f"wrote {output}: {stats['rows']:,} rows from {stats['reads_in']:,} reads{dropped}")
