"""How Snakemake's process talks to the `readvec run` that started it: through its standard error, a pipe.

A line that starts with MARK is a Standing. Every other line is meant for the user.
"""

import json
import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Self

from readvec.planning.standing import Standing

VARIABLE = "READVEC_RUN"  # of the environment: the command as the user gave it
MARK = "\x1e"


def standing_in(line: str) -> Standing | None:
    return Standing(**json.loads(line.removeprefix(MARK))) if line.startswith(MARK) else None


class Watcher:
    def __init__(self, command: str) -> None:
        self.command = command

    @classmethod
    def of_this_process(cls) -> Self | None:
        command = os.environ.pop(VARIABLE, None)  # no job is to inherit it
        return cls(command) if command else None

    def divert_output(self, log: Path) -> None:
        """Snakemake's logger and the jobs hold on to the descriptors, which now lead to the log.

        Whatever looks up `sys.stderr` anew, as a refusal does, still reaches the user.
        """
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("a") as file:
            sys.stdout.flush()
            sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, errors="backslashreplace")
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)

    def tell(self, standing: Standing) -> bool:
        """False if nobody listens any more."""
        try:
            sys.stderr.write(f"{MARK}{json.dumps(asdict(standing))}\n")
        except BrokenPipeError:
            return False
        return True
