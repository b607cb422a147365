"""What is to be done to an outdir before its jobs start.

Planning only lists the changes. The `prepare` job makes them, under Snakemake's lock and never in a dry run.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from readvec.common.errors import ReadvecError
from readvec.common.files import as_json, recorded, remove, write_json


class Changes:
    def __init__(self) -> None:
        self.steps: list[list[Any]] = []
        self.frozen: list[Path] = []  # those that jobs wait for

    def write(self, path: Path, value: Any) -> None:
        self.steps.append(["write", str(path), value])

    def freeze(self, path: Path, value: Any) -> None:
        """Write a file that jobs depend on, unless it holds this value already."""
        if as_json(recorded(path)) != as_json(value):  # as text, since the order of keys matters
            self.write(path, value)
            self.frozen.append(path)

    def move(self, source: Path, target: Path) -> None:
        self.steps.append(["move", str(source), str(target)])

    def touch(self, path: Path) -> None:
        self.steps.append(["touch", str(path), None])

    def remove(self, path: Path) -> None:
        self.steps.append(["remove", str(path), None])

    def remove_if_empty(self, folder: Path) -> None:
        self.steps.append(["remove_if_empty", str(folder), None])


def make_changes(steps: list[list[Any]]) -> None:
    for action, name, operand in steps:
        path = Path(name)
        if action == "write":
            write_json(path, operand)
        elif action == "move":
            _move(path, Path(operand))
        elif action == "touch":
            os.utime(path)
        elif action == "remove":
            remove(path)
        else:
            with suppress(OSError):
                path.rmdir()


def _move(source: Path, target: Path) -> None:
    if target.exists():
        raise ReadvecError(f"cannot move {source} to {target}, which exists; move one of them away")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)
