"""A run's progress: two lines that are drawn again and again on a terminal, and plain lines elsewhere."""

import sys
import time
from typing import TextIO

from tqdm import tqdm

from readvec.common.amounts import duration
from readvec.planning.standing import Standing


class Display:
    def __init__(self) -> None:
        self._lines: list[tqdm] = []
        self._said: set[str] = set()
        self._next_line_at = 0.0

    def say(self, text: str, stream: TextIO) -> None:
        """Above those two lines."""
        self._said.add(text.removeprefix("warning: "))
        tqdm.write(text, stream)
        stream.flush()

    def say_once(self, text: str, stream: TextIO) -> None:
        if text.removeprefix("warning: ") not in self._said:
            self.say(text, stream)

    def show(self, standing: Standing) -> None:
        self.say_once(f"Snakemake's own output goes to {standing.log}.", sys.stderr)
        for warning in standing.warnings:
            self.say_once(f"warning: {warning}", sys.stderr)
        if standing.state != "running":
            return
        for failure in standing.failures:  # the other samples may go on for days
            self.say_once(
                f"warning: a job failed: {failure.removeprefix('error: ').splitlines()[0]}", sys.stderr
            )
        if sys.stdout.isatty():
            self._draw(standing)
        elif standing.has_jobs and standing.doing and standing.updated >= self._next_line_at:
            print(f"{time.strftime('%T')} {standing.progress()} | {standing.doing}", flush=True)
            # Ever further apart, so that a run of days fills few screens.
            pause = min(max(5, (standing.updated - standing.started) / 3), 1800)
            self._next_line_at = standing.updated + pause

    def _draw(self, standing: Standing) -> None:
        self._lines = self._lines or [
            tqdm(total=1, bar_format=form, dynamic_ncols=True, leave=False, file=sys.stdout)
            for form in ("{percentage:3.0f}% |{bar:10}| {desc}", "     {desc}")
        ]
        bar, doing = self._lines
        bar.n = min(standing.share_done, 0.99)  # the clusters and the report are still to come
        bar.set_description_str(standing.progress())
        doing.set_description_str(standing.doing)

    def end(self, standing: Standing) -> None:
        self.close()
        stream = sys.stdout if standing.state == "finished" else sys.stderr
        took = duration(standing.updated - standing.started)
        summary = [f"Embedded: {standing.progress()}. The run took {took}.", ""] * standing.has_jobs
        # Notices, such as that of a licence, may stand above already.
        lines = summary + [line for line in standing.ending() if line not in self._said]
        print(*lines, sep="\n", file=stream, flush=True)

    def close(self) -> None:
        while self._lines:
            self._lines.pop().close()
