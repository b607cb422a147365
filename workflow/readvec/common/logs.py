"""Bringing the causes of failed jobs from their logs to the terminal."""

from collections import defaultdict
from pathlib import Path

_MAX_SHOWN = 20


def failures_since(start: float, logs: Path) -> str:
    """The closing message of each log that was written after `start` and ends in an error."""
    logs_by_cause = defaultdict(list)
    for log in sorted(logs.rglob("*.log")):
        if log.stat().st_mtime >= start:
            _, found, cause = ("\n" + log.read_text(errors="replace")).rpartition("\nerror: ")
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
