"""A run's progress: one line that is drawn again and again on a terminal, and plain lines elsewhere."""

import sys
import time
from typing import TextIO

from tqdm import tqdm

from readvec.common.amounts import duration
from readvec.planning.standing import Standing


class Display:
    def __init__(self) -> None:
        self._bar: tqdm | None = None
        self._said: set[str] = set()
        self._last_progress, self._next_line_at = "", 0.0

    def say(self, text: str, stream: TextIO) -> None:
        """Above the progress line."""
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
        text = " | ".join(filter(None, [standing.progress(), standing.doing]))
        if sys.stdout.isatty():
            self._draw(standing.share_done, text)
        elif standing.doing and text != self._last_progress and standing.updated >= self._next_line_at:
            self.say(f"{time.strftime('%T')} {text}", sys.stdout)
            # Ever further apart, so that a run of days fills no screens.
            pause = min(max(5, (standing.updated - standing.started) / 3), 1800)
            self._last_progress, self._next_line_at = text, standing.updated + pause

    def _draw(self, share: float, text: str) -> None:
        if self._bar is None:
            form = "{percentage:3.0f}% |{bar:10}| {desc}"
            self._bar = tqdm(total=1, bar_format=form, dynamic_ncols=True, leave=False, file=sys.stdout)
        self._bar.n = share
        self._bar.set_description_str(text)

    def end(self, standing: Standing) -> None:
        self.close()
        stream = sys.stdout if standing.state == "finished" else sys.stderr
        took = duration(standing.updated - standing.started)
        summary = [f"Embedded: {standing.progress()}. The run took {took}.", ""] * standing.has_jobs
        lines = [line for line in summary + standing.ending() if not line or line not in self._said]
        print(*lines, sep="\n", file=stream, flush=True)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
