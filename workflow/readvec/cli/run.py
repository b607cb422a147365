"""`readvec run`: Snakemake, with this workflow and the workstation profile, behind one progress display.

Snakemake's answer to a question, such as `-n` or `--help`, passes through as it is.
"""

import argparse
import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

from readvec.cli.display import Display
from readvec.common.paths import BUNDLE, SNAKEFILE
from readvec.planning.standing import Standing
from readvec.planning.watcher import VARIABLE, standing_in

# What Snakemake says before it has read the workflow, and so before its output can be diverted.
_GREETINGS = ("Using profile", "Config file", "Assuming unrestricted")
_SECONDS_OF_ONE_REQUEST = 2  # `timeout` and batch systems send a signal twice


def main(arguments: argparse.Namespace) -> None:
    command = shlex.join(["readvec", "run", *arguments.snakemake])
    # A script's background jobs ignore SIGINT. Snakemake would inherit that, and could not be stopped.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with (
        subprocess.Popen(
            [sys.executable, "-m", "snakemake", *_defaults(arguments.snakemake), *arguments.snakemake],
            env=os.environ | {VARIABLE: command},
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            errors="replace",
            process_group=0,
        ) as snakemake,
        closing(Display()) as display,
    ):
        signals = _Signals(snakemake.pid)
        standing = _follow(snakemake, display, signals) or Standing(command, samples=0, state="finished")
        status = snakemake.wait()
        if signals.is_stopping and status:
            standing.state = "interrupted"
        elif standing.state == "running":
            signals.send(signal.SIGTERM)  # to the jobs that it left behind
            standing.state = "failed"
            standing.failures += [
                "error: Snakemake was killed. Cancel its jobs if it had any on a cluster, "
                f"and lift its lock: {command} --unlock"
            ]
        # Otherwise it answered a question or refused to start, and has said all.
        if standing.state != "finished" or (standing.log and not status):
            display.end(standing)
    sys.exit(status if status >= 0 else 128 - status)


def _defaults(given: list[str]) -> list[str]:
    defaults = ["--snakefile", "Snakefile" if Path("Snakefile").exists() else SNAKEFILE]
    is_chosen = any(word.startswith(("--profile", "--workflow-profile")) for word in given)
    if not is_chosen and "SNAKEMAKE_PROFILE" not in os.environ:
        local = Path("profiles/local")
        defaults += ["--profile", str(local if local.is_dir() else BUNDLE / local)]
    return defaults


class _Signals:
    """Snakemake and its jobs have a process group of their own, so that each gets a signal exactly once."""

    def __init__(self, group: int) -> None:
        self._group, self._asked_at = group, 0.0
        signal.signal(signal.SIGTSTP, self._suspend)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, self._stop)

    @property
    def is_stopping(self) -> bool:
        return bool(self._asked_at)

    def send(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._group, number)

    def _stop(self, *_: object) -> None:
        if time.monotonic() - self._asked_at > _SECONDS_OF_ONE_REQUEST:
            self._asked_at = time.monotonic()
            self.send(signal.SIGINT)  # on SIGTERM, Snakemake would wait for its jobs, perhaps for days

    def _suspend(self, *_: object) -> None:
        self.send(signal.SIGTSTP)
        os.kill(os.getpid(), signal.SIGSTOP)
        self.send(signal.SIGCONT)


def _follow(snakemake: subprocess.Popen[str], display: Display, signals: _Signals) -> Standing | None:
    """Returns the last that Snakemake's process told, if it set out to run jobs."""
    last = None
    for line in snakemake.stderr or ():
        if standing := standing_in(line):
            last = standing
        if signals.is_stopping:  # what Snakemake says to that is a traceback
            display.close()
            display.say_once("Stopping the jobs.", sys.stderr)
        elif standing:
            display.show(standing)
        elif not line.startswith(_GREETINGS):
            display.say(line.removesuffix("\n"), sys.stderr)
    return last
