"""A spreadsheet, however it was saved, as numbered rows of text."""

import csv
import datetime
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import charset_normalizer

from readvec.common.errors import ReadvecError

Row = tuple[int, list[str]]
_MAX_BYTES = 20_000_000


def rows_from_header(path: Path, is_header: Callable[[list[str]], bool]) -> list[Row]:
    """The header and the rows below it, without blanks and comments. Empty if there is no header."""
    if not path.is_file():
        raise ReadvecError(f"the sample sheet {path} does not exist")
    if path.stat().st_size > _MAX_BYTES:
        raise ReadvecError(f"{path} is over {_MAX_BYTES // 10**6} MB, too large to be a sample sheet")
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise ReadvecError(f"{path}: save this sheet as .xlsx, CSV or TSV")
    read = _workbook_rows if zipfile.is_zipfile(path) else _text_rows
    rows = [(number, [cell.strip() for cell in cells]) for number, cells in read(path, is_header)]
    return rows[:1] + [(n, cells) for n, cells in rows[1:] if any(cells) and not cells[0].startswith("#")]


def _find_header(rows: list[list[str]], is_header: Callable[[list[str]], bool]) -> int | None:
    # QIIME's header starts with "#", but a comment that describes the columns must not win over the header.
    found = [at for at, cells in enumerate(rows) if is_header(cells)]
    return min(found, key=lambda at: rows[at][0].lstrip().startswith("#"), default=None)


def _text_rows(path: Path, is_header: Callable[[list[str]], bool]) -> Iterator[Row]:
    decoded = charset_normalizer.from_path(
        path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
    ).best()
    if decoded is None:
        raise ReadvecError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252; save it as CSV UTF-8")
    lines = re.split(r"\r\n|\r|\n", str(decoded))
    splits = [(at, d, _split(line, d)) for at, line in enumerate(lines) for d in "\t,;"]
    if (found := _find_header([cells for _, _, cells in splits], is_header)) is None:
        return
    at, delimiter, header = splits[found]
    yield at + 1, header
    # A quote in a comment must not open a cell that swallows the rows below.
    below = ("\n" if line.lstrip().startswith("#") else line.rstrip() + "\n" for line in lines[at + 1 :])
    reader = csv.reader(below, delimiter=delimiter, skipinitialspace=True)
    number = at + 2
    try:
        for cells in reader:
            # A quoted cell may hold line breaks, but one that goes on to hold cells has swallowed a row.
            if any(
                line.count(delimiter) >= max(1, len(header) // 2)
                for cell in cells
                for line in cell.split("\n")[1:]
            ):
                raise csv.Error
            yield number, cells
            number = at + 2 + reader.line_num
    except csv.Error as error:
        raise ReadvecError(f"{path}, row {number}: a quotation mark is opened and not closed") from error


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))


def _workbook_rows(path: Path, is_header: Callable[[list[str]], bool]) -> Iterator[Row]:
    import openpyxl  # slow to import

    with path.open("rb") as file:
        try:
            workbook = openpyxl.load_workbook(file, data_only=True)
        except (KeyError, OSError, zipfile.BadZipFile) as error:
            raise ReadvecError(f"{path} is not an Excel workbook that can be read: {error}") from error
    for sheet in workbook.worksheets:
        rows = [[_as_shown(cell) for cell in cells] for cells in sheet.iter_rows()]
        if (at := _find_header(rows, is_header)) is not None:
            yield from enumerate(rows[at:], start=at + 1)
            return


def _as_shown(cell: Any) -> str:
    if cell.value is None:
        return ""
    if isinstance(cell.value, datetime.datetime):
        return cell.value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(cell.value, int) and re.fullmatch("0+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return str(cell.value)
