"""`readvec plan`: what a run will cost, from the sheet's files or from the size of a study to come."""

import argparse
import difflib
import random
import shutil
from dataclasses import replace
from pathlib import Path

from readvec.cli.forecast import Forecast, Timing
from readvec.cli.project import config_of
from readvec.common.errors import ReadvecError, first_line, some_of
from readvec.common.files import recorded
from readvec.common.settings import Settings
from readvec.inference.hardware import visible_gpus
from readvec.inference.loading import make_embedder
from readvec.inference.timing import timed_run
from readvec.models.fetch import fetch_model
from readvec.models.info import ModelInfo
from readvec.models.provenance import vector_provenance
from readvec.models.source import local_folder, source_identity
from readvec.planning.catalogue import CATALOGUE, catalogued
from readvec.planning.estimate import HEAD_BYTES, Estimate, estimate, imagined
from readvec.planning.layout import Layout
from readvec.planning.origins import OtherVectors
from readvec.planning.plan import Plan
from readvec.planning.run import settings_of
from readvec.planning.sizing import GPU_FLOPS
from readvec.reads.manifest import MIN_ROW_COST
from readvec.samples.sheet import read_sheet

_WITHOUT_DATA = "--samples 96 --reads 40M"


def main(arguments: argparse.Namespace) -> None:
    settings = settings_of(config_of(arguments), Path())
    is_imagined = arguments.samples or arguments.reads or arguments.read_length or arguments.single_end
    if forecast := _without_data(settings, arguments) if is_imagined else _of_the_sheet(settings):
        gpu_flops = arguments.gpu_tflops * 1e12 if arguments.gpu_tflops else GPU_FLOPS
        print(replace(forecast, gpu_flops=gpu_flops, at_once=arguments.at_once))


def _without_data(settings: Settings, arguments: argparse.Namespace) -> Forecast:
    if not (arguments.samples and arguments.reads):
        raise ReadvecError(f"a plan without data needs both --samples and --reads, as in {_WITHOUT_DATA}")
    length, mates = arguments.read_length or 150, 1 if arguments.single_end else 2
    found = imagined(arguments.reads, length, mates, settings)
    is_folder = local_folder(settings.model) is not None
    model = fetch_model(settings) if is_folder else _from_the_catalogue(settings)
    kind = f"single reads of {length:,} bases" if arguments.single_end else f"pairs of 2 x {length:,} bases"
    print(f"{arguments.samples:,} samples of {arguments.reads:,} {kind}, with {model.name}.\n")
    return Forecast(
        settings,
        model,
        {"each sample": found.amount},
        copies=arguments.samples,
        source="as you gave them, with each mate counted and no repeats",
        has_centroids=bool(settings.centroids),
        timing=_timing(model, settings, [found]) if is_folder or not model.is_network else None,
    )


def _from_the_catalogue(settings: Settings) -> ModelInfo:
    if not (model := catalogued(settings)):
        close = difflib.get_close_matches(settings.model, CATALOGUE, n=1)
        raise ReadvecError(
            f"the shape of {settings.model} is not known without its files"
            + "".join(f"; did you mean {name}?" for name in close)
            + "\nChoose one from the table in docs/models.md, or set model to a checkpoint's folder."
        )
    if model.licence_notice:
        print(model.licence_notice)
    return model


def _of_the_sheet(settings: Settings) -> Forecast | None:
    """None if nothing is left to embed."""
    try:
        plan = Plan(settings)
        samples, has_centroids = [plan.samples[name] for name in plan.to_embed], plan.keeps_centroids
        for notice in plan.notices:
            print(notice)
        if plan.finished:
            print(f"Finished, and left out here: {some_of(plan.finished)}.")
    except OtherVectors as error:  # asking what other settings would cost does no harm
        print(f"A run would be refused, so this is the cost in a new outdir: {error}\n")
        samples, has_centroids = read_sheet(Path(settings.samples)), False
    except ReadvecError as error:
        if Path(settings.outdir).exists():
            raise
        raise ReadvecError(
            f"{error}\nTo plan before the reads exist: readvec plan {_WITHOUT_DATA}"
        ) from error
    if not samples:
        return None
    estimates = {sample.name: estimate(sample, settings) for sample in samples}
    model, has_weights = _fetched(settings)
    return Forecast(
        settings,
        model,
        {name: found.amount for name, found in estimates.items()},
        copies=1,
        source=f"from each file's first {HEAD_BYTES >> 20} MiB; repeats take no time",
        has_centroids=has_centroids or bool(settings.centroids),
        timing=_timing(model, settings, list(estimates.values())) if has_weights else None,
    )


def _fetched(settings: Settings) -> tuple[ModelInfo, bool]:
    """And whether its weights are here."""
    pins = recorded(Layout(settings.outdir).pinned_revisions) or {}
    try:
        model = fetch_model(settings, commit=pins.get(source_identity(settings)))
    except ReadvecError as error:
        if not catalogued(settings):
            raise
        print(f"A run would stop, so this plan goes by the model's published shape: {first_line(error)}\n")
        return _from_the_catalogue(settings), False
    if settings.centroids:
        from readvec.cohort.centroids import check_centroids  # slow to import

        check_centroids(Path(settings.centroids), vector_provenance(model, settings))
    return model, True


def _for_this_host(settings: Settings) -> Settings:
    if settings.device == "cpu":
        return settings
    # Where the run is for a cluster's GPUs, int8 would be calibrated in vain.
    if shutil.which("sbatch") and not visible_gpus():
        return replace(settings, device="cpu", precision="fp32", kernels="auto")
    return replace(settings, device="auto")


def _timing(model: ModelInfo, settings: Settings, estimates: list[Estimate]) -> Timing | None:
    """On rows like the run's own."""
    window = model.window_bases
    reads = [read for found in estimates for read in found.examples]
    random.Random(0).shuffle(reads)
    if settings.unit == "joined":
        joined = "".join(reads)
        reads = [joined[start : start + window] for start in range(0, len(joined), window)]
    if not any(reads):
        return None
    if not model.is_network:  # counting is too quick to time on a few reads, and spares no repeats
        reads *= 30_000_000 // sum(max(len(read), MIN_ROW_COST) for read in reads) + 1
    embedder = make_embedder(model, _for_this_host(settings))
    timed, seconds = timed_run(embedder, [read[: 2 * window] for read in reads], seconds=1.5)
    bases = sum(map(len, timed))
    method = f"one {embedder.method.device}, {embedder.method.precision}"
    return Timing((model.flops(settings, len(timed), bases) or bases) / seconds, method)
