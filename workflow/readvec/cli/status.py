"""`readvec status`: where the run in this folder stands. It changes nothing, and opens no reads or tables."""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

from readvec.cli.project import config_of
from readvec.common.amounts import duration
from readvec.common.errors import ReadvecError, first_line, some_of
from readvec.common.files import recorded
from readvec.common.settings import parse_settings
from readvec.planning.holdings import names_matching
from readvec.planning.layout import Layout
from readvec.planning.standing import Standing
from readvec.samples.sheet import Sheet


def main(arguments: argparse.Namespace) -> None:
    layout = Layout(parse_settings(config_of(arguments)).outdir)
    if saved := recorded(layout.standing):
        lines = list(_of_a_run(Standing(**saved), layout))
    else:
        lines = [_without_a_record(layout)]
    if (run := recorded(layout.run_description)) and (cohort := recorded(layout.cohort_description)):
        lines += _sheet_changes(Path(run["settings"]["samples"]), cohort["samples"])
    print("\n".join(lines))


def _of_a_run(standing: Standing, layout: Layout) -> Iterator[str]:
    is_lost = standing.is_lost
    if is_lost:
        standing.state = "interrupted"
    if standing.state == "running":
        yield (
            f"Running for {duration(time.time() - standing.started)} "
            f"on {standing.host}, as process {standing.pid}."
        )
    else:
        when = time.strftime("%F %T", time.localtime(standing.updated))
        took = duration(standing.updated - standing.started)
        yield f"{standing.state.capitalize()} at {when}, after {took}."
    yield f"Embedded: {standing.progress()}."
    yield from (f"warning: {text}" for text in standing.warnings if text not in standing.closing)
    if standing.state == "running":
        yield from [f"Now: {standing.doing}."] * bool(standing.doing)
        yield from standing.failures
        yield f"The logs are in {layout.logs}."
    else:
        yield from standing.ending()
    if is_lost:
        yield (
            f"Snakemake (process {standing.pid} on {standing.host}) was killed or is suspended. Once it and "
            "its jobs are gone, lift its lock first: run that command with --unlock."
        )


def _without_a_record(layout: Layout) -> str:
    if finished := names_matching(layout.stats("*")):
        report = f" The report is {layout.report}." * layout.report.exists()
        return (
            f"No run is on record in {layout.root}, but it holds results for {some_of(finished)}.{report}\n"
            "`readvec run -n` lists what is left to do."
        )
    return (
        f"Not started: no run has begun in {layout.root}. Start one with `readvec run`.\n"
        "For a run that was given --configfile or --config, give the same here."
    )


def _sheet_changes(sheet: Path, in_run: list[str]) -> list[str]:
    try:
        listed = {sample.name for sample in Sheet(sheet).samples}
    except ReadvecError as error:
        return [f"Its sheet can no longer be read: {first_line(error)}"]
    changes = {"has gained": listed - set(in_run), "has lost": set(in_run) - listed}
    return [
        f"Since that run began, {sheet} {how} {some_of(sorted(names))}."
        for how, names in changes.items()
        if names
    ]
