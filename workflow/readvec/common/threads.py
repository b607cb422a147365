"""Overlapping one stage of a pipeline with the next, and telling libraries how many threads to start."""

import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager


def switch_threads_promptly() -> None:
    """By default, a thread back from C code waits 5 ms for the interpreter, which stalls its stage."""
    sys.setswitchinterval(1e-4)


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """For the libraries that are loaded meanwhile."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


def ahead[T](items: Iterable[T], count: int = 1) -> Generator[T, None, None]:
    """Yield the items while a thread makes the next `count`. Its errors are raised here, in order."""
    source = iter(items)
    with ThreadPoolExecutor(1) as thread:
        coming = deque(thread.submit(next, source, None) for _ in range(count))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, source, None))
            yield item


def in_threads[T, R](function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """Like `map`, with that many items under way at once."""
    coming: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            coming.append(pool.submit(function, item))
            if len(coming) > threads:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
