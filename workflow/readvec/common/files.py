"""Writing files so that a partial one is never seen, and noticing when one has changed."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PARTIALS = ".*.partial"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path to write to. It becomes `path` only once the block has ended and it is on disk."""
    with atomic_together([path]) as (partial,):
        yield partial


@contextmanager
def atomic_together(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """Like `atomic`, and none of the files is replaced unless all have been written."""
    partials = [path.with_name(f".{digest(path.name)}.{uuid.uuid4().hex}.partial") for path in paths]
    try:
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
        yield partials
        for partial in partials:
            with partial.open("rb") as written:
                os.fsync(written.fileno())
        for partial, path in zip(partials, paths, strict=True):
            partial.replace(path)
    finally:
        for partial in partials:
            partial.unlink(missing_ok=True)


def remove_partials(path: Path) -> None:
    """What writers of `path` left behind when they were killed."""
    for partial in path.parent.glob(f".{digest(path.name)}.*.partial"):
        partial.unlink(missing_ok=True)


def remove(path: Path) -> None:
    """A file or a folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def is_readable(path: Path) -> bool:
    return os.access(path, os.R_OK) and path.is_file()


def as_json(value: Any) -> str:
    return json.dumps(value, indent=2) + "\n"


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as partial:
        partial.write_text(as_json(value))


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def recorded(path: Path) -> Any:
    """A JSON file's value, or None if the file is missing or damaged."""
    try:
        return read_json(path)
    except (FileNotFoundError, ValueError):
        return None


def digest(value: Any) -> str:
    """A short name for any JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(path: Path) -> str:
    """While this stays the same, so does the file, wherever it has moved.

    It covers the name, size and time, and the last bytes, where compressed files keep their checksum.
    """
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        file.seek(max(0, status.st_size - 4096))
        return digest(
            [path.name, status.st_size, status.st_mtime_ns, hashlib.sha256(file.read()).hexdigest()]
        )
