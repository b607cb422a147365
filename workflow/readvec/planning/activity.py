"""The jobs of a run that are under way or have failed, from the events in Snakemake's log."""

import math
import re
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from readvec.common.amounts import counted
from readvec.common.errors import some_of
from readvec.common.logs import cause_in, failure_lines, warnings_in
from readvec.planning.layout import Layout
from readvec.planning.tally import Tally

_DOING = {
    "embed": "embedding",
    "chunk_reads": "reading",
    "merge": "writing the table of",
    "draw_again": "drawing reads from",
    "summarise": "counting the clusters of",
    "discard": "deleting the table of",
    "prepare": "preparing",
    "fetch_model": "fetching the model",
    "copy_centroids": "copying the centroids",
    "centroids": "finding clusters",
    "cohort": "comparing the samples",
    "compare": "testing the groups",
    "report": "writing the report",
}
_MOST_WARNINGS = 20
_AFTER_THE_CAUSE = re.compile("sbatch call:|For further error details")  # in what a cluster's executor says


@dataclass
class _Job:
    step: str  # or the name of a user's own rule
    sample: str
    outputs: set[str]
    log: Path | None
    log_bytes: int = 0


class Activity:
    """An event has the fields that Snakemake's interface for logger plugins gives it."""

    def __init__(self, layout: Layout, tally: Tally) -> None:
        self._layout, self._tally = layout, tally
        self._jobs: dict[int, _Job] = {}
        self._failed: dict[int, tuple[float, str, str]] = {}  # when, why, and where that stands
        self.warnings: list[str] = []

    def start(self, event: Mapping[str, Any]) -> None:
        # Under `--quiet progress`, that its output is in use is the only news of a job's end.
        inputs = set(event["input"])
        for number in [number for number, job in self._jobs.items() if job.outputs & inputs]:
            self.finish(number)
        self._failed.pop(event["jobid"], None)
        log, sample = next(map(Path, event["log"]), None), event["wildcards"].get("sample", "")
        # By the log, since a workflow that uses this one as a module renames the rules.
        step = next((step for step in _DOING if log == self._layout.log(step, sample)), event["rule_name"])
        self._jobs[event["jobid"]] = _Job(step, sample, set(event["output"]), log)
        if step == "embed":
            self._tally.begin(sample)

    def finish(self, number: int) -> None:
        if job := self._jobs.pop(number, None):
            self._look_at(job)
            if job.step == "chunk_reads":
                self._tally.count(job.sample)
            elif job.step in ("embed", "merge"):  # an earlier run may have done the first
                self._tally.end(job.sample)

    def finish_all(self) -> None:
        for number in list(self._jobs):
            self.finish(number)

    def fail(self, event: Mapping[str, Any]) -> None:
        if job := self._jobs.pop(event["jobid"], None):
            self._look_at(job)
        logs, rule = [log for log in map(Path, event["log"]) if log.exists()], event["rule_name"]
        by_cluster = _AFTER_THE_CAUSE.split(str(event["rule_msg"] or ""))[0].strip()
        cause = next(filter(None, map(cause_in, logs[:1])), by_cluster) or (
            f"a job of the rule {rule} ended without a message. It may have been killed for want of memory."
        )
        self._failed[event["jobid"]] = time.time(), cause, " and ".join(map(str, logs)) or f"the rule {rule}"

    def look(self) -> None:
        for job in self._jobs.values():
            self._look_at(job)

    def failures(self, before: float = math.inf) -> list[str]:
        failed = [(cause, place) for when, cause, place in self._failed.values() if when < before]
        return failure_lines(failed, self._layout.logs)

    def doing(self) -> str:
        samples: dict[str, list[str]] = defaultdict(list)
        waiting = 0
        for job in self._jobs.values():
            if job.step in _DOING and not job.log_bytes:  # a step writes to its log as it starts
                waiting += 1
            elif job.log:
                samples[job.step] += [job.sample] * bool(job.sample)
        steps = [step for step in _DOING if step in samples] + [s for s in samples if s not in _DOING]
        parts = [f"{_DOING.get(step, step)} {some_of(samples[step], 2)}".strip() for step in steps]
        return "; ".join(parts + [f"{counted(waiting, 'job')} to start"] * bool(waiting))

    def _look_at(self, job: _Job) -> None:
        if job.step == "embed":
            self._tally.look_at(job.sample)
        if job.log and job.log.exists() and (size := job.log.stat().st_size) != job.log_bytes:
            job.log_bytes = size
            known = list(dict.fromkeys([*self.warnings, *warnings_in(job.log)]))
            more = [f"There are more warnings, in the logs under {self._layout.logs}."]
            self.warnings = known[:_MOST_WARNINGS] + more * (len(known) > _MOST_WARNINGS)
