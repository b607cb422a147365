"""`readvec extract`: the original reads of some clusters or labels."""

import argparse
import logging
import multiprocessing
import os
import re
import shlex
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from xopen import xopen

from readvec.cli.finished import Finished
from readvec.cohort.assignments import reads_with
from readvec.cohort.centroids import Centroids
from readvec.cohort.extract import OUTLETS, Pick, picks_of, write_pick
from readvec.cohort.labels import HOW_TO_GET_LABELS, possible_labels
from readvec.common.errors import ReadvecError, some_of
from readvec.common.files import atomic_together
from readvec.models.provenance import Provenance, table_id
from readvec.tables.format import read_provenance

_OUTPUT = re.compile(
    r"(?P<stem>.+)(?P<ending>\.((?P<fasta>fa|fasta|fna)|fq|fastq)(?P<gzip>\.gz)?)", re.IGNORECASE
)
_BYTES_FOR_A_PROCESS = 50_000_000  # less is read before another would have started
_MOST_PROCESSES = 8
_MOST_LISTED = 40

log = logging.getLogger(__name__)


def main(arguments: argparse.Namespace) -> None:
    wanted = {column: names for column in ("cluster", "label") if (names := getattr(arguments, column))}
    if not wanted:
        raise ReadvecError("say which reads to extract, with --cluster, --label or both")
    run, output, mates = Finished(arguments), arguments.output, arguments.mates
    names = [_OUTPUT.fullmatch(path.name) for path in filter(None, [output, mates])]
    if not (name := names[0]) or any(not other or other["ending"] != name["ending"] for other in names):
        raise ReadvecError(
            "the output must end in .fastq or .fasta, perhaps with .gz, and --mates must end alike"
        )
    if mates and mates.resolve() == output.resolve():
        raise ReadvecError("--mates must name another file than -o; without it, mates follow each other")

    picks = _picks(run, wanted, arguments.sample)
    paths = dict(zip(OUTLETS, filter(None, [output, mates]), strict=False))
    if mates and not all(pick.lane.is_paired for pick in picks):
        paths["unpaired"] = output.with_name(f"{name['stem']}.unpaired{name['ending']}")
    for path in paths.values():
        run.check_output(path)
    _write(picks, paths, as_fasta=bool(name["fasta"]), compress=bool(name["gzip"]))

    pairs, singles = (
        sum(len(pick.indexes) for pick in picks if pick.lane.is_paired == kind) for kind in (True, False)
    )
    samples = len({pick.sample for pick in picks})
    log.info(
        f"wrote {some_of(paths.values())}: {pairs:,} pairs and {singles:,} single reads of {samples} samples"
    )


def _picks(run: Finished, wanted: dict[str, list[str]], samples: list[str]) -> list[Pick]:
    layout = run.layout
    if unknown := [name for name in samples if name not in run.samples]:
        raise ReadvecError(f"there is no sample {some_of(unknown)} in {run.settings.samples}")
    tables = {name: own["provenance"] for name, own in run.stats(samples or run.samples).items()}
    if any(provenance["settings"]["unit"] == "joined" for provenance in tables.values()):
        raise ReadvecError(
            "with unit: joined, a row is made of many reads, so no read has a cluster or a label"
        )
    if "label" in wanted:
        _check_labels(wanted["label"], tables)
    counted_with = _centroids_of(wanted["cluster"], layout.centroids) if "cluster" in wanted else {}

    picks: list[Pick] = []
    for name, provenance in tables.items():
        path, made_from = layout.assignments(name), {"table": table_id(provenance)} | counted_with
        if not path.exists() or not made_from.items() <= read_provenance(path).items():
            how = "run the workflow first" if layout.table(name).exists() else "leave it out with --sample"
            raise ReadvecError(f"sample {name} has no up-to-date assignments; {how}")
        if len(indexes := reads_with(wanted, path)):
            picks += picks_of(run.samples[name], provenance["inputs"], indexes)
    if problems := [problem for pick in picks for problem in pick.problems()]:
        raise ReadvecError("\n".join([*problems, "--sample chooses the samples to read."]))
    return picks


def _centroids_of(clusters: list[str], path: Path) -> dict[str, str]:
    """What assignments must record, for these names to mean the present clusters."""
    centroids = Centroids(path)
    if unknown := [name for name in clusters if name not in centroids.names]:
        raise ReadvecError(f"there is no {some_of(unknown)}; the clusters are {some_of(centroids.names, 3)}")
    return {"centroids": centroids.checksum}


def _check_labels(labels: list[str], tables: dict[str, Provenance]) -> None:
    known = possible_labels(tables.values())
    if lacking := [name for name, own in tables.items() if not possible_labels([own])]:
        problem, model = f"there are no labels for {some_of(lacking)}", tables[lacking[0]]["model"]
        if known:
            raise ReadvecError(f"{problem}. {HOW_TO_GET_LABELS} Or leave them out with --sample.")
        if "labels" not in model:  # an earlier release did not record whether it has a head
            raise ReadvecError(
                f"{problem}. If {model['name']} is a classifier, this is why. {HOW_TO_GET_LABELS}"
            )
        why = "its head predicts numbers" if model["labels"] else "it is not a classifier"
        raise ReadvecError(f"model {model['name']} gives no labels, since {why}; choose reads with --cluster")
    if unknown := [name for name in labels if name not in known]:
        asked, listed = (some_of(map(shlex.quote, names), _MOST_LISTED) for names in (unknown, known))
        rest = ", which cohort/label_counts.tsv names" * (len(known) > _MOST_LISTED)
        raise ReadvecError(f"there is no label {asked}; the labels are {listed}{rest}")


def _write(picks: list[Pick], paths: dict[str, Path], as_fasta: bool, compress: bool) -> None:
    write = partial(write_pick, as_fasta=as_fasta, mates_apart="second" in paths)
    size = sum(entry["bytes"] for pick in picks for entry in pick.inputs)
    # Reading a lane keeps about two cores busy.
    count = min(_MOST_PROCESSES, size // _BYTES_FOR_A_PROCESS, len(picks), (os.cpu_count() or 1) // 2)
    with (
        atomic_together(list(paths.values())) as partials,
        tempfile.TemporaryDirectory(prefix=".readvec-", dir=paths["first"].parent) as scratch,
        ProcessPoolExecutor(max(1, count), multiprocessing.get_context("spawn")) as processes,
    ):
        folders = [Path(scratch, str(number)) for number in range(len(picks))]
        list((processes.map if count > 1 else map)(write, picks, folders))
        for outlet, path in zip(paths, partials, strict=True):
            with xopen(path, "wb", format="gz" if compress else None, threads=0) as joined:
                for folder in folders:
                    with (folder / outlet).open("rb") as piece:
                        shutil.copyfileobj(piece, joined)
