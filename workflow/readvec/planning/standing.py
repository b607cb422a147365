"""Where a run stands. Snakemake's process keeps this up to date, for `readvec run` and `readvec status`."""

import math
import os
import socket
import time
from dataclasses import dataclass, field
from typing import Literal

from readvec.common.amounts import duration, short_count

SECONDS_BETWEEN_RECORDS = 5
_SECONDS_UNTIL_LOST = 180  # a network file system can show a file a minute late


@dataclass
class Standing:
    command: str
    samples: int
    host: str = field(default_factory=socket.gethostname)
    pid: int = field(default_factory=os.getpid)
    started: float = field(default_factory=time.time)
    updated: float = field(default_factory=time.time)
    state: Literal["running", "finished", "failed", "interrupted"] = "running"
    log: str | None = None  # Snakemake's, where `readvec run` has taken it off the terminal
    has_jobs: bool = False
    doing: str = ""

    embedded: int = 0  # samples
    reads_done: float = 0  # of the samples that this run has to embed
    reads: float | None = None  # None until one of them has been counted
    are_all_counted: bool = False
    rate: float | None = None  # reads a second

    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    closing: list[str] = field(default_factory=list)

    @property
    def is_lost(self) -> bool:
        """Whether Snakemake was killed, and so could not record its end."""
        if self.state != "running":
            return False
        if self.host == socket.gethostname():
            try:
                os.kill(self.pid, 0)
            except ProcessLookupError:
                return True
            except PermissionError:  # another user's run
                pass
        return time.time() - self.updated > _SECONDS_UNTIL_LOST

    @property
    def share_done(self) -> float:
        return self.reads_done / self.reads if self.reads else float(self.embedded == self.samples)

    def progress(self) -> str:
        """What has been embedded, in one line."""
        parts = [f"{self.embedded:,}/{self.samples:,} samples"]
        if self.reads:
            about = "" if self.are_all_counted else "~"
            parts.append(f"{short_count(self.reads_done)}/{about}{short_count(self.reads)} reads")
        if self.state == "running" and self.rate and self.reads and self.reads_done < self.reads:
            parts.append(f"{short_count(self.rate)} reads/s")
            parts.append(f"{duration(math.ceil((self.reads - self.reads_done) / self.rate))} left")
        return ", ".join(parts)

    def ending(self) -> list[str]:
        """The results, or the cause and the next step."""
        if self.state == "finished":
            return self.closing
        if self.state == "failed" and not self.has_jobs:
            return self.failures
        log = [f"Snakemake's own output is in {self.log}."] * bool(self.log)
        if self.state == "failed":
            step = "The run failed. All finished work is kept. Mend the cause, and run this again:"
            return [*self.failures, *log, step, f"  {self.command}"]
        step = "The run was interrupted. All finished work is kept. To resume, run this again:"
        return [*self.failures, step, f"  {self.command}"]
