"""Overlapping one stage of a pipeline with the next."""

import sys
from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def switch_threads_promptly() -> None:
    """By default, a thread back from C code waits 5 ms for the interpreter, which stalls its stage."""
    sys.setswitchinterval(1e-4)


def ahead(items: Iterable[T]) -> Generator[T, None, None]:
    """Yield the items while a thread makes the next one. Its errors are raised here, in order."""
    source = iter(items)
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, source, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, source, None)
            yield item
