"""Timing the kinds of kernels on the card at hand, since a hand-written one can lose to the library's."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch

from readvec import __version__
from readvec.common.errors import first_line
from readvec.common.files import digest, recorded, write_json
from readvec.common.paths import cache_folder
from readvec.inference.arithmetic import Arithmetic

# Sets up an arithmetic, and returns the function that runs one batch in it and waits for the result.
Trial = Callable[[Arithmetic], Callable[[], object]]

log = logging.getLogger(__name__)


def fastest_first(candidates: list[Arithmetic], trial: Trial, case: list[Any]) -> list[Arithmetic]:
    """Times the first precision's kinds. `case` is all else that their speed depends on."""
    timed = [way for way in candidates if way.precision == candidates[0].precision and way.kernels != "plain"]
    if len(timed) < 2:
        return candidates
    path = (
        cache_folder()
        / f"kernels-{digest([case, list(map(str, timed)), torch.__version__, __version__])}.json"
    )
    if not (seconds := recorded(path)):
        seconds = {way.kernels: taken for way in timed if (taken := _seconds(way, trial))}
        seconds = recorded(path) or seconds  # the ranks of a job agree with whichever was first
        if len(seconds) > 1:  # or this node lacks a compiler, and others need not
            with suppress(OSError):
                write_json(path, seconds)
    return sorted(candidates, key=lambda way: (way.precision == "fp32", seconds.get(way.kernels, math.inf)))


def _seconds(candidate: Arithmetic, trial: Trial) -> float | None:
    try:
        run = trial(candidate)
        times = []
        for _ in range(3):  # the first one compiles
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
    except Exception as error:  # a compiler or a kernel can fail in any way
        log.info("cannot time %s: %s", candidate, first_line(error))
        return None
    log.info("a batch in %s takes %.1f ms", candidate, 1000 * min(times))
    return min(times)
