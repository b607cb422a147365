"""An embed job's progress: a bar on a terminal, a line in the log now and then, and a file for the run."""

import json
import logging
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

SECONDS_BETWEEN_LINES = 30
_SECONDS_BETWEEN_NOTES = 0.5
_NOTE = "progress.json"

log = logging.getLogger(__name__)


class Shares(NamedTuple):
    """Of a sample's rows."""

    kept: float  # from earlier attempts
    done: float


def shares_in(work: Path) -> Shares | None:
    with suppress(OSError, ValueError):
        return Shares(*json.loads((work / _NOTE).read_bytes()))
    return None


class Progress:
    def __init__(self, sample: str, unit: str, done: int, total: int, work: Path) -> None:
        self._done_before, self._total, self._unit, self._work = done, total, unit, work
        self._bar = None
        if sys.stdout.isatty():
            from tqdm import tqdm  # slow to import

            self._bar = tqdm(
                desc=sample, initial=done, total=total, unit=f" {unit}", unit_scale=True, file=sys.stdout
            )
        self._rows = 0.0
        self._first: tuple[float, float] | None = None
        self._logged = self._noted = time.monotonic()
        self._note(done)

    def advance(self, rows: float) -> None:
        self.show(self._rows + rows)

    def show(self, rows: float) -> None:
        """`rows` counts those of this attempt."""
        self._rows = rows
        now, done = time.monotonic(), min(self._total, self._done_before + rows)
        if self._first is None:  # start-up must not count towards the rate
            self._first = now, done
            if self._bar is not None:
                self._bar.unpause()
        if self._bar is not None and done > self._bar.n:
            self._bar.update(int(done) - self._bar.n)
        if now - self._noted >= _SECONDS_BETWEEN_NOTES or done == self._total:
            self._noted = now
            self._note(done)
        since, done_then = self._first
        if now - self._logged >= SECONDS_BETWEEN_LINES and done > done_then:
            from tqdm import tqdm

            self._logged = now
            rate = (done - done_then) / (now - since)
            left = tqdm.format_interval((self._total - done) / rate)
            log.info(f"{done:,.0f} of {self._total:,} {self._unit}, {rate:,.0f} {self._unit}/s, {left} left")

    def _note(self, done: float) -> None:
        """It is not worth a wait for the disk, nor a failed job."""
        with suppress(OSError):
            draft = self._work / f".{_NOTE}"
            draft.write_text(json.dumps(Shares(self._done_before / self._total, done / self._total)))
            draft.replace(self._work / _NOTE)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
