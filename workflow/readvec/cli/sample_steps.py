"""The steps from a sheet to each sample's table. workflow/rules/embeddings.smk names their files."""

from dataclasses import replace
from pathlib import Path

from readvec.common.errors import ReadvecError
from readvec.common.files import read_json, remove, write_json
from readvec.common.kraken import database_id
from readvec.common.locks import exclusive
from readvec.common.settings import Settings
from readvec.jobs.job import Job
from readvec.models import fetch
from readvec.models.info import ModelInfo
from readvec.models.provenance import differences, table_id, vector_provenance
from readvec.planning.changes import make_changes
from readvec.planning.origins import refuse_placeholders
from readvec.planning.sizing import with_cpu_ranks
from readvec.samples.sample import Sample


def prepare(changes: Path) -> None:
    make_changes(read_json(changes))


def fetch_model(run: Path, pins: Path, model: Path) -> None:
    frozen = read_json(run)
    settings, made_with = Settings(**frozen["settings"]), frozen["made_with"]
    earlier = made_with["model"] if made_with else {}
    info = fetch.fetch_model(settings, pins, earlier.get("revision"), earlier.get("base"))
    provenance = vector_provenance(info, settings)
    if made_with and (found := differences(provenance, made_with)):
        raise ReadvecError(
            f"new vectors would not go with those in {settings.outdir}: {'; '.join(found)}\n"
            "Name another outdir for all samples, or take the new ones off the sheet."
        )
    if settings.centroids:  # here, so that it comes before all costly work
        from readvec.cohort.centroids import check_centroids

        check_centroids(Path(settings.centroids), provenance)
    info.save(model)


def chunk_reads(run: Path, description: Path, model: Path, threads: int, chunks: Path) -> None:
    from readvec.reads.chunking import chunk_sample
    from readvec.reads.records import holds_no_reads

    frozen, sample = read_json(run), Sample.described_by(read_json(description))
    refuse_placeholders(sample, frozen["replaced_inputs"].get(sample.name, []), holds_no_reads)
    settings = Settings(**frozen["settings"])
    # Parts that exist fit only chunks that are cut as theirs were.
    settings = replace(settings, chunk_bases=frozen["chunk_bases"].get(sample.name, settings.chunk_bases))
    if database_id(settings.host) != settings.host_id:
        raise ReadvecError(f"the database in {settings.host} has changed since this run began; run again")
    info = ModelInfo.load(model)
    chunk_sample(sample, chunks, settings, info.window_bases, info.fewest_bases, threads)


def embed(
    run: Path, model: Path, chunks: Path, work: Path, gpus: int, threads: int, mem_mb: int, job: Path
) -> None:
    from readvec.jobs.launch import run_job

    ours = Job(chunks, work, ModelInfo.load(model), Settings(**read_json(run)["settings"]), gpus, threads)
    ours = with_cpu_ranks(ours, mem_mb)
    with exclusive(work):
        run_job(ours)
        ours.save(job)


def merge(
    job: Path, chunks: Path, table: Path, stats: Path, draw: Path, receipt: Path, threads: int = 2
) -> None:
    from readvec.tables.merge import merge_parts

    ours = replace(Job.load(job), chunks=chunks, work=job.parent)
    with exclusive(ours.work) as clear:
        write_json(receipt, table_id(merge_parts(ours, table, stats, draw, threads)["provenance"]))
        clear()
    remove(chunks)


def small_sample(
    run: Path,
    description: Path,
    model: Path,
    chunks: Path,
    job: Path,
    table: Path,
    stats: Path,
    draw: Path,
    receipt: Path,
) -> None:
    remove(chunks)  # those of an attempt that failed
    chunk_reads(run, description, model, 1, chunks)
    embed(run, model, chunks, job.parent, 0, 1, 0, job)
    merge(job, chunks, table, stats, draw, receipt, 1)


def draw_again(table: Path, stats: Path, draw: Path, receipt: Path) -> None:
    from readvec.tables.draw import draw_without_bases

    provenance = read_json(stats)["provenance"]
    draw_without_bases(table, provenance, draw)
    write_json(receipt, table_id(provenance))


STEPS = (prepare, fetch_model, chunk_reads, embed, merge, small_sample, draw_again)
