"""A few of a sample's rows, on which its embed job checks its arithmetic."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from readvec.common.files import recorded, write_json

USUAL_EXAMPLES = 256


class Examples:
    """Is shown every chunk. It keeps some rows of the first, and the longest window of all."""

    def __init__(self, window_bases: int) -> None:
        self._window_bases = window_bases
        self._usual: list[str] = []
        self._longest = ""

    def offer(self, chunk: pa.Table) -> None:
        if not self._usual:
            self._usual = self._windows(chunk["sequence"][:: len(chunk) // USUAL_EXAMPLES + 1])
        at = int(chunk["length"].to_numpy().argmax())
        self._longest = max(self._longest, *self._windows(chunk["sequence"][at : at + 1]), key=len)

    def save(self, folder: Path) -> None:
        write_json(folder / "examples.json", [*self._usual, self._longest])

    def _windows(self, sequences: pa.ChunkedArray) -> list[str]:
        return pc.utf8_slice_codeunits(sequences, 0, self._window_bases).to_pylist()


def examples_in(folder: Path) -> list[str]:
    return recorded(folder / "examples.json") or []
