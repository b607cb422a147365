"""A bar where standard output is a terminal, and a line in the log now and then."""

import logging
import sys
import time

SECONDS_BETWEEN_LINES = 30

log = logging.getLogger(__name__)


class Progress:
    def __init__(self, sample: str, unit: str, done: int, total: int) -> None:
        self._done_before, self._total, self._unit = done, total, unit
        self._bar = None
        if sys.stdout.isatty():
            from tqdm import tqdm  # slow to import

            self._bar = tqdm(
                desc=sample, initial=done, total=total, unit=f" {unit}", unit_scale=True, file=sys.stdout
            )
        self._rows = 0.0
        self._first: tuple[float, float] | None = None
        self._logged = time.monotonic()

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
        since, done_then = self._first
        if now - self._logged >= SECONDS_BETWEEN_LINES and done > done_then:
            from tqdm import tqdm

            self._logged = now
            rate = (done - done_then) / (now - since)
            left = tqdm.format_interval((self._total - done) / rate)
            log.info(f"{done:,.0f} of {self._total:,} {self._unit}, {rate:,.0f} {self._unit}/s, {left} left")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
