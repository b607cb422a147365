"""A run's TSV files as rows of text, for code that may not need pandas."""

import csv
import re
from itertools import islice
from pathlib import Path

Row = dict[str, str]


def unguarded(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from computing it."""
    return re.sub(r"^'(?=[-+=@])", "", cell)


def names_in(path: Path) -> set[str]:
    """Those of the rows, without the cost of a wide table's other cells."""
    with path.open(encoding="utf-8", newline="") as file:
        return {unguarded(row[0]) for row in islice(csv.reader(file, delimiter="\t"), 1, None)}


def rows_in(path: Path) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t")
        return [{title: unguarded(cell) for title, cell in row.items()} for row in rows]
