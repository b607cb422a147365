"""Starting and ending a process quickly. For a small sample, that is most of what a step costs."""

import os
import sys
from typing import NoReturn

from readvec.common.threads import environment


class _WithoutPandas:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def start_lean() -> None:
    """For work on one sample, which needs neither pandas nor NumPy's threads."""
    # Arrow imports pandas on its first conversion, to see whether it was given a Series. It tries only once.
    sys.meta_path.insert(0, refusal := _WithoutPandas())
    try:
        with environment({"OPENBLAS_NUM_THREADS": "1"}):  # the others would spin, waiting for work
            import pyarrow as pa

        pa.array([])
    finally:
        sys.meta_path.remove(refusal)


def exit_at_once() -> NoReturn:
    """For when all is on disk. Unloading torch would take a second."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)
