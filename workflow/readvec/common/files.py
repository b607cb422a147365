"""Writing files so that a partial one is never seen, and noticing when one has changed."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path to write to. It becomes `path` only once the block has ended and it is on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{digest(path.name)}.{uuid.uuid4().hex}.partial")
    try:
        yield partial
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(path: Path) -> None:
    """What writers of `path` left behind when they were killed."""
    for partial in path.parent.glob(f".{digest(path.name)}.*.partial"):
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as partial:
        partial.write_text(json.dumps(value, indent=2) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def digest(value: Any) -> str:
    """A short name for any JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(paths: Iterable[Path]) -> str:
    """Changes when one of the files does, wherever they lie, without reading them whole.

    It covers each file's size, its time and its last bytes, where compressed files keep their checksum.
    """
    facts = []
    for path in paths:
        status = path.stat()
        with path.open("rb") as file:
            file.seek(max(0, status.st_size - 4096))
            facts.append([status.st_size, int(status.st_mtime), hashlib.sha256(file.read()).hexdigest()])
    return digest(facts)
