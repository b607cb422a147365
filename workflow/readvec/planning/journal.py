"""Following a run from inside Snakemake's process, however it was started, and recording where it stands."""

import atexit
import logging
import math
import os
import shlex
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import chdir, suppress
from dataclasses import asdict
from pathlib import Path
from types import FrameType

from readvec.common.files import write_json
from readvec.planning.activity import Activity
from readvec.planning.plan import Plan
from readvec.planning.standing import SECONDS_BETWEEN_RECORDS, Standing
from readvec.planning.tally import Tally
from readvec.planning.watcher import Watcher

_SECONDS_BETWEEN_LOOKS = 0.5


class Journal(logging.Filter):
    """A filter on Snakemake's logger that lets all through. Unlike a hook, it also works in a module.

    It writes nothing until Snakemake holds its lock and starts a job, so no dry run or second run does.
    """

    def __init__(self, plan: Plan, closing: Callable[[], str], is_dry_run: Callable[[], bool]) -> None:
        super().__init__()
        self._plan, self._closing, self._is_dry_run = plan, closing, is_dry_run
        self._folder = Path.cwd()  # under --directory, Snakemake leaves it before it exits
        self._watcher = Watcher.of_this_process()
        command = self._watcher.command if self._watcher else shlex.join(["snakemake", *sys.argv[1:]])
        self._standing = Standing(command, len(plan.samples))
        self._lock, self._has_ended = threading.RLock(), threading.Event()
        self._ticker = threading.Thread(target=self._tick, daemon=True)
        self._errors: list[str] = []  # Snakemake's own, since it last started a job
        self._is_run = False
        self._interrupted_at: float | None = None
        self._recorded = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        event = getattr(record, "event", None)
        if event == "workflow_started" and not self._is_dry_run():
            self._begin()
        elif self._is_run:
            with self._lock, suppress(Exception):  # no flaw in this record is worth a run of days
                self._note(event, record)
        return True

    def _begin(self) -> None:
        self._tally = Tally(self._plan)
        self._activity = Activity(self._plan.layout, self._tally)
        if self._watcher:
            log = self._plan.layout.snakemake_log(time.strftime("%F-%H%M%S"))
            self._watcher.divert_output(log)
            self._standing.log = str(log)
            self._publish()
        self._is_run = True
        atexit.register(self._end)

    def _note(self, event: str | None, record: logging.LogRecord) -> None:
        fields = vars(record)
        if event == "job_started":
            self._errors.clear()
            if not self._standing.has_jobs:
                self._standing.has_jobs = True
                self._notice_signals()
                self._ticker.start()
        elif event == "job_info":
            self._activity.start(fields)
        elif event == "job_finished":
            self._activity.finish(fields["job_id"])
        elif event == "job_error":
            self._activity.fail(fields)
        elif event == "error":
            self._errors.append(record.getMessage().strip())
        elif self._watcher and record.levelno == logging.WARNING and not record.filename.endswith(".py"):
            print(record.getMessage(), file=sys.stderr)  # a rule file's own

    def _notice_signals(self) -> None:
        """Snakemake's log does not tell an interrupt from a failure."""
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

        def note(number: int, frame: FrameType | None) -> None:
            self._interrupted_at = self._interrupted_at or time.time()
            if callable(handler := handlers[signal.Signals(number)]):
                handler(number, frame)

        if threading.current_thread() is threading.main_thread():
            for number in (number for number, handler in handlers.items() if callable(handler)):
                signal.signal(number, note)

    def _tick(self) -> None:
        while True:
            self._publish()
            if self._has_ended.wait(_SECONDS_BETWEEN_LOOKS if self._watcher else SECONDS_BETWEEN_RECORDS):
                return

    def _end(self) -> None:
        self._has_ended.set()
        if self._ticker.is_alive():
            self._ticker.join()
        with chdir(self._folder):
            if self._interrupted_at or self._errors:
                self._standing.state = "interrupted" if self._interrupted_at else "failed"
            else:
                self._standing.state = "finished"
                with suppress(OSError):
                    self._activity.finish_all()
                    self._standing.closing = self._closing_lines()
            self._publish()

    def _closing_lines(self) -> list[str]:
        if self._is_dry_run():  # `--executor dryrun` shows only after the start
            return [f"The dry run is in {self._standing.log}."]
        return ["Nothing is left to do."] * (not self._standing.has_jobs) + self._closing().splitlines()

    def _publish(self) -> None:
        standing, activity = self._standing, self._activity
        with self._lock:
            with suppress(OSError):
                activity.look()
            standing.updated = time.time()
            standing.doing = activity.doing() if standing.has_jobs else "planning the jobs"
            standing.warnings = activity.warnings
            # An interrupt ends jobs too, and they may be the first to get it.
            standing.failures = activity.failures(before=(self._interrupted_at or math.inf) - 1)
            if standing.state == "failed" and not standing.failures:
                standing.failures = [f"error: {self._errors[0]}"]
            self._tally.enter_in(standing)
        is_due = standing.state != "running" or standing.updated - self._recorded >= SECONDS_BETWEEN_RECORDS
        if standing.has_jobs and is_due:
            self._recorded = standing.updated
            with suppress(OSError):
                write_json(self._folder / self._plan.layout.standing, asdict(standing))
        is_heard = not self._watcher or self._watcher.tell(standing)
        if not is_heard and standing.state == "running" and not self._interrupted_at:
            os.killpg(0, signal.SIGINT)  # `readvec run` was killed, and its run must not go on unseen
