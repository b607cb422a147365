"""Asking Kraken2 which reads are the host's. They pass through pipes, so no file ever holds them."""

import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from queue import SimpleQueue
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from readvec.common.kraken import kraken_command, kraken_failure
from readvec.reads.bases import flat


def with_host_marked(batches: Iterable[pa.Table], database: str, threads: int) -> Iterator[pa.Table]:
    """Adds the column `is_host`. A pair is classified as one, and must lie within one batch."""
    command = kraken_command(database, threads)
    sent: SimpleQueue[pa.Table | None] = SimpleQueue()  # as long as Kraken2 reads ahead, and no longer
    with (
        tempfile.TemporaryFile("w+", errors="replace") as messages,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=messages) as kraken,
        ThreadPoolExecutor(1) as thread,
    ):
        assert kraken.stdin
        assert kraken.stdout
        sending = thread.submit(_send, batches, kraken.stdin, sent.put)
        try:
            while (reads := sent.get()) is not None:
                molecules = np.cumsum(reads["mate"].to_numpy() == 1) - 1
                verdicts = [line.startswith(b"C") for line in islice(kraken.stdout, molecules[-1] + 1)]
                if len(verdicts) <= molecules[-1]:
                    break
                yield reads.append_column("is_host", [np.array(verdicts)[molecules]])
            sending.result()
            if kraken.wait() or reads is not None:
                messages.seek(0)
                raise kraken_failure(kraken.returncode, messages.read(), database)
        finally:
            kraken.kill()


def kraken_version() -> str:
    return subprocess.check_output(["kraken2", "--version"], text=True).partition("\n")[0].split()[-1]


def _send(batches: Iterable[pa.Table], pipe: IO[bytes], announce: Callable[[pa.Table | None], None]) -> None:
    try:
        with suppress(BrokenPipeError), pipe:  # the reader reports why
            for reads in filter(len, batches):
                announce(reads)
                pipe.write(_as_fasta(reads))
    finally:
        announce(None)


def _as_fasta(reads: pa.Table) -> memoryview:
    """A second mate is a second line of its first mate's record. The N keeps k-mers from spanning both."""
    header, nothing, end = (pa.scalar(text, pa.large_string()) for text in (">r\n", "", "N\n"))
    headers = pc.if_else(pc.equal(reads["mate"], 1), header, nothing)
    records = pc.binary_join_element_wise(headers, reads["sequence"], end, nothing).combine_chunks()
    return flat(records)[0].data
