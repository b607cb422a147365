"""`readvec embed`: the workflow's steps for one sample, without Snakemake."""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from readvec.common.errors import ReadvecError, some_of
from readvec.common.files import read_json, remove
from readvec.common.kraken import check_database, check_program
from readvec.common.locks import exclusive
from readvec.common.settings import Settings, settings_among
from readvec.jobs.job import Job, folders_with_parts
from readvec.jobs.launch import run_job
from readvec.models.fetch import fetch_model
from readvec.models.info import ModelInfo
from readvec.planning.checksums import Checksums
from readvec.planning.holdings import parts_in
from readvec.planning.origins import Method, Origin, OtherVectors, files_of
from readvec.planning.sizing import Size, Sizing, with_cpu_ranks
from readvec.reads.chunking import chunk_sample
from readvec.reads.manifest import are_chunks_of, manifest_path
from readvec.samples.names import parse_file_name
from readvec.samples.sample import Lane, Sample
from readvec.samples.sheet import lane_problems, unfold
from readvec.tables.format import read_provenance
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
    if settings.host:
        check_database("host", settings.host)
        check_program("host")
    sample = Sample(parse_file_name(lane.fastq_1).sample, tuple(unfold(lane)))

    # Beside the output and under a fixed name, so that the same command resumes.
    work = output.with_name(f".{output.name}.work")
    with exclusive(work) as clear:
        try:
            _embed(sample, settings, output, work)
        except BaseException:
            if not folders_with_parts(work):
                clear()
            raise
        clear()


def _embed(sample: Sample, settings: Settings, output: Path, work: Path) -> None:
    model, chunks = fetch_model(settings, pins=work / "revisions.json"), work / "chunks"
    method = Method(settings, model.weights_sha256, pins={})
    if unfinished := parts_in(work, "unfinished"):
        _refuse_other(unfinished[0], sample, method, work)
    if output.exists():
        table = Origin("finished", {"provenance": {"inputs": []} | read_provenance(output)})
        _refuse_other(table, sample, method, output)
        log.info(f"{output} already holds these reads, with these settings")
        return

    if not (unfinished and are_chunks_of(chunks, sample, settings)):
        chunk_bases = unfinished[0].record["chunk_bases"] if unfinished else settings.chunk_bases
        remove(chunks)
        as_before = replace(settings, chunk_bases=chunk_bases)
        chunk_sample(
            sample, chunks, as_before, model.window_bases, model.fewest_bases, min(8, pa.cpu_count())
        )
    job = Job(chunks, work, model, settings, _gpus(chunks, model, settings), threads=pa.cpu_count())
    job = with_cpu_ranks(job)
    run_job(job)
    stats = merge_parts(job, output, threads=min(4, job.threads))
    dropped = "".join(f"; {count:,} {reason}" for reason, count in stats["reads_dropped"].items())
    cut = "".join(f"; {count:,} cut for {reason}" for reason, count in stats["reads_cut"].items())
    log.info(f"wrote {output}: {stats['rows']:,} rows from {stats['reads_in']:,} reads{dropped}{cut}")


def _refuse_other(origin: Origin, sample: Sample, method: Method, where: Path) -> None:
    ways_on = f"name another output, or delete {where}."
    method.refuse_others([origin], True, where, f"Restore the setting, {ways_on}")
    if not origin.came_from(files_of(sample), Checksums(cache=None)):
        files = some_of(entry["path"] for entry in origin.inputs) or "none"
        raise OtherVectors(f"{where} holds the vectors of other reads ({files}); {ways_on}")


def _gpus(chunks: Path, model: ModelInfo, settings: Settings) -> int:
    size = Size.of_counts(read_json(manifest_path(chunks)))
    return Sizing(settings, model, size).gpus(attempt=1, on_cluster=False)
