"""A run as the rules see it.

Snakemake reads the Snakefile again inside every cluster job, perhaps days later. Only the submitting process
reads the config and the sheet. Jobs get its settings through the environment, and the rest from frozen files.
"""

import atexit
import itertools
import json
import logging
import os
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, unquote

from readvec.cohort.findings import Findings, Tables
from readvec.cohort.flags import verdict_lines
from readvec.common.files import read_json, recorded, write_json
from readvec.common.kraken import check_program
from readvec.common.locks import scratch_folder
from readvec.common.settings import Settings, parse_settings, schema
from readvec.models.info import ModelInfo
from readvec.planning.catalogue import CATALOGUE
from readvec.planning.journal import Journal
from readvec.planning.layout import Layout
from readvec.planning.plan import Plan
from readvec.planning.sizing import Size, Sizing
from readvec.reads.manifest import manifest_path
from readvec.samples.sample import Sample

ANY_SAMPLE = "[^/]+"
_instances = itertools.count()  # another workflow may use this one as a module more than once


def settings_of(config: Mapping[str, Any], home: Path) -> Settings:
    """`home` holds the config folder."""
    settings = parse_settings(config)
    if not Path(settings.samples).exists() and (home / settings.samples).exists():
        return replace(settings, samples=str(home / settings.samples))
    return settings


def _written_at(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


class Run:
    def __init__(self, settings: Settings, variable: str, plan: Plan | None) -> None:
        self.settings, self.layout = settings, Layout(settings.outdir)
        self.variable = variable  # of the environment
        self.plan = plan  # None inside a job
        self._written_at_start = {
            path: _written_at(path) for path in (self.layout.quality, self.layout.report)
        }

    @classmethod
    def submitting(cls, config: Mapping[str, Any], home: Path, in_conda: bool) -> Self:
        """`in_conda` is whether jobs get an environment of their own, which has every program."""
        settings, variable = settings_of(config, home), f"READVEC_SETTINGS_{next(_instances)}"
        os.environ[variable] = quote(json.dumps(asdict(settings)))
        plan = Plan(settings)
        if settings.host and plan.to_embed and not in_conda:
            check_program("host")
        if settings.taxonomy and not in_conda:
            check_program("taxonomy")
        return cls(settings, variable, plan)

    @classmethod
    def inside_job(cls) -> Self:
        variable = f"READVEC_SETTINGS_{next(_instances)}"
        return cls(Settings(**json.loads(unquote(os.environ[variable]))), variable, None)

    @cached_property
    def samples(self) -> Collection[str]:
        if self.plan:
            return self.plan.samples.keys()
        return recorded(self.layout.cohort_description)["samples"]

    @property
    def notices(self) -> list[str]:
        return self.plan.notices if self.plan else []

    @property
    def has_changes(self) -> bool:
        return bool(self.plan and self.plan.changes.steps)

    @property
    def remakes_centroids(self) -> bool:
        """Whether they have a rule at all."""
        return not (self.plan and self.plan.keeps_centroids)

    @property
    def to_discard(self) -> list[str]:
        return self.plan.with_table if self.plan and not self.settings.keep_embeddings else []

    def is_stale(self, output: Path) -> bool:
        return self.plan is not None and output in self.plan.stale

    def is_in_place(self, name: str) -> bool:
        """Whether the sample is finished, and its files need no moving."""
        result = self.plan and self.plan.finished.get(name)
        return bool(result and {place.stats for place in result.places} == {self.layout.stats(name)})

    def summaries_to_await(self) -> list[Path]:
        """One that `prepare` moves, and no job could make again, is awaited through `prepare`."""
        moved = {name for name in self.plan.without_table if not self.is_in_place(name)} if self.plan else ()
        return [self.layout.summary(name) for name in self.samples if name not in moved]

    def pattern(self, samples_of: Callable[[Plan], list[str]]) -> str:
        """A wildcard constraint for some of the plan's samples."""
        if not self.plan:
            return ANY_SAMPLE
        matched = set(samples_of(self.plan))
        others = self.plan.samples.keys() - matched
        # The shorter form, since Snakemake scans it several times for each job.
        if len(matched) <= len(others):
            return "|".join(map(re.escape, sorted(matched))) or "(?!)"
        return rf"(?!(?:{'|'.join(map(re.escape, sorted(others)))})\.(?:json|log)$){ANY_SAMPLE}"

    def draft_of_changes(self) -> Path:
        """A file for the `prepare` job to read, which is just new enough to make Snakemake run that job."""
        assert self.plan
        stack = ExitStack()
        atexit.register(stack.close)
        draft = stack.enter_context(scratch_folder()) / "changes.json"
        write_json(draft, self.plan.changes.steps)
        # By the outdir's clock, which may not be this machine's.
        last = self.layout.run_description
        earlier = [last] if last.exists() else self.layout.root.rglob("*")
        time = max((path.lstat().st_mtime for path in earlier), default=0) + 0.01
        os.utime(draft, (time, time))
        return draft

    @property
    def model(self) -> ModelInfo:
        if (fetched := recorded(self.layout.model)) and fetched["name"] == self.settings.model:
            return ModelInfo(**fetched)
        # Until the model has been fetched. Any other is sized as the default one.
        return CATALOGUE.get(self.settings.model) or replace(
            CATALOGUE[schema()["model"]["default"]], licence=None
        )

    def follow(self, logger: logging.Logger, is_dry_run: Callable[[], bool]) -> None:
        """Keep a record of where the run stands, from what Snakemake logs."""
        if self.plan:
            logger.addFilter(Journal(self.plan, self.closing_message, is_dry_run))

    def closing_message(self) -> str:
        layout = self.layout
        lines = [*self.notices, self.model.licence_notice]
        if self._is_current(layout.quality, despite={layout.receipt("report")}):
            tables = layout.quality, layout.permanova, layout.differential, layout.clusters
            all_tables = Tables(*tables, layout.label_counts, layout.label_differential)
            lines += [*Findings(layout.study_description, all_tables).lines(), *verdict_lines(layout.quality)]
        report = f", and the report is {layout.report}" * self._is_current(layout.report, despite=set())
        return "\n".join(filter(None, [*lines, f"The results are in {layout.root}{report}."]))

    def _is_current(self, path: Path, despite: set[Path]) -> bool:
        """A run that stops short of a file leaves that of an earlier one."""
        if not (self.plan and (written_at := _written_at(path))):
            return False
        was_outdated = self.plan.changes.frozen or self.plan.stale - despite
        return not was_outdated or written_at != self._written_at_start[path]

    def counted_at(self, name: str, job: str) -> int | None:
        """Changes whenever more is known of the size of a sample's job."""
        return _written_at(path) if (path := self._counts(name, job)) else None

    def sizing(self, name: str, job: str) -> Sizing:
        """Exact for all but chunk_reads, by the time that the job starts."""
        counts = (path := self._counts(name, job)) and recorded(path)
        size = Size.of_counts(counts) if counts else Size.of_files(self._sample(name))
        return Sizing(self.settings, self.model, size)

    def _counts(self, name: str, job: str) -> Path | None:
        if job == "chunk_reads":
            return None
        return self.layout.stats(name) if job == "summarise" else manifest_path(self.layout.chunks(name))

    def _sample(self, name: str) -> Sample:
        if self.plan:
            return self.plan.samples[name]
        return Sample.described_by(read_json(self.layout.description(name)))
