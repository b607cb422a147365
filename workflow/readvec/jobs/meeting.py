"""The folder through which one attempt's launcher and ranks talk. Files need no port to collide on."""

import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from readvec.common.files import read_json, write_json
from readvec.common.paths import PACKAGE
from readvec.jobs.job import Job


@dataclass(frozen=True)
class Meeting:
    folder: Path

    @property
    def rendezvous(self) -> Path:
        return self.folder / "rendezvous"

    @property
    def store(self) -> Path:
        return self.folder / "store"

    def command(self, role: str) -> list[str]:
        """Starts a node or a rank, by the package's path, since a conda environment does not hold it."""
        return [sys.executable, str(PACKAGE), "member", role, str(self.folder)]

    def announce(self, job: Job, chunks: list[int]) -> None:
        job.save(self.folder / "job.json")
        write_json(self.folder / "chunks.json", chunks)

    def job(self) -> Job:
        return Job.load(self.folder / "job.json")

    def chunks(self) -> list[int]:
        return read_json(self.folder / "chunks.json")

    def progress_of(self, rank: int) -> Callable[[float], None]:
        done, reported = 0.0, 0.0

        def advance(rows: float) -> None:
            nonlocal done, reported
            done += rows
            if time.monotonic() - reported > 0.5:
                reported = time.monotonic()
                (draft := self.folder / f"draft-{rank}").write_text(str(done))
                draft.replace(self.folder / f"progress-{rank}")

        return advance

    def rows_done(self) -> float | None:
        """None until a rank has begun, or when a network file system has caught one mid-report."""
        with suppress(OSError, ValueError):
            if reports := [float(path.read_text()) for path in self.folder.glob("progress-*")]:
                return sum(reports)
        return None

    def report_failure(self, message: str) -> bool:
        """The first is the cause, and those that follow its effects. False if the launcher cannot be told."""
        with suppress(OSError), (self.folder / "failure").open("x") as file:
            file.write(message)
        return bool(self.failure())

    def failure(self) -> str | None:
        path = self.folder / "failure"
        return path.read_text() if path.exists() else None


def how_it_ended(who: str, status: int) -> str:
    """Of a member that failed without a report. A negative status is a signal."""
    if status > 0:
        return f"{who} failed with exit code {status}"
    name = {known.value: known.name for known in signal.Signals}.get(-status, f"signal {-status}")
    return f"{who} was killed by {name}" + (", perhaps for want of memory" if name == "SIGKILL" else "")
