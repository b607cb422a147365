"""Keeping the log of every attempt at a job, and bringing the causes of failures to the terminal."""

import os
import signal
import time
from collections import defaultdict
from pathlib import Path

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


def _note_and_stop(number: int, _: object) -> None:
    os.write(2, b"error: the job was stopped from outside: it was cancelled, preempted or out of time\n")
    os._exit(128 + number)


def failures_since(start: float, logs: Path) -> str:
    """The closing message of each log that was written after `start` and ends in an error."""
    logs_by_cause = defaultdict(list)
    for log in sorted(logs.rglob("*.log")):
        if log.exists() and log.stat().st_mtime >= start:
            last_attempt = log.read_text(errors="replace").rpartition(_NEW_ATTEMPT)[2]
            _, found, cause = last_attempt.rpartition("\nerror: ")
            if found:
                logs_by_cause[cause.strip()].append(log)
    if not logs_by_cause:
        return "A job failed without a message of its own. It may have been killed; its log is named above."
    lines = [
        f"error: {cause}\n  (in {found[0]}" + (f" and {len(found) - 1} more)" if len(found) > 1 else ")")
        for cause, found in logs_by_cause.items()
    ]
    more = [f"... and {len(lines) - _MAX_SHOWN} more, under {logs}"] * (len(lines) > _MAX_SHOWN)
    return "\n".join(["", *lines[:_MAX_SHOWN], *more])
