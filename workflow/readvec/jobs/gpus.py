"""Taking turns on this machine's GPUs."""

import fcntl
import itertools
import logging
import os
import random
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from readvec.common.files import digest
from readvec.inference.hardware import visible_gpus

log = logging.getLogger(__name__)


@contextmanager
def lease_gpus(count: int) -> Iterator[dict[str, str]]:
    """Wait for GPUs that no other job of this user holds, and yield the environment that selects them."""
    if not 0 < count <= len(visible_gpus()):
        yield {}  # none needed, or too few, which the ranks will report
        return
    for attempt in itertools.count():
        with ExitStack() as locks:
            held: list[str] = []
            for gpu in visible_gpus():
                if len(held) < count:
                    with suppress(BlockingIOError):
                        fcntl.flock(
                            locks.enter_context(_lock_path(gpu).open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB
                        )
                        held.append(gpu)
            if len(held) == count:
                yield {"CUDA_VISIBLE_DEVICES": ",".join(held)}
                return
        if attempt == 0:
            log.info("waiting for a GPU that another readvec job is using")
        time.sleep(0.5 + random.random())


def _lock_path(gpu: str) -> Path:
    # Each Slurm job numbers its own GPUs from 0.
    return Path(
        tempfile.gettempdir(),
        f"readvec-gpu-{digest([os.getuid(), os.environ.get('SLURM_JOB_ID'), gpu])}.lock",
    )
