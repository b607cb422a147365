"""`readvec step NAME --log FILE [--OPTION VALUE ...]`: what the rules call.

The options are the parameters of the function NAME. A step touches only the files that it is given, and
imports only what it needs.
"""

import argparse
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import get_args, get_origin

from readvec.cli.process import exit_at_once, start_lean
from readvec.common.logs import append_errors_to

_FOR_EACH_SAMPLE = ("chunk_reads", "embed", "merge", "small_sample", "summarise")


def main(arguments: argparse.Namespace) -> None:
    if arguments.name in _FOR_EACH_SAMPLE:
        start_lean()
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # or its idle threads would spin
    step, parser = _step(arguments.name), argparse.ArgumentParser(f"readvec step {arguments.name}")
    parser.add_argument("--log", type=Path)
    for name, parameter in inspect.signature(step).parameters.items():
        is_list = get_origin(parameter.annotation) is list
        kind = get_args(parameter.annotation)[0] if is_list else parameter.annotation
        parser.add_argument(
            f"--{name.replace('_', '-')}", type=kind, nargs="*" if is_list else None, required=True
        )
    options = vars(parser.parse_args(arguments.options))
    if log := options.pop("log"):
        append_errors_to(log)
    step(**options)
    exit_at_once()


def _step(name: str) -> Callable[..., None]:
    from readvec.cli.sample_steps import STEPS

    steps: tuple[Callable[..., None], ...] = STEPS
    if name not in (step.__name__ for step in steps):
        from readvec.cli import cohort_steps

        steps = cohort_steps.STEPS
    return {step.__name__: step for step in steps}[name]
