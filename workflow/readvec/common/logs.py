"""Keeping the log of every attempt at a job, and bringing its warnings and failures to the terminal."""

import logging
import os
import re
import signal
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from readvec.common.errors import some_of

_MAX_SHOWN = 20
_NEW_ATTEMPT = "--- attempt of "


def append_errors_to(log: Path) -> None:
    """Snakemake deletes a job's log before each attempt, so the log is a link to a file that stays."""
    kept = log.with_suffix(".attempts")
    log.parent.mkdir(parents=True, exist_ok=True)
    with kept.open("a") as file:
        file.write(f"{_NEW_ATTEMPT}{time.strftime('%F %T')} on {os.uname().nodename}\n")
        os.dup2(file.fileno(), 2)
    log.unlink(missing_ok=True)
    log.symlink_to(kept.name)
    signal.signal(signal.SIGTERM, _note_and_stop)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # a KeyboardInterrupt would wait for busy threads
        signal.signal(signal.SIGINT, _note_and_stop)


def _note_and_stop(number: int, _: object) -> None:
    os.write(2, b"error: the job was stopped from outside: it was cancelled, preempted or out of time\n")
    os._exit(128 + number)


class JobFormatter(logging.Formatter):
    """Marks warnings, so that they can be found again."""

    def format(self, record: logging.LogRecord) -> str:
        text = super().format(record)
        if record.levelno >= logging.WARNING:
            text = "warning: " + text.replace("\n", " ")
        return f"{self.formatTime(record, '%F %T')} {text}"


def warnings_in(log: Path) -> list[str]:
    return re.findall(r"^[\d-]+ [\d:]+ warning: (.*)", _last_attempt(log), re.MULTILINE)


def cause_in(log: Path) -> str | None:
    """The message with which a job's last attempt ended."""
    text = _last_attempt(log)
    _, found, cause = text.rpartition("\nerror: ")
    if found:
        return cause.strip()
    return text.strip().splitlines()[-1] if "Traceback (most recent call last)" in text else None


def _last_attempt(log: Path) -> str:
    return log.read_text(errors="replace").rpartition(_NEW_ATTEMPT)[2]


def failure_lines(failures: Iterable[tuple[str, object]], logs: Path) -> list[str]:
    """From the cause and the place of each failure. A cause is given once."""
    places_by_cause = defaultdict(list)
    for cause, place in failures:
        places_by_cause[cause].append(place)
    lines = [f"error: {cause}\n  (in {some_of(places, 1)})" for cause, places in places_by_cause.items()]
    more = [f"... and {len(lines) - _MAX_SHOWN} more, under {logs}"] * (len(lines) > _MAX_SHOWN)
    return lines[:_MAX_SHOWN] + more


def failures_since(start: float, logs: Path) -> str:
    """The closing message of each log that was written after `start` and ends in an error."""
    written = [log for log in sorted(logs.rglob("*.log")) if log.exists() and log.stat().st_mtime >= start]
    if lines := failure_lines(((cause, log) for log in written if (cause := cause_in(log))), logs):
        return "\n".join(["", *lines])
    return "A job failed without a message of its own. It may have been killed; its log is named above."
